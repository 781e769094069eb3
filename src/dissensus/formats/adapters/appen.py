"""The full report of Appen, formerly Figure Eight and CrowdFlower: a row per judgment."""

import polars as pl

from dissensus.formats.adapters.answer_columns import find_answer_columns, split_joined_labels
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import CONTROL_TASK, DROP_REASON, SourceSchema, Table

NAME = "Appen"
SUPPORTS_BATCHES = True

_ADDRESS_COLUMNS = ("_ip", "_city", "_region")
_DROP_REASONS = {"_golden": CONTROL_TASK, "_tainted": "untrusted"}


def matches_table(table: Table) -> bool:
    return table.has_columns("_unit_id", "_worker_id")


def flatten_table(table: Table, options: ReadOptions) -> Table:
    candidates = [
        name
        for name in table.columns
        if not name.startswith("_") and not name.endswith(("_gold", "_gold_reason"))
    ]
    # Each question has a column for the answers to its test questions, even if there are none.
    questions = [n for n in candidates if table.has_columns(f"{n}_gold") and table[n].count()]
    answers = find_answer_columns(table, "_unit_id", "_worker_id", candidates, questions)
    drop_reasons = [
        pl.when(pl.col(column).str.to_lowercase() == "true").then(pl.lit(reason))
        for column, reason in _DROP_REASONS.items()
        if table.has_columns(column)
    ]
    frame = table.frame.drop(_ADDRESS_COLUMNS, strict=False).with_columns(
        *(split_joined_labels(table[name], "\n") for name in answers),
        pl.coalesce(*drop_reasons, pl.lit(None, pl.String)).alias(DROP_REASON),
    )
    if table.has_columns("_created_at"):
        created_at = pl.col("_created_at")
        parsed = created_at.str.to_datetime("%m/%d/%Y %H:%M:%S", strict=False)
        frame = frame.with_columns(parsed.dt.to_string("%FT%T").fill_null(created_at))
    schema = SourceSchema(
        item=("_unit_id",),
        annotator="_worker_id",
        vote_id="_id" if table.has_columns("_id") else None,
        timestamp="_created_at" if table.has_columns("_created_at") else None,
        inputs=tuple(name for name in candidates if name not in answers),
        answers=answers,
        blank_selects_nothing=True,
    )
    return table.replace_frame(frame, schema)
