"""`dissensus report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import models, reporting
from dissensus.cli.outputs import OverwriteOption
from dissensus.cli.reading import SliceByOption, add_reading_options
from dissensus.core.progress import log_info


@add_reading_options
def report(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The votes.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    model: Annotated[
        Path | None, typer.Option(help="Add how well this model predicts the votes.")
    ] = None,
    slice_by: SliceByOption = None,
    judges: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Test other systems' labels, by item id. Repeatable."),
    ] = None,
    hide_texts: Annotated[
        bool,
        typer.Option("--hide-texts", "--no-texts", help="For sharing: no texts or names."),
    ] = False,
    title: Annotated[str | None, typer.Option(help="By default, the files' names.")] = None,
    overwrite: OverwriteOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write one HTML file on where annotators disagree, and on how well a model predicts it."""
    loaded_model = None if model is None else models.load(model)
    reporting.report(
        files,
        out,
        model=loaded_model,
        slice_by=slice_by,
        judges=judges or None,
        with_texts=not hide_texts,
        title=title,
        overwrite=overwrite,
        **reading,
    )
    log_info(f"Wrote {out}")
