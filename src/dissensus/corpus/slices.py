"""Slices: the items that share a value in one attribute column."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import InputError
from dissensus.corpus.items import Items

MAX_SLICES = 400


@dataclass(frozen=True, eq=False)
class SliceIndex:
    """A partition of some items by the values of a column.

    Attributes:
        column: The name of the column.
        values: The distinct values in natural order. None, for a blank, is last.
        indices: For each item, the index of its value in `values`.

    Example:
        >>> weeks = pl.Series("week", ["w10", "w9", "", "w9"])
        >>> SliceIndex.from_items(Items(weeks, pl.DataFrame(), weeks.to_frame()), "week").values
        ['w9', 'w10', None]
    """

    column: str
    values: list[str | None]
    indices: Ints

    @classmethod
    def from_items(cls, items: Items, column: str) -> SliceIndex:
        """Partition `items` by the attribute `column`, which has at most `MAX_SLICES` values."""
        if items.attributes is None or column not in items.attributes:
            raise InputError(
                f"The corpus has no per-item column {column!r} to slice by.\n"
                f"Read it with attributes=[{column!r}], or pass the file in place of the corpus."
            )
        cells = items.attributes[column].cast(pl.String).str.strip_chars().replace("", None)
        if (value_count := cells.n_unique()) > MAX_SLICES:
            raise InputError(
                f"{column!r} has {value_count:,} values, and --slice-by takes up to {MAX_SLICES}.\n"
                "Slice by a coarser column, such as the week in place of the timestamp."
            )
        names = sorted(cells.drop_nulls().unique(), key=_get_natural_sort_key)
        indices = cells.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names))
        return cls(column, [*names, None] if cells.has_nulls() else [*names], indices.to_numpy())

    def list_rows(self) -> list[Ints]:
        """Return the ascending item rows of each slice."""
        ends = np.cumsum(np.bincount(self.indices))
        return np.split(np.argsort(self.indices, kind="stable"), ends[:-1])


def _get_natural_sort_key(value: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda match: match[0].zfill(20), value.casefold()), value
