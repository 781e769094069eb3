"""The command registry, and the handling of log messages, warnings and errors."""

import io
import json
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from dissensus import __version__
from dissensus.core.errors import DissensusError, DissensusWarning, InputError
from dissensus.core.progress import logger

# Each has a module here with a function of its name, in which `_` replaces `-`.
COMMANDS = (
    *("inspect", "report", "split", "fit", "evaluate", "score"),
    *("predict", "triage", "serve", "distill", "benchmark", "cache"),
    *(
        "aggregate",
        "tune-thresholds",
        "annotate",
        "evaluate-judges",
        "estimate-prevalence",
        "compare-methods",
    ),
)
BAD_INPUT_EXIT_CODE = 2


class _StrictCommand(TyperCommand):
    """Rejects a repeated option that takes one value. By default, the last value would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            takes_value = isinstance(option, TyperOption) and not (option.is_flag or option.count)
            if count > 1 and takes_value and not option.multiple:
                raise InputError(
                    f"{option.opts[0]} takes one value, but was given {count} times.\nGive it once."
                )
        return super().parse_args(ctx, args)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"dissensus {__version__}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Learn from annotator disagreement: predict how a panel would split on a new text."""


def _build_app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_handle_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    # Importing only the command that was requested keeps start-up short.
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        identifier = name.replace("-", "_")
        module = import_module(f"dissensus.cli.{identifier}")
        app.command(name, cls=_StrictCommand)(getattr(module, identifier))
    return app


def _print_to_stderr(message: object) -> None:
    # Looked up on each call, because a progress bar replaces `sys.stderr` while it is shown.
    print(message, file=sys.stderr)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _print_to_stderr(record.getMessage())


def _print_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    _print_to_stderr(f"Warning: {message}")


def _configure_utf8_streams() -> None:
    # On Windows a redirected stream has a legacy code page, which can't encode most texts.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0 if it worked, and with 2 and a message on bad input."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    _configure_utf8_streams()
    handler = _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DissensusWarning)
            warnings.showwarning = _print_warning
            _build_app(arguments)(arguments, prog_name="dissensus")
    except (DissensusError, OSError) as error:
        _print_to_stderr(f"Error: {error}")
        if "--json" in arguments:
            suggestions = error.suggestions if isinstance(error, InputError) else []
            print(json.dumps({"error": str(error), "suggestions": suggestions}, indent=2))
        sys.exit(BAD_INPUT_EXIT_CODE)
    finally:
        logger.removeHandler(handler)
