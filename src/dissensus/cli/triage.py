"""`dissensus triage`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import models, review
from dissensus.cli.numbers import parse_count_or_share
from dissensus.cli.outputs import OverwriteOption, open_table_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info
from dissensus.review.queue import QUEUE_SUFFIXES


@add_reading_options
def triage(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    file: Annotated[str, typer.Argument(help="New texts, or items with their votes.")],
    out: Annotated[
        str,
        typer.Option(metavar="FILE", help=".csv, .tsv, .jsonl, .parquet, or .json: Label Studio."),
    ] = "-",
    budget: Annotated[
        str | None, typer.Option(metavar="N", help="Keep this many items, or a share like 10%.")
    ] = None,
    target_error: Annotated[
        str | None,
        typer.Option(
            metavar="RATE", help="Keep enough that the rest has this error rate, like 5%."
        ),
    ] = None,
    per_class: Annotated[
        bool, typer.Option(help="Apply --target-error to each class too, however rare.")
    ] = True,
    decided: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the items that are not queued.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Rank by split, overturn, either, or on ratings, distance.")
    ] = None,
    panel_size: Annotated[
        int | None, typer.Option(metavar="N", help="By default, the most common in training.")
    ] = None,
    calibrate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Votes on which to choose the threshold.")
    ] = None,
    ignore_votes: Annotated[
        bool, typer.Option("--ignore-votes", help="Rank a file with votes as new texts.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Carry an input column along.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    overwrite: OverwriteOption = False,
    judges: JudgesOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Rank new texts by their need for a person, or items with votes by their need for another."""
    if as_json and out == "-":
        raise InputError("--json and the queue would both print.\nGive --out the name of a file.")
    inputs = find_input_paths(file, judges, calibrate, reading)
    if decided and (str(decided) == "-" or decided.resolve() == Path(out).resolve()):
        raise InputError("--decided needs a file of its own.\nGive it another path than --out.")
    with ExitStack() as stack:
        output = stack.enter_context(
            open_table_output(out, "triage", inputs, overwrite, QUEUE_SUFFIXES)
        )
        decided_output = decided and stack.enter_context(
            open_table_output(decided, "triage", inputs, overwrite)
        )
        queue = review.triage(
            models.load(model).with_judges(judges or None),
            file,
            budget=None if budget is None else parse_count_or_share(budget),
            target_error=None if target_error is None else parse_count_or_share(target_error),
            by=by,
            panel_size=panel_size,
            calibrate=calibrate,
            ignore_votes=ignore_votes,
            keep=keep or (),
            per_class=per_class,
            decided=decided is not None,
            **reading,
        )
        queue.save(output)
        if decided_output:
            queue.save_decided(decided_output)
    if out == "-":
        log_info(repr(queue))
    elif as_json:
        print_json(queue.to_dict())
    else:
        print(f"Wrote {out}: {queue}")
