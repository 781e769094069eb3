"""Which slices differ from the other items in a weighted mean, with a family-wise error of 5%.

The units are the groups of related items within a slice. A slice's p-value is the larger of two:

- Welch's t-test with cluster-robust variances, which allows slices to differ in variance.
- A score test with the pooled variance and a Pearson type III tail for the pooled skewness (Mielke
  and Berry, 2007), which allows for rare classes and rare large losses.

It is multiplied by the number of tests (Bonferroni). The slice with the strongest evidence is then
removed and the others are tested again, so that one outlier does not make all the rest differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc, ndtr, stdtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL, MIN_GROUPS


class Measure(NamedTuple):
    """The weighted mean of one value per item."""

    values: Floats
    weights: Floats


@dataclass(frozen=True)
class SliceDifference:
    """A measure in which a slice differs: its `value` there, and that of the `rest`."""

    measure: str
    value: float
    rest: float
    p_value: float


def find_slice_differences(
    measures: Mapping[str, Measure], slice_indices: Ints, groups: Ints
) -> list[list[SliceDifference] | None]:
    """Test each slice against the other items in each measure.

    Args:
        measures: The measures by name.
        slice_indices: Each item's slice, from 0 without gaps.
        groups: Each item's group of related items.

    Returns:
        For each slice, its significant differences with corrected p-values. None if the slice, or
        the rest, has fewer than `MIN_GROUPS` independent items.

    Example:
        >>> slices = np.arange(300) // 100
        >>> loss = Measure(np.arange(300) % 2 + (slices == 1), np.ones(300))
        >>> [len(d) for d in find_slice_differences({"loss": loss}, slices, np.arange(300))]
        [0, 1, 0]
    """
    slice_count = int(slice_indices.max()) + 1
    keys, units = np.unique(groups * np.int64(slice_count) + slice_indices, return_inverse=True)
    sums = {
        name: _PowerSums.from_measure(measure, units, keys % slice_count)
        for name, measure in measures.items()
        if measure.weights.any()
    }
    testable = {name: np.isfinite(part.compute_p_values()[0]) for name, part in sums.items()}
    # Two slices give one test, not two.
    test_count = sum(int(mask.sum()) for mask in testable.values()) / (1 + (slice_count == 2))
    differences: list[list[SliceDifference]] = [[] for _ in range(slice_count)]
    for name, part in sums.items():
        for index, difference in _find_deviant_slices(name, part, test_count):
            differences[index].append(difference)
    return [
        significant if any(mask[index] for mask in testable.values()) else None
        for index, significant in enumerate(differences)
    ]


def _find_deviant_slices(
    name: str, sums: _PowerSums, test_count: float
) -> list[tuple[int, SliceDifference]]:
    remaining, differences = np.flatnonzero(sums.totals[:, 0, 1] > 0), []
    while len(remaining) > 1:
        part = _PowerSums(sums.totals[remaining], sums.offset)
        p_values, scores = part.compute_p_values()
        is_significant: Bools = p_values * test_count < 1 - CONFIDENCE_LEVEL
        if not is_significant.any():
            break
        # Of two slices, each differs from the other.
        selected = [0, 1] if len(remaining) == 2 else [int(np.argmax(scores * is_significant))]
        for row in selected:
            own, rest = part.totals[row], part.totals.sum(axis=0) - part.totals[row]
            value, rest_value = (float(_compute_mean(side) + sums.offset) for side in (own, rest))
            p_value = float(p_values[row] * test_count)
            differences.append(
                (int(remaining[row]), SliceDifference(name, value, rest_value, p_value))
            )
        remaining = np.delete(remaining, selected)
    return differences


@dataclass(frozen=True, eq=False)
class _PowerSums:
    """`totals[slice, a, b]` is `Σ y^a w^b` over a slice's units, for `a + b <= 3`.

    A unit has the weight `w`, and `y` is its weighted sum of the values minus `offset`.
    """

    totals: Floats
    offset: float

    @classmethod
    def from_measure(cls, measure: Measure, units: Ints, unit_slices: Ints) -> _PowerSums:
        offset = float(np.average(measure.values, weights=measure.weights))
        sums = np.bincount(units, measure.weights * (measure.values - offset))
        weights = np.bincount(units, measure.weights)
        totals = np.zeros((unit_slices.max() + 1, 4, 4))
        for a, b in np.ndindex(4, 4):
            if a + b <= 3:
                totals[:, a, b] = np.bincount(unit_slices, sums**a * weights**b)
        return cls(totals, offset)

    @np.errstate(all="ignore")
    def compute_p_values(self) -> tuple[Floats, Floats]:
        """Return each slice's two-sided p-value (NaN if untestable), and its absolute z-score."""
        pooled = self.totals.sum(axis=0)
        sides = np.stack([self.totals, pooled - self.totals])
        difference = np.subtract(*_compute_mean(sides))
        squares, cubes = (sides[..., 0, k] / sides[..., 0, 1] ** k for k in (2, 3))
        variance, third_moment = (_sum_residual_powers(pooled, k) / pooled[0, k] for k in (2, 3))
        null_variance = variance * squares.sum(axis=0)
        # Rounding prevents floating-point error from being a significant difference.
        scores = np.nan_to_num(np.abs(difference).round(10) / np.sqrt(null_variance), posinf=0)
        skewness = np.sign(difference) * third_moment * np.subtract(*cubes) / null_variance**1.5
        shape = 4 / np.maximum(skewness, 1e-3) ** 2
        score_tail = np.fmax(ndtr(-scores), gammaincc(shape, shape + scores * np.sqrt(shape)))

        sizes = 1 / squares
        variances = np.maximum(_sum_residual_powers(sides, 2), 0) / sides[..., 0, 1] ** 2
        variances *= sizes / (sizes - 1)
        degrees = variances.sum(axis=0) ** 2 / (variances**2 / (sizes - 1)).sum(axis=0)
        welch_tail = stdtr(degrees, -np.abs(difference) / np.sqrt(variances.sum(axis=0)))
        is_testable = (sizes.round(6) >= MIN_GROUPS).all(axis=0)
        return np.where(is_testable, 2 * np.fmax(score_tail, welch_tail), np.nan), scores


def _compute_mean(totals: Floats) -> Floats:
    return np.asarray(totals[..., 1, 0] / totals[..., 0, 1])


def _sum_residual_powers(totals: Floats, power: int) -> Floats:
    """Return `Σ (y - mean · w)^power`, by the binomial theorem."""
    mean = _compute_mean(totals)
    terms = [comb(power, b) * (-mean) ** b * totals[..., power - b, b] for b in range(power + 1)]
    return np.asarray(np.sum(terms, axis=0))
