"""The table with a row for each group of annotators who share an attribute's value."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr

from dissensus.agreement import compute_krippendorff_alpha, compute_raw_agreement
from dissensus.agreement.vote_arrays import VoteArrays
from dissensus.core.arrays import Bools, Floats
from dissensus.core.numeric import average_defined
from dissensus.corpus.annotator_groups import iterate_annotator_groups
from dissensus.inspection.leniency import compute_mean_vote_scores, has_direction, select_directions

_SCHEMA = {
    "attribute": pl.String,
    "group": pl.String,
    "annotators": pl.Int64,
    "votes": pl.Int64,
    "alpha": pl.Float64,
    "agreement_within": pl.Float64,
    "agreement_with_rest": pl.Float64,
    "leniency": pl.Float64,
    "favours": pl.String,
    "p_value": pl.Float64,
}


def build_group_table(
    arrays: VoteArrays, attributes: pl.DataFrame | None, biases: Floats
) -> pl.DataFrame:
    """Compare each group with the rest of the annotators, on the items that both judged."""
    rows = []
    if attributes is not None and len(arrays.names):
        measured = arrays.vote_index.sum_by_annotator(arrays.vote_index.other_vote_counts > 0) > 0
        for attribute, group, named in iterate_annotator_groups(arrays.names, attributes):
            members = np.pad(named, (0, arrays.vote_index.annotator_count - len(named)))
            comparison, direction = _compare_group(arrays, members)
            bias = biases[:, direction]
            p_value = _compute_welch_p_value(bias[members & measured], bias[~members & measured])
            # The direction was picked as the largest of several, so each counts as a test.
            comparison["p_value"] = p_value * biases.shape[1]
            rows.append({"attribute": attribute, "group": group, **comparison})
    table = pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)
    # The two groups of a two-valued attribute are one comparison seen from both sides.
    groups = table.group_by("attribute").agg(pl.col("p_value").count())["p_value"]
    tests = groups.replace(2, 1).sum()
    return table.with_columns((pl.col("p_value") * tests).clip(upper_bound=1))


def _compare_group(arrays: VoteArrays, members: Bools) -> tuple[dict[str, Any], int]:
    """Return a group's statistics, and the direction of its largest bias."""
    scale, votes = arrays.scale, np.flatnonzero(members[arrays.vote_index.annotator])
    items, rows = np.unique(arrays.vote_index.item[votes], return_inverse=True)
    inside = np.zeros((len(items), *scale.block_shape))
    np.add.at(inside, (rows[:, None], np.arange(inside.shape[1]), arrays.outcomes[votes]), 1)
    statistics: dict[str, Any] = {
        "annotators": int(members.sum()),
        "votes": len(votes),
        "alpha": float(
            average_defined(compute_krippendorff_alpha(inside, ordinal=scale.kind == "ordinal"))
        ),
        "agreement_within": float(average_defined(compute_raw_agreement(inside))),
    }
    outside = arrays.counts[items] - inside
    shared = outside[:, 0].any(axis=-1)
    if not shared.any():
        return statistics, 0
    group_shares, rest_shares = (
        counts / counts.sum(axis=-1, keepdims=True) for counts in (inside[shared], outside[shared])
    )
    differences = compute_mean_vote_scores(scale, group_shares - rest_shares).mean(axis=0).round(12)
    direction = int(select_directions(scale, differences))
    statistics["agreement_with_rest"] = float((group_shares * rest_shares).sum(axis=-1).mean())
    statistics["leniency"] = float(differences[direction])
    statistics["favours"] = None if has_direction(scale) else scale.classes[direction]
    return statistics, direction


def _compute_welch_p_value(first: Floats, second: Floats) -> float:
    """Welch's two-sided t-test. The sampling unit is the annotator, not the vote."""
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2:
        return np.nan
    # A small sample can underestimate its variance, so the pooled variance is a lower bound.
    variances = np.array([first.var(ddof=1), second.var(ddof=1)])
    squared_errors = np.maximum(variances, np.average(variances, weights=sizes - 1)) / sizes
    if squared_errors.sum() == 0:
        return np.nan
    degrees_of_freedom = squared_errors.sum() ** 2 / (squared_errors**2 / (sizes - 1)).sum()
    return float(
        2
        * stdtr(
            degrees_of_freedom, -abs(first.mean() - second.mean()) / np.sqrt(squared_errors.sum())
        )
    )
