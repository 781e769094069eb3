"""A simulated crowd for the agreement benchmarks."""

import numpy as np
import polars as pl

CLASSES = ("negative", "neutral", "positive")
VOTES_PER_ITEM = 5


def simulate_crowd(votes: int, annotators: int, seed: int = 0) -> pl.DataFrame:
    """`item`, `annotator` and `label` as numbers. One annotator in twenty answers at random."""
    rng = np.random.default_rng(seed)
    items = votes // VOTES_PER_ITEM
    truth = rng.choice(len(CLASSES), (items, 1), p=[0.5, 0.3, 0.2])
    skill = rng.uniform(0.55, 0.95, annotators) * (rng.random(annotators) > 0.05)
    # Steps that add up to less than one round keep an item's annotators distinct.
    steps = rng.integers(1, annotators // VOTES_PER_ITEM + 1, (items, VOTES_PER_ITEM))
    annotator_indices = (
        rng.integers(annotators, size=(items, 1)) + steps.cumsum(axis=1)
    ) % annotators
    random_labels = rng.integers(len(CLASSES), size=annotator_indices.shape)
    return pl.DataFrame(
        {
            "item": np.repeat(np.arange(items), VOTES_PER_ITEM),
            "annotator": annotator_indices.ravel(),
            "label": np.where(
                rng.random(annotator_indices.shape) < skill[annotator_indices], truth, random_labels
            ).ravel(),
        }
    )
