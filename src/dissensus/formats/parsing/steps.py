"""The steps that reshape a table into flat columns."""

from dataclasses import replace
from typing import Any

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.cells import (
    decode_cell,
    encode_cell,
    map_distinct_cells,
    strip_cells,
)
from dissensus.formats.column_values import TURN_TEXT_KEYS, is_prose, parse_label_key
from dissensus.formats.messages import format_names
from dissensus.formats.parsing.counts import expand_counts, parse_counts
from dissensus.formats.parsing.lists import split_pairs
from dissensus.formats.plan import (
    AddConstant,
    DecodePairs,
    Explode,
    Filter,
    FlattenText,
    JoinTexts,
    Layout,
    RepeatRows,
    Step,
    Transpose,
    Unnest,
)
from dissensus.formats.table import (
    DROP_REASON,
    NOT_A_VOTE,
    RECORD_NUMBER,
    ROW_NUMBER,
    SourceSchema,
    Table,
)

DIALOGUE_FIELDS = ("earlier_turns", "last_turn")
_STRINGS = pl.List(pl.String)


def add_record_numbers(table: Table, first_number: int = 1) -> Table:
    return replace(table, frame=table.frame.with_row_index(RECORD_NUMBER, first_number))


def apply_step(table: Table, step: Step) -> Table:
    match step:
        case Transpose():
            return _transpose_table(table, step)
        case Unnest():
            return _add_columns(table, _unnest_column(table[step.column], step.keys))
        case Explode():
            return _explode_columns(table, step.columns)
        case Filter():
            return filter_rows(table, compute_filter_mask(table, step))
        case AddConstant():
            return _add_columns(table, [pl.lit(step.value, pl.String).alias(step.column)])
        case FlattenText():
            return _flatten_text(table, step)
        case RepeatRows():
            counts = parse_counts(table, Layout("indicators", (step.column,)), ())
            return table.replace_frame(table.frame[expand_counts(table, counts)["row"]])
        case DecodePairs():
            objects = map_distinct_cells(
                table[step.column], lambda cell: encode_cell(split_pairs(cell) or cell), pl.String
            )
            return _add_columns(table, [objects])
        case JoinTexts():
            ids, *texts = step.texts.get_columns()
            rows = table.hash_rows(*step.key).replace_strict(
                ids, pl.int_range(len(ids), eager=True), default=None, return_dtype=pl.UInt32
            )
            return _add_columns(table, [column.gather(rows) for column in texts])


def _add_columns(table: Table, columns: list[Any]) -> Table:
    return replace(table, frame=table.frame.with_columns(columns))


def filter_rows(table: Table, mask: pl.Series) -> Table:
    native_frame = None if table.native_frame is None else table.native_frame.filter(mask)
    return replace(table, frame=table.frame.filter(mask), native_frame=native_frame)


def compute_filter_mask(table: Table, step: Filter) -> pl.Series:
    """Compare cells as class names are compared, so that `1` matches `1.0` and `Yes` `yes`."""
    keys, cells = (
        set(map(parse_label_key, step.values)),
        table[step.column].cast(pl.String).fill_null(""),
    )
    if step.column == RECORD_NUMBER:
        matches = cells.is_in(step.values)
    else:
        matches = map_distinct_cells(cells, lambda cell: parse_label_key(cell) in keys, pl.Boolean)
    return ~matches if step.is_negated else matches


def _unnest_column(cells: pl.Series, keys: tuple[str | int, ...]) -> list[pl.Series]:
    def get_children(cell: str) -> list[str | None]:
        value = decode_cell(cell)
        if isinstance(value, dict):
            value = {str(key): child for key, child in value.items()}
        else:
            value = dict(enumerate(value)) if isinstance(value, list) else {}
        return [encode_cell(value.get(key)) for key in keys]

    children = map_distinct_cells(cells, get_children, _STRINGS)
    suffixes = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return [children.list.get(i).alias(cells.name + suffix) for i, suffix in enumerate(suffixes)]


def _list_entries(cell: str) -> list[str | None]:
    """Return keys and values alternately, which Polars converts faster than pairs."""
    value = decode_cell(cell)
    elements = value if isinstance(value, list) else [value]
    entries = value.items() if isinstance(value, dict) else enumerate(elements, 1)
    return [encode_cell(part) for entry in entries for part in entry]


def _explode_columns(table: Table, columns: tuple[str, ...]) -> Table:
    entries = [map_distinct_cells(table[column], _list_entries, _STRINGS) for column in columns]
    lengths = pl.DataFrame([cells.list.len().fill_null(0) // 2 for cells in entries])
    longest = lengths.max_horizontal()
    # A list of one element applies to every element of the others.
    is_aligned = lengths.select(pl.all_horizontal((pl.all() <= 1) | (pl.all() == longest)))
    for row in (~is_aligned.to_series()).arg_true().head(1):
        raise table.build_error(
            f"has lists of lengths {lengths.row(row)} in {format_names(columns)} on row "
            f"{table[ROW_NUMBER][row]}.",
            "Lists that are read together must have the same length.",
        )
    positions = pl.int_ranges(0, longest.clip(1), dtype=pl.UInt32, eager=True)
    indices = positions.alias("position").to_frame().with_row_index("row").explode("position")
    rows, frame = indices["row"], table.frame[indices["row"]]
    for column, cells, length in zip(columns, entries, lengths, strict=True):
        flat = cells.filter(length > 0).explode().cast(pl.String)
        offsets = (length.cum_sum() - length)[rows] + indices["position"] * (length[rows] > 1)
        offsets = (offsets * 2).set(length[rows] == 0, None)
        frame = frame.with_columns(
            flat.gather(offsets + 1).alias(f"{column}[]"),
            flat.gather(offsets).alias(f"{column}[#]"),
        )
    if (longest == 0).any():
        reasons = pl.col(DROP_REASON) if table.has_columns(DROP_REASON) else None
        reasons = pl.when(longest[rows] == 0).then(pl.lit(NOT_A_VOTE)).otherwise(reasons)
        frame = frame.with_columns(reasons.alias(DROP_REASON))
    return table.replace_frame(frame)


def _extract_turn_text(turn: Any) -> str:
    if isinstance(turn, dict):
        texts = (turn[key] for key in TURN_TEXT_KEYS if turn.get(key) is not None)
        return _extract_turn_text(next(texts, None))
    if isinstance(turn, list):  # A message can have several parts.
        return "\n".join(filter(None, map(_extract_turn_text, turn)))
    return encode_cell(turn) or ""


def _flatten_text(table: Table, step: FlattenText) -> Table:
    def parse_cell(cell: str) -> list[str]:
        turns = decode_cell(cell)
        if not isinstance(turns, list) and cell.lstrip().startswith("[{"):
            raise table.build_error(
                f"has a malformed dialogue in {step.column!r}: {cell[:60]!r}.", "Correct that cell."
            )
        turns = turns if isinstance(turns, list) else [cell]
        if step.kind == "dialogue":
            return [_extract_turn_text(turns[:-1]), _extract_turn_text(turns[-1:])]
        return [(" " if step.kind == "tokens" else "\n").join(map(_extract_turn_text, turns))]

    texts = map_distinct_cells(table[step.column], parse_cell, _STRINGS)
    fields = DIALOGUE_FIELDS if step.kind == "dialogue" else (step.column,)
    frame = table.frame.drop(step.column)
    frame = frame.with_columns(texts.list.get(i).alias(name) for i, name in enumerate(fields))
    return replace(table, frame=frame)


def _transpose_table(table: Table, step: Transpose) -> Table:
    row_count, items = len(table), pl.Series(step.items)
    positions = pl.int_range(row_count * len(items), dtype=pl.UInt32, eager=True)
    rows, item_indices = positions % row_count, positions // row_count
    # The file's name keeps unnamed respondents of two files apart.
    annotators = f"{names.get_file_stem(table.name)}:" + table[ROW_NUMBER].cast(pl.String)
    if step.annotator:
        annotators = table.frame.select(strip_cells(step.annotator)).to_series()
    columns = {
        RECORD_NUMBER: positions + 1,
        ROW_NUMBER: table[ROW_NUMBER][rows],
        "annotator": annotators[rows],
        "item": items[item_indices],
        **({"text": items[item_indices]} if is_prose(items) else {}),
        "label": pl.concat([table[item] for item in step.items], rechunk=True),
    }
    frame = pl.DataFrame(columns | {name: table[name][rows] for name in step.attributes})
    if table.spec.format in ("json", "jsonl"):  # An absent key is not an empty vote.
        frame = frame.drop_nulls("label")
    return table.replace_frame(frame, SourceSchema(item=("item",), annotator="annotator"))
