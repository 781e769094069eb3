"""The distribution of an item's population shares, given its votes.

The shares that unlimited votes would have are Dirichlet(c p) a priori and Dirichlet(c p + k) after
the vote counts k. The mean p and the concentration c come from a model of the text, or else are
estimated from all the items (empirical Bayes; Minka, 2000, "Estimating a Dirichlet distribution").
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betainc, betaln, gammainc, gammaincinv

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Scale

# The log concentration has a normal prior. It decides only if few items have two votes.
_LOG_CONCENTRATION_MEAN, _LOG_CONCENTRATION_BOUNDS = 1.0, (-5.0, 7.0)
_QUADRATURE_POINT_COUNT = 48
_MAX_CELLS_PER_BATCH = 2**20


def _fit_concentration(counts: Floats, sizes: Floats, shares: Floats, weights: Floats) -> float:
    """Maximize the beta-binomial posterior of each column of `counts` against the other votes."""

    def compute_loss(log_concentration: float) -> float:
        alpha, beta = np.exp(log_concentration) * np.stack([shares, 1 - shares])
        log_likelihoods = betaln(alpha + counts, beta + sizes - counts) - betaln(alpha, beta)
        penalty = (log_concentration - _LOG_CONCENTRATION_MEAN) ** 2 / 2
        return float(penalty - weights @ log_likelihoods.mean(axis=1))

    return float(np.exp(minimize_scalar(compute_loss, bounds=_LOG_CONCENTRATION_BOUNDS).x))


def estimate_pooled_prior(counts: Floats, frequencies: Floats, scale: Scale) -> Floats:
    """Estimate the Dirichlet pseudocounts that the items share.

    Args:
        counts: Distinct vote counts, `(rows, questions, outcomes)`.
        frequencies: The number of items that have each row of `counts`.
        scale: On an ordinal scale, the concentration is fitted to the cumulative counts.

    Returns:
        The pseudocounts, `(questions, outcomes)`.
    """
    pseudocounts = []
    for question_counts in counts.swapaxes(0, 1):
        sizes = question_counts.sum(axis=1, keepdims=True)
        totals = frequencies @ (question_counts / sizes) + 0.5
        shares = fitted_shares = totals / totals.sum()
        if len(shares) == 1:
            pseudocounts.append(shares)
            continue
        if scale.kind == "ordinal":
            question_counts = question_counts.cumsum(axis=1)[:, :-1]
            fitted_shares = shares.cumsum()[:-1]
        concentration = _fit_concentration(question_counts, sizes, fitted_shares, frequencies)
        pseudocounts.append(concentration * shares)
    return np.stack(pseudocounts)


def _compute_median_probability(pseudocounts: Floats, labels: Ints) -> Floats:
    """P(median <= k) is P(F_k > 1/2), where the cumulative share F_k has a beta distribution."""
    steps = np.arange(pseudocounts.shape[-1]) - labels[..., None]
    below, at, above = (
        (pseudocounts * mask).sum(axis=-1) for mask in (steps < 0, steps == 0, steps > 0)
    )
    return np.asarray(betainc(above, below + at, 0.5) - betainc(at + above, below, 0.5))


def _compute_mode_probability(pseudocounts: Floats, labels: Ints) -> Floats:
    """Integrate `prod_c GammaCDF(x; a_c)` over the label's x ~ Gamma(a_label), by its quantiles.

    Dirichlet shares are independent gamma variables divided by their sum.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINT_COUNT)
    is_label = np.arange(pseudocounts.shape[-1]) == labels[..., None]
    own = pseudocounts[is_label]
    others = pseudocounts[~is_label].reshape(len(own), -1)
    probabilities = np.empty(len(own))
    batch_size = max(1, _MAX_CELLS_PER_BATCH // (len(nodes) * others.shape[1]))
    for start in range(0, len(own), batch_size):
        rows = slice(start, start + batch_size)
        quantiles = gammaincinv(own[rows, None], (nodes + 1) / 2)
        cdfs = gammainc(others[rows, :, None], quantiles[:, None])
        probabilities[rows] = cdfs.prod(axis=1) @ weights / 2
    return probabilities.reshape(labels.shape)


def compute_overturn_probability(pseudocounts: Floats, labels: Ints, scale: Scale) -> Floats:
    """Return the probability that unlimited further votes would give each item another label.

    Args:
        pseudocounts: The posterior's positive parameters, `(items, questions, outcomes)`.
        labels: The chosen outcomes, `(items, questions)`.
        scale: The label of unlimited votes is their mode, or their median on an ordinal scale.
            The labels of a multi-label scale are taken to be independent.

    Returns:
        One probability per item.

    Example:
        >>> scale = Scale("nominal", ("no", "yes"))
        >>> compute_overturn_probability(np.array([[[3.0, 1.0]]]), np.array([[0]]), scale).tolist()
        [0.125]
    """
    # With two outcomes, the mode is the median, which has a closed form.
    if scale.kind == "ordinal" or pseudocounts.shape[-1] <= 2:
        upheld = _compute_median_probability(pseudocounts, labels)
    else:
        upheld = _compute_mode_probability(pseudocounts, labels)
    return np.asarray(np.clip(1 - upheld.prod(axis=-1), 0, 1).round(9))
