"""The error rate of accepted predictions against their coverage (El-Yaniv and Wiener, 2010)."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.metrics.binomial import (
    compute_design_effects,
    compute_lower_tail,
    compute_wilson_interval,
)
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL

# With fewer independent items, mostly atypical samples meet a target, and their rate is too low.
_MIN_ACCEPTED_COUNT = 30


@dataclass(frozen=True)
class RiskThreshold:
    """The highest accepted risk, with the count and error rate of held-out items up to it."""

    risk: float
    accepted_count: int
    error_rate: float
    design_effect: float

    def compute_interval(self, new_count: int) -> tuple[float, float]:
        """Return a 95% prediction interval for the error rate of `new_count` accepted items.

        Both samples are finite, so their variances add. The new items are assumed to be as related
        to each other as the held-out ones.
        """
        count = 1 / (self.design_effect * (1 / self.accepted_count + 1 / new_count))
        low, high = compute_wilson_interval(self.error_rate, count, CONFIDENCE_LEVEL)
        return float(low), float(high)


@dataclass(frozen=True, eq=False)
class RiskCoverageCurve:
    """For each distinct risk, ascending: the count, error rate and design effect up to it."""

    risks: Floats
    accepted_count: Ints
    error_rates: Floats
    design_effects: Floats

    @classmethod
    def from_risks(
        cls, risks: Floats, errors: Bools, groups: Ints | None = None
    ) -> RiskCoverageCurve:
        """Build the curve. Without `groups` of related items, the items are independent."""
        distinct, inverse, counts = np.unique(risks, return_inverse=True, return_counts=True)
        accepted_count = np.cumsum(counts)
        error_rates = np.cumsum(np.bincount(inverse, errors)) / accepted_count
        order = np.argsort(inverse)
        effects = compute_design_effects(errors[order], order if groups is None else groups[order])
        return cls(distinct, accepted_count, error_rates, effects[accepted_count - 1])

    @property
    def review_shares(self) -> Floats:
        return np.asarray(1 - self.accepted_count / self.accepted_count[-1])

    def find_threshold(self, target: float, risk_limit: float = np.inf) -> RiskThreshold | None:
        """Return the highest threshold below `risk_limit` that meets `target` at 95% confidence."""
        counts = self.accepted_count / self.design_effects
        p_values = compute_lower_tail(self.error_rates * counts, counts, target)
        is_supported = (p_values <= 1 - CONFIDENCE_LEVEL) & (counts >= _MIN_ACCEPTED_COUNT)
        indices = np.flatnonzero(is_supported & (self.risks < risk_limit))
        if not len(indices):
            return None
        index = indices[-1]
        return RiskThreshold(
            float(self.risks[index]),
            int(self.accepted_count[index]),
            float(self.error_rates[index]),
            float(self.design_effects[index]),
        )
