"""Calibration, and precision against recall."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Floats, Ints


class CalibrationPoint(NamedTuple):
    """A bin's mean `predicted` and `actual` share, the 95% `margin` of that, and its items."""

    predicted: float
    actual: float
    margin: float
    rows: Ints


def compute_calibration_points(
    predicted: Floats, actual: Floats, rows: Ints
) -> list[CalibrationPoint]:
    """Bin the `predicted` shares, `(items, classes)`, by tenths. `rows` indexes the items."""
    tenths = np.minimum(predicted * 10, 9).astype(int)
    return [
        CalibrationPoint(
            float(predicted[mask].mean()),
            float(actual[mask].mean()),
            float(1.96 * actual[mask].std(ddof=1) / mask.sum() ** 0.5),
            rows[mask.any(axis=1)],
        )
        for tenth in range(10)
        if (mask := tenths == tenth).sum() > 1
    ]


class OperatingPoint(NamedTuple):
    """The result of selecting the items `rows`, whose score is at least `cut`."""

    cut: float
    precision: float
    recall: float
    rows: Ints


@dataclass(frozen=True, eq=False)
class PrecisionRecallCurve:
    """The precision and recall of `classes` at each distinct score, in descending order.

    Attributes:
        ranked_rows: The items by descending score.
        counts: The number of items at or above each of `cuts`.
    """

    classes: tuple[str, ...]
    cuts: Floats
    precisions: Floats
    recalls: Floats
    counts: Ints
    ranked_rows: Ints

    @classmethod
    def from_scores(
        cls, classes: tuple[str, ...], scores: Floats, positive_weights: Floats, rows: Ints
    ) -> PrecisionRecallCurve:
        """Build the curve. `positive_weights` are from 0 to 1, and not all 0."""
        negated, inverse, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
        positives, counts = np.bincount(inverse, positive_weights).cumsum(), sizes.cumsum()
        ranked_rows = rows[np.argsort(inverse, kind="stable")]
        return cls(
            classes, -negated, positives / counts, positives / positives[-1], counts, ranked_rows
        )

    def find_point(self, cut: float | None) -> OperatingPoint | None:
        """Return the operating point at `cut`, or None if that selects no item."""
        if cut is None or (index := int((self.cuts >= cut).sum()) - 1) < 0:
            return None
        rows = self.ranked_rows[: self.counts[index]]
        return OperatingPoint(cut, float(self.precisions[index]), float(self.recalls[index]), rows)
