"""A SQLite cache of bytes and strings in the cache directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import diskcache

from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import OutputError


class _RawDisk(diskcache.Disk):
    """Stores values in the database itself, and never unpickles."""

    def store(
        self, value: bytes | str, read: bool, key: Any = None
    ) -> tuple[int, int, None, bytes | str]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: bytes | str, read: bool) -> bytes | str:
        return value


@contextmanager
def open_key_value_cache(kind: str, **settings: Any) -> Iterator[diskcache.Cache]:
    """Yield the cache of one `kind`, with diskcache's `settings`.

    Raises:
        OutputError: If the database is full, locked or corrupt. A corrupt one is deleted.
    """
    directory = get_cache_directory(kind)
    try:
        with diskcache.Cache(directory, disk=_RawDisk, **settings) as cache:
            yield cache
    except (sqlite3.Error, diskcache.Timeout) as error:
        remedy = "Check the free disk space and the permissions."
        if type(error) is sqlite3.DatabaseError:  # Its subclasses mean locked or full.
            with suppress(OSError):
                for path in directory.glob(f"{diskcache.core.DBNAME}*"):
                    path.unlink()
                remedy = "It was corrupt and has been deleted. Run the command again."
        raise OutputError(f"Can't use the cache in {directory}: {error}.\n{remedy}") from error
