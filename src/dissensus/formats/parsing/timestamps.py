"""Timestamps, which order an annotator's votes on one item."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats.cells import map_distinct_cells
from dissensus.formats.column_values import sample_cells

_TIME_FORMATS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_NAMED_MONTH_DATES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y")
_CTIME_FORMATS = ("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y")


def _parse_timestamp(cell: str, is_day_first: bool) -> float | None:
    with suppress(ValueError):
        return float(cell)
    cell = re.sub(r" (?![AP]M\b)[A-Z]{2,4}([+-]\d+)?\b", "", cell)  # The name of a time zone.
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    day_and_month = "%d/%m" if is_day_first or re.match(r"\d+\.", cell) else "%m/%d"
    dates = ("%Y/%m/%d", f"{day_and_month}/%Y", f"{day_and_month}/%y", *_NAMED_MONTH_DATES)
    cell = re.sub(r"^(\d+)[.-](\d+)[.-]", r"\1/\2/", cell.replace(",", ""))
    for pattern in (
        *(date + time for date in dates for time in _TIME_FORMATS),
        *_CTIME_FORMATS,
    ):
        with suppress(ValueError):
            return datetime.strptime(cell, pattern).replace(tzinfo=UTC).timestamp()
    return None


def parse_timestamps(cells: pl.Series, column: pl.Series) -> pl.Series:
    """Parse `cells` to seconds. The rest of their `column` tells whether days come first."""

    def parse_cells(values: pl.Series, is_day_first: bool) -> pl.Series:
        return map_distinct_cells(values, lambda c: _parse_timestamp(c, is_day_first), pl.Float64)

    evidence = pl.concat([sample_cells(cells), sample_cells(column)])
    month_count, day_count = (parse_cells(evidence, value).count() for value in (False, True))
    seconds = parse_cells(cells, day_count > month_count)
    is_ambiguous = month_count == day_count and cells.str.contains(r"^\d\d?[/-]").any()
    if is_ambiguous and not seconds.rank().equals(parse_cells(cells, True).rank()):
        raise InputError(
            f"An annotator voted twice, and the order depends on whether {cells[0]!r} has the day "
            "or the month first.\nWrite the timestamps as 2026-03-09 10:00."
        )
    return seconds
