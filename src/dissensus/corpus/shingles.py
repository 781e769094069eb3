"""Hashed character 5-grams (shingles) of normalized texts.

Near-duplicate detection and out-of-distribution detection both read them. Saved models store
values derived from them, so the normalization and the hash are part of the model format.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Ints
from dissensus.corpus.items import Items

type Hashes = NDArray[np.uint32]
type ItemShingles = dict[str, list[ShingleBatch]]

_SHINGLE_LENGTH = 5
_SPACE = ord(" ")
_CHARACTERS_PER_BATCH = 1 << 16  # Keeps the temporary arrays in the processor's cache.
_MULTIPLIER = np.uint32(0x9E3779B1)
# Links, mentions, their placeholders, and HTML entities, in lower case. A NUL separates the texts.
# `re` searches for patterns that start with a literal much faster than for one alternation.
_MARKUP_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"https?://[^\s\0]*",
        r"www\.[^\s\0]+",
        r"@\w+",
        r"<(?:user|url)>",
        r"&#?[a-z0-9]{2,8};",
    )
]
_RETWEET_MARKER = re.compile(r"\0 rt\b")


@dataclass(frozen=True, eq=False)
class ShingleBatch:
    """The shingles of consecutive texts.

    Attributes:
        texts: The original texts.
        codes: The code points of the normalized texts, each of which starts and ends with a space.
        hashes: The hash of the shingle that ends at each character of the normalized texts. The
            first shingles of a text are shorter, so texts never affect each other.
        lengths: The number of shingles of each text, which is 1 if it has no word.
        starts: The index in `hashes` of each text's first shingle.
    """

    texts: Sequence[str]
    codes: Hashes
    hashes: Hashes
    lengths: Ints
    starts: Ints

    def hash_words(self) -> tuple[Hashes, Ints]:
        """Return a hash for each word, and the index of each text's first hash.

        A word's hash is the sum of its bigrams' hashes. Every text ends with an empty word.
        """
        bigrams = self.codes * _MULTIPLIER
        bigrams[:-1] += self.codes[1:]
        bigrams[-1] += _SPACE
        bigrams *= _MULTIPLIER
        bigrams ^= bigrams >> np.uint32(15)
        spaces = np.flatnonzero(self.codes == _SPACE)
        sums = np.add.reduceat(bigrams, spaces, dtype=np.uint32)
        return sums * _MULTIPLIER, np.searchsorted(spaces, self.starts)


@cache
def _build_character_table() -> Hashes:
    """Map punctuation to a space, and compatibility characters to their plain forms."""
    table = np.arange(0x110000, dtype=np.uint32)
    for code in range(0x10000):
        character = chr(code)
        if (category := unicodedata.category(character))[0] in "PZ" or category in ("Cc", "Cf"):
            table[code] = _SPACE
        elif len(plain := unicodedata.normalize("NFKC", character).casefold()) == 1:
            table[code] = ord(plain)
    return table


def _hash_batch(texts: Sequence[str]) -> ShingleBatch:
    folded = [unicodedata.normalize("NFC", text).casefold().replace("\0", " ") for text in texts]
    joined = _RETWEET_MARKER.sub("\0", "\0 " + " \0 ".join(folded) + " ")
    for pattern in _MARKUP_PATTERNS:
        joined = pattern.sub(" ", joined)
    raw_codes = np.frombuffer(joined.encode("utf-32-le"), "<u4")
    codes, raw_starts = _build_character_table().take(raw_codes), np.flatnonzero(raw_codes == 0)
    # Keep one space before and after each word.
    keep = codes != _SPACE
    keep[1:] |= keep[:-1]
    keep[raw_starts] = True
    codes, lengths = codes[keep], np.add.reduceat(keep, raw_starts, dtype=np.int64)
    hashes, starts = codes * _MULTIPLIER, np.cumsum(lengths) - lengths
    for _ in range(_SHINGLE_LENGTH - 1):
        hashes[1:] = hashes[:-1] ^ hashes[:-1] >> np.uint32(15)
        hashes[starts] = 0
        hashes += codes
        hashes *= _MULTIPLIER
    return ShingleBatch(texts, codes, hashes, lengths, starts)


def iter_shingle_batches(texts: Iterable[str]) -> Iterator[ShingleBatch]:
    """Hash the shingles of texts, ignoring letter case, links, mentions and punctuation.

    Args:
        texts: Strings in any script.

    Yields:
        The texts' shingles in order, in batches of about 65,000 characters.

    Example:
        >>> (batch,) = iter_shingle_batches(["RT @ann: Good  DAY!", "good day"])
        >>> batch.lengths.tolist(), bool((batch.hashes[:10] == batch.hashes[10:]).all())
        ([10, 10], True)
    """
    strings = list(texts)
    ends = np.cumsum([len(text) + 1 for text in strings])
    first_rows = np.flatnonzero(np.diff(ends // _CHARACTERS_PER_BATCH, prepend=-1))
    for start, stop in pairwise([*first_rows, len(strings)]):
        yield _hash_batch(strings[start:stop])


def compute_item_shingles(items: Items) -> ItemShingles:
    """Return the shingles of the items' `judged` texts, and of their `context` if they have one."""
    fields = items.get_judged_and_context()
    return {name: list(iter_shingle_batches(texts.to_list())) for name, texts in fields.items()}
