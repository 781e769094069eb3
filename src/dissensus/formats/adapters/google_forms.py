"""Google Forms' responses: a timestamp, and a column per question or per row of a grid."""

import hashlib
import re

import polars as pl

from dissensus.formats import column_names
from dissensus.formats.adapters.surveys import (
    RESPONDENT,
    SurveyColumn,
    has_stated_column,
    unpivot_survey,
)
from dissensus.formats.cells import map_distinct_cells
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import DROP_REASON, Table

NAME = "Google Forms"
SUPPORTS_BATCHES = False

_TIMESTAMP = "Timestamp"
_EMAIL = ("Email Address", "Email address", "Username")
_GRID_HEADER = re.compile(r"(?s)(.* \[.+)\]|\[(.+)\]")  # The grid's title can be empty.
_QUIZ_COLUMN = re.compile(r"(?s)(Total s|S)core|.* \[(Score|Feedback)\]")
_DUPLICATE_SUFFIX = re.compile(r"\.\d+$")
_SEPARATOR = " ["
_MIN_SENTENCE_WORDS = 4
_MIN_ITEMS = 3


def matches_table(table: Table) -> bool:
    """A form can also collect a vote per row. Its conventional column names show that."""
    if table.columns[:1] != [_TIMESTAMP]:
        return False
    row_roles = (*column_names.ITEM, *column_names.TEXT, *column_names.LABEL)
    if set(column_names.find_columns(table.columns, row_roles)) - {"Comment"}:
        return False
    grid_count = sum(bool(_GRID_HEADER.fullmatch(name)) for name in table.columns)
    sentence_count = sum(len(name.split()) >= _MIN_SENTENCE_WORDS for name in table.columns)
    return grid_count > 1 or sentence_count >= _MIN_ITEMS


def flatten_table(table: Table, options: ReadOptions) -> Table:
    if has_stated_column(table, options):
        return table
    columns = [
        SurveyColumn(name, _parse_header(name, table))
        for name in table.columns
        if name not in (_TIMESTAMP, *_EMAIL) and not _QUIZ_COLUMN.fullmatch(name)
    ]
    # A row number would name different people in two forms, so the time identifies a response.
    submitted = pl.col(_TIMESTAMP).fill_null("")
    occurrence = pl.int_range(1, pl.len() + 1).over(_TIMESTAMP)
    respondent = pl.when(occurrence > 1).then(pl.format("{} #{}", submitted, occurrence))
    respondent_ids = [respondent.otherwise(submitted)]
    if email := next(filter(table.has_columns, _EMAIL), None):
        respondent_ids.insert(0, pl.lit(map_distinct_cells(table[email], _hash_email, pl.String)))
    frame = table.frame.with_columns(
        pl.coalesce(respondent_ids).alias(RESPONDENT), pl.lit(None, pl.String).alias(DROP_REASON)
    )
    # Rows are in order of submission, and the timestamp's format depends on the locale.
    return unpivot_survey(table.replace_frame(frame), columns, _SEPARATOR, options, timestamp=None)


def _parse_header(name: str, table: Table) -> str:
    """Return a column's wording, without the bracket that closes a grid's row."""
    if table.has_columns(original := _DUPLICATE_SUFFIX.sub("", name)):
        name = original
    match = _GRID_HEADER.fullmatch(name)
    return match[1] or match[2] if match else name


def _hash_email(address: str) -> str:
    return hashlib.sha256(address.strip().casefold().encode()).hexdigest()[:12]
