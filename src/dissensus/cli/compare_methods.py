"""`dissensus compare-methods`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from dissensus import comparison
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_json
from dissensus.core.errors import InputError


def _make_name_option(help_text: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{help_text} Repeatable.", show_default=False)


@add_reading_options
def compare_methods(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Texts with their votes.")],
    target: Annotated[list[str] | None, _make_name_option("soft, majority or dawid-skene.")] = None,
    preset: Annotated[list[str] | None, _make_name_option("instant, fast or best.")] = None,
    method: Annotated[
        list[str] | None, _make_name_option("A published method to add, such as mind-m1.")
    ] = None,
    encoder: Annotated[
        list[str] | None, _make_name_option("Replaces every method's default encoder.")
    ] = None,
    judges: JudgesOption = None,
    feature: Annotated[
        list[str] | None, _make_name_option("A column to add as an input, as in fit.")
    ] = None,
    folds: Annotated[int, typer.Option(metavar="K", help="The number of folds.")] = 5,
    seeds: Annotated[int, typer.Option(metavar="N", help="The number of repetitions.")] = 3,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="What each fit of best may take.")
    ] = None,
    device: Annotated[str, typer.Option(help="As for fit.")] = "auto",
    table_format: Annotated[
        Literal["table", "markdown", "latex"], typer.Option("--format", help="How to print it.")
    ] = "table",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Cross-validate targets, presets and published methods, and compare each with the first."""
    if as_json and table_format != "table":
        raise InputError(f"Got both --json and --format {table_format}.\nGive one of them.")
    result = comparison.compare_methods(
        files,
        target=target,
        preset=preset,
        method=method,
        folds=folds,
        seeds=seeds,
        encoders=encoder,
        time_limit=time_limit,
        device=device,
        judges=judges or None,
        feature=feature,
        **reading,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        formatters = {"markdown": result.to_markdown, "latex": result.to_latex}
        print(formatters[table_format]() if table_format in formatters else result)
