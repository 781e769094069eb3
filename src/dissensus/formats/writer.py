"""Writing tables to files, one batch at a time and atomically."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike, convert_write_errors
from dissensus.core.output_checks import STANDARD_STREAM
from dissensus.core.outputs import OutputFile, open_output, open_unnamed_file
from dissensus.formats.cells import encode_json_column
from dissensus.formats.formula_escaping import escape_formulas

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
_ROWS_PER_ROW_GROUP = 2**15


def get_output_suffix(path: PathLike, suffixes: Sequence[str] = TABLE_SUFFIXES) -> str:
    """Return the lowercase suffix of `path`, which must be in `suffixes`. `-` means `.csv`."""
    suffix = ".csv" if str(path) == STANDARD_STREAM else Path(path).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"Can't tell how to write {path}.\nEnd it in {', '.join(suffixes)}.")
    return suffix


def write_table(frame: pl.DataFrame, path: PathLike, *, overwrite: bool = False) -> int:
    """Write one table, and return its row count. See `write_batches`."""
    return write_batches([frame], path, overwrite=overwrite)


def write_batches(
    batches: Iterable[pl.DataFrame], path: PathLike, *, overwrite: bool = False
) -> int:
    """Write tables with the same columns as one file, holding one table at a time.

    In CSV and TSV, lists are written as JSON and formulas are escaped.

    Args:
        batches: The tables, in order.
        path: A .csv, .tsv, .jsonl or .parquet file, or `-` for CSV on standard output.
        overwrite: Replace a file that is not an unmodified output of this function.

    Returns:
        The number of rows written.

    Example:
        >>> write_batches([pl.DataFrame({"id": [1]}), pl.DataFrame({"id": [2]})], "-")
        id
        1
        2
        2
    """
    suffix = get_output_suffix(path)
    if str(path) == STANDARD_STREAM:
        return _write_text(batches, suffix, _write_to_stdout)
    with open_output(path, "write_batches", overwrite=overwrite) as output:
        if suffix == ".parquet":
            return _write_parquet(batches, output)
        return _write_text(batches, suffix, output.write_bytes)


def format_submission(shares: Floats, labels: Ints) -> bytes:
    """Format binary predictions for LeWiDi 2023: a TSV of label, p0 and p1, with no header."""
    p0, p1 = np.asarray(shares, dtype=float).reshape(len(shares), 2).T
    frame = pl.DataFrame({"label": np.ravel(labels).astype(np.int64), "p0": p0, "p1": p1})
    return frame.write_csv(separator="\t", include_header=False).encode()


def write_submission(
    shares: Floats, labels: Ints, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write the result of `format_submission` to `path`."""
    with open_output(path, "write_submission", overwrite=overwrite) as output:
        output.write_bytes(format_submission(shares, labels))


def _write_to_stdout(content: bytes) -> None:
    # The binary buffer bypasses the locale's encoding and newline translation. Notebooks have none.
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        sys.stdout.write(content.decode())


def _write_text(
    batches: Iterable[pl.DataFrame], suffix: str, write: Callable[[bytes], None]
) -> int:
    row_count, separator = 0, "\t" if suffix == ".tsv" else ","
    for index, batch in enumerate(batches):
        if suffix == ".jsonl":
            text = batch.write_ndjson()
        else:
            text = _escape_cells(batch).write_csv(separator=separator, include_header=index == 0)
        write(text.encode())
        row_count += len(batch)
    return row_count


def _escape_cells(batch: pl.DataFrame) -> pl.DataFrame:
    """Encode nested columns as JSON, and escape formulas in the cells and the header."""
    flat = pl.DataFrame(
        [encode_json_column(cells) if cells.dtype.is_nested() else cells for cells in batch]
    )
    string_dtypes = (pl.String, pl.Categorical, pl.Enum)
    names = [name for name, dtype in flat.schema.items() if dtype in string_dtypes]
    flat = flat.with_columns(escape_formulas(pl.col(name).cast(pl.String)) for name in names)
    header = pl.DataFrame({"name": flat.columns}, schema={"name": pl.String})
    flat.columns = header.select(escape_formulas(pl.col("name")))["name"].to_list()
    return flat


def _write_parquet(batches: Iterable[pl.DataFrame], output: OutputFile) -> int:
    # Polars can't append to Parquet, and its sink pulls batches from a thread of its own. They are
    # spooled first, so that prediction, its warnings and Ctrl-C stay in the caller's thread.
    byte_counts, row_count, schema = [], 0, pl.Schema()
    with open_unnamed_file(output.path.resolve().parent) as spool:
        for batch in batches:
            with convert_write_errors(output):
                byte_counts.append(spool.write(batch.write_ipc(None, compression="lz4").getvalue()))
            row_count, schema = row_count + len(batch), batch.schema

        def read_spool(*_: Any) -> Iterator[pl.DataFrame]:
            spool.seek(0)
            for byte_count in byte_counts:
                yield pl.read_ipc(io.BytesIO(spool.read(byte_count)))

        with convert_write_errors(output, pl.exceptions.PolarsError):
            spool.flush()
            source = register_io_source(read_spool, schema=schema)
            source.sink_parquet(output.stream, row_group_size=_ROWS_PER_ROW_GROUP)
    return row_count
