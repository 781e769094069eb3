"""First and last rows that are not data: a missing or second header, and summaries."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.cells import parse_numbers, strip_cells
from dissensus.formats.column_values import is_number
from dissensus.formats.inference.context import Context
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.plan import Filter, Layout
from dissensus.formats.table import RECORD_NUMBER, ROW_NUMBER, Table

_SUMMARY_NAME = re.compile(
    r"((grand )?totals?|sum|means?|averages?|avg|median|sd|std|stdev|min|max|count|n):?", re.I
)
_MAX_SUMMARY_ROWS = 6
_MIN_ROWS = 5
_MIN_SENTENCE_WORDS = 4


def check_header(table: Table, is_transposed: bool) -> None:
    """Stop if the header's cells look like the values below them."""
    if table.spec.format == "lines":
        raise table.build_error(
            "has a text on each line, and no header that names a column of votes.",
            suggest_options("If it is a table without a header", no_header=True),
        )
    if table.spec.header_row is None or names.count_conventional_names(table.columns):
        return
    columns = [column for column in table.columns if not column.startswith("unnamed_")]
    cells = {column: re.sub(r"\.\d+$", "", column) for column in columns}
    if is_transposed and len(set(cells.values())) == len(cells):
        return  # Numbers can name items, but not twice.
    matches = [
        column
        for column, cell in cells.items()
        if cell in table.get_profile(column).values
        or (is_number(cell) and table.get_profile(column).is_numeric)
    ]
    has_words = any(not is_number(cells[column]) for column in matches)
    if len(table.columns) > 1 and (has_words or len(matches) * 2 >= len(cells) > 0):
        raise table.build_error(
            f"has the header {format_names(cells.values(), 6)}, which looks like a row of data.",
            suggest_options("If it is", no_header=True),
            suggest_options("If each of those columns is an annotator", label=matches[:200]),
            suggest_options("If each is a class", counts=matches[:200]),
        )


def check_text_header(table: Table) -> None:
    """Stop if the header of a table of texts has a sentence above a column of sentences."""
    if table.spec.header_row is None or names.count_conventional_names(table.columns):
        return
    has_numeric_name = any(is_number(c) and table.get_profile(c).is_numeric for c in table.columns)
    for column in table.columns:
        min_word_count = 2 if has_numeric_name else _MIN_SENTENCE_WORDS
        if len(column.split()) >= min_word_count and table.get_profile(column).is_prose:
            raise table.build_error(
                f"has the header {format_names(table.columns, 6)}, which looks like a row of data.",
                suggest_options("If it is", no_header=True),
                suggest_options("If that is the name of the texts' column", text=column),
            )


def build_summary_filter(
    tail: Table, layout: Layout, iter_tables: Callable[[], Iterable[Table]]
) -> Filter | None:
    """Return a filter for last rows such as `Total` that hold the sum or mean of those above.

    Args:
        tail: The last batch.
        iter_tables: Yields every batch. It is called only if a last row has such a name.
    """
    other_columns = [column for column in tail.columns if column not in layout.columns][:20]
    last = tail.frame.tail(_MAX_SUMMARY_ROWS)
    numbers = []
    for number, *cells in reversed(
        last.select(RECORD_NUMBER, *map(strip_cells, other_columns)).rows()
    ):
        if not any(_SUMMARY_NAME.fullmatch(cell or "") for cell in cells):
            break
        numbers.append(number)
    if not numbers or numbers[-1] < 3:
        return None
    is_summary, values = pl.col(RECORD_NUMBER).is_in(numbers), [*map(parse_numbers, layout.columns)]
    parts = [table.frame.filter(~is_summary).select(values) for table in iter_tables()]
    data, summaries = pl.concat(parts), last.filter(is_summary).select(values).to_numpy()
    for statistic in (data.sum(), data.mean()):
        if (abs(summaries - statistic.to_numpy()) < 0.051).all(axis=1).any():
            return Filter(RECORD_NUMBER, tuple(map(str, numbers)), is_negated=True)
    return None


def check_edge_rows(context: Context, layout: Layout) -> None:
    """Stop if the first or last row has votes that no other row has, and is otherwise odd too."""
    table, options = context.table, context.options
    if layout.kind not in ("long", "wide") or len(table) <= _MIN_ROWS or options.classes:
        return
    for row in (0, len(table) - 1):
        cells = {
            c: cell for c in layout.columns if (cell := table[c][row]) and cell not in options.map
        }
        values = list(set(cells.values()))
        if not values:
            continue
        if sum(table[column].is_in(values).sum() for column in layout.columns) > len(cells):
            continue
        others = [
            c
            for c in (*context.item, *context.texts, *context.list_free_columns()[:20])
            if c not in cells
        ]
        edge = {column: (table[column][row] or "").strip() for column in others}
        odd = [
            column
            for column, cell in edge.items()
            if (_SUMMARY_NAME.fullmatch(cell) and len(cell) > 1)
            or (
                cell
                and not is_number(cell)
                and (table[column].cast(pl.Float64, strict=False).count() == len(table) - 1)
            )
        ]
        class_count = len(set().union(*(table.get_profile(c).values for c in layout.columns)))
        is_categorical = (class_count - len(values)) * 3 <= len(table) * len(layout.columns)
        if odd or (len(values) > 1 and is_categorical):
            column, cell = (odd[0], edge[odd[0]]) if odd else next(iter(cells.items()))
            raise table.build_error(
                f"has {format_names(values)} on row {table[ROW_NUMBER][row]} and on no other, so "
                "that row may be a second header or a summary.",
                suggest_options("To leave it out", where=f"{column}!={cell}"),
                "If those are votes, list every class with --classes.",
            )
