"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats.loaders import header as headers
from dissensus.formats.options import ReadOptions
from dissensus.formats.plan import FileSpec
from dissensus.formats.table import ROW_NUMBER, Table


def load_workbook(path: Path, name: str, spec: FileSpec, options: ReadOptions) -> list[Table]:
    """Load each sheet that has cells. A hidden one is loaded only if `options.sheet` names it."""
    import fastexcel

    tables = []
    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        for title in workbook.sheet_names:
            sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            columns = [cells for cells in sheet.to_polars() if cells.count()]
            if columns and (sheet.visible == "visible" or title == options.sheet):
                sheet_spec = replace(spec, format="excel", sheet=title)
                tables.append(_build_table(pl.DataFrame(columns), name, sheet_spec, options))
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} can't be read as a workbook: {reason}") from error
    return tables


def _build_table(frame: pl.DataFrame, name: str, spec: FileSpec, options: ReadOptions) -> Table:
    header_row, columns = 0, headers.build_positional_names(frame.width)
    if not options.no_header:
        rows = frame.head(headers.HEADER_SEARCH_ROWS).fill_null("").rows()
        header_row = headers.find_header_index(rows) + 1
        columns = headers.build_column_names(rows[header_row - 1])
    body = frame.slice(header_row)
    body.columns = columns
    spec = replace(spec, header_row=header_row or None)
    return Table(name, body.with_row_index(ROW_NUMBER, header_row + 1), spec=spec)
