"""The items on which two models predict different labels."""

import numpy as np
import polars as pl

from dissensus.corpus import Corpus, Targets
from dissensus.corpus.targets import decode_labels
from dissensus.metrics import METRICS


def build_flip_table(corpus: Corpus, new: Targets, old: Targets) -> pl.DataFrame:
    """List the flipped items, the `worse` ones first.

    Returns:
        The columns `id`, `old_label`, `new_label`, `true_label`, `outcome` and `text`. `outcome` is
        `better`, `worse` or `equal`: the new model's accuracy on the item against the old one's.
    """
    scale, true = corpus.scale, corpus.compute_targets()
    compute_accuracies = METRICS["accuracy"].statistics
    gains = compute_accuracies(new, true, scale) - compute_accuracies(old, true, scale)
    signs = np.sign(gains.round(9)).astype(int)
    table = pl.DataFrame(
        {
            "id": corpus.items.ids,
            "old_label": decode_labels(scale, old.labels),
            "new_label": decode_labels(scale, new.labels),
            "true_label": decode_labels(scale, true.labels),
            "outcome": pl.Series(["worse", "equal", "better"]).gather(signs + 1),
            "text": corpus.items.judged,
        }
    )
    rows = np.flatnonzero((new.labels != old.labels).any(axis=-1))
    return table[rows[np.argsort(signs[rows], kind="stable")]]
