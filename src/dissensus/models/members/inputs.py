"""The items and encoders that members read, with intermediate results computed once."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, cast

import numpy as np
import polars as pl
from scipy import sparse

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Items
from dissensus.encoders.feature_cache import encode_cached
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.settings import MAX_TEXT_CHARACTERS
from dissensus.encoders.tokens import TextInput
from dissensus.features.hashtag_splitting import split_hashtags
from dissensus.features.ngrams import MAX_CHARACTERS, count_ngrams

# The judged text, its context, (context, judged), or (judged, context). The values are stored.
type TextSelector = Literal["judged", "context", "pair", "reversed"]

_ITEM_OVERHEAD_CHARACTERS = 128


def split_by_total(sizes: Ints, chunk_size: int) -> list[slice]:
    """Return consecutive slices, each of whose `sizes` but the last sum to under `chunk_size`."""
    chunk_indices = (np.cumsum(sizes, dtype=np.int64) - sizes) // chunk_size
    starts = np.flatnonzero(np.diff(chunk_indices, prepend=-1)).tolist()
    return [slice(*bounds) for bounds in pairwise([*starts, len(sizes)])]


def count_characters(items: Items) -> Ints:
    """Return the total length of each item's texts."""
    lengths = [column.str.len_chars().to_numpy() for column in items.texts.iter_columns()]
    return np.asarray(np.sum(lengths, axis=0, dtype=np.int64))


def split_into_chunks(items: Items, character_count: int) -> list[slice]:
    """Return slices of `items` with about `character_count` characters, to bound the memory."""
    return split_by_total(count_characters(items) + _ITEM_OVERHEAD_CHARACTERS, character_count)


def _preprocess_texts(texts: pl.Series, max_characters: int = MAX_TEXT_CHARACTERS) -> list[str]:
    return [split_hashtags(text) for text in texts.str.slice(0, max_characters).to_list()]


def get_text_inputs(items: Items, selector: TextSelector) -> Sequence[TextInput]:
    """Return the selected text or text pair of each item. Without context, the judged text."""
    if selector == "judged" or len(items.fields) == 1:
        return _preprocess_texts(items.judged)
    context = _preprocess_texts(items.context)
    if selector == "context":
        return context
    judged = _preprocess_texts(items.judged)
    first, second = (context, judged) if selector == "pair" else (judged, context)
    return list(zip(first, second, strict=True))


@dataclass(frozen=True, eq=False)
class MemberInputs:
    """A batch of items, shared by all the members that are fitted on it or predict it.

    Attributes:
        items: The items.
        encoders: The model's encoders, by key.
        use_disk_cache: Keep encoder features on disk too. Fitting does, and prediction does not.
    """

    items: Items
    encoders: Mapping[str, Encoder] = field(default_factory=dict)
    use_disk_cache: bool = False
    _cache: dict[tuple[str | None, Hashable], Any] = field(default_factory=dict)
    _truncation_masks: dict[str, Bools] = field(default_factory=dict)

    @property
    def truncated(self) -> Bools:
        """Whether each item has been truncated by any of `encoders` so far."""
        masks = self._truncation_masks.values()
        return np.asarray(np.any([np.zeros(len(self.items), bool), *masks], 0))

    def record_truncation(
        self, encoder_key: str, truncated: Bools, rows: Ints | slice = slice(None)
    ) -> None:
        """Record which of the items at `rows` the encoder truncated."""
        mask = np.zeros(len(self.items), bool)
        mask[rows] = truncated
        self._truncation_masks[encoder_key] = mask | self._truncation_masks.get(encoder_key, False)

    def merge_truncation(self, rows: Ints, subset: MemberInputs) -> None:
        """Record what each encoder truncated in `subset`, which is `select_rows(rows)`."""
        for encoder_key, truncated in subset._truncation_masks.items():
            self.record_truncation(encoder_key, truncated, rows)

    def replace_encoders(self, encoders: Mapping[str, Encoder]) -> MemberInputs:
        """Return a copy with `encoders`, without the results of removed or replaced encoders."""
        unchanged = {None, *(key for key in encoders if encoders[key] is self.encoders.get(key))}
        cache = {key: value for key, value in self._cache.items() if key[0] in unchanged}
        masks = {key: mask for key, mask in self._truncation_masks.items() if key in encoders}
        return replace(self, encoders=encoders, _cache=cache, _truncation_masks=masks)

    def select_rows(self, rows: Ints) -> MemberInputs:
        """Return the inputs of the ascending `rows`, with their cached features and n-grams."""
        is_whole = len(rows) == len(self.items)
        cache = {
            key: value if is_whole else value[rows]
            for key, value in self._cache.items()
            if isinstance(value, np.ndarray | sparse.csr_array)
        }
        return MemberInputs(self.items.select_rows(rows), self.encoders, _cache=cache)

    def set_features(self, encoder_key: str, features: Mapping[TextSelector, Floats]) -> None:
        """Cache pooled states that were computed elsewhere, as the result of `encode_texts`."""
        for selector, matrix in features.items():
            self._cache[encoder_key, ("features", selector)] = matrix

    def has_features(self, encoder_key: str) -> bool:
        return any(key == encoder_key for key, _ in self._cache)

    def get_or_compute[T](
        self, encoder_key: str | None, key: Hashable, compute: Callable[[], T]
    ) -> T:
        """Memoize `compute()` under `key`, until the encoder `encoder_key` is removed."""
        if (encoder_key, key) not in self._cache:
            self._cache[encoder_key, key] = compute()
        return cast("T", self._cache[encoder_key, key])

    def _get_texts(self, selector: TextSelector) -> Sequence[TextInput]:
        """Memoize `get_text_inputs` in prediction. A fit would hold a copy of the whole corpus."""
        compute = partial(get_text_inputs, self.items, selector)
        return (
            compute()
            if self.use_disk_cache
            else self.get_or_compute(None, ("texts", selector), compute)
        )

    def encode_texts(self, encoder_key: str, selector: TextSelector) -> Floats:
        """Return the encoder's features for the selected texts, `(items, features)`."""

        def compute_features() -> Floats:
            encoder, texts = self.encoders[encoder_key], self._get_texts(selector)
            if self.use_disk_cache:
                encoded = encode_cached(encoder, texts, "Encoding")
            else:
                encoded = encoder.encode(texts, "Encoding")
            self.record_truncation(encoder_key, encoded.truncated)
            return encoded.features

        return self.get_or_compute(encoder_key, ("features", selector), compute_features)

    def _split_features(self, encoder_key: str, selector: TextSelector) -> tuple[Floats, Floats]:
        encoder, features = self.encoders[encoder_key], self.encode_texts(encoder_key, selector)
        layer_count = encoder.pooled_count
        # A graph that exposes no token states has a `hidden_size` of 0, and only pooled features.
        means, others = np.hsplit(features, [layer_count * encoder.hidden_size or encoder.width])
        return means.reshape(len(features), layer_count, -1), others

    def get_pooled_layers(self, encoder_key: str, selector: TextSelector) -> Floats:
        """Return the means over tokens, `(items, layers, hidden size)`, the deepest layer first."""
        return self._split_features(encoder_key, selector)[0]

    def get_learned_features(self, encoder_key: str, selector: TextSelector) -> Floats:
        """Return the features of each `Branch`, and then those of each `TokenProjection`."""
        return self._split_features(encoder_key, selector)[1]

    def count_ngrams(self, selector: TextSelector) -> sparse.csr_array:
        """Return the hashed n-gram counts of the `judged` or `context` texts."""

        def compute_counts() -> sparse.csr_array:
            texts = self.items.context if selector == "context" else self.items.judged
            is_sliced = (texts.str.len_chars() > MAX_CHARACTERS).any()
            strings = (
                _preprocess_texts(texts, MAX_CHARACTERS) if is_sliced else self._get_texts(selector)
            )
            return count_ngrams(pl.Series(strings, dtype=pl.String))

        return self.get_or_compute(None, ("ngrams", selector), compute_counts)
