"""Writing to a path that the user gave: checked, locked, and atomic."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from dissensus.core import output_checks
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike, convert_write_errors


@dataclass(frozen=True)
class OutputFile(os.PathLike[str]):
    """An output that is being written. Pass it to any writer in place of its path.

    Attributes:
        path: The path as the user gave it.
        stream: An unnamed temporary file, whose content `open_output` moves to `path`.
    """

    path: Path
    stream: IO[bytes]

    def __fspath__(self) -> str:
        return str(self.path)

    def write_bytes(self, content: bytes) -> None:
        with convert_write_errors(self.path):
            self.stream.write(content)


def get_hidden_sibling(path: PathLike, extension: str) -> Path:
    """Return the path `.NAME.extension` in the directory of `path`."""
    target = Path(path).resolve()
    return target.parent / f".{target.name}.{extension}"


@contextmanager
def lock_output(path: PathLike) -> Iterator[None]:
    """Hold an exclusive lock on `path`, which is reentrant within a thread.

    The operating system releases the lock of a killed process.

    Raises:
        InputError: At once, if another process or thread holds the lock.
    """
    import filelock  # Deferred, since it takes 40 ms to import and many commands write no file.

    lock_path = get_hidden_sibling(path, "lock")
    new_directories = [parent for parent in lock_path.parents if not parent.exists()]
    lock = filelock.FileLock(lock_path, blocking=False, is_singleton=True)
    with convert_write_errors(path):
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(
                f"Another run is writing {path}.\nWait for it to finish, or choose another path."
            ) from error
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Unlinked while held: filelock rejects a lock on an unlinked file, so two runs can't
            # hold different inodes. On Windows this fails, and filelock deletes it on release.
            with suppress(OSError):
                lock_path.unlink()
        lock.release()
        with suppress(OSError):
            for directory in new_directories:  # Still empty only if the run failed.
                directory.rmdir()


@contextmanager
def open_unnamed_file(directory: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file that the operating system deletes if the process is killed."""
    stream: IO[bytes]
    try:
        # Unlike `TemporaryFile`, this omits O_EXCL, so the file can be linked to a name later.
        stream = os.fdopen(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except AttributeError, OSError:  # O_TMPFILE needs Linux and a file system that supports it.
        stream = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
    try:
        yield stream
    finally:
        with suppress(OSError):  # Closing repeats a failed flush.
            stream.close()


def _move_stream(stream: IO[bytes], target: Path) -> None:
    """Atomically replace `target` with the content of an unnamed file."""
    temporary_path = get_hidden_sibling(target, "tmp")
    temporary_path.unlink(missing_ok=True)
    try:
        try:
            os.link(f"/proc/self/fd/{stream.fileno()}", temporary_path, follow_symlinks=True)
        except OSError, NotImplementedError:
            stream.seek(0)
            with temporary_path.open("xb") as file:
                shutil.copyfileobj(stream, file)
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def open_output(
    path: PathLike, producer: str, *, inputs: Sequence[PathLike] = (), overwrite: bool = False
) -> Iterator[OutputFile]:
    """Check and lock `path`, and yield an `OutputFile` that replaces it if the block succeeds.

    Enter it before a long computation, so that a refusal is immediate.

    Args:
        path: The file to write. An `OutputFile` is already open, and is yielded as it is.
        producer: The name of the command. Its own unmodified outputs can be replaced.
        inputs: Paths that are never replaced, where `-` is standard input.
        overwrite: Replace any other file too, except an input or a file inside a model.

    Raises:
        InputError: If `path` can't be replaced, or another run is writing it.
        OutputError: If the write fails. `path` is then unchanged.
    """
    if isinstance(path, OutputFile):
        yield path
        return
    output_checks.require_not_input(path, inputs)
    output_checks.require_outside_input_directories(path, inputs, producer)
    output_checks.require_outside_models(path)
    target = Path(path).resolve()
    with lock_output(path), ExitStack() as stack:
        output_checks.require_replaceable_file(path, producer, overwrite)
        with convert_write_errors(path):
            stream = stack.enter_context(open_unnamed_file(target.parent))
        yield OutputFile(Path(path), stream)
        with convert_write_errors(path):
            stream.flush()
            os.fsync(stream.fileno())
            output_checks.record_output(stream, producer)
            # The user can have edited or created the file during the run.
            output_checks.require_replaceable_file(path, producer, overwrite)
            _move_stream(stream, target)
