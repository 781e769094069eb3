"""`dissensus score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import evaluation, formats
from dissensus.cli.reading import add_reading_options
from dissensus.cli.tables import print_evaluation, print_json


@add_reading_options
def score(
    predictions: Annotated[
        Path,
        typer.Argument(help="A table with one p_<class> column per class, or a submission file."),
    ],
    files: Annotated[list[Path], typer.Argument(help="The votes on the same items.")],
    against: Annotated[
        Path | None, typer.Option(help="Other predictions, to compare by paired bootstrap.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bootstrap.")] = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Score anyone's predictions on a file's votes."""
    corpus = formats.read(files, need_texts=False, **reading)
    result = evaluation.score(predictions, corpus, against, seed=seed)
    if as_json:
        print_json(result.to_dict())
    else:
        print_evaluation(result)
