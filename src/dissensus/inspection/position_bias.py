"""Whether annotators favor the candidate that they see first."""

from typing import Any

import numpy as np
import polars as pl

from dissensus.corpus import Corpus
from dissensus.metrics import Bootstrap, Estimate


def measure_position_bias(corpus: Corpus) -> dict[str, Any] | None:
    """Measure position bias in the votes that name a winner. None unless read with `pair`.

    Returns:
        `first_shown_share`, the share of those votes for the candidate shown first, which also
        depends on where the better one was put; the number of `items` with votes in both orders;
        and on those, `bias`: that share averaged over both orders, minus 0.5, with an `interval`.
    """
    if "is_swapped" not in corpus.votes.columns:
        return None
    votes = corpus.votes.filter(pl.col("label") < 2).with_columns(
        is_first=(pl.col("label") == 0) != pl.col("is_swapped")
    )
    by_order = votes.group_by("item", "is_swapped").agg(pl.col("is_first").mean())
    by_item = by_order.group_by("item").agg(pl.col("is_first").mean(), order_count=pl.len())
    biases = by_item.filter(order_count=2).sort("item")["is_first"].to_numpy() - 0.5
    estimate = Estimate(np.array([np.nan]), higher_is_better=False)
    if len(biases):
        estimate = Estimate(Bootstrap(len(biases)).compute_means(biases.__getitem__), False)
    return {
        "first_shown_share": votes["is_first"].mean(),
        "items": len(biases),
        "bias": estimate.value,
        "interval": estimate.interval and list(estimate.interval),
    }


def format_position_bias(result: dict[str, Any] | None) -> list[str]:
    """Describe the result of `measure_position_bias`."""
    if result is None or result["first_shown_share"] is None:
        return []
    share = f"The candidate shown first got {result['first_shown_share']:.1%} of the wins."
    if result["bias"] is None:
        return [share, "Position bias is unknown: no pair was shown in both orders."]
    interval = result["interval"] and " (95% interval {:+.1%} to {:+.1%})".format(
        *result["interval"]
    )
    return [
        share,
        f"Position bias, on the {result['items']:,} pairs shown in both orders: "
        f"{result['bias']:+.1%} for the first{interval or ''}.",
    ]
