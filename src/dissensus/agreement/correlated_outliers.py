"""Detection of outlier annotators whose deviations from the panel are correlated.

Each outlier's answers are correlated with `reference - majority`: the difference between the
positive rates of other outliers and of the remaining annotators on the same item. The correlation
is 0 for random answers, negative for noisy copies of the majority, and positive only for a view
shared with the other outliers.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Bools

# Testing every pair would be quadratic in the number of annotators.
_MAX_SINGLE_REFERENCES = 20
_MIN_SHARED_ITEMS = 20


def find_correlated_outliers(
    vote_index: VoteIndex, questions: Sequence[Bools], outliers: Bools, significance: float
) -> Bools:
    """Flag the `outliers` that correlate with all other outliers, or with a high-volume one."""
    is_correlated = np.zeros(vote_index.annotator_count, dtype=bool)
    if outliers.sum() < 2:
        return is_correlated
    in_majority = ~outliers[vote_index.annotator]
    majority_size = vote_index.compute_leave_one_out_sum(in_majority)
    kept = np.flatnonzero(~in_majority & (majority_size > 0))
    outlier_votes = vote_index.select_votes(kept)
    answers = [is_positive[kept].astype(float) for is_positive in questions]
    majority_rates = [
        vote_index.compute_leave_one_out_sum(is_positive & in_majority)[kept] / majority_size[kept]
        for is_positive in questions
    ]
    reference_sets = list(_iterate_reference_sets(outlier_votes, outliers))
    critical = -ndtri(significance / (len(reference_sets) * len(questions)))
    for in_reference in reference_sets:
        size = outlier_votes.compute_leave_one_out_sum(in_reference)
        shared = np.flatnonzero(size > 0)
        shared_votes = outlier_votes.select_votes(shared)
        for is_positive, majority_rate in zip(answers, majority_rates, strict=True):
            contrast = (
                outlier_votes.compute_leave_one_out_sum(is_positive * in_reference)[shared]
                / size[shared]
                - majority_rate[shared]
            )
            z = shared_votes.compute_correlation_z(is_positive[shared], contrast)
            is_significant = (z > critical) & (
                shared_votes.annotator_vote_counts >= _MIN_SHARED_ITEMS
            )
            if is_significant.any():
                is_correlated |= is_significant & shared_votes.has_broad_support(
                    is_positive[shared], contrast
                )
    return is_correlated


def _iterate_reference_sets(outlier_votes: VoteIndex, outliers: Bools) -> Iterator[Bools]:
    """Yield a mask of all outlier votes, then one for each outlier with the most votes."""
    yield np.ones(len(outlier_votes.item), dtype=bool)
    for annotator in np.argsort(-outlier_votes.annotator_vote_counts, kind="stable")[
        : min(_MAX_SINGLE_REFERENCES, outliers.sum())
    ]:
        yield outlier_votes.annotator == annotator
