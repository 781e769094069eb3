"""A check that an exported or rebuilt network computes the same features as its source."""

from typing import Literal

import numpy as np

from dissensus.core.arrays import Floats

type Precision = Literal["int8", "float32"]

PROBE_SENTENCE = "You never read a word of the report, and it shows. "
PROBE_TEXTS = ["Thanks, that helps.", PROBE_SENTENCE * 8, "No."]
# Quantization causes a relative error of about 0.1, and a wrong graph one of about 1.
_MAX_RELATIVE_ERROR = {"int8": 0.6, "float32": 1e-3}


def matches_expected_features(actual: Floats, expected: Floats, precision: Precision) -> bool:
    """Whether `actual` differs from `expected` by no more than `precision` explains."""
    tolerance = _MAX_RELATIVE_ERROR[precision] * max(float(np.linalg.norm(expected)), 1)
    return bool(np.linalg.norm(actual - expected) <= tolerance)
