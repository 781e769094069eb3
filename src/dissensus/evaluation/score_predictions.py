"""Evaluation of any system's predictions against votes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus, Scale, Targets, build_modal_targets
from dissensus.corpus.groups import assign_text_groups
from dissensus.evaluation.builder import build_evaluation
from dissensus.evaluation.references import ConstantBaseline
from dissensus.evaluation.result import Evaluation
from dissensus.metrics import Bootstrap


def score(
    predictions: Any, corpus: Any, against: Any = None, *, seed: int = 0, **reading: Any
) -> Evaluation:
    """Score predictions on a corpus, beside a constant prediction and the true shares.

    Args:
        predictions: A path, a table such as `model.predict` gives, or an array with one row per
            item and one column per class. Rows are matched by `id`, or else by position.
        corpus: A `Corpus`, or a path or table to read.
        against: Other predictions, to compare with by paired bootstrap.
        seed: The seed of the bootstrap.
        **reading: Options of `read`, for a path or table.

    Returns:
        The metrics, their intervals and the paired comparisons. If a table marks some items as
        `in_training_set`, the verdict comes from the others, whose figures are in `unseen`.

    Example:
        >>> votes = pl.DataFrame({"item": [1, 1], "annotator": ["a", "b"], "label": ["x", "y"]})
        >>> score([[0.25, 0.75]], votes).metrics["manhattan"]
        0.5
    """
    if not isinstance(corpus, Corpus):
        corpus = formats.read(corpus, need_texts=False, **reading)
    systems = {"own": predictions} | ({} if against is None else {"against": against})
    tables = {key: _load_predictions(source, corpus) for key, source in systems.items()}
    corpus = _add_predicted_classes(tables.values(), corpus)
    aligned = {key: _align_predictions(table, corpus) for key, table in tables.items()}
    predicted = {key: targets for key, (targets, _) in aligned.items()}
    result = _build_evaluation(predicted, corpus, seed)
    # An item that either system was trained on is left out for both, to keep the comparison paired.
    is_seen = np.any([in_training_set for _, in_training_set in aligned.values()], axis=0)
    if not is_seen.any():
        return result
    emit_warning(
        f"{is_seen.sum():,} of these {len(corpus):,} items are marked in_training_set, "
        "so the figures for all of them are not held out."
    )
    result = replace(result, basis="seen in training", seen_items=int(is_seen.sum()))
    if not len(rows := np.flatnonzero(~is_seen)):
        return result
    unseen = {key: targets.select_rows(rows) for key, targets in predicted.items()}
    return replace(result, unseen=_build_evaluation(unseen, corpus.select_rows(rows), seed))


def _build_evaluation(predicted: Mapping[str, Targets], corpus: Corpus, seed: int) -> Evaluation:
    """Score the predictions of the systems `own` and, if present, `against`."""
    true, scale, groups = corpus.compute_targets(), corpus.scale, assign_text_groups(corpus.items)
    others = {key: targets for key, targets in predicted.items() if key != "own"}
    constant = ConstantBaseline.from_scored_items(true, groups, scale)
    return build_evaluation(
        predicted["own"],
        true,
        scale,
        Bootstrap(groups, seed),
        constant,
        "given predictions",
        others,
    )


def _load_predictions(source: Any, corpus: Corpus) -> formats.PredictionTable:
    is_array = isinstance(source, np.ndarray | list | tuple)
    return formats.PredictionTable.load(
        _convert_array_to_table(source, corpus.scale) if is_array else source,
        corpus.reading.hints.item,
    )


def _add_predicted_classes(tables: Iterable[formats.PredictionTable], corpus: Corpus) -> Corpus:
    """The corpus with any class that is predicted but got no vote, if its index is unambiguous."""
    for table in tables:
        scale, wider = corpus.scale, Scale(corpus.scale.kind, table.classes)
        indices = scale.find_class_indices(wider)
        in_order = scale.kind != "ordinal" or (np.diff(indices) > 0).all()
        if len(wider.classes) > len(indices) and (indices >= 0).all() and in_order:
            corpus = corpus.convert_to_scale(wider)
    return corpus


def _align_predictions(table: formats.PredictionTable, corpus: Corpus) -> tuple[Targets, Bools]:
    """Return the validated predictions and `in_training_set`, in the corpus's item order."""
    given = table.convert_to_scale(corpus.scale)
    if given.ids is None:
        table.check_row_order(corpus.items)
    rows = _match_rows(corpus.items.ids, given.ids, len(given.shares), table.name)
    blocks = corpus.scale.to_blocks(np.clip(given.shares[rows], 0, 1))
    labels = None if given.labels is None else given.labels[rows]
    return build_modal_targets(blocks, corpus.scale, labels), table.in_training_set[rows]


def _convert_array_to_table(array: Any, scale: Scale) -> pl.DataFrame:
    """An array as a table of predictions, so that it gets the same checks as a file."""
    hint = f"Give one row per item and one column per class: {', '.join(scale.classes)}."
    try:
        shares = np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The predictions are not an array of numbers.\n{hint}") from error
    if shares.ndim != 2 or shares.shape[1] != len(scale.classes):
        raise InputError(f"The predictions have the shape {shares.shape}.\n{hint}")
    return pl.DataFrame(shares, [f"p_{name}" for name in scale.classes], orient="row")


def _match_rows(expected_ids: pl.Series, given: pl.Series | None, count: int, name: str) -> Ints:
    """The row of the predictions for each item."""
    if given is None and count != len(expected_ids):
        raise InputError(
            f"{name}: found {count:,} rows for {len(expected_ids):,} items.\n"
            "Give one row per item in the order of the votes, or add an id column."
        )
    if given is None or given.equals(expected_ids):
        return np.arange(count)
    checks = {
        "ids come more than once": given.filter(given.is_duplicated()),
        "ids stand for more than one item among the votes": expected_ids.filter(
            expected_ids.is_duplicated()
        ),
        "items have no prediction": expected_ids.filter(~expected_ids.is_in(given.implode())),
    }
    unvoted = given.filter(~given.is_in(expected_ids.implode()))
    extra = (
        [_describe_ids(unvoted, "ids are not among the items with votes")] if len(unvoted) else []
    )
    if problems := [_describe_ids(ids, problem) for problem, ids in checks.items() if len(ids)]:
        raise InputError(
            f"{name}: {'; '.join(problems + extra)}.\nGive one row for each item, with its id, "
            "or drop the id column to match the rows by position."
        )
    if extra:
        emit_warning(f"{name}: {extra[0]}, so they are not scored.")
    return expected_ids.replace_strict(given, np.arange(count)).to_numpy()


def _describe_ids(ids: pl.Series, problem: str) -> str:
    distinct = ids.unique(maintain_order=True)
    return f"{len(distinct):,} {problem} (such as {', '.join(map(repr, distinct.head(3)))})"
