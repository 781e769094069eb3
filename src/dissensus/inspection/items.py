"""The table with one row per item."""

import numpy as np
import polars as pl

from dissensus.agreement.pairs import find_pairable_items
from dissensus.agreement.vote_arrays import (
    VoteArrays,
    estimate_dawid_skene,
    get_dawid_skene_skip_reason,
)
from dissensus.core.arrays import Bools, Floats
from dissensus.core.progress import log_info
from dissensus.corpus import Scale, build_modal_targets, build_targets
from dissensus.corpus.targets import decode_labels


def find_tied_items(counts: Floats, scale: Scale) -> Bools:
    """Flag the items on which some question has no unique mode, or no unique ordinal median."""
    is_tied = ((counts == counts.max(axis=-1, keepdims=True)).sum(axis=-1) > 1).any(axis=-1)
    if scale.kind == "ordinal":
        is_tied |= build_targets(counts, scale).is_tied
    return np.asarray(is_tied)


def classify_items(counts: Floats, scale: Scale) -> dict[str, Bools]:
    """Return the masks `unanimous`, `split`, `tied` and `single_vote`, which are disjoint."""
    is_pairable = find_pairable_items(counts)
    is_unanimous = (np.count_nonzero(counts, axis=-1) == 1).all(axis=-1)
    is_tied = find_tied_items(counts, scale)
    return {
        "unanimous": is_unanimous & is_pairable,
        "split": ~is_unanimous & ~is_tied,
        "tied": is_tied,
        "single_vote": ~is_pairable,
    }


def build_item_table(arrays: VoteArrays) -> pl.DataFrame:
    """Each item's vote shares, majority label and Dawid-Skene estimate, in input order."""
    scale, sizes = arrays.scale, np.bincount(arrays.vote_index.item)
    shares = arrays.counts / sizes[:, None, None]
    columns = {
        "id": arrays.items.ids,
        "votes": pl.Series(sizes),
        "label": decode_labels(scale, build_targets(shares, scale).labels),
        "tied": pl.Series(find_tied_items(arrays.counts, scale)),
        **build_class_columns("p", scale, shares),
    }
    if reason := get_dawid_skene_skip_reason(arrays):
        log_info(f"There is no Dawid-Skene estimate: {reason}.")
    else:
        posterior = estimate_dawid_skene(arrays)
        columns |= {
            "dawid_skene": decode_labels(scale, build_modal_targets(posterior, scale).labels),
            **build_class_columns("ds", scale, posterior),
        }
    for text in arrays.items.texts.iter_columns():
        columns[f"text_{text.name}" if text.name in columns else text.name] = text
    return pl.DataFrame(columns)


def build_class_columns(prefix: str, scale: Scale, blocks: Floats) -> dict[str, pl.Series]:
    """Return a column `<prefix>_<class>` for each class."""
    columns = zip(scale.classes, scale.to_flat(blocks).T, strict=True)
    return {f"{prefix}_{name}": pl.Series(column) for name, column in columns}
