"""Temporary copies of pipes and compressed files, which readers have to open repeatedly."""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_SPOOL_PREFIX = "dissensus-spool-"


def _create_locked_directory(stack: ExitStack) -> Path:
    """Create a temporary directory, after deleting those whose process was killed."""
    import filelock

    for path in Path(tempfile.gettempdir()).glob(f"{_SPOOL_PREFIX}*/input"):
        # Timeout is an OSError too. A directory is locked before its `input` is created.
        with suppress(OSError):
            filelock.FileLock(path.with_name("lock"), blocking=False).acquire().lock.release()
            shutil.rmtree(path.parent)
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_SPOOL_PREFIX)))
    stack.enter_context(filelock.FileLock(directory / "lock"))
    return directory


def spool_stream(stream: IO[bytes], stack: ExitStack, max_bytes: int | None = None) -> Path:
    """Copy `stream`, or its first `max_bytes`, to a file that exists until `stack` closes.

    On Linux the file has no name, so the users' texts do not outlive a killed process. Elsewhere
    a killed process leaves it in the temporary directory, until the next call deletes it.
    """
    if _DESCRIPTOR_DIRECTORY.is_dir():
        file: IO[bytes] = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        path = _DESCRIPTOR_DIRECTORY / str(file.fileno())
    else:
        path = _create_locked_directory(stack) / "input"
        file = stack.enter_context(path.open("wb"))
    if max_bytes is None:
        shutil.copyfileobj(stream, file)
    while max_bytes and (block := stream.read(min(2**20, max_bytes))):
        max_bytes -= file.write(block)
    file.flush()
    return path
