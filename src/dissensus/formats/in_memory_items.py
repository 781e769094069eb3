"""`build_items`: texts in memory to `Items`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Corpus, Items
from dissensus.corpus.reading import Reading
from dissensus.formats import loaders, text_fields
from dissensus.formats.cells import encode_cell
from dissensus.formats.item_plan import build_item_plan
from dissensus.formats.loaders.dataframes import get_library_name
from dissensus.formats.options import ReadOptions


def is_table_source(source: Any) -> bool:
    """Return whether `source` is a path or a data frame, as opposed to a sequence of texts."""
    has_columns = hasattr(source, "columns") or hasattr(source, "column_names")
    return loaders.is_path(source) or (has_columns and get_library_name(source) is not None)


def build_items(texts: Any, fields: Sequence[str], remembered: Reading | None = None) -> Items:
    """Convert texts in memory to items with exactly `fields`, one for each row.

    Args:
        texts: A string; a sequence of strings, tuples or dicts; a pandas, Polars or Hugging Face
            table; `Items`; or a `Corpus`. None and NaN are empty texts.
        fields: The model's text fields.
        remembered: The model's `reading`.

    Example:
        >>> build_items([("Why?", "Because.")], ["prompt", "reply"]).texts.rows()
        [('Why?', 'Because.')]
    """
    if isinstance(texts, Corpus):
        texts = texts.get_items_with_panels()
    if isinstance(texts, Items):
        return text_fields.align_item_fields(texts, fields)
    if isinstance(texts, Mapping):
        is_table = all(isinstance(column, list | tuple) for column in texts.values())
        texts = texts if is_table else [texts]
    elif isinstance(texts, str) or not is_table_source(texts):
        texts = _to_list(texts)
        if not (texts and isinstance(texts[0], Mapping)):
            frame = _build_text_frame(texts, fields)
            columns = text_fields.match_by_position(frame.columns, fields, "the input")
            ids = pl.int_range(1, len(texts) + 1, eager=True).cast(pl.String).alias("id")
            return Items(ids, text_fields.select_fields(frame, columns, fields))
    if loaders.is_path(texts):
        raise InputError(f"Got the path {texts}, not texts.\nRead it with formats.read_items.")
    table = loaders.convert_in_memory(texts)[0]
    item_plan = build_item_plan(
        table, fields, remembered or Reading(), (), ReadOptions(), keeps_rows=True
    )
    return item_plan.build_row_items(item_plan.sample)


def _to_list(texts: Any) -> list[Any]:
    if isinstance(texts, str):
        return [texts]
    if get_library_name(texts) == "pandas":
        texts = texts.astype(object).where(texts.notna(), None)
    if isinstance(texts, bytes) or not hasattr(texts, "__iter__"):
        raise InputError(f"Can't predict on a {type(texts).__name__}.\nPass a list of texts.")
    return list(texts.tolist() if hasattr(texts, "tolist") else texts)


def _build_text_frame(rows: list[Any], fields: Sequence[str]) -> pl.DataFrame:
    if not rows:
        return pl.DataFrame(schema=dict.fromkeys(fields, pl.String))
    if all(type(row) is str for row in rows):
        return pl.Series("text", list(map(encode_cell, rows)), pl.String).to_frame()
    rows = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
    rows = [row if isinstance(row, list | tuple) else (row,) for row in rows]
    width = max(map(len, rows))
    if width < text_fields.MIN_DIALOGUE_FIELDS and any(len(row) < width for row in rows):
        raise InputError("The rows hold different numbers of texts.\nGive each item all its texts.")
    # Dialogues of different lengths align on their last turn.
    padded = [[*[None] * (width - len(row)), *map(encode_cell, row)] for row in rows]
    return pl.DataFrame(padded, {f"text {i + 1}": pl.String for i in range(width)}, orient="row")
