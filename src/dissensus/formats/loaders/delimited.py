"""CSV and TSV, a block at a time."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, chain, islice
from typing import TextIO

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats import column_names as names
from dissensus.formats.formula_escaping import unescape_formulas
from dissensus.formats.loaders import header as headers
from dissensus.formats.plan import FileSpec
from dissensus.formats.table import ROW_NUMBER, Table

_BLOCK_CHARS = 2**21
_BATCH_ROWS = 2**14
_SAMPLE_CHARS = 2**13
_MAX_CELL_CHARS = 2**26
_NO_SEPARATOR = "\x1f"


def _list_separators(stream: TextIO) -> tuple[str, list[str]]:
    """Return a sample of `stream`, and the candidate separators, the default one first."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    sample = "".join(stream.readlines(_SAMPLE_CHARS))[: 4 * _SAMPLE_CHARS].replace("\0", "")
    # A character that only texts or ids contain is no separator, since the header lacks it.
    named_lines = (
        [mark for mark in ",;\t|" if names.count_conventional_names(line.split(mark)[:50]) > 1]
        for line in sample.splitlines()[: headers.HEADER_SEARCH_ROWS]
    )
    marks = next(filter(None, named_lines), None) or list(",;\t|")
    default = max(marks[:3], key=sample.count)
    return sample, [default, *(mark for mark in marks if mark != default and mark in sample)]


def _choose_separator(sample: str, candidates: list[str]) -> str:
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Slow to import, and most files have one candidate.

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _read_first_rows(stream: TextIO, sample: str, separator: str) -> list[list[str]]:
    """Return the rows that contain the header, and rewind `stream`."""
    stream.seek(0)
    try:
        rows = list(islice(csv.reader(stream, delimiter=separator), headers.HEADER_SEARCH_ROWS))
    except csv.Error:
        rows = [line.split(separator) for line in sample.splitlines()]
    stream.seek(0)
    return rows


def is_table(stream: TextIO, *, allow_single_column: bool) -> bool:
    """Return whether a file that could be one text per line is a table instead."""
    sample, candidates = _list_separators(stream)
    results = {
        mark: _are_table_rows(_read_first_rows(stream, sample, mark), mark, allow_single_column)
        for mark in candidates
    }
    return any(results.values()) and results[_choose_separator(sample, candidates)]


def _are_table_rows(rows: list[list[str]], separator: str, allow_single_column: bool) -> bool:
    header = rows[headers.find_header_index(rows)] if rows else []
    if len(header) < 2:
        return allow_single_column and headers.is_text_header(header)
    is_terse = all(len(cell.split()) <= 3 and not cell.startswith(" ") for cell in header)
    is_rectangular = all(len(row) in (0, len(header)) for row in rows)
    if separator == "\t" and is_rectangular and len(rows) > 2:
        return True
    return names.count_conventional_names(header) >= (1 if is_terse and is_rectangular else 2)


def iter_delimited(stream: TextIO, name: str, spec: FileSpec, no_header: bool) -> Iterator[Table]:
    sample, candidates = _list_separators(stream)
    separator = _choose_separator(sample, candidates)
    rows = _read_first_rows(stream, sample, separator)
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty.")
    header_index = 0 if no_header else headers.find_header_index(rows)
    header = (
        headers.build_positional_names(max(map(len, rows))) if no_header else rows[header_index]
    )
    is_padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    if len(header) == 1 and (no_header or not _is_column_name(header[0])):
        header, no_header = ["text"], True
    skipped_count = header_index + (not no_header)
    try:
        list(islice(csv.reader(stream, delimiter=separator), skipped_count))
        if is_padded:
            lines = [separator.join(header)]
            header = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{name} has a malformed header ({error}).") from error
    header_row = None if no_header else skipped_count
    spec = replace(spec, format="delimited", separator=separator, header_row=header_row)
    if len(header) == 1:
        separator = _NO_SEPARATOR  # With one column, a comma is part of the text.
    columns = headers.build_column_names(unescape_formulas(pl.Series(header)).to_list())
    row_number = skipped_count + 1
    for frame in _iter_frames(stream, separator, columns, is_padded, name, row_number):
        yield Table(name, frame.with_row_index(ROW_NUMBER, row_number), spec=spec)
        row_number += len(frame)


def _is_column_name(cell: str) -> bool:
    """Return whether the first cell of a single column is its name, and not its first text."""
    words = cell.split()
    return len(words) == 1 or (len(words) <= 3 and bool(names.find_columns(words, names.TEXT)))


def _iter_frames(
    stream: TextIO, separator: str, columns: list[str], is_padded: bool, name: str, row_number: int
) -> Iterator[pl.DataFrame]:
    schema = dict.fromkeys(columns, pl.String)
    block_chars = max(_BLOCK_CHARS, _BLOCK_CHARS * min(len(columns), 1600) // 100)
    if not (block := _read_block(stream, block_chars)):
        yield pl.DataFrame(schema=schema)
    while block and not is_padded:
        if (frame := _parse_standard_block(block, separator, columns)) is None:
            break
        yield pl.DataFrame([unescape_formulas(cells) for cells in frame]) if "'" in block else frame
        row_number += len(frame)
        block = _read_block(stream, block_chars)
    lines = chain(io.StringIO(block, newline=""), stream)
    rows = _parse_lenient_rows(lines, separator, len(columns), is_padded, name, row_number)
    for batch in batched(rows, _BATCH_ROWS, strict=False):
        frame = pl.DataFrame(batch, schema=schema, orient="row")
        yield pl.DataFrame([unescape_formulas(cells) for cells in frame])


def _read_block(stream: TextIO, char_count: int) -> str:
    """Read whole lines, and more of them while a quoted cell is open."""
    parts = [stream.read(char_count) + stream.readline()]
    quote_count = parts[0].count('"')
    while quote_count % 2 and char_count > 0 and (line := stream.readline()):
        parts.append(line)
        quote_count, char_count = quote_count + line.count('"'), char_count - len(line)
    return "".join(parts)


def _parse_standard_block(block: str, separator: str, columns: list[str]) -> pl.DataFrame | None:
    """Parse with Polars, which is correct only if every quote follows RFC 4180."""
    escaped = pl.escape_regex(separator)
    standard = rf'^(("([^"]|"")*"|[^"{escaped}\r\n]*)({escaped}|\r?\n|$))*$'
    if ('"' in block or "\r" in block) and not pl.Series([block]).str.contains(standard).item():
        return None
    try:
        # A generated header keeps Polars from skipping empty rows at the start of a block.
        header = separator.join(f"c{index}" for index in range(len(columns)))
        frame = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if separator == "\t" and '"' in block and _can_enclose_cells(frame):
        return None
    if '""' in block:
        frame = frame.select(pl.all().replace("", None))
    frame.columns = columns
    return frame


def _can_enclose_cells(frame: pl.DataFrame) -> bool:
    """Return whether a quoted cell has a whole row's tabs, or the tabs that its row lacks."""
    tabs = pl.sum_horizontal(pl.all().str.count_matches("\t", literal=True))
    is_short = pl.nth(frame.width - 1).is_null()
    return bool(frame.select(((tabs >= frame.width - 1) | ((tabs > 0) & is_short)).any()).item())


def _is_cell_quote(cells: list[str], lines: list[str], width: int) -> bool:
    """Return whether quotes enclose tabs, although their first and last lines are whole rows."""
    are_rows = all(line.count("\t") == width - 1 for line in (lines[0], lines[-1]))
    return are_rows and any("\t" in cell for cell in cells)


def _parse_lenient_rows(
    lines: Iterator[str], separator: str, width: int, is_padded: bool, name: str, row_number: int
) -> Iterator[list[str | None]]:
    """Parse quotes inside unquoted cells, spaces after separators, and CR line ends."""
    consumed: list[str] = []

    def iter_recorded_lines() -> Iterator[str]:
        for line in lines:
            consumed.append(line)
            yield line

    while True:
        reader = csv.reader(
            iter_recorded_lines(), delimiter=separator, skipinitialspace=is_padded, strict=True
        )
        try:
            for cells in reader:
                if separator == "\t" and _is_cell_quote(cells, consumed, width):
                    break
                yield _pad_row(cells, width, name, row_number)
                row_number += 1
                consumed.clear()
            else:
                return
        except csv.Error as error:
            if separator not in ("\t", _NO_SEPARATOR):
                raise InputError(
                    f"{name}, row {row_number}: a quotation mark is not closed ({error}).\n"
                    "Put the cell in quotation marks, and double those inside it."
                ) from error
        # TSV is often written without quoting, so the quotation mark is part of the text.
        yield _pad_row(consumed[0].rstrip("\r\n").split(separator), width, name, row_number)
        row_number += 1
        if consumed[1:]:
            lines = chain(consumed[1:], lines)
        consumed.clear()


def _pad_row(cells: list[str], width: int, name: str, row_number: int) -> list[str | None]:
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{name}, row {row_number}: found {len(cells)} cells under a header of {width}.\n"
            "Put quotation marks around any text that holds the separator."
        )
    return [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
