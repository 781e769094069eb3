"""The numeric score of a vote, from which leniency is computed on each kind of scale."""

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Scale


def has_direction(scale: Scale) -> bool:
    """Whether the scale has a higher end. Three or more nominal classes have none."""
    return scale.kind != "nominal" or len(scale.classes) <= 2


def count_directions(scale: Scale) -> int:
    """Return 1 for a scale with a direction, and otherwise one direction per class."""
    return 1 if has_direction(scale) else len(scale.classes)


def select_directions(scale: Scale, biases: Floats) -> Ints:
    """Return the argmax of `biases` over directions. A tie goes to the first class name."""
    order = np.argsort(scale.name_ranks[: count_directions(scale)])
    return np.asarray(order[biases[..., order].argmax(axis=-1)])


def compute_vote_scores(scale: Scale, outcomes: Ints, direction: int) -> Floats:
    """Return each vote's score in `direction`."""
    if not has_direction(scale):
        return (outcomes[:, 0] == direction).astype(float)
    if scale.kind == "ordinal":
        return scale.ratings[outcomes[:, 0]]
    return outcomes.mean(axis=1)


def compute_mean_vote_scores(scale: Scale, shares: Floats) -> Floats:
    """Return the mean vote score under `shares`: `(items, directions)`."""
    flat = scale.to_flat(shares)
    if not has_direction(scale):
        return flat
    if scale.kind == "multilabel":
        return flat.mean(axis=1, keepdims=True)
    return flat @ (scale.ratings if scale.kind == "ordinal" else np.arange(flat.shape[1]))[:, None]
