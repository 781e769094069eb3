"""`dissensus split`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import corpus
from dissensus.cli.outputs import OVERWRITE_HELP, open_table_output
from dissensus.cli.reading import add_reading_options
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.formats import read, read_with_plan, write_corpus


@add_reading_options
def split(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="The votes to split.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The directory for the two files.")],
    test_size: Annotated[float, typer.Option(help="The share of texts to test on.")] = 0.2,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same split.")] = 0,
    format: Annotated[str, typer.Option(help="csv, tsv, jsonl or parquet.")] = "csv",
    overwrite: Annotated[bool, typer.Option("--overwrite", "--force", help=OVERWRITE_HELP)] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Split votes into train and test files, with near-duplicates on one side."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file.\nGive --out a directory.")
    paths = [out / f"{name}.{format.lstrip('.')}" for name in ("train", "test")]
    inputs = find_input_paths(files, reading)
    # Both are written before either is replaced: parts of two different splits would overlap.
    with ExitStack() as stack:
        outputs = [
            stack.enter_context(open_table_output(path, "split", inputs, overwrite))
            for path in paths
        ]
        votes, plan = read_with_plan(files, **reading)
        if any(table.text_candidates for table in plan.tables):
            read(files, need_texts=True, **reading)  # Stops, since copies of a text must be found.
        parts = corpus.split(votes, test_size, seed)
        for part, output in zip(parts, outputs, strict=True):
            write_corpus(part, output)
    for part, path in zip(parts, paths, strict=True):
        print(f"{path}: {len(part):,} items, {len(part.votes):,} votes")
