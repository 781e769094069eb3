"""Evidence that an annotator's answers to a yes-or-no question ignore the item.

It is the log-likelihood ratio of two models, each fitted to the annotator's own rate of yes, so
that being strict or lenient is no evidence either way:

    at random:   P(yes) = p
    attentive:   logit P(yes) = b + logit(s + w · (o - s))

`o` is the share of yes among the item's `m` other votes, and `s` its mean over the annotator's
items. `w = m r / (1 + (m - 1) r)` is the best linear weight where any two votes correlate by `r`.
The attentive model uses a fraction of that weight, to allow for attentive but noisy annotators.
`r` is measured among the others on the same items, so a task or a batch on which nobody agrees
gives no evidence.
"""

import numpy as np

from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.numeric import divide_or_default

_WEIGHT_FRACTION = 2 / 3
_PRIOR_VOTES = 10
_CALIBRATION_STEPS = 5


def compute_randomness_evidence(
    vote_index: VoteIndex, is_positive: Floats, *, attentive: Bools, candidates: Bools
) -> Floats:
    """Return the log-likelihood ratio in nats for each of the `candidates`, and 0 for the rest.

    Where an item has only two votes, either could be the random one. Such a vote counts only if
    the other comes from an annotator who is known to be `attentive`.
    """
    peer_rate = vote_index.compute_leave_one_out_mean(is_positive)
    overall = _compute_pair_correlation(
        np.asarray((is_positive * peer_rate).mean()), np.asarray(is_positive.mean())
    )
    is_attributable = (vote_index.other_vote_counts > 1) | (
        vote_index.compute_leave_one_out_sum(attentive[vote_index.annotator]) > 0
    )
    kept = np.flatnonzero(candidates[vote_index.annotator] & is_attributable)
    selected_votes, is_positive, peer_rate, sizes = (
        vote_index.select_votes(kept),
        is_positive[kept],
        peer_rate[kept],
        vote_index.other_vote_counts[kept],
    )

    correlation = _estimate_peer_correlation(selected_votes, peer_rate, sizes, overall)[
        selected_votes.annotator
    ]
    weight = _WEIGHT_FRACTION * sizes * correlation / (1 + (sizes - 1) * correlation)
    mean_rate = selected_votes.average_by_annotator(peer_rate)[selected_votes.annotator]
    attentive_probability = _calibrate_to_annotator_rate(
        selected_votes, is_positive, mean_rate + weight * (peer_rate - mean_rate)
    )
    random_probability = selected_votes.average_by_annotator(is_positive)[selected_votes.annotator]
    return selected_votes.sum_by_annotator(
        _compute_log_likelihood(is_positive, random_probability)
        - _compute_log_likelihood(is_positive, attentive_probability)
    )


def apply_e_benjamini_hochberg(evidence: Floats, rate: float) -> Bools:
    """Select the hypotheses to reject, with a false discovery rate of at most `rate`.

    A likelihood ratio is an e-value. This rejects the `k` largest of `n`, for the largest `k` at
    which all reach `n / (rate · k)`: Wang and Ramdas (2022), "False discovery rate control with
    e-values".
    """
    ordered = np.sort(evidence)[::-1]
    passing = ordered[ordered >= np.log(len(ordered) / (rate * np.arange(1, len(ordered) + 1)))]
    return evidence >= passing.min(initial=np.inf)


def _compute_pair_correlation(joint_rate: Floats, rate: Floats) -> Floats:
    return np.clip(divide_or_default(joint_rate - rate**2, rate * (1 - rate), default=0), 0, 1)


def _estimate_peer_correlation(
    selected_votes: VoteIndex, peer_rate: Floats, sizes: Ints, overall: Floats
) -> Floats:
    paired = sizes > 1
    selected_votes, peer_rate, sizes = (
        selected_votes.select_votes(paired),
        peer_rate[paired],
        sizes[paired],
    )
    joint_rate = peer_rate * (peer_rate * sizes - 1) / (sizes - 1)
    local = _compute_pair_correlation(
        selected_votes.average_by_annotator(joint_rate),
        selected_votes.average_by_annotator(peer_rate),
    )
    return (selected_votes.annotator_vote_counts * local + _PRIOR_VOTES * overall) / (
        selected_votes.annotator_vote_counts + _PRIOR_VOTES
    )


def _calibrate_to_annotator_rate(
    selected_votes: VoteIndex, is_positive: Floats, probability: Floats
) -> Floats:
    """Scale each annotator's odds until the expected positive rate equals the observed one."""
    rate = selected_votes.average_by_annotator(is_positive)
    probability = np.clip(probability, 1e-6, 1 - 1e-6)
    for _ in range(_CALIBRATION_STEPS):
        expected = selected_votes.average_by_annotator(probability)
        positive_weight = (
            probability * divide_or_default(rate, expected, default=0)[selected_votes.annotator]
        )
        negative_weight = (1 - probability) * divide_or_default(1 - rate, 1 - expected, default=0)[
            selected_votes.annotator
        ]
        probability = positive_weight / (positive_weight + negative_weight)
    return probability


def _compute_log_likelihood(is_positive: Floats, probability: Floats) -> Floats:
    return np.log(np.where(is_positive > 0, probability, 1 - probability))
