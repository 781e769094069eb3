"""Prediction-powered inference with power tuning (PPI++).

From Angelopoulos, Duchi and Zrnic (2023, arXiv 2311.01453). With vote shares y and predictions f
on a sample of n items, and predictions on a pool of N items:

    estimate = weight * mean(f on the pool) + mean(y - weight * f)
    variance = weight^2 * var(f on the pool) / N + var(y - weight * f) / n
    weight = cov(y, f) / ((1 + n / N) * var(f)), clipped to [0, 1]
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import betaincinv, ndtri

from dissensus.core.arrays import Floats
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL

# Below either count, the normal approximation covers too rarely.
MIN_SAMPLE_ITEMS = 50
MIN_CLASS_ITEMS = 20
_TAIL = (1 - CONFIDENCE_LEVEL) / 2


@dataclass(frozen=True)
class ClassPrevalence:
    """One class's mean share of the votes in a pool.

    Attributes:
        estimate: The estimate.
        interval: Its 95% interval, if one is justified.
        method: `ppi++`; `binomial`, if the interval is the sample's exact one; or `model`.
        model_estimate: The mean of the model's predictions, without correction.
        sample_estimate, sample_interval: The same from the sample's votes alone.
        model_weight: The weight of the predictions in `estimate`, from 0 to 1.
    """

    estimate: float
    interval: tuple[float, float] | None
    method: Literal["ppi++", "binomial", "model"]
    model_estimate: float
    sample_estimate: float | None = None
    sample_interval: tuple[float, float] | None = None
    model_weight: float = 1.0


def _compute_normal_interval(mean: float, variance: float) -> tuple[float, float]:
    low, high = np.clip(mean + np.array([1, -1]) * ndtri(_TAIL) * np.sqrt(variance), 0, 1)
    return float(low), float(high)


def _compute_binomial_interval(shares: Floats) -> tuple[float, float]:
    """Return the Clopper-Pearson interval, which is conservative for shares between 0 and 1."""
    positive, negative = shares.sum(), (1 - shares).sum()
    low = betaincinv(positive, negative + 1, _TAIL) if positive > 0 else 0
    high = betaincinv(positive + 1, negative, 1 - _TAIL) if negative > 0 else 1
    return float(low), float(high)


def estimate_class_prevalence(
    shares: Floats, predicted: Floats, pool_predicted: Floats, *, use_model: bool = True
) -> ClassPrevalence:
    """Estimate one class's mean vote share in a pool.

    Args:
        shares: The class's share of the votes on each item of a random sample.
        predicted: Its held-out predicted share on those items.
        pool_predicted: Its predicted share on each item of the pool.
        use_model: If False, the predictions get a weight of 0.

    Returns:
        The estimate and its interval.

    Example:
        >>> pool = np.linspace(0, 1, 10_001)
        >>> result = estimate_class_prevalence(pool[::100] / 2, pool[::100], pool)
        >>> np.round(result.interval, 2).tolist(), np.round(result.sample_interval, 2).tolist()
        ([0.25, 0.25], [0.22, 0.28])
    """
    count, pool_count = len(shares), len(pool_predicted)
    sample_mean, pool_mean = float(shares.mean()), float(pool_predicted.mean())
    class_count = min(np.count_nonzero(shares > 0), np.count_nonzero(shares < 1))
    if count < MIN_SAMPLE_ITEMS or class_count < MIN_CLASS_ITEMS:
        exact = _compute_binomial_interval(shares)
        return ClassPrevalence(sample_mean, exact, "binomial", pool_mean, sample_mean, exact, 0.0)
    covariance = np.mean((shares - sample_mean) * (predicted - predicted.mean()))
    denominator = (1 + count / pool_count) * np.concatenate([predicted, pool_predicted]).var(ddof=1)
    is_usable = use_model and denominator > 1e-20
    weight = float(np.clip(covariance / denominator, 0, 1)) if is_usable else 0.0
    residuals = shares - weight * predicted
    estimate = weight * pool_mean + float(residuals.mean())
    variance = float(weight**2 * pool_predicted.var() / pool_count + residuals.var() / count)
    return ClassPrevalence(
        estimate=float(np.clip(estimate, 0, 1)),
        interval=_compute_normal_interval(estimate, variance),
        method="ppi++",
        model_estimate=pool_mean,
        sample_estimate=sample_mean,
        sample_interval=_compute_normal_interval(sample_mean, float(shares.var()) / count),
        model_weight=weight,
    )
