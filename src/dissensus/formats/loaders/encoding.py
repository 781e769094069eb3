"""Bytes to text."""

import io
import re
from pathlib import Path
from typing import TextIO

from dissensus.core.errors import InputError
from dissensus.formats.messages import ReadError, suggest_options

_DEFAULT_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# Detection of these is not reliable enough to go unconfirmed.
_OTHER_ENCODINGS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
_SAMPLE_BYTES = 2**16
# A control character other than whitespace, or the replacement of bytes that are not UTF-8.
_INVALID_CHARACTER = re.compile(r"[\0-\x08\x0e-\x1f\ufffd]")


def open_text(path: Path, name: str, encoding: str | None = None) -> TextIO:
    """Open a file in `encoding`, or else in the one that chardet detects."""
    encoding = encoding or _detect_encoding(path, name)
    try:
        is_utf8 = "é".encode(encoding, "replace") == "é".encode()
    except (LookupError, ValueError) as error:
        raise InputError(f"Unknown --encoding {encoding!r}.\nUse a name such as cp1251.") from error
    return io.TextIOWrapper(path.open("rb"), "utf-8-sig" if is_utf8 else encoding, newline="")


def _detect_encoding(path: Path, name: str) -> str:
    with path.open("rb") as file:
        # ASCII is the same in each encoding, so the first block with other bytes decides.
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None or not _INVALID_CHARACTER.search(sample.decode(errors="replace")):
        return "utf-8"
    import chardet  # Slow to import, and most files are in UTF-8.

    encodings = _DEFAULT_ENCODINGS + _OTHER_ENCODINGS
    encoding = chardet.detect(sample, include_encodings=encodings)["encoding"]
    if encoding is None:
        raise InputError(
            f"{name} is not text, Excel or Parquet.\nIf it is text, give its --encoding."
        )
    text = sample.decode(encoding, "replace")
    if encoding.lower().startswith("utf") or text == sample.decode("cp1252", "replace"):
        return encoding
    start = max(0, next((i for i, byte in enumerate(sample) if byte > 127), 0) - 10)
    raise ReadError(
        f"{name} is not in UTF-8, and its encoding is uncertain.",
        *(
            suggest_options(
                f"If it has {sample[start : start + 40].decode(candidate, 'replace')!r}",
                encoding=candidate,
            )
            for candidate in (encoding.lower(), "cp1252")
        ),
    )
