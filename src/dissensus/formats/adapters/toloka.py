"""Toloka's assignment results."""

import polars as pl

from dissensus.formats.adapters.answer_columns import add_inputs_as_item_key
from dissensus.formats.cells import strip_cells
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import CONTROL_TASK, DROP_REASON, SourceSchema, Table

NAME = "Toloka"
SUPPORTS_BATCHES = True

_STATUS = "ASSIGNMENT:status"
_DROP_REASONS = {"REJECTED": "rejected", "SKIPPED": "skipped", "EXPIRED": "expired"}


def matches_table(table: Table) -> bool:
    return bool(_find_columns(table, "INPUT:") and _find_columns(table, "OUTPUT:", "ASSIGNMENT:"))


def flatten_table(table: Table, options: ReadOptions) -> Table:
    status = strip_cells(_STATUS) if table.has_columns(_STATUS) else pl.lit("")
    status_reason = status.str.to_uppercase().replace_strict(_DROP_REASONS, default=None)
    is_control = pl.any_horizontal(
        False, *(strip_cells(name).is_not_null() for name in _find_columns(table, "GOLDEN:"))
    )
    drop_reason = pl.when(is_control).then(pl.lit(CONTROL_TASK)).otherwise(status_reason)
    timestamps = ("ASSIGNMENT:submitted", "ASSIGNMENT:started")
    schema = SourceSchema(
        # `assignment_id` identifies a page of tasks, not an item.
        item=("ASSIGNMENT:task_id",) if table.has_columns("ASSIGNMENT:task_id") else (),
        annotator=next(filter(table.has_columns, ["ASSIGNMENT:worker_id"]), None),
        timestamp=next(filter(table.has_columns, timestamps), None),
        inputs=_find_columns(table, "INPUT:"),
        answers=_find_columns(table, "OUTPUT:"),
    )
    return table.replace_frame(
        table.frame.with_columns(drop_reason.alias(DROP_REASON)), add_inputs_as_item_key(schema)
    )


def _find_columns(table: Table, *prefixes: str) -> tuple[str, ...]:
    return tuple(name for name in table.columns if name.startswith(prefixes))
