"""doccano's classification exports: a file per annotator, and a row per item."""

import polars as pl

from dissensus.formats import column_names
from dissensus.formats.cells import decode_cell, encode_cell, map_distinct_cells
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import SourceSchema, Table

NAME = "doccano"
SUPPORTS_BATCHES = True

_VOTE_WORDS = frozenset((*column_names.PERSON, *column_names.LABEL, "user", "username"))


def matches_table(table: Table) -> bool:
    """The columns are `id`, `text`, the items' metadata, the labels and `Comments`."""
    if not (table.has_columns("id", "text", "Comments") and _get_label_column(table)):
        return False
    others = set(table.columns) - {"id", "text", "Comments", _get_label_column(table)}
    return all(_VOTE_WORDS.isdisjoint(column_names.split_name(name)) for name in others)


def flatten_table(table: Table, options: ReadOptions) -> Table:
    column = _get_label_column(table) or "label"
    has_spans = table[column].str.contains(r"^\[\s*[\[{]").any()
    labels = map_distinct_cells(table[column], _parse_labels, pl.String)
    schema = SourceSchema(
        item=("id",),
        texts=("text",),
        answers=() if has_spans else (column,),
        notes=("Spans are not votes on a class, and were not read.",) if has_spans else (),
    )
    return table.replace_frame(table.frame.with_columns(labels), schema)


def _get_label_column(table: Table) -> str | None:
    return next(filter(table.has_columns, ("label", "cats")), None)


def _parse_labels(cell: str) -> str | None:
    """Return a JSON list, or None for an unfinished item. CSV joins labels with `#`."""
    labels = decode_cell(cell)
    if not isinstance(labels, list):
        parts = cell.split("#")
        labels = parts if all(parts) else [cell]  # `C#` is one label.
    return encode_cell(labels) if labels else None
