"""JSON and JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any, TextIO

from dissensus.core.errors import InputError
from dissensus.formats import column_names as names
from dissensus.formats.cells import JSON_DECODER
from dissensus.formats.loaders.header import build_positional_names
from dissensus.formats.plan import FileSpec
from dissensus.formats.table import Record, Table, build_frame

_BATCH_LINES = 2**13


def is_json_object(line: str) -> bool:
    try:
        return isinstance(JSON_DECODER.decode(line), dict)
    except ValueError, RecursionError:
        return False


def iter_json_lines(stream: TextIO, name: str, spec: FileSpec) -> Iterator[Table]:
    lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    for batch in batched(lines, _BATCH_LINES, strict=False):
        values = [parse_json(line, name, number) for number, line in batch]
        yield _build_table(values, [number for number, _ in batch], name, spec)


def parse_json(text: str, name: str, line_number: int | None = None) -> Any:
    try:
        return JSON_DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {line_number or error.lineno}: this is not JSON ({error.msg}, "
            f"column {error.colno}).\nCorrect that line, or export the file again."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name} holds JSON that can't be read: {error}.") from error


def convert_json_value(content: Any, name: str, spec: FileSpec) -> list[Table]:
    """Convert a JSON document to one table, or to one per top-level list of records."""
    sheets = _split_sheets(content) if isinstance(content, Mapping) else {None: content}
    values = content.values() if isinstance(content, Mapping) else [None]
    spec = replace(spec, is_keyed=all(isinstance(value, Mapping) for value in values))
    return [
        _build_table(rows, range(1, len(rows) + 1), name, replace(spec, sheet=sheet))
        for sheet, value in sheets.items()
        for rows in [value if isinstance(value, list | tuple) else [value]]
    ]


def _split_sheets(content: Mapping[Any, Any]) -> Mapping[str | None, Any]:
    values, keys = list(content.values()), list(map(str, content))
    has_column_names = names.count_conventional_names(keys) > 0
    if all(isinstance(value, Mapping) for value in values):
        if has_column_names and all(value.keys() == values[0].keys() for value in values):
            # The default of pandas' `to_json`: an object per column.
            return {None: [{key: content[key][row] for key in content} for row in values[0]]}
        return {None: [{"id": key, **record} for key, record in content.items()]}
    if {"columns", "data"} <= set(keys) <= {"columns", "data", "index"}:
        columns, rows = content["columns"], content["data"]
        if isinstance(columns, list) and isinstance(rows, list):
            columns = list(map(str, columns))
            if all(isinstance(row, list) and len(row) == len(columns) for row in rows):
                return {None: [dict(zip(columns, row, strict=True)) for row in rows]}
    lists = {str(key): value for key, value in content.items() if isinstance(value, list | tuple)}
    tables = {key: rows for key, rows in lists.items() if rows and isinstance(rows[0], Mapping)}
    is_rectangular = len(lists) == len(values) and len(set(map(len, lists.values()))) == 1
    if is_rectangular and len(tables) < len(lists):
        return {None: [dict(zip(keys, row, strict=True)) for row in zip(*values, strict=True)]}
    scalar_keys = [key for key in keys if key not in lists]
    if tables and not names.find_columns(scalar_keys, names.ANY_TEXT):
        return dict(tables.items())
    if len(lists) == 1 and names.find_columns(lists, ("data", "records", "items", "rows")):
        return {None: next(iter(lists.values()))}
    if has_column_names or len(values) < 2:
        return {None: [content]}
    return {None: [{"id": key, "value": value} for key, value in content.items()]}


def _build_table(values: Sequence[Any], numbers: Sequence[int], name: str, spec: FileSpec) -> Table:
    records: list[Record] = []
    for value, number in zip(values, numbers, strict=True):
        if isinstance(value, list):
            value = dict(zip(build_positional_names(len(value)), value, strict=True))
        if not isinstance(value, Mapping | str | None):
            raise InputError(
                f"{name}, row {number}: found {str(value)[:60]!r}.\n"
                'Each row must be an object, such as {"text": "...", "label": "..."}.'
            )
        records.append({"text": value} if isinstance(value, str | None) else dict(value))
    return Table(name, build_frame(records, numbers), spec=spec)
