"""`aggregate_votes`: from votes to one label for each item."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.aggregation import known_answers
from dissensus.aggregation.posterior import compute_overturn_probability, estimate_pooled_prior
from dissensus.aggregation.result import Aggregation
from dissensus.agreement.vote_arrays import (
    VoteArrays,
    estimate_dawid_skene,
    get_dawid_skene_skip_reason,
)
from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.corpus import NO_LABEL, Corpus, build_modal_targets, build_targets
from dissensus.corpus.targets import decode_labels
from dissensus.inspection import items as item_columns

if TYPE_CHECKING:
    from dissensus.models import Model

METHODS = ("majority", "dawid-skene", "model")


def _find_distinct_rows(*arrays: Floats | Ints) -> tuple[Ints, Ints]:
    """Return one index for each distinct row of the joined `arrays`, and each row's group."""
    matrix = np.hstack([array.reshape(len(array), -1) for array in arrays])
    hashes = pl.DataFrame(matrix, orient="row").hash_rows()
    rows = hashes.arg_unique()
    groups = hashes.replace_strict(hashes[rows], np.arange(len(rows)))
    return rows.to_numpy(), groups.to_numpy()


def _resolve_method(method: str | None, has_model: bool, has_fit_options: bool) -> str:
    method = method or ("model" if has_model else "majority")
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}.\nUse {', '.join(METHODS)}.")
    if method != "model" and (has_model or has_fit_options):
        raise InputError("--model, --preset and --encoder need --method model.\nAdd it.")
    if has_model and has_fit_options:
        raise InputError("--preset and --encoder fit a new model.\nLeave them out, or --model.")
    return method


def _read_corpus(source: Any, model: Model | None, reading: dict[str, Any]) -> Corpus:
    """Read the votes, on the scale and with the remembered columns of `model` if there is one."""
    if not isinstance(source, Corpus):
        source = formats.read(source, remembered=model.reading if model else None, **reading)
    elif reading:
        raise InputError(f"{next(iter(reading))} applies to a file or a table, not a Corpus.")
    corpus: Corpus = source.convert_to_scale(model.scale) if model else source
    return corpus


def aggregate_votes(
    source: Any,
    *,
    method: str | None = None,
    known: Any = None,
    known_column: str | None = None,
    model: Model | None = None,
    preset: str | None = None,
    encoders: str | Sequence[str] = (),
    seed: int = 0,
    judges: Any = None,
    **reading: Any,
) -> Aggregation:
    """Choose one label for each item, with the probability that further votes would overturn it.

    Args:
        source: A `Corpus`, or anything that `read` takes.
        method: `majority` (the default) counts votes, and takes the median on an ordinal scale.
            `dawid-skene` weights annotators. `model` adds the votes to a prior that is predicted
            out of fold from the text.
        known: Right answers, as a file or table with ids and labels, or as a dict by id. They
            become those items' labels, and the annotators are scored on them.
        known_column: The column of the right answers: in `known`, or else in `source`.
        model: For the `model` method, a fitted model. By default, one is fitted on `source`.
        preset: The preset of that fit.
        encoders: The encoders of that fit.
        seed: The seed of that fit.
        judges: For the `model` method, other systems' labels by item id, as further inputs.
        reading: Options of `read`.

    Returns:
        The labels as `table`, and a summary.

    Example:
        >>> votes = {"id": [1, 1, 2, 2], "annotator": [*"abab"], "label": [*"xxxy"]}
        >>> aggregate_votes(votes).table["id", "label", "tied"].rows()
        [('1', 'x', False), ('2', 'x', True)]
    """
    method = _resolve_method(method, model is not None, bool(preset or encoders))
    if judges is not None and method != "model":
        raise InputError("--judges are inputs of a model, and never votes.\nAdd --method model.")
    corpus = _read_corpus(source, model, reading)
    scale, counts = corpus.scale, corpus.count_votes()
    known_labels = annotators = None
    if known is not None or known_column:
        answers = known_answers.read_known_answers(known, known_column, source, corpus, reading)
        known_labels = known_answers.align_known_labels(answers, corpus)
        annotators = known_answers.score_annotators(VoteArrays.from_corpus(corpus), known_labels)

    rows, groups = _find_distinct_rows(counts)
    prior = estimate_pooled_prior(counts[rows], np.bincount(groups).astype(float), scale)
    vote_counts = corpus.count_votes_per_item()
    shares = counts / vote_counts[:, None, None]
    targets = majority = build_targets(shares, scale)
    if method == "dawid-skene":
        arrays = VoteArrays.from_corpus(corpus)
        if reason := get_dawid_skene_skip_reason(arrays):
            raise InputError(f"Can't use dawid-skene: {reason}.\nUse --method majority or model.")
        targets = build_modal_targets(estimate_dawid_skene(arrays, known_labels), scale)
    elif method == "model":
        # Imported here, so that the other methods do not load the encoders' runtime.
        from dissensus.aggregation.text_prior import fit_text_model, predict_text_prior

        options = {"preset": preset, "encoders": encoders, "seed": seed, "judges": judges}
        model = model.with_judges(judges) if model else fit_text_model(corpus, **options)
        prior = predict_text_prior(model, corpus, prior)
        shares = (prior + counts) / (prior + counts).sum(axis=-1, keepdims=True)
        targets = build_targets(shares, scale)

    labels = targets.labels
    if known_labels is not None:
        labels = np.where(known_labels == NO_LABEL, labels, known_labels)
    is_tied = item_columns.find_tied_items(counts[rows], scale)[groups] | targets.is_tied
    pseudocounts = prior + counts
    rows, groups = _find_distinct_rows(pseudocounts, labels)
    overturn = compute_overturn_probability(pseudocounts[rows], labels[rows], scale)[groups]
    columns: dict[str, Any] = {
        "id": corpus.items.ids,
        "label": decode_labels(scale, labels),
        **item_columns.build_class_columns("p", scale, targets.shares),
        "votes": vote_counts,
        "tied": is_tied,
        "chance_overturn": overturn,
    }
    if known_labels is not None:
        columns["known"] = is_known = known_labels[:, 0] != NO_LABEL
        overturn[is_known] = 0
    for text in corpus.items.texts.iter_columns():
        columns[f"input_{text.name}" if text.name in columns else text.name] = text

    is_label = labels[..., None] == np.arange(scale.block_shape[1])
    label_counts = np.count_nonzero(scale.to_flat(is_label), axis=0).tolist()
    is_winner = np.take_along_axis(majority.label_weights, labels[..., None], axis=-1) > 0
    return Aggregation(
        pl.DataFrame(columns),
        method,
        dict(zip(scale.classes, label_counts, strict=True)),
        int((~is_winner).any(axis=(1, 2)).sum()),
        annotators,
        tuple(Path(path).absolute() for path in find_input_paths(source, known, judges, reading)),
    )
