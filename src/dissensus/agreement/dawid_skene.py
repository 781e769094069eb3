"""The Dawid-Skene estimate of each item's class, by expectation-maximisation.

Annotator `a` answers `l` on an item of class `k` with probability `e_a[l, k]`. Starting from the
vote shares, two steps alternate:

    M:  p[k] = mean_i T[i, k]        e_a[l, k] ∝ Σ T[i, k] over a's votes for l + s · e[l, k]
    E:  T[i, k] ∝ p[k] · Π e_a[l, k] over the votes on item i

`e` is the whole panel's matrix, and `s` the number of such prior votes. The paper has `s = 0`,
under which the vote of someone who voted once counts for nothing. Each step is one product with a
sparse matrix of items by the (annotator, answer) pairs that occur.

Dawid and Skene (1979), "Maximum likelihood estimation of observer error-rates using the EM
algorithm".
"""

import numpy as np
from scipy.sparse import csr_array

from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Floats, Ints

_MIN_PROBABILITY = 1e-10


def dawid_skene(
    vote_index: VoteIndex,
    answers: Ints,
    class_count: int,
    *,
    known_classes: Ints | None = None,
    prior_votes: float = 1.0,
    iterations: int = 100,
    tolerance: float = 1e-4,
) -> Floats:
    """Estimate each item's class probabilities.

    Args:
        vote_index: The item and annotator of each vote. Every item must have a vote.
        answers: The class index of each vote.
        class_count: The number of classes.
        known_classes: The class of each item, or -1 where it is unknown. It is held fixed in EM.
        prior_votes: `s` in the formula above.
        iterations: The maximum number of EM iterations.
        tolerance: EM stops once the mean total variation between iterations is below this.

    Returns:
        An array of shape `(items, classes)`.

    Example:
        >>> vote_index = VoteIndex(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), 2)
        >>> dawid_skene(vote_index, np.array([0, 0, 1, 1]), 2).round(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """
    pairs = vote_index.annotator.astype(np.int64) * class_count + answers
    occurs = np.bincount(pairs) > 0
    annotator, answer = np.divmod(np.flatnonzero(occurs), class_count)
    votes = _build_count_matrix(vote_index.item, (np.cumsum(occurs) - 1)[pairs])
    by_annotator = _build_count_matrix(annotator, np.arange(len(annotator)))
    by_answer = _build_count_matrix(answer, np.arange(len(answer)), row_count=class_count)

    # Classes are on the first axis, because NumPy is slow at sums along a short last axis.
    posterior = np.ascontiguousarray((by_answer @ votes.T).toarray())
    posterior /= posterior.sum(axis=0)
    known_classes = np.empty(0, int) if known_classes is None else known_classes
    known_items = np.flatnonzero(known_classes >= 0)
    known_posterior = np.arange(class_count)[:, None] == known_classes[known_items]
    posterior[:, known_items] = known_posterior
    for _ in range(iterations):
        confusions = np.maximum(votes.T @ posterior.T, _MIN_PROBABILITY)
        pooled = by_answer @ confusions
        totals = by_annotator @ confusions + prior_votes
        confusions += prior_votes * (pooled / pooled.sum(axis=0))[answer]
        likelihood = votes @ np.log(confusions / totals[annotator])
        previous, posterior = posterior, _compute_posterior(likelihood, posterior.mean(axis=1))
        posterior[:, known_items] = known_posterior
        previous -= posterior
        if np.abs(previous, out=previous).sum() / 2 < tolerance * posterior.shape[1]:
            break
    return posterior.T


def _build_count_matrix(row: Ints, column: Ints, row_count: int = 0) -> csr_array:
    shape = (max(row_count, int(row.max()) + 1), int(column.max()) + 1)
    return csr_array((np.ones(len(row)), (row.astype(np.int32), column.astype(np.int32))), shape)


def _compute_posterior(log_likelihood: Floats, prior: Floats) -> Floats:
    scores = np.add(
        log_likelihood.T, np.log(np.maximum(prior, _MIN_PROBABILITY))[:, None], order="C"
    )
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores
