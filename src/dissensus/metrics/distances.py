"""Distances between predicted and true shares.

Each function takes blocks, `(items, questions, outcomes)`, and averages over the questions.
"""

import numpy as np

from dissensus.core.arrays import Floats


def cross_entropy(predicted: Floats, true: Floats) -> Floats:
    """Compute `-Σ t·ln(p + 1e-9)` in nats, with `p` clipped to [1e-12, 1 - 1e-12].

    This is the scorer of Leonardelli et al. (2023), "SemEval-2023 Task 11: Learning with
    Disagreements (LeWiDi)".

    Args:
        predicted: The predicted shares, as blocks.
        true: The true shares, as blocks.

    Returns:
        One value per item.

    Example:
        >>> predicted, true = np.array([[[0.6, 0.4]]]), np.array([[[0.8, 0.2]]])
        >>> cross_entropy(predicted, true).round(3)
        array([0.592])
    """
    clipped = np.clip(np.asarray(predicted, dtype=np.float64), 1e-12, 1 - 1e-12)
    return -(true * np.log(clipped + 1e-9)).sum(axis=-1).mean(axis=-1)


def jensen_shannon(predicted: Floats, true: Floats) -> Floats:
    """Compute the divergence `H((p + t) / 2) - (H(p) + H(t)) / 2` in bits, from 0 to 1.

    Lin (1991), "Divergence measures based on the Shannon entropy".

    Args:
        predicted: The predicted shares, as blocks.
        true: The true shares, as blocks.

    Returns:
        One value per item.

    Example:
        >>> predicted, true = np.array([[[0.6, 0.4]]]), np.array([[[0.8, 0.2]]])
        >>> jensen_shannon(predicted, true).round(3)
        array([0.035])
    """
    predicted, true = _normalize_shares(predicted), _normalize_shares(true)
    divergence = (
        _compute_entropy((predicted + true) / 2)
        - (_compute_entropy(predicted) + _compute_entropy(true)) / 2
    )
    return np.maximum(divergence, 0).mean(axis=-1) / np.log(2)


def manhattan(predicted: Floats, true: Floats) -> Floats:
    """Compute `Σ |p - t|`, from 0 to 2.

    Args:
        predicted: The predicted shares, as blocks.
        true: The true shares, as blocks.

    Returns:
        One value per item.

    Example:
        >>> predicted, true = np.array([[[0.6, 0.4]]]), np.array([[[0.8, 0.2]]])
        >>> manhattan(predicted, true).round(3)
        array([0.4])
    """
    return np.abs(predicted - true).sum(axis=-1).mean(axis=-1)


def wasserstein(predicted: Floats, true: Floats) -> Floats:
    """Compute `Σ |P - T|` of the cumulative shares: the Wasserstein distance with unit spacing.

    Args:
        predicted: The predicted shares, as blocks.
        true: The true shares, as blocks.

    Returns:
        One value per item.

    Example:
        >>> predicted, true = np.array([[[0.6, 0.4]]]), np.array([[[0.8, 0.2]]])
        >>> wasserstein(predicted, true).round(3)
        array([0.2])
    """
    cdf_difference = np.cumsum(_normalize_shares(predicted) - _normalize_shares(true), axis=-1)
    return np.abs(cdf_difference[..., :-1]).sum(axis=-1).mean(axis=-1)


def rating_error(predicted: Floats, true: Floats, ratings: Floats) -> Floats:
    """Compute `|Σ (p - t)·rating|`, the absolute error of the expected rating.

    Args:
        predicted: The predicted shares, as blocks.
        true: The true shares, as blocks.
        ratings: The numeric value of each outcome.

    Returns:
        One value per item.

    Example:
        >>> predicted, true = np.array([[[0.6, 0.4]]]), np.array([[[0.8, 0.2]]])
        >>> rating_error(predicted, true, np.array([0, 10])).round(3)
        array([2.])
    """
    return np.abs((_normalize_shares(predicted) - _normalize_shares(true)) @ ratings).mean(axis=-1)


def compute_normalized_entropy(shares: Floats) -> Floats:
    """Compute `H(shares) / ln(outcomes)`, from 0 to 1.

    Args:
        shares: Blocks.

    Returns:
        An array of shape `(items, questions)`.

    Example:
        >>> compute_normalized_entropy(np.array([[[0.5, 0.5]]]))
        array([[1.]])
    """
    return _compute_entropy(_normalize_shares(shares)) / np.log(max(shares.shape[-1], 2))


def _compute_entropy(shares: Floats) -> Floats:
    return np.asarray(0 - (shares * np.log(np.where(shares == 0, 1, shares))).sum(axis=-1))


def _normalize_shares(shares: Floats) -> Floats:
    # Published shares are rounded, so they can sum to 0.99 or 1.02.
    return shares / shares.sum(axis=-1, keepdims=True, dtype=np.float64)
