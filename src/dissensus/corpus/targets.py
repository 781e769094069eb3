"""Shares with their hard labels, and the tie-breaking rule."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus.scale import Scale

# In given labels, marks a label that is to be derived from the shares.
NO_LABEL = -1
# Shares closer than this are equal. It exceeds the rounding error of float32.
_TIE_TOLERANCE = 2e-7


@dataclass(frozen=True, eq=False)
class Targets:
    """The shares and hard labels of some items, either true or predicted.

    Attributes:
        shares: Blocks, `(items, questions, outcomes)`. Published ones may be rounded.
        labels: The outcome chosen for each question, `(items, questions)`.
        candidates: A mask, shaped like `shares`, of the outcomes that tie for each label.
            None if no label is tied.
    """

    shares: Floats
    labels: Ints
    candidates: Bools | None = None

    @property
    def label_weights(self) -> Floats:
        """One-hot labels, with a tied label divided equally among its candidates."""
        if self.candidates is None:
            return (self.labels[..., None] == np.arange(self.shares.shape[-1])).astype(float)
        return np.asarray(self.candidates / self.candidates.sum(axis=-1, keepdims=True))

    @property
    def is_tied(self) -> Bools:
        """For each item, whether any of its labels is tied."""
        if self.candidates is None:
            return np.zeros(len(self.labels), dtype=bool)
        return np.asarray((self.candidates.sum(axis=-1) > 1).any(axis=-1))

    def select_rows(self, rows: Ints) -> Targets:
        candidates = None if self.candidates is None else self.candidates[rows]
        return Targets(self.shares[rows], self.labels[rows], candidates)

    def reorder_classes(self, order: Ints, scale: Scale) -> Targets:
        """Convert untied targets to `scale`, whose class `i` has the index `order[i]` here."""
        if scale.kind == "multilabel":
            return Targets(self.shares[:, order], self.labels[:, order])
        labels = np.where(self.labels == NO_LABEL, NO_LABEL, np.argsort(order)[self.labels])
        return Targets(self.shares[:, :, order], labels)


def build_targets(shares: Floats, scale: Scale, given_labels: Ints | None = None) -> Targets:
    """Derive hard labels from `shares`, independently of the order of the classes and items.

    The label is the outcome with the largest share, or the median on an ordinal scale. Metrics use
    all the tied `candidates`. Where one label is required, a tie goes to the class with the largest
    share over all the items, then to the first name in sorted order. A multi-label tie is negative.

    Args:
        shares: Blocks, `(items, questions, outcomes)`.
        scale: The scale of `shares`.
        given_labels: Labels that override the derived ones, except where they are `NO_LABEL`.

    Returns:
        The shares, labels and tied candidates.

    Example:
        >>> shares = np.array([[[0.4, 0.2, 0.4]]])
        >>> build_targets(shares, Scale("ordinal", ("1", "2", "3"))).labels.tolist()
        [[1]]
        >>> build_targets(shares, Scale("nominal", ("a", "b", "c"))).label_weights.tolist()
        [[[0.5, 0.0, 0.5]]]
    """
    scores = np.where(_find_medians(shares), shares, -1) if scale.kind == "ordinal" else shares
    candidates = scores >= scores.max(axis=-1, keepdims=True) - _TIE_TOLERANCE
    priority = np.arange(2)
    if scale.kind != "multilabel":
        totals = shares[:, 0].sum(axis=0, dtype=np.float64).round(6)
        priority = np.lexsort((scale.name_ranks, -totals))
    labels = priority[candidates[..., priority].argmax(axis=-1)]
    if given_labels is not None:
        is_given = given_labels != NO_LABEL
        labels = np.where(is_given, given_labels, labels)
        candidates[is_given] = labels[is_given][:, None] == np.arange(shares.shape[-1])
    return Targets(shares, labels, candidates if candidates.sum() > labels.size else None)


def build_modal_targets(shares: Floats, scale: Scale, given_labels: Ints | None = None) -> Targets:
    """Call `build_targets` with the mode as the label on every scale, as `predict` does."""
    unordered = replace(scale, kind="nominal") if scale.kind == "ordinal" else scale
    return build_targets(shares, unordered, given_labels)


def decode_labels(scale: Scale, labels: Ints) -> pl.Series:
    """Convert outcome indices to class names, or to lists of them on a multi-label scale."""
    names = pl.Series(scale.classes)
    if scale.kind != "multilabel":
        return names.gather(labels[:, 0])
    is_selected = pl.DataFrame(labels > 0, orient="row")
    named = [pl.when(pl.nth(index)).then(pl.lit(name)) for index, name in enumerate(names)]
    return is_selected.select(pl.concat_list(named).list.drop_nulls()).to_series()


def _find_medians(shares: Floats) -> Bools:
    """Mark the one or two outcomes nearest to the midpoint of the lower and upper medians."""
    cumulative = shares.cumsum(axis=-1, dtype=np.float64)
    excess = cumulative / cumulative[..., -1:] - 0.5
    lower, upper = (excess < -_TIE_TOLERANCE).sum(axis=-1), (excess <= _TIE_TOLERANCE).sum(axis=-1)
    return np.asarray(np.abs(2 * np.arange(shares.shape[-1]) - (lower + upper)[..., None]) <= 1)
