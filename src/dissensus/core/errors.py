"""The errors and the warning that Dissensus raises on purpose."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class DissensusError(Exception):
    """A problem that the user can fix. The message says what was found and what to do."""


class InputError(DissensusError, ValueError):
    """A file, table or option that can't be used as given.

    Attributes:
        suggestions: Lists of command-line arguments, each of which resolves the error if appended.
    """

    def __init__(self, message: str = "", suggestions: Iterable[Iterable[str]] = ()) -> None:
        super().__init__(message)
        self.suggestions = [list(arguments) for arguments in suggestions]


class ModelError(DissensusError):
    """A saved model that is missing, damaged or from a newer release."""


class EncoderError(DissensusError):
    """An encoder that can't be downloaded, loaded or exported."""


class OutputError(DissensusError, OSError):
    """A write that failed, for example on a full disk."""


class MissingExtraError(DissensusError, ImportError):
    """An optional dependency that is not installed."""


class DissensusWarning(UserWarning):
    """Something that the user should know about a result."""


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise `MissingExtraError` with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra.\n"
            f'In your clone of Dissensus, run: pip install ".[{extra}]"'
        ) from error
