"""Simulated panels whose annotators' behaviour is known."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from dissensus.corpus import Corpus, Items, Question, Scale

MISSING = -1


def build_corpus(table, kind="nominal", classes=None, names=None, attributes=None):
    """A corpus from `(annotators, items)` class numbers, with a last axis if multi-label."""
    table = np.asarray(table)
    voted = (table != MISSING).reshape(*table.shape[:2], -1).all(axis=-1)
    table, voted = table[:, voted.any(axis=0)], voted[:, voted.any(axis=0)]
    annotator, item = np.nonzero(voted)
    names = names or [f"a{number:03}" for number in range(len(table))]
    if kind == "multilabel":
        label_lists = [np.flatnonzero(vote).tolist() for vote in table[voted]]
        labels, width = pl.Series(label_lists, dtype=pl.List(pl.UInt16)), table.shape[2]
    else:
        labels, width = pl.Series(table[voted], dtype=pl.UInt16), table.max() + 1
    votes = pl.DataFrame(
        {
            "item": pl.Series(item, dtype=pl.UInt32),
            "annotator": pl.Series(names, dtype=pl.String).gather(annotator),
            "label": labels,
        }
    )
    return Corpus(
        items=Items(pl.Series(np.arange(table.shape[1])).cast(pl.String), pl.DataFrame()),
        question=Question(Scale(kind, tuple(classes or range(width))), votes),
        annotators=attributes and pl.DataFrame({"annotator": names, **attributes}),
    )


def count_votes(table, classes):
    """`(items, 1, classes)` counts of `(annotators, items)` class numbers."""
    return (np.asarray(table)[..., None] == np.arange(classes)).sum(axis=0)[:, None].astype(float)


def simulate_threshold_votes(rng, truth, annotators, *, noise=0.6, rates=(0.5,)):
    """Votes of people who see `truth` through noise, and pass each step at the given rate."""
    observed = (truth + noise * rng.normal(size=(annotators, len(truth)))) / np.hypot(1, noise)
    return (observed[..., None] > -ndtri(rates)).sum(axis=-1)


def simulate_class_votes(rng, truth, annotators, classes, *, accuracy=0.75):
    """Votes of people who know the class with some probability, and otherwise guess."""
    shape = (annotators, len(truth))
    return np.where(rng.random(shape) < accuracy, truth, rng.integers(classes, size=shape))


def subsample_votes(rng, table, per_item):
    """The table with only `per_item` votes left on each item."""
    return np.where(rng.random(table.shape).argsort(axis=0) < per_item, table, MISSING)
