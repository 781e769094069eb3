"""The thresholds that turn a model's shares into an action. `tune_thresholds` chooses them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.corpus import Scale
from dissensus.models.serialization import StateDict

ACTIONS = ("flag", "review", "pass")


def compute_class_scores(blocks: Floats, scale: Scale, classes: Sequence[str]) -> Floats:
    """Return each item's total share of `classes`, or the largest on a multi-label scale."""
    shares = scale.to_flat(blocks)[:, [scale.classes.index(name) for name in classes]].astype(float)
    return np.asarray(shares.max(axis=1) if scale.kind == "multilabel" else shares.sum(axis=1))


@dataclass(frozen=True)
class ActionThresholds:
    """Two thresholds on the score of `classes`, and the targets that they were chosen for.

    Attributes:
        classes: The classes to act on.
        flag_cut: The lowest score that is flagged, or None if nothing is.
        review_cut: The lowest score that does not pass. It is at most `flag_cut`.
        precision: The target for the flagged items.
        recall: The target for the items that are flagged or reviewed.
    """

    classes: tuple[str, ...]
    flag_cut: float | None
    review_cut: float
    precision: float
    recall: float

    def choose_actions(self, scores: Floats, is_out_of_distribution: Bools) -> pl.Series:
        """Return the column `action`. An out-of-distribution item is reviewed at any score."""
        flag_cut = np.inf if self.flag_cut is None else self.flag_cut
        indices = np.select(
            [is_out_of_distribution, scores >= flag_cut, scores < self.review_cut], [1, 0, 2], 1
        )
        return pl.Series("action", ACTIONS).gather(indices)

    def to_state(self) -> StateDict:
        return {
            "classes": list(self.classes),
            "flag_cut": self.flag_cut,
            "review_cut": self.review_cut,
            "precision": self.precision,
            "recall": self.recall,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> ActionThresholds:
        return cls(
            tuple(state["classes"]),
            state["flag_cut"],
            state["review_cut"],
            state["precision"],
            state["recall"],
        )
