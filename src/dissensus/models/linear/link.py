"""The link function from scores to shares, which is the same for every scale.

    logits = scores @ basis + base_logits
    shares = softmax(logits)

A member predicts a few *scores* per question. The fixed basis encodes the order of an ordinal
scale, and `base_logits` are the logits of the mean shares.
"""

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.corpus import Scale

BINARY_BASIS = np.array([[-0.5, 0.5]])
# The scale of each polynomial degree over an ordinal scale. A smaller scale is a stronger penalty.
_POLYNOMIAL_SCALES = np.array([1.0, 1.0, 0.6, 0.4, 0.3, 0.3])
_UNIFORM_SMOOTHING = 1e-4


def build_basis(scale: Scale) -> Floats:
    """Build the `(scores, outcomes)` matrix that maps scores to logits.

    It has orthogonal polynomials on an ordinal scale, and otherwise centered one-hot contrasts.
    """
    outcome_count = scale.block_shape[1]
    if outcome_count == 2:
        return BINARY_BASIS
    if scale.kind != "ordinal":
        return (np.eye(outcome_count) - 1 / outcome_count) / np.sqrt(2)
    scales = _POLYNOMIAL_SCALES[: outcome_count - 1]
    powers = np.vander(np.linspace(-1, 1, outcome_count), len(scales) + 1, increasing=True)
    q, r = np.linalg.qr(powers)
    polynomials = (q * np.sign(np.diag(r)))[:, 1:].T
    return np.asarray(polynomials * scales[:, None] * np.sqrt(outcome_count) / 2)


def compute_log_softmax(logits: Floats) -> Floats:
    """Compute `scipy.special.log_softmax(logits, axis=-1)`, faster for a short last axis."""
    # NumPy reduces a short last axis slowly, so the outcome axis is moved to the front.
    transposed = np.array(np.moveaxis(logits, -1, 0), order="C")
    transposed -= transposed.max(axis=0)
    transposed -= np.log(np.exp(transposed).sum(axis=0))
    return np.moveaxis(transposed, 0, -1)


def convert_logits_to_shares(logits: Floats) -> Floats:
    """Compute `(1 - 1e-4) softmax(logits) + 1e-4 / outcomes`, so that no share is 0 or 1.

    Example:
        >>> convert_logits_to_shares(np.array([0.0, 100.0])).round(5).tolist()
        [5e-05, 0.99995]
    """
    shares = np.exp(compute_log_softmax(logits))
    return np.asarray(shares * (1 - _UNIFORM_SMOOTHING) + _UNIFORM_SMOOTHING / logits.shape[-1])


def compute_cross_entropy_and_gradient(
    logits: Floats, shares: Floats, weights: Floats
) -> tuple[float, Floats]:
    """Compute `-sum(weights * shares * log_softmax(logits))` and its gradient in `logits`.

    Args:
        logits: `(..., questions, outcomes)`.
        shares: The target shares, broadcastable to `logits`.
        weights: One weight for each index of the leading axes.
    """
    log_shares, weights = compute_log_softmax(logits), weights[..., None, None]
    loss = -float((weights * shares * log_shares).sum(dtype=np.float64))
    return loss, weights * (np.exp(log_shares) - shares)


def project_scores(scores: Floats, basis: Floats) -> Floats:
    """Compute `scores @ basis` over the last axis, as one matrix product."""
    product = np.dot(scores.reshape(-1, basis.shape[0]), basis.astype(scores.dtype))
    return np.asarray(product).reshape(*scores.shape[:-1], basis.shape[1])
