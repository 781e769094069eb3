"""Intervals for a rate that is observed in trials, and the correction for related trials."""

from statistics import NormalDist

import numpy as np
from scipy.special import betaincc, betaincinv

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.numeric import divide_or_default
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL

# The weight, in groups, of the prior that the trials of a group are perfectly correlated.
_CORRELATION_PRIOR_WEIGHT = 1.0


def compute_wilson_interval(
    rate: Floats | float, count: Floats | float, level: float = CONFIDENCE_LEVEL
) -> Floats:
    """Return the score interval (Wilson, 1927) for a `rate` observed in `count` trials.

    With `c = z² / count`, the bounds are `(rate + c/2 ± sqrt(c rate (1 - rate) + c²/4)) / (1 + c)`.

    Returns:
        The lower and upper bounds, stacked on a new first axis.

    Example:
        >>> compute_wilson_interval(0.14, 50).round(3).tolist()
        [0.07, 0.262]
    """
    correction = NormalDist().inv_cdf((1 + level) / 2) ** 2 / count
    margin = np.sqrt(correction * rate * (1 - rate) + correction**2 / 4)
    return np.clip(
        np.stack([rate + correction / 2 - margin, rate + correction / 2 + margin])
        / (1 + correction),
        0,
        1,
    )


def compute_exact_interval(event_count: float, count: float) -> list[float]:
    """Return the 95% interval of Clopper and Pearson (1934). Counts can be fractional.

    Example:
        >>> np.round(compute_exact_interval(0, 10), 3).tolist()
        [0.0, 0.308]
    """
    low, complement = (
        float(betaincinv(part, count - part + 1, (1 - CONFIDENCE_LEVEL) / 2)) if part > 0 else 0.0
        for part in (event_count, count - event_count)
    )
    return [low, 1 - complement]


def compute_lower_tail(event_count: Floats, count: Floats | float, rate: float) -> Floats:
    """Return the binomial probability of at most `event_count` events. Counts can be fractional.

    Example:
        >>> compute_lower_tail(np.array([0.0, 1, 2]), 2, 0.5).tolist()
        [0.25, 0.75, 1.0]
    """
    other_count = count - event_count
    return np.where(other_count > 0, betaincc(event_count + 1, other_count, rate), 1)


def compute_design_effects(outcomes: Bools, groups: Ints) -> Floats:
    """Return the factor by which related trials inflate the variance of each prefix's rate.

    It is `1 + r (Σ size² / Σ size - 1)` over the prefix's groups (Kish, 1965), where `r` is the
    correlation of two `outcomes` in one group. `r` is shrunk towards 1, since a few events cannot
    show that it is low.

    Args:
        outcomes: Whether each trial is an event.
        groups: The group of each trial.

    Returns:
        One factor per trial, for the prefix that ends with it. It is 1 for independent trials.

    Example:
        >>> compute_design_effects(np.array([1, 1, 0, 0], bool), np.array([0, 0, 1, 1])).round(1)
        array([1. , 2. , 1.7, 2. ])
    """
    order = np.argsort(groups, kind="stable")
    sorted_groups = groups[order]
    starts = np.searchsorted(sorted_groups, sorted_groups)
    # The numbers of earlier trials and earlier events in each trial's group.
    earlier_trials, earlier_events = np.empty((2, len(groups)))
    events_before = outcomes[order].cumsum() - outcomes[order]
    earlier_trials[order] = np.arange(len(groups)) - starts
    earlier_events[order] = events_before - events_before[starts]

    counts, pair_counts = np.arange(1, len(groups) + 1), earlier_trials.cumsum()
    rates = outcomes.cumsum() / counts
    mixed_pairs = np.where(outcomes, earlier_trials - earlier_events, earlier_events).cumsum()
    # Independent outcomes would give `2 rate (1 - rate)` mixed pairs per pair. The prior adds
    # perfectly correlated groups of the mean size, each of which would give `size (size - 1)`.
    extra_sizes = 2 * pair_counts / counts
    expected = 2 * rates * (1 - rates) * pair_counts
    expected += _CORRELATION_PRIOR_WEIGHT * extra_sizes * (extra_sizes + 1)
    correlations = 1 - divide_or_default(mixed_pairs, expected, default=0)
    return np.asarray(1 + correlations.clip(0) * extra_sizes)
