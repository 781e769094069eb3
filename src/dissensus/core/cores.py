"""The number of CPU cores to use."""

import os
from functools import cache


@cache
def count_usable_cores() -> int:
    """Return `OMP_NUM_THREADS`, which Ray sets, or else the cores that this process may use."""
    if (requested := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(requested):
        return int(requested)
    from joblib import cpu_count  # It respects CPU affinity and a container's quota.

    return int(cpu_count())
