"""Metrics that are ratios of means over items.

Each has two functions: per-item statistics, and a function of their means. The bootstrap then only
reweights the statistics. An undefined value is NaN.
"""

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.numeric import average_defined, divide_or_default
from dissensus.metrics.distances import compute_normalized_entropy

# Below this, a variance or a squared length is rounding error.
_MIN_VARIANCE = 1e-12


def compute_confusion_counts(predicted: Floats, true: Floats) -> Floats:
    """Return TP, FP, FN and support, `(items, 4, questions, outcomes)`, from label weights.

    For tied labels these are the expected counts under random tie-breaking.
    """
    matches = predicted * true
    return np.stack([matches, predicted - matches, true - matches, true], axis=1)


def compute_crowdtruth_counts(predicted: Floats, true: Floats, true_shares: Floats) -> Floats:
    """Return confusion counts weighted by the cosine `w` between each class and the votes.

    TP and FN have weight `w`, and FP has weight `1 - w`. Dumitrache et al. (2018), "Crowdsourcing
    ground truth for medical relation extraction".
    """
    weight = true_shares / np.linalg.norm(true_shares, axis=-1, keepdims=True)
    weights = np.stack([weight, 1 - weight, weight, np.ones_like(weight)], axis=1)
    return compute_confusion_counts(predicted, true) * weights


def compute_macro_f1(counts: Floats) -> Floats:
    """Average F1 over the classes that are true or predicted for some item."""
    return average_defined(_compute_class_f1(counts)).mean(axis=-1)


def compute_weighted_f1(counts: Floats) -> Floats:
    """Average F1 over the classes, weighted by support."""
    return (
        (np.nan_to_num(_compute_class_f1(counts)) * counts[..., 3, :, :]).sum(axis=-1).mean(axis=-1)
    )


def compute_multilabel_f1(counts: Floats) -> Floats:
    """Compute F1 of the positive outcome, pooled over a multi-label scale's questions."""
    return _compute_class_f1(counts.sum(axis=-2, keepdims=True))[..., 0, 1]


def compute_entropy_moments(predicted: Floats, true: Floats) -> Floats:
    """Return x, y, x², y² and xy of the two normalized entropies: `(items, 5, questions)`."""
    x, y = compute_normalized_entropy(predicted), compute_normalized_entropy(true)
    return np.stack([x, y, x * x, y * y, x * y], axis=1)


def compute_cosine(moments: Floats) -> Floats:
    _, _, xx, yy, xy = np.moveaxis(moments, -2, 0)
    return _normalize_product(xx, yy, xy)


def compute_pearson(moments: Floats) -> Floats:
    x, y, xx, yy, xy = np.moveaxis(moments, -2, 0)
    return _normalize_product(xx - x * x, yy - y * y, xy - x * y)


def _normalize_product(xx: Floats, yy: Floats, xy: Floats) -> Floats:
    norms = np.sqrt(np.where(np.minimum(xx, yy) > _MIN_VARIANCE, xx * yy, np.nan))
    return average_defined(np.clip(xy / norms, -1, 1))


def _compute_class_f1(counts: Floats) -> Floats:
    true_positives, false_positives, false_negatives, _ = np.moveaxis(counts, -3, 0)
    return divide_or_default(
        2 * true_positives, 2 * true_positives + false_positives + false_negatives
    )
