"""Raw agreement, and the steps shared by the chance-corrected coefficients.

All functions take vote counts as blocks, `(items, questions, outcomes)`.
"""

import numpy as np

from dissensus.core.arrays import Bools, Floats
from dissensus.core.numeric import divide_or_default


def find_pairable_items(counts: Floats) -> Bools:
    """Test whether each item has at least two votes."""
    return np.asarray(counts[:, 0].sum(axis=-1) >= 2)


def select_pairable_items(counts: Floats) -> Floats:
    """Return the rows of `counts` that have at least two votes.

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.

    Returns:
        Those rows, in order. It is `counts` itself if every row qualifies.

    Example:
        >>> select_pairable_items(np.array([[[1.0, 0]], [[1, 2]]])).tolist()
        [[[1.0, 2.0]]]
    """
    is_pairable = find_pairable_items(counts)
    return counts if is_pairable.all() else counts[is_pairable]


def compute_mean_shares(counts: Floats) -> Floats:
    """Average each outcome's share of an item's votes over the pairable items."""
    counts = select_pairable_items(counts)
    return divide_or_default((counts / counts.sum(axis=-1, keepdims=True)).sum(axis=0), len(counts))


def compute_raw_agreement(counts: Floats) -> Floats:
    """Compute the probability that two votes on one item are equal.

    It is the mean over items of `Σ_c n_c (n_c - 1) / (m (m - 1))`, where `n_c` of the item's `m`
    votes are for outcome `c`.

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.

    Returns:
        One value per question, or NaN where it is undefined.

    Example:
        >>> import numpy as np
        >>> compute_raw_agreement(np.array([[[2.0, 0]], [[0, 2]], [[1, 1]]])).round(3)
        array([0.667])
    """
    counts = select_pairable_items(counts)
    return divide_or_default(compute_item_agreement(counts).sum(axis=0), len(counts))


def compute_item_agreement(counts: Floats) -> Floats:
    """Return the raw agreement of each item and question, or NaN for an item with one vote."""
    sizes = counts.sum(axis=-1)
    matching = np.einsum("iqc,iqc->iq", counts, counts) - sizes
    return divide_or_default(matching, sizes * (sizes - 1))


def correct_for_expected_agreement(counts: Floats, expected_agreement: Floats) -> Floats:
    """Return `(p_a - p_e) / (1 - p_e)` for raw agreement `p_a` and `expected_agreement` `p_e`."""
    return divide_or_default(
        compute_raw_agreement(counts) - expected_agreement, 1 - expected_agreement
    )
