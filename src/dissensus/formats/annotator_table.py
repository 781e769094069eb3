"""Files that describe annotators: a row, or a JSON object, for each."""

from pathlib import Path
from typing import Any

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats import column_names as names
from dissensus.formats import loaders
from dissensus.formats.cells import strip_cells
from dissensus.formats.loaders.encoding import open_text
from dissensus.formats.messages import format_names
from dissensus.formats.table import Table


def read_annotators(source: Any, id_column: str | None = None) -> pl.DataFrame:
    """Return the column `annotator`, and each other column that is constant per annotator."""
    table = _load_table(source)
    conventional = names.find_columns(table.columns, (*names.ANNOTATOR, *names.USER, "id", "name"))
    if not (key := (id_column and table.find_column(id_column)) or next(iter(conventional), None)):
        raise table.build_error(
            "has no column of annotator ids.",
            f"{table.describe_columns()} Name that one 'annotator'.",
        )
    columns = [c for c in table.columns if c not in (key, "annotator") and not names.is_private(c)]
    ids = strip_cells(key).str.replace(r"^(\d+)\.0$", "$1").alias("annotator")
    frame = table.frame.select(ids, *map(strip_cells, columns)).drop_nulls("annotator")
    if (attributes := collect_constant_columns(frame)) is None:
        raise table.build_error(
            f"has no attribute that is constant for each annotator among {format_names(columns)}."
        )
    return attributes


def collect_constant_columns(frame: pl.DataFrame) -> pl.DataFrame | None:
    """Return a row per `annotator`, with the columns that have at most one value for each."""
    groups = frame.group_by("annotator", maintain_order=True).agg(pl.all().drop_nulls().unique())
    constant = [name for name in groups.columns[1:] if (groups[name].list.len() <= 1).all()]
    return groups.select("annotator", pl.col(constant).list.first()) if constant else None


def _load_table(source: Any) -> Table:
    if not (
        loaders.is_path(source)
        and Path(source).suffix.lower() == ".json"
        and Path(source).is_file()
    ):
        return loaders.load_table(source)
    import pyjson5  # Published annotator files have trailing commas.

    with open_text(Path(source), str(source)) as stream:
        try:
            return loaders.convert_in_memory(pyjson5.decode(stream.read()), str(source))[0]
        except pyjson5.Json5Exception as error:
            raise InputError(f"{source} is not JSON: {error.message}.") from error
