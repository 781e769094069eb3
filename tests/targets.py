"""Training targets for the tests of heads, stacks and the dispersion model."""

import numpy as np
from scipy.special import expit

from dissensus import Scale
from dissensus.models.linear.link import build_basis
from dissensus.models.linear.targets import TrainingTargets


def build_targets(counts):
    """Build nominal targets in four folds from `(items, classes)` vote counts."""
    basis = build_basis(Scale("nominal", tuple(map(str, range(counts.shape[1])))))
    size = len(counts)
    return TrainingTargets(counts[:, None] * 1.0, basis, np.arange(size) % 4, np.ones(size, int))


def simulate_binary_targets(logits, rng, panel_size=5):
    positives = rng.binomial(panel_size, expit(logits))
    return build_targets(np.stack([panel_size - positives, positives], axis=1))
