"""Precision, recall and average precision for each class, and the confusion matrix.

A tied label is divided equally among its classes, so a count can be fractional, and no figure
depends on the order of the classes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.numeric import divide_or_default
from dissensus.corpus import Scale, Targets


def compute_average_precision(scores: Floats, positive_weights: Floats) -> float:
    """Return `Σ (R_k - R_{k-1}) P_k` over the distinct scores in descending order (Zhu, 2004).

    Args:
        scores: One score per item.
        positive_weights: The extent to which each item is positive, from 0 to 1.

    Returns:
        The average precision, or NaN if no item is positive.

    Example:
        >>> compute_average_precision(np.array([0.9, 0.6, 0.3, 0.1]), np.array([1.0, 0, 0, 1]))
        0.75
    """
    _, inverse, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    positives = np.bincount(inverse, positive_weights)
    precisions = positives.cumsum() / counts.cumsum()
    return float(divide_or_default(positives @ precisions, positives.sum()))


@dataclass(frozen=True, eq=False)
class ClassMetrics:
    """The figures of each class against the rest. The arrays follow `scale.classes`.

    Attributes:
        scale: The classes.
        confusion: Item counts, `(questions, true outcome, predicted outcome)`.
        average_precision: Of the predicted shares. NaN for a class that is never true.
    """

    scale: Scale
    confusion: Floats
    average_precision: Floats

    @classmethod
    def from_targets(cls, predicted: Targets, true: Targets, scale: Scale) -> ClassMetrics:
        """Compare the `predicted` labels and shares with the `true` labels of the same items."""
        true_weights = true.label_weights
        confusion = true_weights.transpose(1, 2, 0) @ predicted.label_weights.transpose(1, 0, 2)
        columns = zip(scale.to_flat(predicted.shares).T, scale.to_flat(true_weights).T, strict=True)
        return cls(scale, confusion, np.array([compute_average_precision(*c) for c in columns]))

    def _select_classes(self, values: Floats) -> Floats:
        return np.asarray(self.scale.to_flat(values[None])[0])

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Return each class's figures by its name, with None for what is undefined."""
        matches = self._select_classes(self.confusion.diagonal(axis1=1, axis2=2))
        support = self._select_classes(self.confusion.sum(axis=2))
        predicted = self._select_classes(self.confusion.sum(axis=1))
        columns = {
            "support": support,
            "precision": divide_or_default(matches, predicted),
            "recall": divide_or_default(matches, support),
            "average_precision": self.average_precision,
            "true_positives": matches,
            "false_positives": predicted - matches,
            "false_negatives": support - matches,
            "true_negatives": self.confusion[0].sum() - support - predicted + matches,
        }
        return {
            name: {key: _to_json_number(values[index]) for key, values in columns.items()}
            for index, name in enumerate(self.scale.classes)
        }

    def get_confusion_matrix(self) -> dict[str, dict[str, float | None]] | None:
        """Return counts by true and then predicted class, or None on a multi-label scale."""
        if self.scale.kind == "multilabel":
            return None
        classes = self.scale.classes
        return {
            true_class: dict(zip(classes, map(_to_json_number, row), strict=True))
            for true_class, row in zip(classes, self.confusion[0], strict=True)
        }


def _to_json_number(value: float) -> float | None:
    # Rounding removes the error that depends on the order of summation. Adding 0 removes -0.0.
    return None if np.isnan(value) else round(float(value), 9) + 0.0
