"""Krippendorff's alpha, with a jackknife interval.

    alpha = 1 - (n - 1) · Σ_u D(u) / (m_u - 1) / D(all)

`D` sums the distance over every ordered pair of votes, within item `u` (which has `m_u` votes) or
among all `n` votes on items that have at least two. The nominal distance is 1 between different
classes. The ordinal distance is the squared difference of the classes' mean ranks among those `n`
votes. Both sums follow from counts, so no table of pairs or of coincidences is built.

Krippendorff (2011), "Computing Krippendorff's alpha-reliability".
"""

import numpy as np
from scipy.special import stdtrit

from dissensus.agreement.pairs import find_pairable_items, select_pairable_items
from dissensus.core.arrays import Floats, Ints
from dissensus.core.numeric import divide_or_default

_MIN_GROUPS = 10
_PSEUDO_GROUP_WEIGHT = 0.5


def compute_krippendorff_alpha(counts: Floats, *, ordinal: bool = False) -> Floats:
    """Compute Krippendorff's alpha.

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.
        ordinal: Whether to use the ordinal distance instead of the nominal one.

    Returns:
        One value per question, or NaN where it is undefined.

    Example:
        >>> import numpy as np
        >>> compute_krippendorff_alpha(np.array([[[2.0, 0]], [[0, 2]], [[1, 1]]])).round(3)
        array([0.444])
    """
    counts = select_pairable_items(counts)
    totals = counts.sum(axis=0)
    ranks = _compute_ranks(totals) if ordinal else None
    return _compute_alpha(_sum_item_distances(counts, ranks).sum(axis=0), totals, ranks)


def compute_alpha_interval(
    counts: Floats, *, ordinal: bool = False, level: float = 0.95, groups: Ints | None = None
) -> tuple[float, float] | None:
    """Compute a confidence interval for the mean alpha over questions, under sampling of groups.

    Each bound is a t-bound with the delete-one-group jackknife's standard error, ordinal ranks held
    fixed. As in Agresti and Coull (1998), it is computed after adding a fraction of a pseudo-group:
    an evenly split one for the lower bound, and a unanimous one, mostly of the rarest class, for
    the upper bound. A sample that lacks such items would otherwise understate the error.

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.
        ordinal: Whether to use the ordinal distance instead of the nominal one.
        level: The confidence level.
        groups: Each item's group of related items. By default, the items are independent.

    Returns:
        The bounds, or None if alpha is undefined or the items with two votes form fewer than 10
        groups, by Kish's effective count.

    Example:
        >>> counts = np.array([[[2.0, 0]], [[0, 2]], [[1, 1]]] * 100)
        >>> np.round(compute_alpha_interval(counts), 1).tolist()
        [0.2, 0.4]
    """
    groups = (np.arange(len(counts)) if groups is None else groups)[find_pairable_items(counts)]
    counts = select_pairable_items(counts)
    totals = counts.sum(axis=0)
    is_defined = np.count_nonzero(totals, axis=-1) > 1
    if not is_defined.any():
        return None
    group_sizes = np.unique(groups, return_counts=True)[1]
    if (effective_count := len(counts) ** 2 / (group_sizes**2).sum()) < _MIN_GROUPS:
        return None
    if not is_defined.all():
        counts, totals = counts[:, is_defined], totals[is_defined]
    ranks = _compute_ranks(totals) if ordinal else None
    within = _sum_item_distances(counts, ranks)
    mean_vote_count, mean_group_size = counts.sum(axis=-1).mean(), len(counts) / effective_count
    if len(group_sizes) < len(counts):
        order, starts = np.argsort(groups, kind="stable"), group_sizes.cumsum() - group_sizes
        counts, within = (np.add.reduceat(values[order], starts) for values in (counts, within))
    sizes, distances = counts.sum(axis=-1), _sum_distances(counts, ranks)

    def compute_bound(pseudo_totals: Floats, pseudo_within: Floats, tail: float) -> float:
        # Index 0 has all the data, index 1 lacks the pseudo-group, and `deleted` lacks a real one.
        all_totals, all_within = totals + pseudo_totals, within.sum(axis=0) + pseudo_within
        alpha, original = _compute_alpha(
            np.stack([all_within, within.sum(axis=0)]), np.stack([all_totals, totals]), ranks
        ).mean(axis=-1)
        cross_terms = np.einsum("iqc,qc->iq", counts, _sum_distances_by_outcome(all_totals, ranks))
        expected = _sum_distances(all_totals, ranks) - 2 * cross_terms + distances
        observed = (all_totals.sum(axis=-1) - sizes - 1) * (all_within - within)
        deleted = 1 - (observed / expected).mean(axis=-1)
        variance = (len(counts) - 1) * deleted.var() + (alpha - original) ** 2 / weight
        return float(alpha + stdtrit(effective_count - 1, tail) * np.sqrt(variance))

    # The mean over questions averages their errors, so each needs less of a pseudo-group.
    weight = _PSEUDO_GROUP_WEIGHT / len(totals)
    split, unanimous = (
        mean_vote_count * shares / shares.sum(axis=-1, keepdims=True)
        for shares in (np.sign(totals), divide_or_default(1, totals, default=0))
    )
    split_within = _sum_item_distances(split, ranks)
    item_weight = weight * mean_group_size
    low = compute_bound(item_weight * split, item_weight * split_within, (1 - level) / 2)
    high = compute_bound(item_weight * unanimous, np.zeros(len(totals)), (1 + level) / 2)
    return max(low, -1.0), min(high, 1.0)


def _compute_ranks(totals: Floats) -> Floats:
    """Each outcome's mean rank, centred and scaled to keep the sums of squares accurate."""
    votes = totals.sum(axis=-1, keepdims=True)
    return divide_or_default(totals.cumsum(axis=-1) - totals / 2, votes, default=0) - 0.5


def _sum_distances(counts: Floats, ranks: Floats | None) -> Floats:
    """The distance summed over all ordered pairs of the counted votes."""
    sizes = counts.sum(axis=-1)
    if ranks is None:
        return sizes**2 - np.einsum("...c,...c->...", counts, counts)
    first, second = (np.einsum("...qc,qc->...q", counts, ranks**power) for power in (1, 2))
    # Exactly 0 for votes of one class, where rounding would leave a residual.
    return 2 * (sizes * second - first**2) * (counts.max(axis=-1) < sizes)


def _sum_distances_by_outcome(totals: Floats, ranks: Floats | None) -> Floats:
    """For each outcome, sum its distance to all the votes in `totals`."""
    vote_counts = totals.sum(axis=-1, keepdims=True)
    if ranks is None:
        return np.asarray(vote_counts - totals)
    first, second = ((totals * ranks**power).sum(axis=-1, keepdims=True) for power in (1, 2))
    return np.asarray(vote_counts * ranks**2 - 2 * ranks * first + second)


def _sum_item_distances(counts: Floats, ranks: Floats | None) -> Floats:
    return _sum_distances(counts, ranks) / (counts.sum(axis=-1) - 1)


def _compute_alpha(within: Floats, totals: Floats, ranks: Floats | None) -> Floats:
    return 1 - divide_or_default((totals.sum(axis=-1) - 1) * within, _sum_distances(totals, ranks))
