"""Lists in a cell: the labels of one vote, or all the votes on an item."""

import re
from collections.abc import Collection
from typing import Any

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats.cells import decode_cell, encode_cell, map_distinct_cells
from dissensus.formats.messages import format_names

NUMBER_LIST_PATTERN = r"^\s*-?\d+(\.\d+)?(\s*[,;|/ ]\s*-?\d+(\.\d+)?){2,}\s*$"
# In order of precedence, since a label may contain a later one.
SEPARATORS = (r"\|", r"\r?\n", ";", r"(?<=\S)#(?=\w)", ",")
# As R, Python and PostgreSQL print a sequence: `c("a", "b")`, `('a', 'b')` and `{a,b}`.
PRINTED_SEQUENCE_PATTERN = r"""^\s*(?:c\((.*)\)|\((.*,.*)\)|\{([^:{}]*)\})\s*$"""
_SEQUENCE_ELEMENT = re.compile(r""""[^"]*"|'[^']*'|[^,\s][^,]*""")
_PAIR = re.compile(r"([^:=]+?)\s*(?:[:=]\s*([^:=]+)|\((\d+)\))")
_STRINGS = pl.List(pl.String)


def split_cell(cell: str, whole_labels: Collection[str] = ()) -> Any:
    """Return the list or object in a cell, whether it is JSON, printed, or separated by marks."""
    value = [cell] if cell.strip() in whole_labels else decode_cell(cell)
    if not isinstance(value, str):
        return value
    content = cell.strip()
    if (match := re.match(PRINTED_SEQUENCE_PATTERN, content)) and content.count("(") < 2:
        parts = _SEQUENCE_ELEMENT.findall("".join(match.groups("")))
        return [None if part in ("NULL", "None") else part.strip().strip("'\"") for part in parts]
    is_bracketed = content.startswith("[") and content.count("[") == 1
    content = content.removeprefix("[").removesuffix("]").strip() if is_bracketed else content
    is_spaced = is_bracketed or re.match(NUMBER_LIST_PATTERN, content)  # As NumPy prints a list.
    separators = (*SEPARATORS, r"\s+" if is_bracketed else r"[\s/]+") if is_spaced else SEPARATORS
    separator = next((mark for mark in separators if re.search(mark, content)), SEPARATORS[0])
    return [part.strip().strip("'\"") for part in re.split(separator, content)] if content else []


def split_pairs(cell: str) -> dict[str, Any] | None:
    """Parse `ann:spam; bob:fine`, `spam (2), fine (1)` or a `Counter`. None if a key repeats."""
    if cell.lstrip().startswith(("[", "{")):
        return None
    if counter := re.fullmatch(r"Counter\((\{.*\})\)", cell.strip()):
        return value if isinstance(value := decode_cell(counter[1]), dict) else None
    matches = [_PAIR.fullmatch(part or "") for part in split_cell(cell)]
    pairs = {match[1]: match[2] or match[3] for match in matches if match}
    return pairs if len(pairs) == len(matches) else None


def _list_labels(vote: Any) -> list[str | None] | None:
    if isinstance(vote, dict):
        raise InputError(
            f"Found a vote that is an object with the keys {format_names(vote)}.\n"
            "Name the key that holds the vote with a path, such as --label 'votes[].value'."
        )
    if isinstance(vote, list | tuple):
        return [label for part in vote for label in _list_labels(part) or [None]]
    label = encode_cell(vote)
    return None if label is None else [label]


def parse_label_lists(
    cells: pl.Series, splits_cells: bool, whole_labels: Collection[str] = ()
) -> pl.Series:
    """Parse cells that each hold one vote. The result has lists only if some cell has."""

    def parse_cell(cell: str) -> list[str | None] | None:
        if splits_cells:
            return _list_labels(split_cell(cell, whole_labels)) if cell.strip() else None
        return [cell] if cell in whole_labels else _list_labels(decode_cell(cell))

    if splits_cells or (cells.str.starts_with("[") | cells.str.starts_with("{")).any():
        return map_distinct_cells(cells, parse_cell, _STRINGS)
    return cells


def parse_value_lists(cells: pl.Series) -> pl.Series:
    """Parse cells into lists of cells: the elements of a list, or the values of an object."""

    def parse_cell(cell: str) -> list[str | None]:
        value = split_cell(cell)
        elements = value.values() if isinstance(value, dict) else value
        return [(encode_cell(element) or "").strip() or None for element in elements]

    return map_distinct_cells(cells, parse_cell, _STRINGS)


def parse_key_lists(cells: pl.Series) -> pl.Series:
    """Parse cells into the keys of their objects. Null for any other cell."""

    def parse_cell(cell: str) -> list[str | None] | None:
        value = decode_cell(cell) if cell.lstrip().startswith("{") else None
        return list(map(encode_cell, value)) if isinstance(value, dict) else None

    return map_distinct_cells(cells, parse_cell, _STRINGS)
