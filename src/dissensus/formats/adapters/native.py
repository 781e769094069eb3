"""Dissensus's own table of votes, which reads back the same with no options.

It has a row per vote. One cell of the column `dissensus` holds what the votes alone do not: the
kind of scale, every class in order, the text fields, and whether a map was applied.
"""

import json

import polars as pl

from dissensus.corpus import Scale
from dissensus.formats.cells import strip_cells
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import SourceSchema, Table

NAME = "Dissensus"
SUPPORTS_BATCHES = True

SETTINGS_COLUMN = "dissensus"
SPLIT_GROUP_COLUMN = "dissensus_split_group"
SWAPPED_COLUMN = "dissensus_is_swapped"
ATTRIBUTE_PREFIX = "annotator."


def matches_table(table: Table) -> bool:
    return table.has_columns("id", "label", SETTINGS_COLUMN) and table[SETTINGS_COLUMN].count() > 0


def flatten_table(table: Table, options: ReadOptions) -> Table:
    attributes = [name for name in table.columns if name.startswith(ATTRIBUTE_PREFIX)]
    frame = table.frame.drop(SETTINGS_COLUMN, *attributes)
    if not table[SETTINGS_COLUMN].count():  # Only the first batch has the settings.
        return table.replace_frame(frame)
    settings, annotators = json.loads(table[SETTINGS_COLUMN].drop_nulls()[0]), None
    if attributes and table.has_columns("annotator"):
        renamed = (pl.col(name).alias(name.removeprefix(ATTRIBUTE_PREFIX)) for name in attributes)
        annotators = table.frame.select(strip_cells("annotator"), *renamed).drop_nulls("annotator")
        annotators = annotators.unique("annotator", keep="first", maintain_order=True)
    sources = settings.get("from", {})
    original_columns = (*sources.get("label", ()), *sources.get("counts", ()))
    schema = SourceSchema(
        item=("id",),
        annotator=table.find_column("annotator"),
        split_group=SPLIT_GROUP_COLUMN if table.has_columns(SPLIT_GROUP_COLUMN) else None,
        is_swapped=SWAPPED_COLUMN if table.has_columns(SWAPPED_COLUMN) else None,
        texts=table.require_columns("text", settings["text"]),
        inputs=(),
        answers=("label",),
        default_answer="label",
        scales={"label": Scale(settings["scale"], settings["classes"])},
        keep_duplicate_votes=settings["repeats"],
        annotator_attributes=annotators,
        is_native=True,
        unmapped_columns=None if settings.get("mapped", True) else original_columns,
    )
    return table.replace_frame(frame, schema)
