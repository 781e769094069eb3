"""Symmetric int8 quantization with one scale per row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Floats


class QuantizedRows(NamedTuple):
    """A matrix that is approximately `values * scales[:, None]`."""

    values: NDArray[np.int8]
    scales: Floats


def quantize_rows(matrix: Floats, max_level: int = 127) -> QuantizedRows:
    """Scale each row of `matrix` to a largest magnitude of `max_level`, and round it."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).clip(1e-12) / max_level
    scaled = matrix / scales[:, None]
    return QuantizedRows(scaled.round(out=scaled).astype(np.int8), scales)
