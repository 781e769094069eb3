"""Errors that name a cause and offer options, and the quoting of users' values in them."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dissensus.core.errors import InputError


@dataclass(frozen=True)
class Suggestion:
    """Command-line `arguments` to append, and the `condition` under which they are correct."""

    condition: str
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        quoted = (shlex.quote(a) if a.isprintable() else repr(a) for a in self.arguments)
        return f"{self.condition}: {' '.join(quoted)}" if self.condition else " ".join(quoted)


def suggest_options(condition: str, **options: str | bool | Iterable[str]) -> Suggestion:
    """Build a suggestion from keywords of `read`.

    Example:
        >>> print(suggest_options("If each is an annotator", label=["a", "b"], no_header=True))
        If each is an annotator: --label a --label b --no-header
    """
    arguments: list[str] = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            arguments += [flag] * value
        elif name == "pair":
            arguments += [flag, *value]
        else:
            values = [value] if isinstance(value, str) else value
            arguments += [part for element in values for part in (flag, element)]
    return Suggestion(condition, tuple(arguments))


class ReadError(InputError):
    """An `InputError` that keeps its suggestions apart, so that the reader can verify them.

    Args:
        cause: The first line: what was found.
        advice: Further lines, each plain text or a `Suggestion`.
    """

    def __init__(self, cause: str, *advice: str | Suggestion) -> None:
        lines = [f"  {line}" if isinstance(line, Suggestion) else line for line in advice]
        arguments = [line.arguments for line in advice if isinstance(line, Suggestion)]
        super().__init__("\n".join([cause, *lines]), arguments)
        self.cause, self.advice = cause, advice

    def __reduce__(self) -> tuple[type, Sequence[str | Suggestion]]:
        return type(self), (self.cause, *self.advice)


def format_names(names: Iterable[object], max_count: int = 30, max_length: int = 60) -> str:
    """Quote names from a user's file, so that control characters cannot reach a terminal."""
    quoted = [repr(str(name)[:max_length]) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if quoted[max_count:] else ""
    return ", ".join(quoted[:max_count]) + suffix
