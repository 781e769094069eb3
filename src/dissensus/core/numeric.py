"""Array arithmetic in which an undefined result is NaN, with no warning."""

import numpy as np
from numpy.typing import ArrayLike

from dissensus.core.arrays import Floats


def divide_or_default(
    numerator: ArrayLike, denominator: ArrayLike, default: float = np.nan
) -> Floats:
    """Return `numerator / denominator` where `denominator` is positive, and `default` elsewhere."""
    numerator, denominator = np.broadcast_arrays(numerator, denominator)
    result = np.full(numerator.shape, float(default))
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def average_defined(values: Floats) -> Floats:
    """Average the values that are not NaN over the last axis. The result is NaN if all are."""
    return divide_or_default(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))
