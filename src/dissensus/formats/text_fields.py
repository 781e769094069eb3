"""Matching a source's texts to the fields that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Items
from dissensus.formats import column_names as names
from dissensus.formats.inference import roles
from dissensus.formats.inference.context import Context
from dissensus.formats.messages import format_names, suggest_options

# A column for each of a model's fields. None is context that the source lacks.
type FieldColumns = tuple[str | None, ...]

MIN_DIALOGUE_FIELDS = 3


def match_columns(context: Context, fields: Sequence[str], is_explicit: bool) -> FieldColumns:
    """Match by the user's `--text`, else by name, else by the position of the evident texts."""
    table, texts = context.table, context.texts
    if not is_explicit:
        by_name = tuple(table.find_column(name, table.schema.inputs) for name in fields)
        is_dialogue = len(fields) >= MIN_DIALOGUE_FIELDS and set(texts) <= set(by_name)
        if all(by_name) or (is_dialogue and by_name[-1]):
            flattened = roles.flatten_texts(
                context, tuple(c for c in by_name if c and c not in texts)
            )
            if set(flattened) <= set(by_name):
                return by_name
            texts = flattened
    if not texts:
        texts = tuple(roles.list_alphabetic_columns(context))
        if len(texts) not in (1, len(fields)):
            raise roles.build_text_error(context, f"The model reads {format_names(fields)}.")
        texts = roles.flatten_texts(context, texts)
    if len(fields) == 1 and len(texts) == 2 and not is_explicit:
        raise table.build_error(
            f"has 2 texts ({format_names(texts)}), but the model reads 1 text ({fields[0]!r}).",
            *(suggest_options("To read one", text=column) for column in reversed(texts)),
        )
    return match_by_position(texts, fields, table.name, is_explicit)


def match_by_position(
    columns: Sequence[str], fields: Sequence[str], source_name: str, is_explicit: bool = False
) -> FieldColumns:
    """Align `columns` with the last `fields`. Only a dialogue may lack earlier ones."""
    is_dialogue = columns and len(fields) >= max(MIN_DIALOGUE_FIELDS, len(columns))
    if len(columns) == len(fields) or is_dialogue:
        return (*[None] * (len(fields) - len(columns)), *columns)
    if len(fields) == 1 and len(columns) >= MIN_DIALOGUE_FIELDS and not is_explicit:
        return (columns[-1],)
    raise InputError(
        f"The model reads {len(fields)} text{'s' * (len(fields) > 1)} per item "
        f"({format_names(fields)}), but {source_name} has {len(columns)} ({format_names(columns)})."
        f"\nGive each item that many. In a table, name them:{' --text COLUMN' * len(fields)}"
    )


def select_fields(
    frame: pl.DataFrame, columns: FieldColumns, fields: Sequence[str]
) -> pl.DataFrame:
    blank = pl.repeat("", len(frame), eager=True)
    texts = (blank if column is None else frame[column].fill_null("") for column in columns)
    return pl.DataFrame(dict(zip(fields, texts, strict=True)))


def align_item_fields(items: Items, fields: Sequence[str]) -> Items:
    if items.fields == tuple(fields):
        return items
    by_name = {names.normalize_name(name): name for name in items.fields}
    columns: FieldColumns = tuple(by_name.get(names.normalize_name(name)) for name in fields)
    if not all(columns):
        columns = match_by_position(items.fields, fields, "the input")
    return replace(items, texts=select_fields(items.texts, columns, fields))
