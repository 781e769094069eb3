"""Mapping the classifier's probability to a hard label and to a level of agreement."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dissensus.core.arrays import Floats, Ints


def find_youden_threshold(probabilities: Floats, labels: Ints) -> float:
    """Find the threshold that maximizes J = sensitivity + specificity - 1 (Youden, 1950).

    Args:
        probabilities: The predicted probability of class 1 for each item.
        labels: The true class of each item, 0 or 1.

    Returns:
        The highest `t` for which the rule `probability >= t` maximizes J.

    Example:
        >>> find_youden_threshold(np.array([0.1, 0.4, 0.6, 0.9]), np.array([0, 0, 1, 1]))
        0.6
    """
    thresholds = np.unique(probabilities)[::-1]
    negative, positive = (np.sort(probabilities[labels == label]) for label in (0, 1))
    false_negatives, true_negatives = (
        np.searchsorted(positive, thresholds),
        np.searchsorted(negative, thresholds),
    )
    # J times the product of the class sizes is an integer, so rounding cannot break a tie.
    return float(
        thresholds[np.argmax(true_negatives * len(positive) - false_negatives * len(negative))]
    )


@dataclass(frozen=True, eq=False)
class AgreementLevels:
    """MIND's mapping from a probability to a vote share (Rizzi et al., 2023).

    Attributes:
        shares: The distinct vote shares of the training items.
        means: The classifier's mean probability over the training items with each share.
    """

    shares: Floats
    means: Floats

    @classmethod
    def fit(cls, probabilities: Floats, shares: Floats) -> Self:
        """Average the training items' `probabilities` for each distinct value of `shares`."""
        levels, inverse, counts = np.unique(shares, return_inverse=True, return_counts=True)
        return cls(levels, np.bincount(inverse, probabilities) / counts)

    def find_nearest_shares(self, probabilities: Floats) -> Floats:
        """Return the share whose mean is nearest to each probability. Means need not be sorted."""
        means, first_indices = np.unique(self.means, return_index=True)
        return self.shares[
            first_indices[np.searchsorted((means[1:] + means[:-1]) / 2, probabilities)]
        ]
