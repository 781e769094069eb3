"""Loaders: any file, or table in memory, to tables of strings."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats import column_names as names
from dissensus.formats.loaders import archives, dataframes, delimited, json_records
from dissensus.formats.loaders.encoding import open_text
from dissensus.formats.loaders.excel import load_workbook
from dissensus.formats.loaders.sheets import select_sheets
from dissensus.formats.loaders.spooling import spool_stream
from dissensus.formats.options import ReadOptions
from dissensus.formats.plan import FileSpec
from dissensus.formats.table import ROW_NUMBER, Table

_BATCH_LINES = 2**14
_LONG_TEXT_BYTES = 128


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@dataclass(frozen=True, eq=False)
class Source:
    """One table that can be read repeatedly: a file, a sheet, or a directory of Parquet files."""

    name: str
    content: Path | Table
    spec: FileSpec
    options: ReadOptions

    def iter_batches(self) -> Iterator[Table]:
        """Yield at least one batch. Later batches have every column of the first."""
        if isinstance(self.content, Table):
            yield _drop_non_data_rows(self.content)
            return
        columns: list[str] | None = None
        for table in self._iter_file_batches(self.content):
            columns = table.columns if columns is None else columns
            yield _drop_non_data_rows(table).add_null_columns(columns)
        if columns is None:
            raise InputError(f"{self.name} is empty.")

    def _iter_file_batches(self, path: Path) -> Iterator[Table]:
        if self.spec.format == "parquet":
            yield from dataframes.iter_parquet(path, self.name, self.spec)
            return
        with _open_checked_text(path, self.name, self.spec.encoding) as stream:
            if self.spec.format == "jsonl":
                yield from json_records.iter_json_lines(stream, self.name, self.spec)
            elif self.spec.format == "delimited":
                no_header = self.options.no_header
                yield from delimited.iter_delimited(stream, self.name, self.spec, no_header)
            else:
                for index, lines in enumerate(batched(stream, _BATCH_LINES, strict=False)):
                    frame = pl.Series("text", lines).str.strip_chars_end("\r\n").to_frame()
                    frame = frame.with_row_index(ROW_NUMBER, 1 + index * _BATCH_LINES)
                    yield Table(self.name, frame, spec=self.spec)

    def load_table(self) -> Table:
        return concat_batches(self.iter_batches())


def concat_batches(batches: Iterator[Table], keeps_types: bool = False) -> Table:
    first, second = next(batches), next(batches, None)
    if second is None:
        return first
    # A file with a row per vote repeats each text, so long ones are dictionary-encoded.
    dictionaries = {
        name: pl.Categories.random()
        for name in first.columns
        if first[name].str.len_bytes().sum() > _LONG_TEXT_BYTES * len(first)
    }
    encoded = [pl.col(name).cast(pl.Categorical(codes)) for name, codes in dictionaries.items()]
    parts, native_parts = [], []
    for batch in chain([first, second], batches):
        parts.append(batch.add_null_columns(dictionaries).frame.with_columns(encoded))
        native_parts.append(batch.native_frame if keeps_types else None)
    frame = pl.concat(parts, how="diagonal")
    decoded = {k: codes.to_series()[frame[k].to_physical()] for k, codes in dictionaries.items()}
    typed = [part for part in native_parts if part is not None]
    native_frame = pl.concat(typed, how="diagonal_relaxed") if len(typed) == len(parts) else None
    return replace(first, frame=frame.with_columns(**decoded), native_frame=native_frame)


def load_tables(source: Any, options: ReadOptions | None = None) -> list[Table]:
    """Load a path or a table in memory, as one table per sheet or archive member."""
    with open_sources(source, options or ReadOptions()) as sources:
        return [part.load_table() for part in sources]


def load_table(source: Any, options: ReadOptions | None = None) -> Table:
    """Load a path or a table in memory, concatenating any sheets or archive members."""
    return concat_batches(iter(load_tables(source, options)))


def can_reopen(source: Any) -> bool:
    """Return False for standard input and pipes, which can be read only once."""
    if not is_path(source):
        return True
    path = Path(source).expanduser()
    return source != "-" and (path.is_file() or path.is_dir())


def check_loading_options(specs: Sequence[FileSpec], options: ReadOptions) -> None:
    """Refuse an option that had no effect on any source."""
    is_unused = {
        f"--sheet {options.sheet!r}": options.sheet and not any(spec.sheet for spec in specs),
        f"--encoding {options.encoding!r}": options.encoding
        and not any(spec.encoding for spec in specs),
        "--no-header": options.no_header and not {"delimited", "excel"} & {s.format for s in specs},
    }
    for option in filter(is_unused.get, is_unused):
        raise InputError(f"{option} has no effect on {specs[0].format} input.\nLeave it out.")


@contextmanager
def open_sources(source: Any, options: ReadOptions) -> Iterator[list[Source]]:
    """Open a path, `-` for standard input, or a table in memory."""
    if not is_path(source):
        yield _wrap_tables(convert_in_memory(source), options)
        return
    name, path = os.fspath(source), Path(source).expanduser()
    if name != "-" and not path.exists():
        raise InputError(f"There is no file {name}.")
    with ExitStack() as stack:
        spec = FileSpec(str(path))
        if name == "-":
            name, spec, path = "standard input", FileSpec(), spool_stream(sys.stdin.buffer, stack)
        elif not can_reopen(path):
            spec, path = FileSpec(), spool_stream(stack.enter_context(path.open("rb")), stack)
        if path.is_dir():
            files = _list_directory(path, name, options)
        else:
            files = archives.extract_archive(path, name, stack) or {name: path}
        yield [
            part
            for file_name, file in files.items()
            for part in _open_file(
                file, file_name, spec if file_name == name else FileSpec(file_name), options
            )
        ]


def _list_directory(path: Path, name: str, options: ReadOptions) -> dict[str, Path]:
    relative_paths = (str(file.relative_to(path)) for file in path.rglob("*") if file.is_file())
    if options.file_role and (files := sorted(filter(archives.is_data_file, relative_paths))):
        return {str(Path(name, file)): path / file for file in files}
    if not dataframes.find_parquet_files(path):
        raise InputError(
            f"{name} is a directory without Parquet files.\nName the files that you want to "
            "read, or read them all with --file-role annotator, batch or snapshot."
        )
    return {name: path}


def convert_in_memory(source: Any, name: str = "the table") -> list[Table]:
    if dataframes.get_library_name(source):
        return [dataframes.convert_dataframe(source, name)]
    if not isinstance(source, Mapping | list | tuple):
        raise InputError(
            f"Can't read a {type(source).__name__}.\n"
            "Pass a path, or a pandas, Polars or Hugging Face table."
        )
    if isinstance(source, Mapping) and all(isinstance(v, list | tuple) for v in source.values()):
        if len({len(column) for column in source.values()}) > 1:
            raise InputError("The table's columns differ in length.")
        source = [dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=True)]
    return json_records.convert_json_value(source, name, FileSpec())


def _wrap_tables(tables: list[Table], options: ReadOptions) -> list[Source]:
    return [Source(t.name, t, t.spec, options) for t in select_sheets(tables, options)]


def _open_file(path: Path, name: str, spec: FileSpec, options: ReadOptions) -> list[Source]:
    suffix, magic = archives.get_data_suffix(name), b"PAR1"
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
    if suffix == ".parquet" or magic == b"PAR1":
        return [Source(name, path, replace(spec, format="parquet"), options)]
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        if not (tables := load_workbook(path, name, spec, options)):
            raise InputError(f"{name} is empty.")
        return _wrap_tables(tables, options)
    with _open_checked_text(path, name, options.encoding) as stream:
        file_format = _detect_text_format(stream, suffix, options)
        spec = replace(spec, format=file_format, encoding=stream.encoding)
        if file_format != "json":
            return [Source(name, path, spec, options)]
        content = json_records.parse_json(stream.read(), name)
    return _wrap_tables(json_records.convert_json_value(content, name, spec), options)


@contextmanager
def _open_checked_text(path: Path, name: str, encoding: str | None) -> Iterator[TextIO]:
    with open_text(path, name, encoding) as stream:
        try:
            yield stream
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {stream.encoding.removesuffix('-sig')} throughout ({error}).\n"
                "Give its --encoding, or save it again as UTF-8."
            ) from error


def _detect_text_format(stream: TextIO, suffix: str, options: ReadOptions) -> str:
    if suffix in (".json", ".jsonl", ".ndjson", ".manifest", ""):
        first, *rest = [*islice((line.strip() for line in stream if line.strip()), 2)] or [""]
        stream.seek(0)
        if not first or (json_records.is_json_object(first) and (rest or suffix != ".json")):
            return "jsonl"
        if suffix == ".json" or first in ("[", "{") or first.startswith("[{"):
            return "json"
        if suffix:
            return "jsonl"
    if options.no_header or options.selects_votes or suffix in (".csv", ".tsv", ".tab"):
        return "delimited"
    is_table = delimited.is_table(stream, allow_single_column=not suffix)
    return "delimited" if is_table else "lines"


def _drop_non_data_rows(table: Table) -> Table:
    """Drop blank rows, and copies of the header in concatenated files."""
    if table.spec.format not in ("delimited", "excel") or len(table.columns) < 2:
        return table  # In a single column of texts, an empty one keeps its position.
    column = min(table.columns[:20], key=lambda name: table[name].null_count())
    cells = table[column].str.strip_chars()
    suspects = table.frame.filter(cells.is_null() | (cells == "") | (cells == column))
    if suspects.is_empty():
        return table
    is_data = pl.any_horizontal(pl.exclude(ROW_NUMBER).str.contains(r"\S").fill_null(False))
    if names.count_conventional_names(table.columns):
        is_data &= pl.any_horizontal(pl.col(name).ne_missing(name) for name in table.columns)
    dropped = suspects.filter(~is_data)[ROW_NUMBER]
    return table.replace_frame(table.frame.filter(~pl.col(ROW_NUMBER).is_in(dropped.implode())))
