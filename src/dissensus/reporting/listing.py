"""Choosing and formatting the items and annotators that the page lists."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus

_LISTED_ITEM_COUNT = 5
_MAX_ANNOTATOR_ROWS = 500
_RIGHT_TO_LEFT_LETTER = r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}&&\p{L}]"
_MARKUP_TOKEN = r"https?://\S+|[@<]\w+|\b(RT|URL|url)\b"


class Ranking(NamedTuple):
    """The top `rows`, and all the `tied_rows` of the last one if some of those are not listed."""

    rows: Ints
    tied_rows: Ints


def rank_items(scores: Floats, rows: Ints | None = None) -> Ranking:
    """List the items with the highest positive `scores`. `rows` indexes them, if not all."""
    rows = np.arange(len(scores)) if rows is None else rows
    top = np.argsort(-scores, kind="stable")[:_LISTED_ITEM_COUNT]
    top = top[scores[top] > 0]
    tied = np.flatnonzero(scores == scores[top].min(initial=np.inf))
    return Ranking(rows[top], rows[tied[: 0 if np.isin(tied, top).all() else None]])


def find_right_to_left(texts: pl.Series) -> pl.Series:
    """Test whether most letters of each text, outside mentions and URLs, run right to left.

    `dir="auto"` takes the first letter, which is wrong for Arabic after `RT @user:`.
    """
    is_candidate = texts.str.contains(_RIGHT_TO_LEFT_LETTER)
    words = texts.set(~is_candidate, "").str.replace_all(_MARKUP_TOKEN, "")
    return 2 * words.str.count_matches(_RIGHT_TO_LEFT_LETTER) > words.str.count_matches(r"\p{L}")


def describe_items(corpus: Corpus, rows: Ints) -> list[dict[str, Any]]:
    """Return the `row`, `id`, `texts` with their directions, and vote `counts` of each item."""
    listed = corpus.select_rows(rows)
    columns = [
        list(zip(column, find_right_to_left(column), strict=True))
        for column in listed.items.texts.iter_columns()
    ]
    counts = listed.scale.to_flat(listed.count_votes()).astype(int).tolist()
    return [
        {
            "row": row,
            "id": listed.items.ids[index],
            "texts": [column[index] for column in columns],
            "counts": counts[index],
            "size": size,
        }
        for index, (row, size) in enumerate(
            zip(rows.tolist(), listed.count_votes_per_item().tolist(), strict=True)
        )
    ]


def select_annotators(table: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` with their `index`, taking from each verdict in turn if many."""
    turn = pl.int_range(pl.len()).over("verdict")
    indexed = table.with_row_index("index").sort(turn, maintain_order=True)
    return indexed.head(_MAX_ANNOTATOR_ROWS).sort("index").to_dicts()


def sort_groups(table: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` with their `index`, by p-value and then by size of leniency."""
    keys = pl.col("p_value"), -pl.col("leniency").abs()
    return table.with_row_index("index").sort(keys, nulls_last=True, maintain_order=True).to_dicts()
