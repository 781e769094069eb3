"""`dissensus inspect`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from dissensus import formats, inspection
from dissensus.cli.outputs import OverwriteOption, open_table_output
from dissensus.cli.reading import SliceByOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus
from dissensus.formats.options import request_attribute


def _add_text_candidates(
    table: pl.DataFrame, corpus: Corpus, plan: formats.ReadPlan
) -> pl.DataFrame:
    """Add the columns that could be the text, if it is unclear which is, to identify the items."""
    candidates = {column for source in plan.tables for column in source.text_candidates}
    attributes = () if corpus.items.attributes is None else corpus.items.attributes
    return table.hstack([c for c in attributes if c.name in candidates and c.name not in table])


@add_reading_options
def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The votes.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with every annotator and group.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write each item's vote shares, majority label and Dawid-Skene estimate.",
        ),
    ] = None,
    slice_by: SliceByOption = None,
    overwrite: OverwriteOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how far annotators agree, and who departs from the panel and how."""
    items_to_stdout = str(out) == "-"
    if items_to_stdout and as_json:
        raise InputError("--json and --out - would both print.\nGive --out the name of a file.")
    keywords = request_attribute(reading, slice_by)
    if out:
        inputs = find_input_paths(files, reading)
        with open_table_output(out, "inspect", inputs, overwrite) as output:
            corpus, plan = formats.read_with_plan(files, **keywords)
            result = inspection.inspect(corpus, slice_by=slice_by)
            formats.write_table(_add_text_candidates(result.item_table, corpus, plan), output)
    else:
        corpus, plan = formats.read_with_plan(files, **keywords)
        result = inspection.inspect(corpus, slice_by=slice_by)
    if items_to_stdout:
        return
    if out:
        log_info(f"Wrote {result.items:,} items to {out}")
    description = formats.describe_plan(plan, corpus)
    if as_json:
        print_json(result.to_dict() | {"plan": description})
    else:
        print(formats.format_plan(description), result, sep="\n\n")
