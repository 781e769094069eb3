"""Typed tables: Parquet, and pandas, Polars, PyArrow and Hugging Face tables."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Scale, ScaleKind
from dissensus.formats.cells import encode_cell, encode_json_column, escape_column_name
from dissensus.formats.loaders.header import build_column_names
from dissensus.formats.plan import FileSpec
from dissensus.formats.table import ROW_NUMBER, SourceSchema, Table

_BATCH_ROWS = 2**14
_MAX_DECLARED_CLASSES = 1000


def get_library_name(table: Any) -> str | None:
    """Return the library that defines the type of `table`, without importing it."""
    packages = {cls.__module__.partition(".")[0] for cls in type(table).__mro__}
    libraries = ("polars", "pandas", "datasets", "pyarrow")
    return next((library for library in libraries if library in packages), None)


def convert_dataframe(source: Any, name: str) -> Table:
    frame = _convert_to_polars(source)
    scales = _get_enum_scales(frame)
    if get_library_name(source) == "datasets":
        features = source.features.items()
        scales = _build_scales("nominal", {key: _get_class_names(value) for key, value in features})
    elif get_library_name(source) == "pandas":
        scales = _get_ordered_scales(source)
    return _build_table(frame, name, scales, FileSpec(), 1)


def _build_table(
    frame: pl.DataFrame, name: str, scales: dict[str, Scale], spec: FileSpec, row_number: int
) -> Table:
    columns = [_encode_column(c.alias("cell")).alias(escape_column_name(c.name)) for c in frame]
    cells = pl.DataFrame(columns).with_row_index(ROW_NUMBER, row_number)
    return Table(name, cells, SourceSchema(scales=scales), spec, native_frame=frame)


def _encode_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return encode_json_column(column)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([encode_cell(value) for value in column], dtype=pl.String)
    return column.cast(pl.String)


def _convert_to_polars(table: Any) -> pl.DataFrame:
    library = get_library_name(table)
    if library == "datasets":
        return _convert_hugging_face(table)
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if not hasattr(table, "columns"):
        table = table.to_frame("text")
    if library != "pandas":
        return pl.DataFrame(table)
    if any(table.index.names):
        table = table.reset_index(allow_duplicates=True)
    columns = enumerate(build_column_names([str(name) for name in table.columns]))
    return pl.DataFrame({name: _convert_pandas(table.iloc[:, index]) for index, name in columns})


def _convert_pandas(column: Any) -> pl.Series:
    if column.dtype.kind in "biuf" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    try:
        return pl.Series(values, dtype=pl.String)
    except TypeError, ValueError:  # An object column can mix numbers, strings and lists.
        return pl.Series([encode_cell(value) for value in values], dtype=pl.String)


def _convert_hugging_face(dataset: Any) -> pl.DataFrame:
    if isinstance(dataset, dict):
        raise InputError(f"Got the splits {', '.join(dataset)}.\nPass one, such as data['train'].")
    if not hasattr(dataset, "num_rows"):
        raise InputError("Got a streaming dataset.\nLoad it without streaming=True.")
    frame = pl.DataFrame(dataset.with_format("arrow")[:])
    for name, feature in dataset.features.items():
        if classes := _get_class_names(feature):
            is_list = isinstance(frame.schema[name], pl.List)
            codes = pl.element() if is_list else pl.col(name)
            labels = codes.replace_strict(dict(enumerate(classes)), default=None)
            frame = frame.with_columns(pl.col(name).list.eval(labels) if is_list else labels)
    return frame


def _get_class_names(feature: Any) -> list[str] | None:
    return getattr(getattr(feature, "feature", feature), "names", None)


def _get_enum_scales(frame: pl.DataFrame) -> dict[str, Scale]:
    dtypes = {name: getattr(dtype, "inner", dtype) for name, dtype in frame.schema.items()}
    enums = {name: dtype.categories for name, dtype in dtypes.items() if isinstance(dtype, pl.Enum)}
    return _build_scales("nominal", enums)


def _get_ordered_scales(table: Any) -> dict[str, Scale]:
    dtypes = table.dtypes.items() if hasattr(table, "columns") else ()
    ordered = {str(name): d.categories for name, d in dtypes if getattr(d, "ordered", False)}
    return _build_scales("ordinal", ordered)


def _build_scales(kind: ScaleKind, classes_by_column: Mapping[str, Any]) -> dict[str, Scale]:
    scales = {}
    for column, classes in classes_by_column.items():
        if classes is not None and len(classes) <= _MAX_DECLARED_CLASSES:
            with suppress(InputError):  # Ids and texts have such types too, and are no scale.
                scales[column] = Scale(kind, tuple(encode_cell(name) or "" for name in classes))
    return scales


def find_parquet_files(directory: Path) -> list[Path]:
    """List Parquet files by path, except the hidden and `_temporary` ones that writers leave."""
    paths = (path for path in directory.rglob("*") if path.suffix.lower() == ".parquet")
    return sorted(
        path
        for path in paths
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(directory).parts)
    )


def iter_parquet(path: Path, name: str, spec: FileSpec) -> Iterator[Table]:
    """Yield the batches of a Parquet file, or of a directory of them."""
    first_columns, row_number = None, 1
    for file in find_parquet_files(path) if path.is_dir() else [path]:
        file_name = str(Path(name, file.relative_to(path)))
        try:
            source = pl.scan_parquet(file, glob=False)
            first = source.head(_BATCH_ROWS).collect()
            first_columns = first_columns or first.columns
            if absent := [column for column in first_columns if column not in first]:
                raise InputError(
                    f"{file_name} lacks the column {absent[0]!r}, which the files before it have.\n"
                    "Give every file in the directory the same columns."
                )
            scales = _get_enum_scales(first) | _read_pandas_scales(file, first)
            yield _build_table(first, name, scales, spec, row_number)
            row_number += len(first)
            for frame in source.slice(_BATCH_ROWS).collect_batches(chunk_size=_BATCH_ROWS):
                yield _build_table(frame, name, scales, spec, row_number)
                row_number += len(frame)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{file_name} can't be read as Parquet: {error}") from error


def _read_pandas_scales(path: Path, frame: pl.DataFrame) -> dict[str, Scale]:
    """Return the ordered categoricals that pandas wrote, whose order Polars does not expose."""
    metadata = pl.read_parquet_metadata(path).get("pandas", "")
    columns = [
        name
        for name, dtype in frame.schema.items()
        if dtype == pl.Categorical
        and re.search(rf'"name": {re.escape(json.dumps(name))}[^}}]*"ordered": true', metadata)
    ]
    if not (columns and len(frame) and find_spec("pyarrow")):
        return dict.fromkeys(columns, Scale("ordinal", ()))  # `--classes` must give the order.
    import pyarrow.parquet

    batch = next(pyarrow.parquet.ParquetFile(path).iter_batches(1, columns=columns))
    return _build_scales("ordinal", {name: batch[name].dictionary.to_pylist() for name in columns})
