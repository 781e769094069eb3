"""`dissensus distill`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import distillation, models
from dissensus.cli.outputs import OverwriteOption, lock_model_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info


@add_reading_options
def distill(
    model: Annotated[Path, typer.Argument(help="The teacher: a directory written by fit.")],
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Its training file, and any more texts.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="The directory to save the student in.")
    ],
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Held-out votes to compare the two on.")
    ] = None,
    preset: Annotated[
        str, typer.Option(help="fast fine-tunes a small encoder, and instant uses no transformer.")
    ] = "fast",
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="The student's: a hub name or a directory.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the texts: 2 to 8.")] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="What fine-tuning may take.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    judges: JudgesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: OverwriteOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Turn a model into a small one, and show the quality lost and the speed gained."""
    if out.resolve() == model.resolve():
        raise InputError(f"{out} is the teacher, which would be lost.\nChoose another path.")
    with lock_model_output(out, find_input_paths(model, files, test, judges, reading), overwrite):
        result = distillation.distill(
            models.load(model),
            *files,
            test=test,
            preset=preset,
            encoder=encoder,
            epochs=epochs,
            time_limit=time_limit,
            seed=seed,
            device=device,
            judges=judges or None,
            **reading,
        )
        result.model.save(out, overwrite=overwrite)
    log_info(f"Distilled in {result.model.training.seconds:.0f} s, and saved to {out}")
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
