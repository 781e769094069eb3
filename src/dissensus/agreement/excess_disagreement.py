"""Detection of annotators who disagree with their peers more than the peers do with each other.

The reference for a vote is always local, because batches differ in class rates and difficulty. On
an item with three or more votes, it is the disagreement among the other votes. On an item with two,
it is the partner's disagreement with third annotators, so a pair who only work together is not
tested.
"""

from collections.abc import Sequence

import numpy as np

from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Bools, Floats
from dissensus.core.numeric import divide_or_default

# Smaller ratios are ordinary variation between annotators, even if significant.
_MIN_DISAGREEMENT_RATIO = 1.25


def find_excess_disagreement(
    vote_index: VoteIndex, questions: Sequence[Bools], critical_z: float
) -> Bools:
    """Flag each annotator whose disagreement exceeds the reference by `critical_z` errors."""
    observed, expected = np.zeros((2, len(vote_index.item)))
    # The disagreement that the class rates on each annotator's items would give by themselves.
    base_disagreement = np.zeros(vote_index.annotator_count)
    for is_positive in questions:
        peer_rate = vote_index.compute_leave_one_out_mean(is_positive)
        observed += np.abs(is_positive - peer_rate)
        expected += 2 * peer_rate * (1 - peer_rate)
        base_rate = vote_index.average_by_annotator(peer_rate)
        base_disagreement += 2 * base_rate * (1 - base_rate)
    peer_counts = vote_index.other_vote_counts
    expected *= peer_counts / np.maximum(peer_counts - 1, 1)
    weights, variance_factors = np.ones((2, len(observed)))
    if len(paired := np.flatnonzero(peer_counts == 1)):
        expected[paired], weights[paired], variance_factors[paired] = _compute_partner_reference(
            vote_index, observed, base_disagreement
        )
    excess = weights * (observed - expected)
    total_excess = vote_index.sum_by_annotator(excess)
    error = np.sqrt(vote_index.sum_by_annotator(variance_factors * excess**2))
    min_excess = (_MIN_DISAGREEMENT_RATIO - 1) * vote_index.sum_by_annotator(weights * expected)
    return total_excess > np.maximum(critical_z * error, min_excess)


def _compute_partner_reference(
    vote_index: VoteIndex, observed: Floats, base_disagreement: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the reference, weight and variance factor of each vote on a two-vote item.

    Where a pair shares `n` such items and the partner has `m` other votes, the weight is
    `m / (m + n)`, as in the Mantel-Haenszel test. The reference's own error multiplies the variance
    by `1 + 2n / m`, since each disagreement can be in the references of two partners.
    """
    is_paired = vote_index.other_vote_counts == 1
    pairs = vote_index.select_votes(is_paired)
    partners = pairs.compute_leave_one_out_sum(pairs.annotator).astype(np.int64)
    _, inverse, shared_counts = np.unique(
        pairs.annotator * vote_index.annotator_count + partners,
        return_inverse=True,
        return_counts=True,
    )
    shared_counts = shared_counts[inverse]
    other_counts = vote_index.annotator_vote_counts[partners] - shared_counts
    other_totals = (
        vote_index.sum_by_annotator(observed)[partners]
        - np.bincount(inverse, observed[is_paired])[inverse]
    )
    # An annotator whose items have more balanced classes than the partner's disagrees more often.
    rate_factors = divide_or_default(
        base_disagreement[pairs.annotator], base_disagreement[partners], default=1
    )
    return (
        divide_or_default(other_totals, other_counts, default=0) * np.maximum(rate_factors, 1),
        other_counts / (other_counts + shared_counts),
        1 + divide_or_default(2 * shared_counts, other_counts, default=0),
    )
