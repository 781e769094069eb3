"""`dissensus evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import evaluation, models
from dissensus.cli.reading import JudgesOption, SliceByOption, add_reading_options
from dissensus.cli.tables import print_evaluation, print_json
from dissensus.core.errors import InputError
from dissensus.metrics.bootstrap import MIN_GROUPS

WORSE_MODEL_EXIT_CODE = 1


@add_reading_options
def evaluate(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    files: Annotated[list[Path], typer.Argument(help="Texts with their votes.")],
    against: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Compare with this model, on items that neither saw."),
    ] = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with 1 if it is worse than --against.")
    ] = False,
    slice_by: SliceByOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bootstrap.")] = 0,
    judges: JudgesOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on a file's votes, beside a constant prediction and the true shares."""
    if fail_if_worse and against is None:
        raise InputError("--fail-if-worse requires a second model.\nAdd --against MODEL.")
    result = evaluation.evaluate(
        models.load(model),
        files,
        against=against,
        slice_by=slice_by,
        seed=seed,
        judges=judges or None,
        **reading,
    )
    if fail_if_worse and result.against_outcome is None:
        raise InputError(
            f"--fail-if-worse requires {MIN_GROUPS} independent items that neither model has seen, "
            f"got {result.effective_items:g}.\nHold out more items."
        )
    if as_json:
        print_json(result.to_dict())
    else:
        print_evaluation(result)
    if fail_if_worse and result.against_outcome == "worse":
        raise typer.Exit(WORSE_MODEL_EXIT_CODE)
