"""Bins of vote shares whose names are true of every share in them."""

import numpy as np

from dissensus.core.arrays import Bools, Floats

_MAX_EXACT_BINS = 12
_RANGE_NAMES = ["0%", "under 10%", *(f"{low}–{low + 9}%" for low in range(10, 100, 10)), "100%"]


def bin_shares(shares: Floats) -> dict[str, Bools]:
    """Bin `shares` by exact value if there are few, and otherwise by tenths, with 0 and 1 apart.

    Returns:
        The mask of each non-empty bin by its name, in ascending order.

    Example:
        >>> list(bin_shares(np.array([0.75, 2 / 3, 0.75])))
        ['67%', '75%']
    """
    rounded = shares.round(9)
    distinct = np.unique(rounded)
    if len(distinct) <= _MAX_EXACT_BINS:
        masks = {f"{share:.0%}": rounded == share for share in distinct}
        if len(masks) == len(distinct):
            return masks
    indices = np.where(rounded > 0, (rounded * 10).round(6).astype(int) + 1, 0)
    return {_RANGE_NAMES[index]: indices == index for index in np.unique(indices)}
