"""Predictions of each annotator's own vote, scored as in LeWiDi 2025."""

import numpy as np

from dissensus.core.arrays import Floats, Ints


def compute_annotator_error(
    predicted: Ints, true: Ints, item_indices: Ints, point_count: int | None = None
) -> Floats:
    """Compute each item's mean error over its votes, as in LeWiDi 2025.

    Args:
        predicted: The predicted outcome of each vote, `(votes, questions)`.
        true: The actual outcome of each vote.
        item_indices: The item of each vote.
        point_count: The number of points of an ordinal scale. The error is then
            `|predicted - true| / point_count`. If None, any wrong outcome costs 1.

    Returns:
        One value per item.

    Example:
        >>> compute_annotator_error(np.array([[0], [0]]), np.array([[1], [0]]), np.array([0, 0]))
        array([0.5])
    """
    distances = np.abs(predicted.astype(np.int64) - true)
    errors = distances / point_count if point_count else distances > 0
    return np.bincount(item_indices, errors.mean(axis=1)) / np.bincount(item_indices)
