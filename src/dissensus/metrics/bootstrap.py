"""Bootstrap intervals, and paired comparisons of two systems on the same items.

This is the Bayesian bootstrap (Rubin, 1981): a resample gives each group of related items a
Gamma(k) weight. Two adjustments keep the coverage of its percentile interval on small samples:

- With `n` groups, `k = ((n - 1) (z / t)² - 1) / n` for the normal and Student quantiles `z` and
  `t`, so that the interval of a mean has the width of the t-interval.
- A Dirichlet-process prior (Lo, 1987) adds pseudo-observations of small total weight. They stand
  for outcomes that a small sample can miss, such as a rare class or a confident error. Only half
  of the resamples have them, as in a mid-p interval, so that they do not shift the other bound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints

RESAMPLE_COUNT = 1000
CONFIDENCE_LEVEL = 0.95
# The minimum effective number of independent groups for an interval.
MIN_GROUPS = 10
# More groups than this are merged at random, which bounds memory and preserves a mean's variance.
MAX_GROUPS = 4096
PSEUDO_GROUP_COUNT = 64
# The default total weight of the pseudo-observations, in groups.
PRIOR_WEIGHT = 4.0
# Smaller prior weights are set to 0, so that a class can be absent from a resample.
_MIN_PRIOR_WEIGHT = 0.01
_ROWS_PER_BATCH = 4096
_TAIL = (1 - CONFIDENCE_LEVEL) / 2


class Bootstrap:
    """Seeded resamples of a set of items. Estimates from one `Bootstrap` are paired.

    Args:
        groups: The group of each item, or the number of items if all are independent.
        seed: The seed of the resamples.

    Attributes:
        effective_group_count: Kish's `(Σ size)² / Σ size²`. Resampling requires `MIN_GROUPS`.

    Example:
        >>> losses = np.linspace(0, 1, 100)
        >>> estimate = Estimate(Bootstrap(100).compute_means(losses.__getitem__), False)
        >>> np.round(estimate.interval, 1).tolist()
        [0.4, 0.6]
    """

    def __init__(self, groups: Ints | int, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        groups = np.arange(groups) if isinstance(groups, int) else groups
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self.seed = seed
        self.effective_group_count = count = float(sizes.sum() ** 2 / (sizes**2).sum())
        self._groups = (rng.permutation(len(sizes)) % MAX_GROUPS)[groups]
        self._sizes = np.bincount(self._groups)

        # Each pseudo-group copies a random group. Its rows are a slice of the rows sorted by group.
        sources = np.resize(rng.permutation(len(sizes)), PSEUDO_GROUP_COUNT)
        self._pseudo_sizes = sizes[sources]
        self._pseudo_groups = np.repeat(np.arange(PSEUDO_GROUP_COUNT), self._pseudo_sizes)
        order, ends = np.argsort(groups, kind="stable"), np.cumsum(sizes)
        self._pseudo_rows = np.concatenate([order[ends[i] - sizes[i] : ends[i]] for i in sources])

        # Row 0 of the weights is the sample itself.
        row_count = 1 + (RESAMPLE_COUNT if count >= MIN_GROUPS else 0)
        self._weights = np.ones((row_count, len(self._sizes)))
        self._prior_weights: dict[float, Floats] = {}
        self._shape = 0.0
        if row_count > 1:
            from scipy.special import ndtri, stdtrit  # Slow to import.

            quantile_ratio = ndtri(_TAIL) / stdtrit(count - 1, _TAIL)
            self._shape = float(((count - 1) * quantile_ratio**2 - 1) / count)
            rng.standard_gamma(self._shape, out=self._weights[1:])

    def _get_prior_weights(self, total_weight: float) -> Floats:
        """Return each pseudo-group's weight in each resample, drawing them on the first call."""
        if total_weight not in self._prior_weights:
            weights = np.zeros((len(self._weights), PSEUDO_GROUP_COUNT))
            weights[1::2] = np.random.default_rng([self.seed, 1]).standard_gamma(
                self._shape * total_weight / PSEUDO_GROUP_COUNT, weights[1::2].shape
            )
            self._prior_weights[total_weight] = weights * (weights >= _MIN_PRIOR_WEIGHT)
        return self._prior_weights[total_weight]

    def compute_means(
        self,
        statistics: Callable[[Ints], Floats],
        pseudo_statistics: Callable[[Ints, Ints], Floats] | None = None,
        prior_weight: float = PRIOR_WEIGHT,
    ) -> Floats:
        """Average per-item statistics over the sample, and then over each resample.

        Args:
            statistics: Maps item rows to an array with one row per item.
            pseudo_statistics: The same for pseudo-observations, from the rows that they copy and
                their pseudo-group indices. If None, the prior is not used.
            prior_weight: The mean total weight of the pseudo-observations, in groups.

        Returns:
            The means, with a first axis of length `1 + RESAMPLE_COUNT`, or 1 for too few groups.
        """
        totals = _sum_resamples(statistics, self._groups, self._weights)
        counts = self._weights @ self._sizes
        if pseudo_statistics is not None:
            rows, groups = self._pseudo_rows, self._pseudo_groups
            prior_weights = self._get_prior_weights(prior_weight)
            totals += _sum_resamples(
                lambda batch: pseudo_statistics(rows[batch], groups[batch]),
                groups,
                prior_weights,
            )
            counts += prior_weights @ self._pseudo_sizes
        return np.asarray((totals.T / counts).T)


def _sum_resamples(statistics: Callable[[Ints], Floats], groups: Ints, weights: Floats) -> Floats:
    """Sum `statistics` by group in bounded batches, and apply each row of `weights`."""
    totals: Any = 0
    for start in range(0, len(groups), _ROWS_PER_BATCH):
        rows = np.arange(start, min(start + _ROWS_PER_BATCH, len(groups)))
        values = np.asarray(statistics(rows), dtype=np.float64)
        membership = csr_array(
            (np.ones(len(rows)), groups[rows], np.arange(len(rows) + 1)),
            shape=(len(rows), weights.shape[1]),
        )
        totals += membership.T @ values.reshape(len(rows), -1)
    return np.asarray(weights @ totals).reshape(len(weights), *values.shape[1:])


@dataclass(frozen=True, eq=False)
class Estimate:
    """A metric's value on the sample, followed by its value on each resample.

    Attributes:
        tolerance: In a comparison with this estimate, the range of differences that count as 0.
    """

    values: Floats
    higher_is_better: bool
    undefined_reason: str = ""
    tolerance: tuple[float, float] = (0.0, 0.0)

    @property
    def value(self) -> float | None:
        return float(self.values[0]) if np.isfinite(self.values[0]) else None

    @property
    def resampled(self) -> Floats:
        return self.values[1:][np.isfinite(self.values[1:])]

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The central 95% of the resamples, extended to `value`. None if it is unknown."""
        if self.value is None or len(self.resampled) < RESAMPLE_COUNT / 2:
            return None
        low, high = np.quantile(self.resampled, [_TAIL, 1 - _TAIL])
        return min(float(low), self.value), max(float(high), self.value)

    def compare_with(self, other: Estimate) -> Difference:
        """Subtract an estimate from the same `Bootstrap`."""
        # Rounding prevents floating-point error from being a significant difference.
        values = (self.values - other.values).round(10)
        return Difference(values, self.higher_is_better, tolerance=other.tolerance)


class Difference(Estimate):
    """One system's metric minus another's, resample by resample."""

    @property
    def p_value(self) -> float | None:
        """Twice the share of resamples that are not beyond `tolerance`, on the rarer side."""
        if self.interval is None:
            return None
        low, high = self.tolerance
        tail_count = min((self.resampled <= high).sum(), (self.resampled >= low).sum())
        return min(1.0, float(2 * (tail_count + 1) / (len(self.resampled) + 1)))

    @property
    def outcome(self) -> Literal["better", "worse", "unclear"]:
        """The result for the first system: `unclear` unless the interval excludes `tolerance`."""
        interval, (low, high) = self.interval, self.tolerance
        if interval is None or (interval[0] <= high and interval[1] >= low):
            return "unclear"
        return "better" if (interval[0] > high) == self.higher_is_better else "worse"

    def to_dict(self) -> dict[str, Any]:
        return {
            "difference": self.value,
            "interval": self.interval and list(self.interval),
            "tolerance": list(self.tolerance),
            "p_value": self.p_value,
            "outcome": self.outcome,
        }


def average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Average one metric over several seeds or datasets, resample by resample.

    Args:
        estimates: At least one estimate of the metric.

    Returns:
        The mean, which has an interval only if all the `estimates` have resamples.

    Example:
        >>> average_estimates([Estimate(np.array([x]), True) for x in (0.25, 0.75)]).value
        0.5
    """
    length = min(len(estimate.values) for estimate in estimates)
    values = np.mean([estimate.values[:length] for estimate in estimates], axis=0)
    return replace(estimates[0], values=values)
