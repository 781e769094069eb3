"""MinHash signatures, which estimate how much two texts overlap without holding either.

The Jaccard similarity of two sets of character 5-grams is `|A & B| / |A | B|`. One-permutation
hashing (Li, Owen and Zhang, 2012) assigns each 5-gram to one of 64 bins and keeps each bin's
minimum hash. The estimate is the number of bins with equal minima, divided by the number of bins
that are nonempty in either text. One byte of each minimum is kept (Li and König, 2010).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus.items import hash_text_rows
from dissensus.corpus.shingles import Hashes, ShingleBatch, iter_shingle_batches

BIN_COUNT = 64
_EMPTY_BIN = np.uint32(0xFFFFFFFF)
_MIN_MATCHING_BINS = 8  # Short texts that share a word or two are not near-duplicates.
_BOILERPLATE_BITS = 20
_BOILERPLATE_SAMPLE_SIZE = 2000
_PAIRS_PER_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Signatures:
    """The signatures of some texts.

    Attributes:
        hashes: A hash of each whole normalized text.
        minima: A byte per text and bin, which is 0 if the bin is empty.
    """

    hashes: NDArray[np.uint64]
    minima: NDArray[np.uint8]

    def select_rows(self, rows: Ints) -> Signatures:
        return Signatures(self.hashes[rows], self.minima[rows])

    def estimate_similarity(self, rows: Ints, other: Signatures, other_rows: Ints) -> Floats:
        """Estimate the Jaccard similarity of each text in `rows` to its pair in `other_rows`."""
        similarity = np.empty(len(rows))
        for start in range(0, len(rows), _PAIRS_PER_CHUNK):
            chunk = slice(start, start + _PAIRS_PER_CHUNK)
            left, right = self.minima.take(rows[chunk], 0), other.minima.take(other_rows[chunk], 0)
            nonempty = _count_true((left | right) != 0)
            matching = nonempty - _count_true(left != right)
            similarity[chunk] = (
                matching * (matching >= _MIN_MATCHING_BINS) / np.maximum(nonempty, 1)
            )
        return np.where(self.hashes[rows] == other.hashes[other_rows], 1, similarity)

    def are_all_similar(self, row: int, other_rows: list[int], min_similarity: float) -> bool:
        """Test whether the text in `row` has `min_similarity` to every text in `other_rows`."""
        left = self.minima[row]
        for other_row in other_rows:
            right = self.minima[other_row]
            nonempty = np.count_nonzero(left | right)
            if nonempty - np.count_nonzero(left ^ right) < min_similarity * nonempty:
                return False
        return True


def _count_true(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Count the true values in each row of 64, several times faster than `sum(axis=1)`."""
    return np.bitwise_count(np.packbits(mask).view(np.uint64))


def _get_text_indices(batch: ShingleBatch) -> Ints:
    return np.repeat(np.arange(len(batch.lengths)), batch.lengths)


def _get_buckets(hashes: Hashes) -> Hashes:
    return hashes >> np.uint32(32 - _BOILERPLATE_BITS)


def _hash_texts(batch: ShingleBatch) -> NDArray[np.uint64]:
    hashes = np.add.reduceat(np.square(batch.hashes, dtype=np.uint64), batch.starts)
    # A text of only links or punctuation has no word, so its exact form identifies it.
    wordless = np.flatnonzero(batch.lengths == 1)
    hashes[wordless] = hash_text_rows([batch.texts[row]] for row in wordless.tolist())
    return hashes


def find_boilerplate(texts: pl.Series) -> Hashes:
    """Find the 5-grams that are too common to indicate duplication, such as a shared template.

    Args:
        texts: A corpus's texts, in any order.

    Returns:
        The hash buckets that occur in over 5% of the distinct texts, and in over 20 of them. Below
        40 texts, that minimum decreases to 8.
    """
    distinct = texts.unique().sort()
    sample = distinct.gather_every(len(distinct) // _BOILERPLATE_SAMPLE_SIZE + 1)
    # Retweets of one text count once, or its words would be taken for a template.
    buckets_by_text = {
        text_hash: np.unique(buckets)
        for batch in iter_shingle_batches(sample)
        for text_hash, buckets in zip(
            _hash_texts(batch), np.split(_get_buckets(batch.hashes), batch.starts[1:]), strict=True
        )
    }
    text_count = len(buckets_by_text)
    frequencies = np.bincount(np.concatenate(list(buckets_by_text.values())))
    max_frequency = max(np.clip(text_count / 2, 8, 20), text_count / 20)
    return np.flatnonzero(frequencies > max_frequency).astype(np.uint32)


def compute_signatures(batches: Iterable[ShingleBatch], boilerplate: Hashes) -> Signatures:
    """Compute the signature of each text.

    Args:
        batches: The shingles of at least one text.
        boilerplate: The shingles to ignore, from `find_boilerplate`.

    Returns:
        One signature per text.

    Example:
        >>> texts = pl.Series(["The train is late again", "RT @ann: the train is LATE again!"])
        >>> signatures = compute_signatures(iter_shingle_batches(texts), find_boilerplate(texts))
        >>> signatures.estimate_similarity(np.array([0]), signatures, np.array([1])).tolist()
        [1.0]
    """
    is_boilerplate = np.zeros(1 << _BOILERPLATE_BITS, bool)
    is_boilerplate[boilerplate] = True
    text_hashes, minimum_bytes = [], []
    for batch in batches:
        minima = np.full(len(batch.lengths) * BIN_COUNT, _EMPTY_BIN)
        bins = _get_text_indices(batch) * BIN_COUNT + (batch.hashes >> np.uint32(26))
        values = batch.hashes | is_boilerplate.take(_get_buckets(batch.hashes)) * _EMPTY_BIN
        np.minimum.at(minima, bins, values)
        minimum_bytes.append(((minima % 255 + 1) * (minima != _EMPTY_BIN)).astype(np.uint8))
        text_hashes.append(_hash_texts(batch))
    return Signatures(
        np.concatenate(text_hashes), np.concatenate(minimum_bytes).reshape(-1, BIN_COUNT)
    )
