"""Trying each suggestion of an error, so that only those that work are offered."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dissensus.core.errors import InputError
from dissensus.core.progress import logger
from dissensus.formats.messages import ReadError, Suggestion
from dissensus.formats.options import ReadOptions

_MAX_TRIALS = 16


@contextmanager
def verify_suggestions(
    options: ReadOptions, try_options: Callable[[ReadOptions], object]
) -> Iterator[None]:
    """Re-raise a `ReadError` without the suggestions that fail, and the complete ones first.

    A suggestion works if `try_options` succeeds with it, or stops for another cause and suggests
    how to go on. Those after the first `_MAX_TRIALS` are only checked against `options`.
    """
    try:
        yield
    except ReadError as error:
        suggestions = [line for line in error.advice if isinstance(line, Suggestion)]
        if not suggestions:
            raise
        with warnings.catch_warnings(action="ignore"), _disable_logging():
            ranks = {
                suggestion: _rank_suggestion(
                    suggestion, error, options, try_options if index < _MAX_TRIALS else None
                )
                for index, suggestion in enumerate(suggestions)
            }
        # If none works, the next stop's own message is more use than no suggestion.
        max_rank = max(1, min(min(ranks.values()), 2))
        kept = sorted((s for s in ranks if ranks[s] <= max_rank), key=ranks.__getitem__)
        lines = [line for line in error.advice if isinstance(line, str)]
        raise ReadError(error.cause, *lines, *kept) from None


def _rank_suggestion(
    suggestion: Suggestion,
    error: ReadError,
    options: ReadOptions,
    try_options: Callable[[ReadOptions], object] | None,
) -> int:
    """Return 0 if it reads, 1 if it leads to more suggestions, 2 to another error, 3 if invalid."""
    try:
        extended = options.append_arguments(suggestion.arguments)
    except InputError:
        return 3
    if try_options is None:
        return 1
    try:
        try_options(extended)
    except InputError as next_error:
        if getattr(next_error, "cause", None) == error.cause:
            return 3
        return 1 if next_error.suggestions else 2
    return 0


@contextmanager
def _disable_logging() -> Iterator[None]:
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
