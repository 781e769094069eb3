"""The rules on which paths an output can replace."""

import hashlib
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike, require_file_path

STANDARD_STREAM = "-"
_MODEL_FILES = ("dissensus.json", "model.json")


def find_input_paths(*sources: Any) -> list[PathLike]:
    """Collect the paths among `sources`, including those in lists and in dicts of options.

    Example:
        >>> find_input_paths(["a.csv", "-"], None, {"texts": "b.csv", "label": "vote"})
        ['a.csv', '-', 'b.csv']
    """
    paths: list[PathLike] = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            paths.append(source)
        elif isinstance(source, list | tuple):
            paths += find_input_paths(*source)
        elif isinstance(source, dict):
            for name, value in source.items():
                if isinstance(value, os.PathLike) or name in ("texts", "annotators"):
                    paths += find_input_paths(value)
    return paths


def _get_checksum_path(file: IO[bytes], producer: str) -> Path:
    file.seek(0)
    checksum = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return get_cache_directory("output-checksums") / f"{producer}-{checksum}"


def record_output(file: IO[bytes], producer: str) -> None:
    """Record that `producer` wrote the content of `file`, so that it can replace it later."""
    with suppress(OSError):  # With a read-only cache, the next run needs `overwrite`.
        _get_checksum_path(file, producer).touch()


def is_recorded_output(path: Path, producer: str) -> bool:
    """Return whether `path` holds, byte for byte, something that `producer` wrote."""
    with suppress(OSError), path.open("rb") as file:
        return _get_checksum_path(file, producer).exists()
    return False


def require_outside_models(path: PathLike) -> None:
    """Raise `InputError` if `path` is inside a saved model's directory."""
    for directory in Path(path).resolve().parents:
        if all((directory / name).is_file() for name in _MODEL_FILES):
            raise InputError(f"{path} is inside the model {directory}.\nChoose another path.")


def _is_same_file(target: Path, source: PathLike) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # No such file, or no real stdin.
        if source == STANDARD_STREAM or source == Path(STANDARD_STREAM):
            return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()))
        return target.samefile(source)
    return False


def require_not_input(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raise `InputError` if `path` is one of `inputs`, where `-` is standard input."""
    if any(_is_same_file(Path(path), source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be lost.\nChoose another path.")


def require_outside_input_directories(
    path: PathLike, inputs: Sequence[PathLike], producer: str
) -> None:
    """Raise `InputError` if `path` is in an input directory that has inputs with its suffix."""
    target = Path(path).resolve()
    for directory in target.parents:
        if any(_is_same_file(directory, source) for source in inputs) and any(
            not is_recorded_output(file, producer) for file in directory.rglob(f"*{target.suffix}")
        ):
            raise InputError(
                f"{path} would join the input in {directory}.\nChoose a path outside it."
            )


def require_replaceable_file(path: PathLike, producer: str, overwrite: bool) -> None:
    """Raise `InputError` unless `path` is absent, empty or an unmodified output of `producer`."""
    require_file_path(path)
    target = Path(path)
    if overwrite or not target.exists() or target.stat().st_size == 0:
        return
    if not is_recorded_output(target, producer):
        raise InputError(
            f"{path} exists, and is not an unmodified output of {producer}.\n"
            "Choose another path, or replace it with --overwrite (in Python, overwrite=True)."
        )
