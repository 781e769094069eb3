"""Detection of texts in another language by its frequent words.

A small corpus has too few 5-grams to separate its own language from others in the same script. A
text's foreign word count is its number of words that are frequent only in languages absent from
training, minus its number of words that are frequent only in training or in its languages. A letter
beyond ASCII counts as a foreign word if its script is rare in training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Bools, Ints
from dissensus.corpus.shingles import Hashes, ItemShingles, ShingleBatch, iter_shingle_batches
from dissensus.features.frequent_words import FREQUENT_WORDS

_HASH_BITS = 20
_MIN_LANGUAGE_SHARE = 0.05
_MIN_WORD_SHARE, _MIN_WORD_TEXT_COUNT = 0.01, 3
_MAX_FLAGGED_SHARE = 0.015
# The first and last code point of each range of lower-case letters.
_SCRIPT_RANGES = {
    "accented Latin": (0x00E0, 0x017E),
    "Greek": (0x0370, 0x03FF),
    "Cyrillic": (0x0400, 0x052F),
    "Armenian and Hebrew": (0x0530, 0x05FF),
    "Arabic": (0x0600, 0x06FF),
    "South and Southeast Asian, Georgian and Ethiopic": (0x0900, 0x17FF),
    "Chinese, Japanese and Korean": (0x3040, 0xD7FF),
}


def _hash_words(batch: ShingleBatch) -> tuple[Hashes, Ints]:
    """Return the hash bucket of each word, and the index of each text's first bucket."""
    hashes, starts = batch.hash_words()
    return hashes >> np.uint32(32 - _HASH_BITS), starts


@cache
def _hash_frequent_words() -> list[Hashes]:
    """Return each language's word buckets. All include the bucket of the empty word."""
    return [
        np.unique(np.concatenate([_hash_words(batch)[0] for batch in iter_shingle_batches(words)]))
        for words in FREQUENT_WORDS.values()
    ]


def _build_table(buckets: Hashes, weights: NDArray[np.int8] | int) -> NDArray[np.int8]:
    table = np.zeros(1 << _HASH_BITS, np.int8)
    table[buckets] = weights
    return table


def _sum_weights(table: NDArray[np.int8], words: Sequence[tuple[Hashes, Ints]]) -> Ints:
    """Sum `table` over the words of each text, given the batches from `_hash_words`."""
    return np.concatenate(
        [np.add.reduceat(table.take(buckets), starts, dtype=np.int32) for buckets, starts in words]
    )


def _count_letters(batches: Sequence[ShingleBatch], scripts: Ints) -> Ints:
    """Count each text's letters in `scripts`, which are ascending ranges of code points."""
    bounds, counts = (scripts + np.array([0, 1])).ravel(), []
    for batch in batches:
        indices = np.flatnonzero(batch.codes > 0x7F)
        # A code point is inside a range if an odd number of bounds are at most it.
        indices = indices[np.searchsorted(bounds, batch.codes[indices], side="right") % 2 == 1]
        counts.append(np.diff(np.searchsorted(indices, batch.starts), append=len(indices)))
    return np.concatenate(counts)


def _find_training_vocabulary(words: Sequence[tuple[Hashes, Ints]]) -> tuple[Bools, Bools]:
    """Return which languages occur in one field's texts, and which buckets are frequent in them."""
    hits = np.stack(
        [_sum_weights(_build_table(buckets, 1), words) for buckets in _hash_frequent_words()]
    )
    # A text is in the language that has most of its words, unless there is a tie.
    is_best = hits == hits.max(axis=0)
    has_language = (is_best & (is_best.sum(axis=0) == 1)).mean(axis=1) >= _MIN_LANGUAGE_SHARE
    text_counts = np.zeros(1 << _HASH_BITS, np.int32)
    for buckets, starts in words:
        rows = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(buckets)))
        np.add.at(text_counts, np.unique(rows << _HASH_BITS | buckets) % len(text_counts), 1)
    return has_language, text_counts >= max(_MIN_WORD_SHARE * hits.shape[1], _MIN_WORD_TEXT_COUNT)


@dataclass(frozen=True, eq=False)
class ForeignWordDetector:
    """Flags the items of which some field has a foreign word count over `max_count`.

    Attributes:
        buckets: The hash buckets of the words that are counted.
        weights: For each bucket, 1 for a foreign word and -1 for a familiar one.
        rare_scripts: The first and last code point of each script whose letters are counted.
        max_count: The lowest count, from 0, that flags about 1.5% of the training items at most.
    """

    buckets: Hashes
    weights: NDArray[np.int8]
    rare_scripts: Ints
    max_count: int = 0

    @classmethod
    def fit(cls, shingles: ItemShingles) -> ForeignWordDetector:
        """Find the languages and the frequent words of the training items, given their `shingles`.

        Example:
            >>> def hash_texts(*texts):
            ...     return {"judged": list(iter_shingle_batches(texts))}
            >>> detector = ForeignWordDetector.fit(hash_texts("What is this?", "Thank you"))
            >>> shingles = hash_texts("¿Qué es eso?", "Die in peace with it")
            >>> detector.detect_foreign_items(shingles).tolist()
            [True, False]
        """
        fields = [list(map(_hash_words, batches)) for batches in shingles.values()]
        languages, frequent_words = zip(*map(_find_training_vocabulary, fields), strict=True)
        is_familiar, is_foreign = np.any(frequent_words, axis=0), np.zeros(1 << _HASH_BITS, bool)
        for buckets, is_known in zip(
            _hash_frequent_words(), np.any(languages, axis=0), strict=True
        ):
            (is_familiar if is_known else is_foreign)[buckets] = True
        table = is_foreign.astype(np.int8) - is_familiar
        scripts = np.array(list(_SCRIPT_RANGES.values()))
        script_shares = [
            max((_count_letters(batches, script[None]) > 0).mean() for batches in shingles.values())
            for script in scripts
        ]
        buckets = np.flatnonzero(table).astype(np.uint32)
        detector = cls(
            buckets, table[buckets], scripts[np.less(script_shares, _MIN_LANGUAGE_SHARE)]
        )
        counts = np.sort(detector._count_foreign_words(shingles))[::-1]
        # Two standard errors, so that a few foreign texts in a small corpus do not raise the limit.
        expected_count = _MAX_FLAGGED_SHARE * len(counts)
        max_count = max(int(counts[int(expected_count + 2 * np.sqrt(expected_count))]), 0)
        return replace(detector, max_count=max_count)

    @cached_property
    def _table(self) -> NDArray[np.int8]:
        return _build_table(self.buckets, self.weights)

    def _count_foreign_words(self, shingles: ItemShingles) -> Ints:
        counts = [
            _sum_weights(self._table, list(map(_hash_words, batches)))
            + _count_letters(batches, self.rare_scripts)
            for batches in shingles.values()
        ]
        return np.asarray(np.max(counts, axis=0))

    def detect_foreign_items(self, shingles: ItemShingles) -> Bools:
        """Test whether each item, given its `shingles`, has a field in another language."""
        return self._count_foreign_words(shingles) > self.max_count

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays to store, by key."""
        return {
            "foreign_words.buckets": self.buckets,
            "foreign_words.weights": self.weights,
            "foreign_words.rare_scripts": self.rare_scripts,
            "foreign_words.max_count": np.array([self.max_count]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> ForeignWordDetector:
        """Restore the detector that `to_arrays` stored."""
        return cls(
            arrays["foreign_words.buckets"],
            arrays["foreign_words.weights"],
            arrays["foreign_words.rare_scripts"],
            arrays["foreign_words.max_count"].item(),
        )
