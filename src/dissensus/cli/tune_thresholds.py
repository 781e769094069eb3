"""`dissensus tune-thresholds`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import models, review
from dissensus.cli.numbers import parse_count_or_share
from dissensus.cli.outputs import OverwriteOption, lock_model_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info


@add_reading_options
def tune_thresholds(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    class_name: Annotated[
        list[str],
        typer.Option(
            "--class", metavar="NAME", help="The class to act on. Repeat it to join several."
        ),
    ],
    precision: Annotated[
        str, typer.Option(metavar="RATE", help="The share of flags that must be right, like 90%.")
    ],
    recall: Annotated[
        str, typer.Option(metavar="RATE", help="The share of the class that must not pass.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help="Held-out votes. By default, it works out of fold."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Save the model with its thresholds. It can be MODEL."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: OverwriteOption = False,
    judges: JudgesOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Choose when to flag a text, send it to a person or pass it, for a precision and a recall."""
    inputs = find_input_paths(files, judges, reading)
    with lock_model_output(out, inputs, overwrite) if out else nullcontext():
        tuning = review.tune_thresholds(
            models.load(model),
            files or None,
            class_name=class_name,
            precision=parse_count_or_share(precision),
            recall=parse_count_or_share(recall),
            judges=judges or None,
            **reading,
        )
        if out:
            tuning.model.save(out, overwrite=overwrite)
    if as_json:
        print_json(tuning.to_dict())
    else:
        print(tuning)
    log_info(f"Saved to {out}" if out else "Nothing was saved. To keep the thresholds, add --out.")
