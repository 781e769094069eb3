"""Compressed files and ZIP archives."""

import re
import zipfile
from collections.abc import Callable
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

from dissensus.core.errors import InputError
from dissensus.formats.loaders.spooling import spool_stream

DATA_SUFFIXES = (".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".txt")

_CODECS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_CORRUPTION_ERRORS = (
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError),
)
_MIN_SIZE_LIMIT = 2**30
_MAX_COMPRESSION_RATIO = 100


def extract_archive(path: Path, name: str, stack: ExitStack) -> dict[str, Path] | None:
    """Decompress `path`, and return each member's file by name. None if it is not an archive."""
    with path.open("rb") as file:
        magic = re.sub(b"^BZh.", b"BZh9", file.read(8))  # Any block size.
    codec = next((codec for prefix, codec in _CODECS.items() if magic.startswith(prefix)), None)
    if codec is None and not (magic.startswith(b"PK\x03\x04") and name.lower().endswith(".zip")):
        return None
    remaining = max(_MIN_SIZE_LIMIT, _MAX_COMPRESSION_RATIO * path.stat().st_size)
    members: dict[str, Path] = {}

    def extract_member(stream: IO[bytes], member_name: str) -> None:
        nonlocal remaining
        with stream:
            members[member_name] = spool_stream(stream, stack, remaining)
        if (remaining := remaining - members[member_name].stat().st_size) <= 0:
            raise InputError(
                f"{name} expands to over 1 GiB and {_MAX_COMPRESSION_RATIO} times its size.\n"
                "Decompress it yourself if that is expected."
            )

    try:
        if codec:
            extract_member(codec(path, "rb"), name)
            return members
        with zipfile.ZipFile(path) as archive:
            for member in sorted(filter(is_data_file, archive.namelist())):
                extract_member(archive.open(member), f"{name}/{member}")
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{name} can't be decompressed: {error}.") from error
    if not members:
        raise InputError(f"{name} holds no file that ends in {', '.join(DATA_SUFFIXES)}.")
    return members


def get_data_suffix(name: str) -> str:
    """Return `.csv` for `votes.CSV` and for `votes.csv.gz`."""
    return PurePosixPath(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix


def is_data_file(relative_path: str) -> bool:
    path = PurePosixPath(relative_path)
    is_hidden = any(part.startswith((".", "__")) for part in path.parts)
    is_documentation = path.stem.lower() in ("readme", "license", "licence")
    return path.suffix.lower() in DATA_SUFFIXES and not (is_hidden or is_documentation)
