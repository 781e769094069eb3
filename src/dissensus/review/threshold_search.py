"""Choosing score thresholds at which a precision or a recall holds, with finite-sample bounds.

A threshold has `s` successes and `f` failures on held-out items. It supports a target rate `t` if

1. an exact binomial test rejects a long-run rate below `t`: `I_t(s, f + 1) <= alpha` (Clopper and
   Pearson, 1934). Precision is not monotone in the threshold, so `alpha` is divided among the
   candidates (Angelopoulos et al., 2021, "Learn then test"); and
2. the rate in a new batch is below `t` with a probability of at most `alpha / 2`, so that both
   targets hold together. A batch's successes and failures are independent negative binomial counts
   with the shapes `s` and `f + 1`.

The first test alone is not enough for a user who checks the rate, since the batch's own sampling
error then breaks the target on one batch in five or more.
"""

from bisect import bisect_left

import numpy as np
import polars as pl
from scipy.special import betainc

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL

# A new batch's size relative to the held-out items: that of `split`'s test and train files.
BATCH_RATIO = 0.25
_ALPHA = 1 - CONFIDENCE_LEVEL
_CANDIDATE_COUNT = 200


def compute_batch_risk(success_count: float, failure_count: float, target: float) -> float:
    """Return the probability that a new batch's success rate is below `target`."""
    probability, mean = 1 / (1 + BATCH_RATIO), BATCH_RATIO * (failure_count + 1)
    failures = np.arange(int(mean + 8 * np.sqrt(mean) + 12))
    # The negative binomial's CDF at k is I_p(shape, k + 1).
    failure_pmf = np.diff(betainc(failure_count + 1, failures + 1, probability))
    required_successes = np.ceil((failures[1:] * target / (1 - target)).round(9))
    return float(failure_pmf @ betainc(success_count, required_successes, probability))


def _supports_target(
    success_count: float, failure_count: float, target: float, test_count: int
) -> bool:
    return (
        success_count > 0
        and bool(betainc(success_count, failure_count + 1, target) <= _ALPHA / test_count)
        and compute_batch_risk(success_count, failure_count, target) <= _ALPHA / 2
    )


def count_required_items(target: float, *, is_precision: bool) -> int:
    """Return the minimum of independent, error-free items that supports `target`.

    Example:
        >>> count_required_items(0.9, is_precision=True)
        79
    """
    test_count = _CANDIDATE_COUNT if is_precision else 1
    counts = range(int(20 / (1 - target)))
    return bisect_left(counts, True, key=lambda n: _supports_target(n, 0, target, test_count))


def _compute_item_weights(groups: Ints) -> Floats:
    """Return the weight of an item in each prefix of `groups`: `Σ size / Σ size²` (Kish, 1965).

    This takes the items of a group to be perfectly correlated.
    """
    ranks = pl.DataFrame({"group": groups}).select(pl.int_range(pl.len()).over("group"))
    return np.arange(1, len(groups) + 1) / np.cumsum(2 * ranks.to_series().to_numpy() + 1)


def find_review_threshold(scores: Floats, groups: Ints, recall: float) -> float | None:
    """Return the highest threshold that supports `recall`, or None if none does.

    Args:
        scores: The scores of the held-out positive items. A score at the threshold is recalled.
        groups: Their groups of related items.
        recall: The target.
    """
    if not (count := len(scores)):
        return None
    weight = _compute_item_weights(groups)[-1]
    unsupported_miss_count = bisect_left(
        range(count),
        True,
        key=lambda misses: (
            not _supports_target(weight * (count - misses), weight * misses, recall, 1)
        ),
    )
    return float(np.sort(scores)[unsupported_miss_count - 1]) if unsupported_miss_count else None


def find_flag_threshold(
    scores: Floats, is_positive: Bools, groups: Ints, precision: float, review_cut: float
) -> float | None:
    """Return a threshold that supports `precision`, or None if none does.

    It is the lowest such threshold. If several are at most `review_cut`, no item needs review at
    any of them, so it is the one with the fewest held-out errors.

    Args:
        scores: The scores of the held-out items. An item is flagged at or above the threshold.
        is_positive: Whether flagging each item is correct.
        groups: Their groups of related items.
        precision: The target.
        review_cut: The result of `find_review_threshold`.
    """
    if len(scores) < (min_count := count_required_items(precision, is_precision=True)):
        return None
    order = np.argsort(-scores, kind="stable")
    scores, true_counts = scores[order], np.cumsum(is_positive[order])
    weights = _compute_item_weights(groups[order])
    # The candidates depend on the scores alone. Each includes every item with an equal score.
    ranks = np.geomspace(min_count, len(scores), _CANDIDATE_COUNT).round().astype(int)
    candidates = np.unique(np.searchsorted(-scores, -scores[ranks - 1], side="right")) - 1
    false_counts = np.arange(1, len(scores) + 1) - true_counts
    supported = [
        row
        for row in candidates
        if _supports_target(
            weights[row] * true_counts[row],
            weights[row] * false_counts[row],
            precision,
            _CANDIDATE_COUNT,
        )
    ]
    if without_review := [row for row in supported if scores[row] <= review_cut]:
        return float(scores[min(without_review, key=lambda r: false_counts[r] - true_counts[r])])
    return float(scores[supported[-1]]) if supported else None
