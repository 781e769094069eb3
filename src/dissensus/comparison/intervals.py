"""Paired differences over items and seeds, corrected for the number of comparisons.

For `m` comparisons, the interval of a difference `d` is `d ± t(1 - 0.025 / m) · sqrt(v + s² / k)`
(Bonferroni). `v` is its bootstrap variance over items, and `s²` its variance over the `k` seeds.
The degrees of freedom are Satterthwaite's. A percentile interval would need far more resamples to
reach such a small tail.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from dissensus.metrics import Estimate, average_estimates
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL


@dataclass(frozen=True)
class CorrectedDifference:
    """One method's metric minus the baseline's. `interval` and `p_value` are None if unknown."""

    difference: float | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    outcome: Literal["better", "worse", "unclear"] = "unclear"


@dataclass(frozen=True, eq=False)
class RepeatedEstimate:
    """One metric of one method, for each seed, on the same resamples of the items."""

    by_seed: Sequence[Estimate]

    @cached_property
    def mean(self) -> Estimate:
        return average_estimates(self.by_seed)

    @property
    def seed_deviation(self) -> float | None:
        """The standard deviation over the seeds, or None if it is undefined."""
        if len(self.by_seed) < 2 or self.mean.value is None:
            return None
        return float(np.std([estimate.values[0] for estimate in self.by_seed], ddof=1))

    def compare_with(
        self, baseline: RepeatedEstimate, comparison_count: int, group_count: float
    ) -> CorrectedDifference:
        """Subtract `baseline`, as one of `comparison_count` comparisons on `group_count` items.

        Example:
            >>> noise = np.random.default_rng(0).normal(0, 0.1, 1000)
            >>> a, b = (RepeatedEstimate([Estimate(np.r_[x, x + x * noise], True)]) for x in (1, 0))
            >>> [np.round(a.compare_with(b, m, 500).interval, 1).tolist() for m in (1, 20)]
            [[0.8, 1.2], [0.7, 1.3]]
        """
        paired = RepeatedEstimate(
            list(map(Estimate.compare_with, self.by_seed, baseline.by_seed, strict=True))
        )
        value, seed_count = paired.mean.value, len(self.by_seed)
        if value is None or paired.mean.interval is None:
            return CorrectedDifference(value)
        seed_variance = (paired.seed_deviation or 0) ** 2 / seed_count
        variances = np.array([paired.mean.resampled.var(), seed_variance]) + 1e-20
        degrees = np.array([group_count - 1, max(seed_count - 1, 1)])
        pooled_degrees = variances.sum() ** 2 / (variances**2 / degrees).sum()
        error = np.sqrt(variances.sum())
        tail = (1 - CONFIDENCE_LEVEL) / 2 / comparison_count
        radius = float(-stdtrit(pooled_degrees, tail) * error)
        p_value = min(1.0, float(2 * comparison_count * stdtr(pooled_degrees, -abs(value) / error)))
        interval = value - radius, value + radius
        if abs(value) <= radius:
            return CorrectedDifference(value, interval, p_value)
        is_better = (value > 0) == self.mean.higher_is_better
        return CorrectedDifference(value, interval, p_value, "better" if is_better else "worse")
