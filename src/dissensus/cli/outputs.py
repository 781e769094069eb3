"""The `--overwrite` option, and the checks on `--out` that the commands share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dissensus.core import output_checks
from dissensus.core.files import PathLike
from dissensus.core.outputs import lock_output, open_output
from dissensus.formats.writer import TABLE_SUFFIXES, get_output_suffix

OVERWRITE_HELP = "Let --out replace a file that is not an earlier output of this command."
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help=OVERWRITE_HELP)]


@contextmanager
def open_table_output(
    path: PathLike,
    command: str,
    inputs: Sequence[PathLike],
    overwrite: bool,
    suffixes: Sequence[str] = TABLE_SUFFIXES,
) -> Iterator[PathLike]:
    """Check the suffix of `path` and open it as an output. `-` is yielded unchanged."""
    get_output_suffix(path, suffixes)
    if str(path) == output_checks.STANDARD_STREAM:
        yield path
        return
    with open_output(path, command, inputs=inputs, overwrite=overwrite) as output:
        yield output


@contextmanager
def lock_model_output(path: Path, inputs: Sequence[PathLike], overwrite: bool) -> Iterator[None]:
    """Check before training that a model can be saved to `path`, and lock it until it is."""
    from dissensus.models import require_replaceable  # Not every command imports the models.

    output_checks.require_not_input(path, inputs)
    require_replaceable(path, overwrite=overwrite)
    with lock_output(path):
        yield
