"""`dissensus serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from dissensus import models


def serve(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a key in DISSENSUS_API_KEY.")
    ] = "127.0.0.1",
    max_body: Annotated[
        int | None, typer.Option(metavar="BYTES", help="Maximum body size. By default, 8 MiB.")
    ] = None,
    max_batch: Annotated[
        int | None, typer.Option(metavar="N", help="Maximum texts per request. By default, 1,000.")
    ] = None,
    max_queue: Annotated[
        int | None, typer.Option(metavar="N", help="Maximum queued texts. By default, 10,000.")
    ] = None,
    device: Annotated[str, typer.Option(help="To encode on: cpu, cuda or mps.")] = "cpu",
) -> None:
    """Answer POST /predict, and show a page on which to try the model."""
    from dissensus.serve import Limits, run

    options = {"body": max_body, "batch": max_batch, "queue": max_queue}
    limits = Limits(**{name: value for name, value in options.items() if value is not None})
    run(models.load(model).on(device), host, port, os.environ.get("DISSENSUS_API_KEY"), limits)
