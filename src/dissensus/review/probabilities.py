"""The probabilities that items are ranked by.

A panel's vote counts `k` are Dirichlet-multinomial with pseudocounts `a = concentration * shares`
(Mosimann, 1962): `P(k) = prod_c M(a_c, k_c) / M(sum(a), sum(k))`, where `M(a, k)` is the multiset
coefficient `Γ(a + k) / (Γ(a) k!)`. The labels of a multi-label scale are taken to be independent,
and an event holds for an item if it holds for any label.
"""

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.models import BatchPrediction, Model
from dissensus.models.vote_distribution import (
    compute_unanimity_probability,
    compute_vote_count_pmf,
)

MAX_ENUMERATED_PANEL_SIZE = 25
# For methods that predict no concentration. Two votes then have a correlation of 1 / (4 + 1).
_DEFAULT_CONCENTRATION = 4.0
_MIN_DEFAULT_SHARE = 1e-4
_EPSILON = 1e-12


def get_default_panel_size(model: Model) -> int:
    """Return the most common panel size in training, or 3 if that is 1, which can't split."""
    size = model.training.panel_size
    return 3 if size < 2 else min(size, MAX_ENUMERATED_PANEL_SIZE)


def _get_pseudocounts(prediction: BatchPrediction) -> Floats:
    if prediction.concentrations is None:
        return _DEFAULT_CONCENTRATION * np.maximum(prediction.shares, _MIN_DEFAULT_SHARE)
    return prediction.concentrations[..., :1] * prediction.shares


def _compute_multiset_coefficients(pseudocounts: Floats, size: int) -> Floats:
    """Return `M(a, k)` for `k` from 0 to `size`, on a new last axis."""
    steps = (pseudocounts[..., None] + np.arange(size)) / np.arange(1, size + 1)
    return np.concatenate([np.ones_like(steps[..., :1]), np.cumprod(steps, axis=-1)], axis=-1)


def _sum_bounded_weights(pseudocounts: Floats, max_votes: int, total: int) -> Floats:
    """Sum `prod_c M(a_c, k_c)` over the counts with `sum(k) == total` and `max(k) <= max_votes`."""
    product = np.zeros((*pseudocounts.shape[:-1], total + 1))
    product[..., 0] = 1
    for class_pseudocount in np.moveaxis(pseudocounts, -1, 0):
        previous, coefficients = (
            product.copy(),
            _compute_multiset_coefficients(class_pseudocount, max_votes),
        )
        for votes in range(1, max_votes + 1):
            product[..., votes:] += previous[..., :-votes] * coefficients[..., votes, None]
    return product[..., total]


def _compute_unanimity(pseudocounts: Floats, size: int) -> Floats:
    """Return `predict`'s `chance_unanimous`."""
    concentrations = pseudocounts.sum(axis=-1, keepdims=True, dtype=float)
    shares = np.clip(pseudocounts / concentrations, _EPSILON, 1 - _EPSILON)
    return compute_unanimity_probability(compute_vote_count_pmf(shares, concentrations, size))


def compute_panel_probabilities(prediction: BatchPrediction, size: int) -> dict[str, Floats]:
    """Return the probabilities of three events for a panel of `size` annotators.

    `split`: it is not unanimous.
    `overturn`: another class gets more votes than the predicted label. A tie does not count.
    `either`: at least one vote is not for the predicted label.
    """
    pseudocounts = _get_pseudocounts(prediction)
    class_count = pseudocounts.shape[-1]
    is_label = np.arange(class_count) == prediction.labels[..., None]
    other_pseudocounts = pseudocounts * ~is_label
    normalizer = _compute_multiset_coefficients(pseudocounts.sum(axis=-1), size)[..., size:]
    label_weights = (
        _compute_multiset_coefficients((pseudocounts * is_label).sum(axis=-1), size) / normalizer
    )
    other_weights = _compute_multiset_coefficients(other_pseudocounts.sum(axis=-1), size)
    # With at least half of the votes, the label is upheld however the others are distributed.
    half = (size + 1) // 2
    upheld = (label_weights * other_weights[..., ::-1])[..., half:].sum(axis=-1)
    for votes in range(-(-size // class_count), half):
        upheld += label_weights[..., votes] * _sum_bounded_weights(
            other_pseudocounts, votes, size - votes
        )
    complements = {
        "split": _compute_unanimity(pseudocounts, size),
        "overturn": upheld.prod(axis=-1),
        "either": label_weights[..., size].prod(axis=-1),
    }
    return {name: np.clip(1 - complement, 0, 1) for name, complement in complements.items()}


def compute_expected_distance(prediction: BatchPrediction) -> Floats:
    """Return the expected ordinal distance between a vote and the predicted label."""
    steps = np.abs(np.arange(prediction.shares.shape[-1]) - prediction.labels[..., None])
    return np.asarray((prediction.shares * steps).sum(axis=(1, 2)))


def is_overturned(labels: Ints, counts: Floats) -> Bools:
    """Return, for each item, whether another class has more votes than its label."""
    label_counts = np.take_along_axis(counts, labels[..., None], axis=-1)[..., 0]
    return np.asarray((label_counts < counts.max(axis=-1)).any(axis=-1))


def compute_next_vote_probabilities(
    prediction: BatchPrediction, counts: Floats
) -> dict[str, Floats]:
    """Return the posterior probabilities of two events for the next vote, given vote `counts`.

    `change`: it changes the set of leading classes, by creating or breaking a tie.
    `dissent`: it is for a class that does not lead.
    """
    posterior = _get_pseudocounts(prediction) + counts
    posterior /= posterior.sum(axis=-1, keepdims=True)
    deficit = counts.max(axis=-1, keepdims=True) - counts
    is_tied = (deficit == 0).sum(axis=-1, keepdims=True) > 1
    events = {"change": (deficit == 1) | (is_tied & (deficit == 0)), "dissent": deficit > 0}
    return {
        name: np.clip(1 - (posterior * ~is_in_event).sum(axis=-1).prod(axis=-1), 0, 1).round(12)
        for name, is_in_event in events.items()
    }
