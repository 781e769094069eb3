"""The location of cached files, and how they are cleared."""

import os
import shutil
from pathlib import Path

import platformdirs

# `DISSENSUS_CACHE` can name a directory that also holds the user's files. Everything that
# `clear_cache` deletes is therefore inside this subdirectory.
_CLEARABLE_DIRECTORY = "dissensus-cache-v1"
# These cannot be recomputed: saved MIND models refer to `lexicons`, and `output-checksums`
# identifies earlier outputs.
_PERSISTENT_KINDS = ("lexicons", "output-checksums")


def get_cache_root() -> Path:
    """Return `DISSENSUS_CACHE`, or else the platform's cache directory for the user."""
    return Path(os.environ.get("DISSENSUS_CACHE") or platformdirs.user_cache_dir("dissensus"))


def get_cache_directory(kind: str, *parts: str) -> Path:
    """Create and return the directory for one `kind` of cached file, or its subdirectory."""
    parent = get_cache_root() / ("" if kind in _PERSISTENT_KINDS else _CLEARABLE_DIRECTORY)
    directory = parent.joinpath(kind, *parts)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def measure_cache() -> dict[str, int]:
    """Return the size in bytes of each kind of file that `clear_cache` deletes."""
    return {
        directory.name: sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
        for directory in sorted((get_cache_root() / _CLEARABLE_DIRECTORY).glob("*/"))
    }


def clear_cache() -> None:
    """Delete every cached file that can be recomputed or downloaded again."""
    if (directory := get_cache_root() / _CLEARABLE_DIRECTORY).exists():
        shutil.rmtree(directory)
