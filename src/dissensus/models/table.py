"""The table that `predict` returns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Items, Scale
from dissensus.metrics import compute_normalized_entropy
from dissensus.models.vote_distribution import compute_unanimity_probability


def build_prediction_table(
    items: Items,
    scale: Scale,
    shares: Floats,
    labels: Ints,
    vote_count_pmf: Floats | None,
    check_columns: Sequence[pl.Series],
) -> pl.DataFrame:
    """Build a row per item, followed by `check_columns` and the items' attribute columns."""
    classes, flat = np.array(scale.classes), scale.to_flat(shares)
    if scale.kind == "multilabel":
        label = pl.Series([classes[row == 1].tolist() for row in labels], dtype=pl.List(pl.String))
    else:
        label = pl.Series(scale.classes).gather(labels[:, 0])
    columns: dict[str, pl.Series | Floats] = {"id": items.ids, "label": label}
    columns |= {f"p_{name}": flat[:, index] for index, name in enumerate(scale.classes)}
    columns["disagreement"] = compute_normalized_entropy(shares).mean(axis=1)
    if scale.kind == "ordinal":
        columns["expected_rating"] = flat @ scale.ratings
    if vote_count_pmf is not None:
        columns["chance_unanimous"] = compute_unanimity_probability(vote_count_pmf)
    return append_input_columns(pl.DataFrame(columns).hstack(list(check_columns)), items.attributes)


def append_input_columns(table: pl.DataFrame, inputs: pl.DataFrame | None) -> pl.DataFrame:
    """Append the columns of `inputs`, prefixing `input_` to any name that `table` has."""
    for column in [] if inputs is None else inputs.get_columns():
        name = column.name
        while name in table:
            name = f"input_{name}"
        table = table.with_columns(column.alias(name))
    return table
