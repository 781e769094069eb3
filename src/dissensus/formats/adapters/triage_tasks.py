"""Label Studio exports of the tasks that `triage` wrote."""

import re
from dataclasses import replace

import polars as pl

from dissensus.formats import column_names
from dissensus.formats.cells import parse_numbers, strip_cells
from dissensus.formats.column_values import is_prose
from dissensus.formats.table import Table

_ITEM_ID = "dissensus_id"
_MODEL_FIGURE = re.compile(r"(p|chance|votes|expected)_.+|disagreement")
_MODEL_OUTPUTS = (_ITEM_ID, "predicted_label", "out_of_distribution", "action")


def restore_triage_items(table: Table, prefix: str) -> Table:
    """Restore the items' own ids and text fields, and drop the model's columns.

    Args:
        table: A flattened export. It is returned unchanged if `triage` did not write its tasks.
        prefix: The prefix of the columns that hold the tasks' data.
    """
    if not table.has_columns(prefix + _ITEM_ID):
        return table
    data = [name for name in table.columns if name.startswith(prefix) and name != "id"]
    added = [name for name in data if _is_model_output(table, name, name.removeprefix(prefix))]
    data = [name for name in data if name not in added]
    # Label Studio's templates show `text`, so `triage` copies the judged field to it.
    text, displaced_text = f"{prefix}text", f"{prefix}input_text"
    copies = (name for name in data if name != text and table[name].equals(table[text]))
    judged = next(copies, None) if text in data else None
    frame = table.frame.with_columns(id=pl.coalesce(strip_cells(prefix + _ITEM_ID), "id")).drop(
        added
    )
    if judged:
        frame = frame.drop(text)
        if judged != displaced_text:
            frame = frame.rename({displaced_text: text}, strict=False)
    schema = table.schema
    answers = tuple(name for name in schema.answers or () if name in frame and name != judged)
    inputs = tuple(
        text if name == displaced_text and name not in frame else name
        for name in data
        if name not in answers and name in (*(schema.inputs or ()), judged)
        if not (judged and name == text)
    )
    context = [name for name in inputs if name != judged and _is_text(frame[name])]
    texts = (*context, judged) if judged else ()
    # Each queue can number its items from 1, so the texts take part in identifying an item.
    item = ("id", *context, *filter(None, [judged]))
    schema = replace(schema, item=item, item_ids=("id",), texts=texts)
    return table.replace_frame(frame, replace(schema, inputs=inputs, answers=answers))


def _is_model_output(table: Table, column: str, name: str) -> bool:
    if not _MODEL_FIGURE.fullmatch(name):
        return name in _MODEL_OUTPUTS
    is_numeric = parse_numbers(column).count() == strip_cells(column).count()
    return bool(table.frame.select(is_numeric).item())


def _is_text(cells: pl.Series) -> bool:
    is_named = column_names.find_columns([cells.name], column_names.ANY_TEXT)
    return bool(is_named) or (is_prose(cells) and not column_names.is_metadata(cells.name))
