"""Detection of texts that are unlike the training texts, such as those in another language.

With `c(g)` the number of occurrences of the character 5-gram `g` in the training texts, a text
with the 5-grams `g_1 .. g_n` has the score `sum(log(1 + c(g_i)) - m) / (n + 3)`, where `m` is the
mean of that logarithm over held-out texts. The 3 shrinks the scores of short texts, which are
noisy. The threshold is an order statistic of the cross-validated scores of the training items:
a conformal outlier test with training-conditional coverage (Vovk, 2012; Bates et al., 2023).
A text that `ForeignWordDetector` flags scores -inf, and counts towards the false positive rate.

It uses no encoder, so it is the same for every method and preset. Saved models store its counts,
so the score is part of the model format.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Items, assign_text_groups
from dissensus.corpus.shingles import ItemShingles, ShingleBatch, compute_item_shingles
from dissensus.features.foreign_words import ForeignWordDetector

MAX_FALSE_POSITIVE_RATE = 0.04
DRIFT_QUANTILE = 0.1
_TARGET_FALSE_POSITIVE_RATE = 0.025
_CONFIDENCE = 0.9
_MIN_ITEM_COUNT = 25  # With fewer, even the lowest score is above over 4% of new texts.
_MAX_ITEM_COUNT = 10_000
_FOLD_COUNT = 10
_MAX_CHARACTER_COUNT = 20_000_000
_HASH_BITS = 19
_SHRINKAGE = 3
_MAX_RARE_WORDLESS_SHARE = 0.005


def _concat_buckets(batches: Sequence[ShingleBatch]) -> tuple[Ints, Ints]:
    """Return the hash bucket of every 5-gram, and the number of 5-grams of each text."""
    buckets = np.concatenate([batch.hashes for batch in batches]) >> np.uint32(32 - _HASH_BITS)
    return buckets, np.concatenate([batch.lengths for batch in batches])


def _compute_log_counts(counts: Ints) -> NDArray[np.uint8]:
    """Quantize `log(1 + counts)` to a byte, so that the table is small and sums are exact."""
    return np.minimum(np.log1p(counts, dtype=np.float32) * 16, 255).astype(np.uint8)


def _sum_log_counts(log_counts: NDArray[np.uint8], buckets: Ints, lengths: Ints) -> Ints:
    """Sum over each text's n-grams except the first, which is a space in every text."""
    values, starts = log_counts.take(buckets), np.cumsum(lengths) - lengths
    values[starts] = 0
    return np.add.reduceat(values, starts, dtype=np.int32)


def _select_threshold_index(score_count: int) -> int:
    """Return the index of the sorted score to use as the threshold.

    The false positive rate at index `k` has the distribution `Beta(k + 1, score_count - k)`. It is
    at most 4% with 90% confidence, given 57 scores or more.
    """
    from scipy.special import bdtr  # Slow to import, and prediction does not need it.

    indices = np.arange(int(_TARGET_FALSE_POSITIVE_RATE * score_count) + 1)
    is_safe = bdtr(indices, score_count, MAX_FALSE_POSITIVE_RATE) <= 1 - _CONFIDENCE
    return max(int(is_safe.sum()) - 1, 0)


@dataclass(frozen=True, eq=False)
class OutOfDistributionDetector:
    """Scores how much an item resembles the training items. Lower scores are less typical.

    Attributes:
        log_counts: `16 log(1 + c)` for each hash bucket of 5-grams.
        means: The held-out mean of `log_counts`, for the judged text and for any context.
        threshold: Items with a lower score are out of distribution.
        drift_threshold: The score that 10% of the held-out items are below.
        wordless_score: The score of a judged text of only links, mentions and punctuation.
        foreign_words: Flags other languages, however few the training items are.
    """

    log_counts: NDArray[np.uint8]
    means: Floats
    threshold: float
    drift_threshold: float
    wordless_score: float
    foreign_words: ForeignWordDetector

    @classmethod
    def fit(cls, items: Items) -> OutOfDistributionDetector | None:
        """Count the n-grams of `items`, and set the threshold by cross-validation.

        Args:
            items: The training items, of which at most 10,000 are used.

        Returns:
            The detector, or None if there are fewer than 25 distinct items.

        Example:
            >>> import polars as pl
            >>> items = dissensus.read("examples/comments.csv").items
            >>> detector = OutOfDistributionDetector.fit(items)
            >>> texts = pl.Series("text", ["Thanks for the update.", "Das stimmt überhaupt nicht"])
            >>> scores = detector.score_items(compute_item_shingles(Items(texts, texts.to_frame())))
            >>> (scores < detector.threshold).tolist()
            [False, True]
        """
        # Sorting by hash draws a sample of distinct items that is independent of the row order.
        mean_length = items.join_texts().str.len_chars().to_numpy().mean()
        sample_size = int(np.clip(_MAX_CHARACTER_COUNT / (mean_length + 1), 500, _MAX_ITEM_COUNT))
        rows = np.unique(items.compute_fingerprints(), return_index=True)[1][:sample_size]
        items = items.select_rows(rows[~find_empty_texts(items)[rows]])
        groups = assign_text_groups(Items(items.ids, items.texts))
        if len(items) < _MIN_ITEM_COUNT or groups.max() == 0:
            return None
        shingles = compute_item_shingles(items)
        fields = [_concat_buckets(batches) for batches in shingles.values()]
        folds = groups % _FOLD_COUNT

        def count_ngrams(is_selected: Bools) -> Ints:
            selected = [buckets[np.repeat(is_selected, lengths)] for buckets, lengths in fields]
            return np.bincount(np.concatenate(selected), minlength=1 << _HASH_BITS)

        counts = count_ngrams(np.ones(len(items), bool))
        sums = np.empty((len(fields), len(items)), np.int64)
        for fold in range(_FOLD_COUNT):
            in_fold = folds == fold
            log_counts = _compute_log_counts(counts - count_ngrams(in_fold))
            for field_sums, field in zip(sums, fields, strict=True):
                field_sums[in_fold] = _sum_log_counts(log_counts, *field)[in_fold]
        lengths = np.stack([lengths for _, lengths in fields])
        means = sums.sum(axis=1) / np.maximum((lengths - 1).sum(axis=1), 1)
        is_wordless = lengths[0] == 1
        wordless_score = -np.inf if is_wordless.mean() <= _MAX_RARE_WORDLESS_SHARE else 0.0
        foreign_words = ForeignWordDetector.fit(shingles)
        scores = _combine_fields(sums, lengths, means, wordless_score)
        scores[foreign_words.detect_foreign_items(shingles)] = -np.inf
        # A threshold of -inf would flag nothing.
        scores = np.sort(np.maximum(scores, scores[np.isfinite(scores)].min()))
        return cls(
            _compute_log_counts(counts),
            means,
            float(scores[_select_threshold_index(len(scores))]),
            float(scores[int(DRIFT_QUANTILE * len(scores))]),
            wordless_score,
            foreign_words,
        )

    def score_items(self, shingles: ItemShingles) -> Floats:
        """Score each item, given its `shingles`: the lower of its judged text and its context."""
        fields = [_concat_buckets(batches) for batches in shingles.values()]
        sums = np.stack([_sum_log_counts(self.log_counts, *field) for field in fields])
        lengths = np.stack([lengths for _, lengths in fields])
        scores = _combine_fields(sums, lengths, self.means, self.wordless_score)
        return np.where(self.foreign_words.detect_foreign_items(shingles), -np.inf, scores)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays to store, by key."""
        return {
            "out_of_distribution.log_counts": self.log_counts,
            "out_of_distribution.means": self.means,
            "out_of_distribution.threshold": np.array([self.threshold]),
            "out_of_distribution.drift_threshold": np.array([self.drift_threshold]),
            "out_of_distribution.wordless_score": np.array([self.wordless_score]),
            **self.foreign_words.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> OutOfDistributionDetector | None:
        """Restore the detector that `to_arrays` stored, or return None if `arrays` has none."""
        if "foreign_words.rare_scripts" not in arrays:
            return None
        return cls(
            arrays["out_of_distribution.log_counts"],
            arrays["out_of_distribution.means"],
            arrays["out_of_distribution.threshold"].item(),
            arrays["out_of_distribution.drift_threshold"].item(),
            arrays["out_of_distribution.wordless_score"].item(),
            ForeignWordDetector.from_arrays(arrays),
        )


def _combine_fields(sums: Ints, lengths: Ints, means: Floats, wordless_score: float) -> Floats:
    """Compute the items' scores from `sums` and `lengths`, which have a row per field."""
    scores = (sums - means[:, None] * (lengths - 1)) / (lengths - 1 + _SHRINKAGE)
    return np.where(lengths[0] == 1, wordless_score, scores.min(axis=0))


def find_empty_texts(items: Items) -> Bools:
    """Test whether each item's judged text is empty or only whitespace."""
    return np.array([not text or text.isspace() for text in items.judged.to_list()], bool)
