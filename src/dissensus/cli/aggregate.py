"""`dissensus aggregate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import dissensus
from dissensus import aggregation
from dissensus.cli.outputs import OverwriteOption, open_table_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info


@add_reading_options
def aggregate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The votes.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help=".csv, .tsv, .jsonl or .parquet, or - for CSV here.")
    ] = "-",
    method: Annotated[
        str | None, typer.Option(help="majority (the default), dawid-skene, or model.")
    ] = None,
    known: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Right answers by id, to score annotators.")
    ] = None,
    known_column: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Their column: in --known, or else beside the votes."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="For --method model: use this one, and fit none.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="For --method model: as in fit.")] = None,
    encoder: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For --method model: as in fit.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For --method model: as in fit.")] = 0,
    judges: JudgesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    overwrite: OverwriteOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write one label for each item, with the chance that further votes would overturn it."""
    if as_json and out == "-":
        raise InputError("--json and the labels would both print.\nGive --out the name of a file.")
    inputs = find_input_paths(files, known, judges, reading)
    with open_table_output(out, "aggregate", inputs, overwrite) as output:
        result = aggregation.aggregate_votes(
            files,
            method=method,
            known=known,
            known_column=known_column,
            model=dissensus.load(model) if model else None,
            preset=preset,
            encoders=encoder or (),
            seed=seed,
            judges=judges or None,
            **reading,
        )
        result.save(output)
    if out == "-":
        log_info(repr(result))
    elif as_json:
        print_json(result.to_dict())
    else:
        print(f"Wrote {out}: {result}")
