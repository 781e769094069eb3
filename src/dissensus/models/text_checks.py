"""The columns of `predict` that say how far to trust a row, and the warnings that go with them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.core.parallel import map_in_threads, split_into_slices
from dissensus.core.progress import emit_warning, log_info
from dissensus.corpus import Items
from dissensus.corpus.shingles import compute_item_shingles
from dissensus.features.out_of_distribution import find_empty_texts
from dissensus.models.metadata import TrainingRecord

# Texts like the training ones have rates of about 2.5% and 10%. The margins allow for the sampling
# error of the thresholds on a small corpus, and for the usual differences between two batches.
_DRIFT_FLAGGED_RATE, _DRIFT_ATYPICAL_RATE = 0.15, 0.35
_DRIFT_SIGNIFICANCE_LEVEL = 0.001
_ITEMS_PER_TASK = 2048


class TextChecks(NamedTuple):
    """The results for a batch of items.

    Attributes:
        is_empty: Whether the judged text is empty or only whitespace.
        in_training_set: Whether the item is a training item or a near-duplicate of one.
        is_flagged: Whether the item is empty or out of distribution.
        scores: The detector's scores, or None if the model has no detector.
    """

    is_empty: Bools
    in_training_set: Bools
    is_flagged: Bools
    scores: Floats | None


def check_items(record: TrainingRecord, items: Items) -> TextChecks:
    """Compare items with the training items of a model.

    Args:
        record: The model's training record. Those of format 1 recognize only exact duplicates.
        items: Items with the model's fields.

    Returns:
        One result per item.

    Example:
        >>> texts = pl.Series("text", ["thanks and welcome to the meeting", "Guten Morgen", ""])
        >>> check_items(model.training, Items(texts, texts.to_frame())).is_flagged.tolist()
        [False, True, True]
    """
    if record.duplicate_index is None or len(items) <= _ITEMS_PER_TASK:
        return _check_chunk(record, items)
    slices = split_into_slices(len(items), _ITEMS_PER_TASK)
    batches = [items.select_rows(np.arange(rows.start, rows.stop)) for rows in slices]
    # One item builds the cached tables, which each thread would otherwise build.
    _check_chunk(record, items.select_rows(np.arange(1)))
    chunks = map_in_threads(partial(_check_chunk, record), batches)
    fields = zip(*chunks, strict=True)
    return TextChecks._make(None if parts[0] is None else np.concatenate(parts) for parts in fields)


def _check_chunk(record: TrainingRecord, items: Items) -> TextChecks:
    is_empty = find_empty_texts(items)
    if record.duplicate_index is None or not len(items):
        return TextChecks(is_empty, record.find_rows(items) >= 0, is_empty, None)
    shingles, detector = compute_item_shingles(items), record.out_of_distribution_detector
    in_training_set = record.duplicate_index.contains_items(shingles)
    if detector is None:
        return TextChecks(is_empty, in_training_set, is_empty, None)
    scores = detector.score_items(shingles)
    return TextChecks(is_empty, in_training_set, is_empty | (scores < detector.threshold), scores)


class TextMonitor:
    """Checks the batches of one input, and then warns about the input as a whole."""

    def __init__(self, record: TrainingRecord) -> None:
        self._record = record
        self._item_count = self._training_count = 0
        self._nonempty_count = self._flagged_count = self._atypical_count = 0

    def compute_columns(self, items: Items) -> list[pl.Series]:
        """Return `out_of_distribution`, which is null where unknown, and `in_training_set`."""
        checks, detector = (
            check_items(self._record, items),
            self._record.out_of_distribution_detector,
        )
        flags, is_nonempty = pl.Series("out_of_distribution", checks.is_flagged), ~checks.is_empty
        self._item_count += len(items)
        self._training_count += int(checks.in_training_set.sum())
        self._nonempty_count += int(is_nonempty.sum())
        self._flagged_count += int(checks.is_flagged[is_nonempty].sum())
        if detector is None or checks.scores is None:
            flags = flags.scatter(np.flatnonzero(is_nonempty), None)
        else:
            self._atypical_count += int(
                (checks.scores[is_nonempty] < detector.drift_threshold).sum()
            )
        return [flags, pl.Series("in_training_set", checks.in_training_set)]

    @property
    def has_drifted(self) -> bool:
        """Whether a binomial test finds too many flagged texts, or too many atypical ones."""
        counts = np.array([self._flagged_count, self._atypical_count])
        rates = np.array([_DRIFT_FLAGGED_RATE, _DRIFT_ATYPICAL_RATE])
        if (counts <= rates * self._nonempty_count).all():  # Each p-value is at least 0.5.
            return False
        from scipy.special import bdtrc  # Slow to import.

        p_values = bdtrc(counts - 1, self._nonempty_count, rates)
        return bool((p_values < _DRIFT_SIGNIFICANCE_LEVEL).any())

    def emit_warnings(self) -> None:
        """Warn if the input has drifted, or if the model cannot tell."""
        if self._record.out_of_distribution_detector is None:
            if self._nonempty_count:
                emit_warning(
                    "This model can't tell whether a text is unlike its training texts, so "
                    "out_of_distribution is null. Fit it again, on at least 25 distinct texts."
                )
        elif self.has_drifted:
            emit_warning(
                "The input has drifted from the training texts: "
                f"{self._flagged_count:,} of {self._nonempty_count:,} texts are out of "
                f"distribution, and {self._atypical_count / self._nonempty_count:.0%} are atypical "
                "(10% in training). The model's held-out figures may not hold for any of them."
            )

    def log_counts(self) -> None:
        """Log how many of the items are marked in each column."""
        if self._flagged_count:
            log_info(
                f"{self._flagged_count:,} of {self._item_count:,} texts are unlike the training "
                "texts: see the column out_of_distribution."
            )
        if self._training_count:
            log_info(
                f"{self._training_count:,} of {self._item_count:,} texts are training items or "
                "near-duplicates, so their predictions are not held out: see in_training_set."
            )
