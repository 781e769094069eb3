"""Atomic writes of files and directories."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dissensus.core.errors import DissensusError, InputError, OutputError

PathLike = str | os.PathLike[str]


@contextmanager
def convert_write_errors(path: PathLike, *error_types: type[Exception]) -> Iterator[None]:
    """Raise an `OSError`, or one of `error_types`, as an `OutputError` that names `path`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DissensusError) or not isinstance(error, (OSError, *error_types)):
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise OutputError(
            f"Can't write {os.fspath(path)}: {reason}.\n"
            "Check the free disk space and the permissions."
        ) from error


@contextmanager
def _create_sibling_directory(target: Path) -> Iterator[Path]:
    """Yield a temporary directory on `target`'s file system, where a rename is atomic."""
    # Not `mkdtemp`: on Windows its owner-only ACL stays on the files that are moved out of it.
    directory = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def require_file_path(path: PathLike) -> None:
    """Raise `InputError` if `path` is a directory, a device or a pipe."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is not a regular file.\nGive the name of a file to write.")


@contextmanager
def write_file_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds.

    This is for Dissensus's internal files. Use `open_output` for a path that the user gave.
    """
    require_file_path(path)
    target = Path(path).resolve()
    with convert_write_errors(path), _create_sibling_directory(target) as directory:
        temporary_path = directory / target.name
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)


def get_backup_path(path: PathLike) -> Path:
    """Return where `write_directory_atomically` keeps the old directory between its two renames."""
    target = Path(path).resolve()
    return target.with_name(f".{target.name}.earlier")


def restore_directory(path: PathLike) -> None:
    """Restore the backup of `path` if a replacement was interrupted between its two renames."""
    target, backup = Path(path).resolve(), get_backup_path(path)
    if not target.exists() and backup.is_dir():
        backup.rename(target)


@contextmanager
def write_directory_atomically(path: PathLike) -> Iterator[Path]:
    """Yield an empty directory, which replaces `path` if the block succeeds."""
    target, backup = Path(path).resolve(), get_backup_path(path)
    restore_directory(target)
    with convert_write_errors(path), _create_sibling_directory(target) as directory:
        temporary_directory = directory / target.name
        temporary_directory.mkdir()
        if target.is_dir():
            shutil.copymode(target, temporary_directory)
        yield temporary_directory
        shutil.rmtree(backup, ignore_errors=True)
        try:
            if target.is_file():
                target.unlink()
            elif target.exists():
                target.rename(backup)
            temporary_directory.rename(target)
        finally:
            restore_directory(target)
        shutil.rmtree(backup, ignore_errors=True)
