"""The agreement on each item, and on each vote."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.agreement.vote_arrays import VoteArrays
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Scale
from dissensus.inspection.items import classify_items
from dissensus.metrics.share_bins import bin_shares


@dataclass(frozen=True, eq=False)
class ItemAgreement:
    """Which items are contested, and which votes dissent.

    Attributes:
        disagreement: Each item's score from `compute_disagreement_scores`.
        rows_by_status: The items that are `unanimous`, `split`, `tied` and `single_vote`.
        rows_by_share: The items with several votes, binned by the second class's share on a binary
            scale, and otherwise by the leading answer's share on the most divisive question.
        is_dissenting: For each vote, whether another answer to some question got more votes.
    """

    disagreement: Floats
    rows_by_status: dict[str, Ints]
    rows_by_share: dict[str, Ints]
    is_dissenting: Bools

    @classmethod
    def from_arrays(cls, arrays: VoteArrays) -> ItemAgreement:
        """Compute the figures of each item and vote in `arrays`."""
        counts, scale, items = arrays.counts, arrays.scale, arrays.vote_index.item
        statuses = classify_items(counts, scale)
        rows = np.flatnonzero(~statuses["single_vote"])
        shares = counts[rows] / counts[rows].sum(axis=-1, keepdims=True)
        binned = shares[:, 0, 1] if scale.is_binary else shares.max(axis=-1).min(axis=-1)
        is_minority = counts < counts.max(axis=-1, keepdims=True)
        questions = np.arange(counts.shape[1])
        return cls(
            compute_disagreement_scores(counts, scale),
            {status: np.flatnonzero(mask) for status, mask in statuses.items()},
            {name: rows[mask] for name, mask in bin_shares(binned).items()},
            is_minority[items[:, None], questions, arrays.outcomes].any(axis=-1),
        )


def compute_disagreement_scores(counts: Floats, scale: Scale) -> Floats:
    """Return the mean distance between two votes on each item, shrunk if it has few votes."""
    sizes = counts.sum(axis=-1, keepdims=True)
    totals = np.cumsum(counts, axis=-1) if scale.kind == "ordinal" else counts
    scores = (totals * (sizes - totals) / (sizes * (sizes + 1))).sum(axis=(1, 2))
    return np.asarray(scores.round(9))  # So that equal scores compare equal.


def compute_whole_vote_agreement(votes: pl.DataFrame) -> float | None:
    """Return the probability that two multi-label `votes` on an item have the same labels."""
    counts = votes.group_by("item", pl.col("label").list.sort()).len().cast({"len": pl.Int64})
    count, size = pl.col("len"), pl.col("len").sum()
    by_item = counts.group_by("item").agg(rate=(count * (count - 1)).sum() / (size * (size - 1)))
    rates = by_item["rate"].drop_nans().sort().to_numpy()
    return float(rates.mean()) if len(rates) else None
