"""`triage`: ranking items by their need for human review."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dissensus import formats
from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.corpus import Corpus, Items
from dissensus.corpus.combine import concat_items
from dissensus.evaluation.overlap import read_votes_for_model
from dissensus.formats.loaders import can_reopen, is_path
from dissensus.models import Model
from dissensus.review.held_out import HeldOutItems
from dissensus.review.queue import Queue
from dissensus.review.ranked_rows import rank_new_items, rank_voted_items
from dissensus.review.risks import Ranking

_VOTE_OPTIONS = ("label", "counts", "question", "scale", "classes", "map")


def _align_vote_counts(items: Items, corpus: Corpus) -> Floats:
    """Return the vote counts of `items`, with zeros for those that `corpus` lacks (no votes)."""
    id_to_row = {item_id: row for row, item_id in enumerate(corpus.items.ids)}
    rows = np.array([id_to_row.get(item_id, -1) for item_id in items.ids])
    if unmatched_count := len(corpus) - len(set(rows.tolist()) - {-1}):
        raise InputError(
            f"{unmatched_count:,} items have no unique id.\nName the id columns with --item."
        )
    return corpus.count_votes()[rows] * (rows >= 0)[:, None, None]


def _validate_options(budget: float | None, target: float | None, calibrate: Any) -> None:
    if budget is not None and not (0 < budget <= 1 if isinstance(budget, float) else budget > 0):
        raise InputError(f"The budget is {budget}.\nGive a count like 200, or a share like 0.1.")
    if target is not None and not 0 < target < 1:
        raise InputError(f"The target error rate is {target}.\nGive a share like 0.05.")
    if budget is not None and target is not None:
        raise InputError("Got both a budget and a target error rate.\nGive one of them.")
    if calibrate is not None and target is None:
        raise InputError("--calibrate chooses the threshold for a target.\nAdd --target-error.")


def _has_votes(model: Model, source: Any, reading: dict[str, Any]) -> bool:
    # A pipe can be read only once, so it is treated as new texts.
    if formats.is_table_source(source) and can_reopen(source):
        return formats.has_vote_columns(source, model.reading, **reading)
    return isinstance(source, Corpus)


def triage(
    model: Model,
    source: Any,
    *,
    budget: float | None = None,
    target_error: float | None = None,
    by: str | None = None,
    panel_size: int | None = None,
    calibrate: Any = None,
    ignore_votes: bool = False,
    keep: Sequence[str] = (),
    per_class: bool = True,
    decided: bool = False,
    judges: Any = None,
    **reading: Any,
) -> Queue:
    """Rank new texts for review, or items that have votes for one more vote.

    Args:
        model: A fitted model.
        source: A path, a `Corpus`, or anything that `predict` takes.
        budget: The number of items to queue, or as a float, their share.
        target_error: Queue enough items that a panel would overturn at most this share of the rest.
        by: The chance of a `split`, of an `overturn` (the default with a target) or of `either`
            (the default). On an ordinal scale also `distance`, which is the default there.
        panel_size: By default, the most common size in training.
        calibrate: Votes on which to choose the threshold, in place of the out-of-fold scores.
        ignore_votes: Rank as new texts. `target_error`, `by` and `panel_size` imply it.
        keep: Columns of a file to copy to the queue.
        per_class: Also require that at most `target_error` of each class's items get a wrong
            label unreviewed. Without it, a rare class can be lost entirely.
        decided: Hold the items that are not queued in memory, as `Queue.decided`.
        judges: The judges' labels by item id, for a model that was fitted with them.
        reading: Options of `read`.

    Returns:
        The queued items, highest priority first.

    Example:
        >>> queue = triage(model, ["thanks, lovely", "the plan", "awful, useless"], budget=1)
        >>> queue.table["text"].to_list()
        ['the plan']
    """
    model = model.with_judges(judges)
    paths = find_input_paths(source if is_path(source) else None, calibrate, judges, reading)
    input_paths = tuple(Path(path).absolute() if path != "-" else path for path in paths)
    rank_as_new = ignore_votes or (target_error, by, panel_size) != (None, None, None)
    ranking = Ranking.from_options(model, by, panel_size, target_error is not None)
    budget = int(budget) if isinstance(budget, np.integer) else budget
    _validate_options(budget, target_error, calibrate)
    batches = formats.read_items(
        source, fields=model.fields, remembered=model.reading, keep=keep, **reading
    )
    if not rank_as_new and _has_votes(model, source, reading):
        try:
            corpus = read_votes_for_model(model, source, reading)
        except InputError as error:
            raise InputError(f"{error}\nTo rank its texts alone, add --ignore-votes.") from error
        items = concat_items(list(batches))
        counts = (
            corpus.count_votes()
            if isinstance(source, Corpus)
            else _align_vote_counts(items, corpus)
        )
        queue = rank_voted_items(model, items, counts, budget, decided)
        return replace(queue, input_paths=input_paths)
    threshold = class_errors = None
    if target_error is not None:
        options = {name: reading[name] for name in _VOTE_OPTIONS if name in reading}
        votes = None if calibrate is None else read_votes_for_model(model, calibrate, options)
        held_out = HeldOutItems.from_model(model, votes, "--calibrate a file")
        threshold, class_errors = ranking.find_threshold(target_error, held_out, per_class) or (
            None,
            None,
        )
    absent = set[str]()
    batches = model.side_inputs.track_absent(batches, absent)
    queue = rank_new_items(ranking, batches, budget, threshold.risk if threshold else -1, decided)
    if threshold and absent and queue.items:
        raise InputError(
            f"No item has the model's inputs {sorted(absent)}, so the target error would not hold."
            "\nGive them, or use --budget."
        )
    if threshold:
        queue = replace(queue, cut=threshold.risk, class_errors=class_errors)
    if threshold and (accepted_count := queue.items - len(queue.table)):
        interval = threshold.compute_interval(accepted_count)
        queue = replace(queue, expected_error=threshold.error_rate, interval=interval)
    return replace(queue, input_paths=input_paths)
