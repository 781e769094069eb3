"""Classification of annotators: random, constant, minority view, noisy, typical or unclear.

Random annotators and minority views both have low agreement. They differ in whether the answers
depend on the item. Votes on any scale are passed as binary questions. Each verdict requires its own
evidence, and the default is `unclear`.
"""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from dissensus.agreement.correlated_outliers import find_correlated_outliers
from dissensus.agreement.excess_disagreement import find_excess_disagreement
from dissensus.agreement.randomness import apply_e_benjamini_hochberg, compute_randomness_evidence
from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Bools, Floats
from dissensus.core.numeric import divide_or_default

_FALSE_DISCOVERY_RATE = 0.05
_EXCLUSION_EVIDENCE = 3.0
_SIGNIFICANCE = 0.001
# A correlation with the panel at this level exempts an annotator from the `random` verdict.
_EXEMPTION_SIGNIFICANCE = 0.01
# Minimum effect sizes. Smaller differences are ordinary variation, even if significant.
_MIN_SHIFT_WITH_DISAGREEMENT = 0.08
_MIN_SHIFT = 0.2
# A shifted threshold preserves at least this fraction of the median log odds ratio.
_MIN_LOG_ODDS_FRACTION = 0.6
# A constant annotator is reported once the others would have differed this many times.
_MIN_EXPECTED_DEVIATIONS = 20
_MAX_QUESTIONS = 12


class Verdict(StrEnum):
    """An annotator's classification, in order of decreasing severity."""

    RANDOM = "random"
    CONSTANT = "constant"
    MINORITY = "minority view"
    NOISY = "noisy"
    TYPICAL = "typical"
    UNCLEAR = "unclear"


def classify_annotators(vote_index: VoteIndex, questions: Sequence[Bools]) -> list[Verdict]:
    """Assign a verdict to each annotator.

    Args:
        vote_index: The item and annotator of each vote. Every item must have at least two votes.
        questions: For each binary question, the answer of each vote.

    Returns:
        One verdict per annotator.

    Example:
        >>> item, annotator = np.divmod(np.arange(200), 2)
        >>> [*map(str, classify_annotators(VoteIndex(item, annotator, 2), [item % 2 == 0]))]
        ['typical', 'typical']
    """
    questions, weights = _select_questions(questions)
    if not questions:
        return [Verdict.UNCLEAR] * vote_index.annotator_count
    correlation_z, supported_z = np.swapaxes(
        [_compute_panel_correlation(vote_index, is_positive) for is_positive in questions], 0, 1
    )
    critical = _compute_critical_z(_SIGNIFICANCE, len(questions))
    follows, opposes = supported_z.max(axis=0) > critical, supported_z.min(axis=0) < -critical
    candidates = (
        np.abs(correlation_z) < _compute_critical_z(_EXEMPTION_SIGNIFICANCE, len(questions))
    ).all(axis=0)
    by_question = [
        compute_randomness_evidence(
            vote_index, is_positive.astype(float), attentive=follows, candidates=candidates
        )
        for is_positive in questions
    ]
    # A weighted geometric mean of e-values is still one, however the questions are related.
    evidence = np.dot(weights, by_question)
    disagrees, has_shifted_threshold = _find_deviations(
        vote_index, questions, excluded=evidence > _EXCLUSION_EVIDENCE
    )
    is_correlated = find_correlated_outliers(
        vote_index, questions, disagrees | (evidence > 0), _SIGNIFICANCE
    )
    conditions = {
        Verdict.CONSTANT: _find_constant_annotators(vote_index, questions),
        Verdict.MINORITY: is_correlated | opposes | (follows & has_shifted_threshold),
        Verdict.RANDOM: apply_e_benjamini_hochberg(evidence, _FALSE_DISCOVERY_RATE),
        Verdict.NOISY: follows & disagrees,
        Verdict.TYPICAL: follows,
    }
    chosen = np.select(list(conditions.values()), list(map(str, conditions)), str(Verdict.UNCLEAR))
    return list(map(Verdict, chosen))


def _compute_critical_z(significance: float, test_count: int = 1) -> float:
    return float(-ndtri(significance / (2 * test_count)))


def _select_questions(questions: Sequence[Bools]) -> tuple[list[Bools], Floats]:
    """Return the highest-variance questions, and weights proportional to their variance."""
    rates = np.array(
        [
            divide_or_default(np.count_nonzero(is_positive), len(is_positive), default=0)
            for is_positive in questions
        ]
    )
    variances = rates * (1 - rates)
    kept = [i for i in np.argsort(-variances, kind="stable")[:_MAX_QUESTIONS] if variances[i] > 0]
    return [questions[i] for i in kept], divide_or_default(variances[kept], variances[kept].sum())


def _compute_panel_correlation(vote_index: VoteIndex, is_positive: Bools) -> tuple[Floats, Floats]:
    """Return the z-score of the correlation with the panel, and the same where well supported."""
    peer_rate = vote_index.compute_leave_one_out_mean(is_positive)
    z = vote_index.compute_correlation_z(is_positive, peer_rate)
    return z, z * vote_index.has_broad_support(is_positive, peer_rate)


def _find_deviations(
    vote_index: VoteIndex, questions: Sequence[Bools], excluded: Bools
) -> tuple[Bools, Bools]:
    """Flag excess disagreement and shifted thresholds, without the `excluded` annotators."""
    if excluded.any():
        kept = np.flatnonzero(~excluded[vote_index.annotator])
        kept = kept[vote_index.select_votes(kept).other_vote_counts > 0]
        vote_index, questions = (
            vote_index.select_votes(kept),
            [is_positive[kept] for is_positive in questions],
        )
    if not len(vote_index.item):
        return np.zeros_like(excluded), np.zeros_like(excluded)
    disagrees = find_excess_disagreement(vote_index, questions, _compute_critical_z(_SIGNIFICANCE))
    shift = np.max(
        [_compute_threshold_shift(vote_index, is_positive) for is_positive in questions], axis=0
    )
    return disagrees, shift > np.where(disagrees, _MIN_SHIFT_WITH_DISAGREEMENT, _MIN_SHIFT)


def _compute_threshold_shift(vote_index: VoteIndex, is_positive: Bools) -> Floats:
    """Return the difference from the peers' positive rate, where a threshold explains it.

    Noise also shifts the rate of a rare answer, but it lowers the odds ratio between an annotator's
    answers and the peers', which a different threshold approximately preserves.
    """
    peer_rate = vote_index.compute_leave_one_out_mean(is_positive)
    observed, peer_total, both = (
        vote_index.sum_by_annotator(is_positive),
        vote_index.sum_by_annotator(peer_rate),
        vote_index.sum_by_annotator(is_positive * peer_rate),
    )
    cells = np.array(
        [
            both,
            vote_index.annotator_vote_counts - observed - peer_total + both,
            observed - both,
            peer_total - both,
        ]
    )
    log_odds_ratio = [1, 1, -1, -1] @ np.log(cells + 0.5)
    expected = np.quantile(
        log_odds_ratio, 0.5, weights=vote_index.annotator_vote_counts, method="inverted_cdf"
    )
    is_significant = np.abs(
        vote_index.compute_mean_z(is_positive - peer_rate)
    ) > _compute_critical_z(_SIGNIFICANCE)
    shift = divide_or_default(
        np.abs(observed - peer_total), vote_index.annotator_vote_counts, default=0
    )
    return shift * (is_significant & (log_odds_ratio > _MIN_LOG_ODDS_FRACTION * expected))


def _find_constant_annotators(vote_index: VoteIndex, questions: Sequence[Bools]) -> Bools:
    """Flag annotators with a single answer, on items where their peers often gave another."""
    is_constant = np.all(
        [vote_index.average_by_annotator(is_positive) % 1 == 0 for is_positive in questions], axis=0
    )
    if not is_constant.any():
        return is_constant
    deviations = [
        vote_index.sum_by_annotator(
            np.abs(is_positive - vote_index.compute_leave_one_out_mean(is_positive))
        )
        for is_positive in questions
    ]
    return is_constant & (np.max(deviations, axis=0) >= _MIN_EXPECTED_DEVIATIONS)
