"""Hashed character and word n-grams, weighted by TF-IDF.

The hashes are computed on whole arrays of code points, with no Python loop over n-grams. They are
part of the model format: saved weights are invalid under any other hash function.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.core.parallel import map_in_threads, split_into_slices

type Hashes = NDArray[np.uint32]

MAX_CHARACTERS = 10_000
_BUCKET_BITS = 22
# Character n-grams use the lower half of the buckets, and word n-grams the upper half.
BUCKET_COUNT = 1 << _BUCKET_BITS
# A sort key is a uint32 with the row index in the high bits and the bucket in the low bits.
_MAX_TEXTS_PER_CHUNK = 1 << (31 - _BUCKET_BITS)
_INVALID_KEY = np.uint32(0xFFFFFFFF)
_CHARACTERS_PER_CHUNK = 1 << 16  # Keeps the temporary arrays of one chunk in the CPU cache.
_NONZEROS_PER_CHUNK = 1 << 18
_MAX_NGRAM_LENGTH = 5
_TYPICAL_NGRAM_COUNT = 300
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)

# Lowercases a text, and puts one space before and after each word and each symbol.
_NORMALIZE_TEXT = (
    " "
    + pl.first()
    .str.slice(0, MAX_CHARACTERS)
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_all(r"https?://\S+", " url ")
    .str.extract_all(r"[\w&&[^_]]+|[^\w\s]")
    .list.join(" ")
    + " "
)


def _mix_bits(values: Hashes) -> Hashes:
    values = values * _HASH_MULTIPLIER
    values ^= values >> np.uint32(15)
    values *= _HASH_MULTIPLIER
    return values


def _build_keys(hashes: Hashes, row_bits: Hashes, ngram_length: int, first_bucket: int) -> Hashes:
    """Return a sort key per n-gram, or `_INVALID_KEY` where the n-gram spans two texts."""
    start_rows, end_rows = row_bits[: len(hashes)], row_bits[ngram_length - 1 :]
    keys = hashes >> np.uint32(33 - _BUCKET_BITS)
    keys |= start_rows
    keys |= np.uint32(first_bucket)
    keys[start_rows != end_rows] = _INVALID_KEY
    return keys


def _count_chunk(texts: list[str]) -> sparse.csr_array:
    code_points = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    row_starts = np.arange(len(texts) + 1, dtype=np.uint32) << _BUCKET_BITS
    row_bits = np.repeat(row_starts[:-1], list(map(len, texts)))

    hashes, key_arrays = _mix_bits(code_points), []
    for length in range(2, _MAX_NGRAM_LENGTH + 1):
        hashes = _mix_bits(hashes[:-1] + code_points[length - 1 :])
        key_arrays.append(_build_keys(hashes, row_bits, length, 0))

    spaces = np.flatnonzero(code_points == ord(" "))
    word_lengths = np.diff(spaces, append=len(code_points))
    positions = (np.arange(len(code_points)) - np.repeat(spaces, word_lengths)).astype(np.uint32)
    sums = np.add.reduceat(_mix_bits(code_points + (positions << 21)), spaces, dtype=np.uint32)
    is_word = word_lengths > 1
    words, word_row_bits = _mix_bits(sums[is_word]), row_bits[spaces[is_word]]
    bigrams = _mix_bits(words[:-1] * _HASH_MULTIPLIER + words[1:])
    key_arrays.append(_build_keys(words, word_row_bits, 1, BUCKET_COUNT // 2))
    key_arrays.append(_build_keys(bigrams, word_row_bits, 2, BUCKET_COUNT // 2))

    # The appended key ends the last run of valid keys.
    keys = np.concatenate([*key_arrays, [_INVALID_KEY]])
    keys.sort()
    run_ends = np.flatnonzero(keys[:-1] != keys[1:])
    distinct_keys, counts = keys.take(run_ends), np.diff(run_ends, prepend=-1).astype(np.float32)
    indptr = np.searchsorted(distinct_keys, row_starts).astype(np.int32)
    distinct_keys &= BUCKET_COUNT - 1
    shape = len(texts), BUCKET_COUNT
    return sparse.csr_array((counts, distinct_keys.view(np.int32), indptr), shape)


def _split_rows(row_count: int, total_size: int, chunk_size: int) -> list[slice]:
    """Return row slices whose mean size is about `chunk_size`, out of `total_size`."""
    rows_per_chunk = row_count * chunk_size // max(total_size, 1)
    return split_into_slices(row_count, min(max(rows_per_chunk, 1), _MAX_TEXTS_PER_CHUNK))


def _stack_rows(chunks: list[sparse.csr_array]) -> sparse.csr_array:
    return chunks[0] if len(chunks) == 1 else sparse.vstack(chunks, "csr")


def count_ngrams(texts: pl.Series) -> sparse.csr_array:
    """Count the n-grams of 2 to 5 characters and of 1 or 2 words: `(texts, BUCKET_COUNT)`."""
    normalized = texts.to_frame().select(_NORMALIZE_TEXT).to_series().to_list()
    slices = _split_rows(len(normalized), sum(map(len, normalized)), _CHARACTERS_PER_CHUNK)
    return _stack_rows(list(map_in_threads(lambda rows: _count_chunk(normalized[rows]), slices)))


@dataclass(frozen=True, eq=False)
class TfIdf:
    """A vocabulary of hash buckets, in ascending order, and their inverse document frequencies."""

    buckets: Ints
    idf: Floats

    @classmethod
    def fit(cls, counts: sparse.csr_array, max_features: int) -> TfIdf:
        """Keep the `max_features` most frequent buckets that occur in at least two texts."""
        frequencies = np.zeros(BUCKET_COUNT, np.int64)
        for nonzeros in split_into_slices(counts.nnz, 4 * BUCKET_COUNT):  # `bincount` copies.
            frequencies += np.bincount(counts.indices[nonzeros], minlength=BUCKET_COUNT)
        buckets = np.flatnonzero(frequencies >= 2)
        buckets = np.sort(buckets[np.argsort(-frequencies[buckets], kind="stable")[:max_features]])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + frequencies[buckets]))
        return cls(buckets.astype(np.int32), idf.astype(np.float32))

    @cached_property
    def _bucket_to_column(self) -> Ints:
        """Each bucket's column plus one, or 0 for a bucket outside the vocabulary."""
        columns = np.zeros(BUCKET_COUNT, np.int32)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns

    def transform(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return `(1 + log(count)) * idf`, in rows with an L2 norm of about 1.

        The norm grows with the fourth root of a row's n-gram count. With unit norms, a word would
        have a far larger weight in a short text than in a long one.
        """
        slices = _split_rows(counts.shape[0], counts.nnz, _NONZEROS_PER_CHUNK)
        chunks = map_in_threads(lambda rows: self._transform_rows(counts, rows), slices)
        return _stack_rows(list(chunks))

    def _transform_rows(self, counts: sparse.csr_array, rows: slice) -> sparse.csr_array:
        input_indptr = counts.indptr[rows.start : rows.stop + 1]
        nonzeros = slice(input_indptr[0], input_indptr[-1])
        columns = self._bucket_to_column.take(counts.indices[nonzeros])
        kept = np.flatnonzero(columns != 0)
        columns = columns.take(kept) - 1
        indptr = np.searchsorted(kept, input_indptr - input_indptr[0]).astype(np.int32)
        values = np.log(counts.data[nonzeros].take(kept))
        values += 1
        values *= self.idf.take(columns)
        sizes = np.diff(indptr)
        is_filled = sizes > 0
        norms = np.sqrt(np.add.reduceat(values * values, indptr[:-1][is_filled]))
        sizes = sizes[is_filled]
        target_norms = (np.minimum(sizes / _TYPICAL_NGRAM_COUNT, 4) ** 0.25).astype(np.float32)
        values *= np.repeat(target_norms / norms, sizes)
        return sparse.csr_array((values, columns, indptr), (len(indptr) - 1, len(self.buckets)))


def compute_ngram_overlap(first: sparse.csr_array, second: sparse.csr_array) -> Floats:
    """Return the fraction of each text's n-grams that the other text also has: `(texts, 2)`."""
    shared_counts = np.diff(first.multiply(second).tocsr().indptr)
    sizes = np.stack([np.diff(first.indptr), np.diff(second.indptr)], axis=1)
    return np.asarray(shared_counts[:, None] / np.maximum(sizes, 1))
