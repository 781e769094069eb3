"""Counts, shares and indicators of classes, in columns, an object or a list."""

import re
from collections.abc import Sequence

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.cells import parse_numbers, strip_cells
from dissensus.formats.messages import format_names
from dissensus.formats.parsing.lists import split_cell
from dissensus.formats.plan import Layout
from dissensus.formats.table import ROW_NUMBER, Table, build_frame

MAX_VOTES = 50_000_000
_MAX_COUNTED_CLASSES = 1000
_SHARE_TOLERANCE = 0.0101  # Shares that were truncated to two decimals.
_MARKS = {"true": 1.0, "x": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_AFFIX = "|".join((*names.COUNT_AFFIX, *names.SHARE_AFFIX, *names.LABEL, "class", "is"))
_CLASS_NAME_PATTERNS = (
    r"(?P<affix>.*[^\d.:])(\.|:+)(?P<name>[^.:]+|-?\d+\.\d+)",
    r"(?P<affix>[^\d-]+?)[ _]?(?P<name>-?\d+)",
    rf"(?P<affix>{_AFFIX})[ _](?P<name>.+)",
    rf"(?P<name>.+)[ _](?P<affix>{_AFFIX})",
)


def parse_count_column(column: str) -> pl.Expr:
    """Select counts, shares or check marks as numbers, with null for any other cell."""
    cells = strip_cells(column).str.to_lowercase()
    is_grouped = cells.str.contains(r"^[1-9]\d{0,2}(,\d{3})+$")
    has_decimal_commas = cells.str.contains(r"^0,\d").any()
    grouped = cells.str.replace_all(",", "").cast(pl.Float64, strict=False)
    return pl.coalesce(
        pl.when(is_grouped & ~has_decimal_commas).then(grouped),
        parse_numbers(column).fill_nan(None),
        cells.str.strip_suffix("%").cast(pl.Float64, strict=False).fill_nan(None),
        cells.replace_strict(_MARKS, default=None),
    ).alias(column)


def extract_class_names(columns: Sequence[str]) -> list[str]:
    """Return the columns' names without a shared affix, such as `is_abuse.` or `_count`."""
    stripped = [names.strip_tool_prefix(column) for column in columns]
    for pattern in _CLASS_NAME_PATTERNS:
        matches = [m for name in stripped if (m := re.fullmatch(pattern, name, re.IGNORECASE))]
        if len(matches) == len(stripped) > 1 and len({m["affix"] for m in matches}) == 1:
            return [match["name"] for match in matches]
    return stripped


def _unnest_counts(table: Table, column: str, classes: Sequence[str]) -> Table:
    records = []
    for cell, number in table.frame.select(column, ROW_NUMBER).iter_rows():
        value = split_cell(cell or "{}")
        if isinstance(value, list):
            if value and classes and len(value) != len(classes):
                raise table.build_error(
                    f"has {len(value)} numbers in {column!r} on row {number}, but --classes "
                    f"names {len(classes)}."
                )
            value = dict(zip(classes or range(len(value)), value, strict=False))
        records.append(value)
    if len({key for record in records for key in record}) > _MAX_COUNTED_CLASSES:
        raise table.build_error(f"counts over {_MAX_COUNTED_CLASSES:,} classes in {column!r}.")
    return table.replace_frame(build_frame(records, table[ROW_NUMBER]))


def parse_counts(table: Table, layout: Layout, classes: Sequence[str]) -> pl.DataFrame:
    """Return a column of whole numbers per class. `classes` names the positions of a list."""
    source, columns = table, list(layout.columns)
    class_names = extract_class_names(columns)
    if len(columns) == 1 and table[columns[0]].str.contains(r"^\s*[\[{]|[;| ]").any():
        source = _unnest_counts(table, columns[0], classes)
        columns = class_names = source.columns
    is_one_class = len(columns) == 1 and layout.kind == "counts" and source is table
    if not columns or (is_one_class and not layout.total):
        raise table.build_error(
            f"counts only one class in {format_names(layout.columns)}.",
            "Repeat --counts for each class, or name the column of classes with --label.",
        )
    counts = source.frame.select(map(parse_count_column, columns))
    for column in columns:
        cells, values = source[column], counts[column]
        is_blank = cells.str.contains(r"(?i)^\s*(nan?|n/a|null|-)?\s*$").fill_null(True)
        is_invalid = (values < 0) | values.is_infinite() | ((values % 1 != 0) & (not layout.total))
        for row in (is_invalid.fill_null(True) & ~is_blank).arg_true().head(1):
            raise table.build_error(
                f"has {cells[row][:40]!r} in {column!r} on row {table[ROW_NUMBER][row]}, "
                "which is not a count of votes.",
                "Use whole numbers, or give ratings with --label. Shares need the number of "
                "votes in a column such as 'n_annotators'.",
            )
    counts.columns = class_names
    if is_one_class and layout.total:
        counts = _add_complement_class(table, counts.to_series(), layout.total)
    return _convert_shares(table, counts, layout.total) if layout.total else counts


def _add_complement_class(table: Table, values: pl.Series, total_column: str) -> pl.DataFrame:
    """Return `values` as the counts or shares of class `1`, and the remainder as class `0`."""
    totals = table.frame.select(parse_count_column(total_column)).to_series()
    if values.is_in([0.0, 1.0]).all() and (totals > 1).any():
        raise table.build_error(
            f"has only 0 and 1 in {values.name!r}, which could be counts or shares.",
            "Add a column for the other class, and repeat --counts.",
        )
    remainders = (totals if (values % 1 == 0).all() else 1) - values
    for row in (remainders < 0).arg_true().head(1):
        raise table.build_error(
            f"has {values[row]:g} in {values.name!r} on row {table[ROW_NUMBER][row]}, which is "
            f"neither a share nor a count of the votes in {total_column!r}.",
            "Repeat --counts for each class.",
        )
    return pl.DataFrame({"0": remainders, "1": values})


def _convert_shares(table: Table, values: pl.DataFrame, total_column: str) -> pl.DataFrame:
    """Multiply shares or percentages by the total. Values that add up to it stay as they are."""
    totals = table.frame.select(parse_count_column(total_column)).to_series()
    sums = values.sum_horizontal()
    is_whole = values.select(pl.all_horizontal((pl.all() % 1 == 0).all())).item()
    unit = next((u for u in (1, 100) if ((sums - u).abs() < 0.1 * u).filter(sums > 0).all()), None)
    if is_whole and (unit is None or (sums == totals).all()):
        return values
    exact = values.select(pl.all().fill_null(0) / (unit or 1) * totals)
    counts = exact.select(pl.all().round())
    errors = (exact - counts).select(pl.all().abs()).max_horizontal()
    is_valid = (errors <= _SHARE_TOLERANCE * totals) & (
        ((counts.sum_horizontal() - totals).abs() <= _SHARE_TOLERANCE * totals) | (sums == 0)
    )
    for row in (~is_valid.fill_null(False)).arg_true().head(1):
        raise table.build_error(
            f"has the shares {values.row(row)} on row {table[ROW_NUMBER][row]}, which can't be "
            f"of the {table[total_column][row]!r} votes in {total_column!r}.",
            "Give counts of votes instead.",
        )
    return counts


def convert_indicators(counts: pl.DataFrame) -> pl.DataFrame:
    """Convert each row to one vote for the classes that it marks."""
    marks = [pl.when(pl.nth(i) > 0).then(pl.lit(name)) for i, name in enumerate(counts.columns)]
    is_answered = pl.any_horizontal(pl.all().is_not_null())
    label = pl.when(is_answered).then(pl.concat_list(marks).list.drop_nulls())
    return counts.select(label=label).with_row_index("row")


def expand_counts(table: Table, counts: pl.DataFrame) -> pl.DataFrame:
    """Convert counts to one row per vote."""
    total = counts.sum_horizontal().sum()
    if total > MAX_VOTES:
        raise table.build_error(
            f"counts {total:,.0f} votes, and at most {MAX_VOTES:,} can be read.",
            "Check that each column given with --counts is a count of votes.",
        )
    parts = [
        pl.DataFrame({"count": column.fill_null(0).cast(pl.UInt32)})
        .with_row_index("row")
        .filter(pl.col("count") > 0)
        .select(pl.col("row").repeat_by("count"), label=pl.lit(column.name))
        .explode("row")
        for column in counts
    ]
    return pl.concat(parts).sort("row", maintain_order=True)
