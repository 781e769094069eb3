"""Progress bars, log messages and warnings. All of them go to standard error."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dissensus.core.errors import DissensusWarning

logger = logging.getLogger("dissensus")
_bars_enabled = ContextVar("bars_enabled", default=True)


def log_info(message: str) -> None:
    """Log `message` at INFO on the `dissensus` logger, which the command line prints."""
    logger.info(message)


def emit_warning(message: str) -> None:
    """Issue `message` as a `DissensusWarning`, for a condition that affects a result."""
    warnings.warn(message, DissensusWarning, stacklevel=3)


@cache
def _get_display() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def disable_progress_bars() -> Iterator[None]:
    """Make `track_progress` a no-op in the current context."""
    token = _bars_enabled.set(False)
    try:
        yield
    finally:
        _bars_enabled.reset(token)


@contextmanager
def track_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar of `total` steps in a terminal or notebook, and yield its advance function."""
    display = _get_display()
    if not (_bars_enabled.get() and (display.console.is_terminal or display.console.is_jupyter)):
        yield lambda steps: None
        return
    task = display.add_task(description, total=total)
    display.start()
    try:
        yield partial(display.advance, task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
