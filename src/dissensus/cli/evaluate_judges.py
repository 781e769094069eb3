"""`dissensus evaluate-judges`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus.cli.reading import add_reading_options
from dissensus.cli.tables import print_json
from dissensus.judges import evaluation


@add_reading_options
def evaluate_judges(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The people's votes.")],
    judges: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="Labels or shares by judge and item. Repeatable."),
    ],
    epsilon: Annotated[
        float, typer.Option(help="The judge's margin: 0.1 against a crowd, 0.2 against experts.")
    ] = evaluation.DEFAULT_EPSILON,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Test whether a language model's labels can replace an annotator's."""
    result = evaluation.evaluate_judges(files, judges, epsilon=epsilon, **reading)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
