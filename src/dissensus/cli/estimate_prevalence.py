"""`dissensus estimate-prevalence`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import models, prevalence
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json


@add_reading_options
def estimate_prevalence(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    file: Annotated[str, typer.Argument(help="The pool: a file, a Parquet directory, or -.")],
    sample: Annotated[
        Path | None, typer.Option(metavar="VOTES", help="Votes on a random sample of the pool.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    judges: JudgesOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Estimate how common each class is in a pool of texts."""
    result = prevalence.estimate_prevalence(
        models.load(model).with_judges(judges or None), file, sample, **reading
    )
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
