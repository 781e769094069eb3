"""Adapters for the exports of annotation tools."""

from dataclasses import replace

import polars as pl

from dissensus.core.errors import InputError
from dissensus.formats.adapters import (
    appen,
    argilla,
    doccano,
    google_forms,
    label_studio,
    lewidi,
    mturk,
    native,
    potato,
    prodigy,
    qualtrics,
    toloka,
)
from dissensus.formats.adapters.protocol import Adapter
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import Table

# The first adapter that matches is used.
ADAPTERS: tuple[Adapter, ...] = (
    native,
    lewidi,
    label_studio,
    prodigy,
    argilla,
    toloka,
    mturk,
    appen,
    potato,
    doccano,
    qualtrics,
    google_forms,
)


def find_adapter(table: Table) -> Adapter | None:
    return next((adapter for adapter in ADAPTERS if adapter.matches_table(table)), None)


def apply_adapter(adapter: Adapter, table: Table, options: ReadOptions) -> Table:
    """Flatten `table`, and report a malformed record as an `InputError`."""
    try:
        flat = adapter.flatten_table(table, options)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise table.build_error(
            f"looks like a {adapter.NAME} file, but part of it has another shape ({error!r}).",
            "Export it again, or save it as a table with one row per vote.",
        ) from error
    return replace(flat, schema=replace(flat.schema, tool=adapter.NAME))
