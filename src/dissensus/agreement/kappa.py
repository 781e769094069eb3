"""Fleiss' kappa."""

from dissensus.agreement.pairs import compute_mean_shares, correct_for_expected_agreement
from dissensus.core.arrays import Floats


def compute_fleiss_kappa(counts: Floats) -> Floats:
    """Compute `(p_a - p_e) / (1 - p_e)`, with `p_e = Σ_c π_c²`.

    `p_a` is the raw agreement and `π_c` the mean share of outcome `c`. Items weigh the same
    whatever their number of votes, which is Fleiss' formula where all have the same number.

    Fleiss (1971), "Measuring nominal scale agreement among many raters".

    Args:
        counts: Vote counts, `(items, questions, outcomes)`.

    Returns:
        One value per question, or NaN where it is undefined.

    Example:
        >>> import numpy as np
        >>> compute_fleiss_kappa(np.array([[[2.0, 0]], [[0, 2]], [[1, 1]]])).round(3)
        array([0.333])
    """
    return correct_for_expected_agreement(counts, (compute_mean_shares(counts) ** 2).sum(axis=-1))
