"""Gwet's AC1."""

from dissensus.agreement.pairs import compute_mean_shares, correct_for_expected_agreement
from dissensus.core.arrays import Floats
from dissensus.core.numeric import divide_or_default


def compute_gwet_ac1(counts: Floats) -> Floats:
    """Compute `(p_a - p_e) / (1 - p_e)`, with `p_e = Σ_c π_c (1 - π_c) / (K - 1)`.

    `p_a` is the raw agreement and `π_c` the mean share of each of the `K` outcomes. Unlike kappa
    and alpha, it stays high where annotators agree and one class takes nearly every vote.

    Gwet (2008), "Computing inter-rater reliability and its variance in the presence of high
    agreement".

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.

    Returns:
        One value per question, or NaN where it is undefined.

    Example:
        >>> import numpy as np
        >>> compute_gwet_ac1(np.array([[[2.0, 0]], [[0, 2]], [[1, 1]]])).round(3)
        array([0.333])
    """
    shares = compute_mean_shares(counts)
    return correct_for_expected_agreement(
        counts, divide_or_default((shares * (1 - shares)).sum(axis=-1), counts.shape[-1] - 1)
    )
