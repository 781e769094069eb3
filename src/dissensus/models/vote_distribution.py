"""The distribution of a panel's votes, and the Bayes-optimal prediction for a metric.

An outcome's vote count is BetaBinomial(n, c * p, c * (1 - p)), for a panel of n, a predicted share
p and a *concentration* c. With a high c, annotators vote independently, so they really disagree.
With a low c they tend to agree, and p expresses uncertainty about their common answer.

Concentrations have the shape `(items, questions, 2)`: one for each outcome's count, and one for
the cumulative count at each threshold, since annotators who differ often choose adjacent ratings.
"""

from typing import Literal

import numpy as np

from dissensus.core.arrays import Floats, Ints

Metric = Literal["manhattan", "wasserstein"]

MAX_PANEL_SIZE = 1000


def compute_cumulative_sums(blocks: Floats) -> Floats:
    """Sum `blocks` up to each threshold of an ordinal scale."""
    return np.cumsum(blocks, axis=-1)[..., :-1]


def compute_beta_binomial_pmf(shares: Floats, concentrations: Floats, size: int) -> Floats:
    """Compute the probabilities of 0 to `size` votes, on a new last axis.

    P(k + 1) / P(k) = (size - k) (alpha + k) / ((k + 1) (beta + size - k - 1)).
    """
    alpha, beta = (concentrations * shares)[..., None], (concentrations * (1 - shares))[..., None]
    votes = np.arange(size)
    log_ratios = np.log(
        (size - votes) / (votes + 1) * (alpha + votes) / (beta + (size - votes - 1))
    )
    logs = np.concatenate([np.zeros_like(alpha), np.cumsum(log_ratios, axis=-1)], axis=-1)
    pmf = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(pmf / pmf.sum(axis=-1, keepdims=True))


def compute_vote_count_pmf(shares: Floats, concentrations: Floats, size: int) -> Floats:
    """Compute the probability of 0 to `size` votes per outcome: `(*shares.shape, size + 1)`."""
    return compute_beta_binomial_pmf(shares, concentrations[..., :1], size)


def compute_unanimity_probability(vote_count_pmf: Floats) -> Floats:
    """Return each item's probability that a panel agrees on every question.

    The questions (the labels of a multi-label scale) are taken to be independent.
    """
    return np.asarray(vote_count_pmf[..., -1].sum(axis=-1).prod(axis=-1))


def _minimize_expected_manhattan(shares: Floats, concentrations: Floats, size: int) -> Floats:
    """Allocate the votes greedily, each to the outcome that is most likely to receive it."""
    cdf = np.cumsum(compute_vote_count_pmf(shares, concentrations, size), axis=-1)[..., :-1]
    allocated = np.argsort(cdf.reshape(*shares.shape[:2], -1), kind="stable")[..., :size]
    outcomes = np.arange(shares.shape[-1])
    return np.asarray((allocated[..., None] // size == outcomes).sum(axis=-2) / size)


def _minimize_expected_wasserstein(shares: Floats, concentrations: Floats, size: int) -> Floats:
    """Return the shares whose cumulative sums are the median at each threshold."""
    pmf = compute_beta_binomial_pmf(compute_cumulative_sums(shares), concentrations[..., 1:], size)
    medians = (np.cumsum(pmf, axis=-1) < 0.5).sum(axis=-1)
    return np.diff(medians, prepend=0, append=size, axis=-1) / size


def compute_bayes_optimal_shares(
    metric: Metric, shares: Floats, concentrations: Floats, sizes: Ints
) -> Floats:
    """Compute the shares that minimize the expected `metric` for panels of `sizes`."""
    minimize = (
        _minimize_expected_manhattan if metric == "manhattan" else _minimize_expected_wasserstein
    )
    optimal, sizes = np.empty_like(shares), np.minimum(sizes, MAX_PANEL_SIZE)
    for size in np.unique(sizes):
        rows = sizes == size
        optimal[rows] = minimize(shares[rows], concentrations[rows], int(size))
    return optimal
