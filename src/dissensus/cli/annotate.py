"""`dissensus annotate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus.cli.outputs import OverwriteOption
from dissensus.cli.reading import add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.judges.annotation import annotate_texts


@add_reading_options
def annotate(
    file: Annotated[str, typer.Argument(help="The texts: a file, or -.")],
    url: Annotated[str, typer.Option(help="The endpoint, such as http://127.0.0.1:8080/v1.")],
    llm: Annotated[str, typer.Option(metavar="NAME", help="The model's name on that server.")],
    prompt: Annotated[str, typer.Option(help="The question. --classes lists the answers.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help=".csv, .tsv, .jsonl or .parquet, or - for CSV here.")
    ] = "-",
    examples: Annotated[
        Path | None, typer.Option(metavar="VOTES", help="Show similar items with their votes.")
    ] = None,
    example_count: Annotated[int, typer.Option(metavar="N", help="Examples for each item.")] = 8,
    example_annotator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this annotator's votes.")
    ] = None,
    samples: Annotated[
        int, typer.Option(metavar="N", help="Answers for each item, if there are no logprobs.")
    ] = 10,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", help="The limit on an answer, with any reasoning.")
    ] = 1024,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests in flight.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the examples' folds.")] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be sent, and send nothing.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    overwrite: OverwriteOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Label texts with a language model. Any key is read from DISSENSUS_LLM_API_KEY."""
    if as_json and out == "-" and not dry_run:
        raise InputError("--json and the labels would both print.\nGive --out the name of a file.")
    classes = reading.pop("classes", ())
    result = annotate_texts(
        file,
        url=url,
        llm=llm,
        prompt=prompt,
        classes=classes,
        out=out,
        examples=examples,
        example_count=example_count,
        example_annotator=example_annotator,
        samples=samples,
        max_tokens=max_tokens,
        concurrency=concurrency,
        seed=seed,
        dry_run=dry_run,
        overwrite=overwrite,
        **reading,
    )
    if as_json:
        print_json(result.to_dict())
    elif not dry_run:
        log_info(repr(result))
