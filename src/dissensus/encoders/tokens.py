"""Tokenization, with the same results on versions 0.23 and 1.0 of `tokenizers`."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from dissensus.core.arrays import Bools, Ints
from dissensus.encoders.word_lookup import WordLookup, compute_offsets

# One text, or a pair of the context and the judged text.
type TextInput = str | tuple[str, str]

# Texts are sliced before tokenization, which bounds the cost of a very long one.
MAX_CHARACTERS_PER_TOKEN = 32
# Bounds the memory of the library's encoding objects.
_TEXTS_PER_BATCH = 2048
# `WordLookup` has a fixed cost per call, and version 1.0 of `tokenizers` does not need it.
_MIN_LOOKUP_CHARACTERS = math.inf if hasattr(Tokenizer, "compile") else 8192


class Tokens(NamedTuple):
    """The input of one run of a network, and whether the end of its text was dropped."""

    ids: Ints
    segments: Ints
    truncated: bool


class TokenBatch(NamedTuple):
    """Concatenated token ids. Text `i` has `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[np.int32]
    offsets: Ints
    truncated: Bools


def configure_tokenizer(tokenizer_json: bytes, max_tokens: int, lowercase: bool = False) -> bytes:
    """Return `tokenizer_json` with no padding, truncation at `max_tokens`, and any lowercasing."""
    config = json.loads(tokenizer_json)
    truncation = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
    config |= {"padding": None, "truncation": truncation | {"max_length": max_tokens}}
    if lowercase:
        normalizers = filter(None, [{"type": "Lowercase"}, config["normalizer"]])
        config["normalizer"] = {"type": "Sequence", "normalizers": list(normalizers)}
    return json.dumps(config, ensure_ascii=False, separators=(",", ":")).encode()


def _load_batch_encoder(
    tokenizer_json: bytes, truncate: bool
) -> tuple[Callable[[list[Any]], list[Any]], int]:
    """Return the library's fastest batch function, and the stored truncation length or 0."""
    tokenizer: Any = Tokenizer.from_str(tokenizer_json.decode())
    truncation = tokenizer.truncation
    if hasattr(tokenizer, "compile"):  # Version 1.0. Transformers still requires 0.23.
        tokenizer.padding, tokenizer.truncation = None, truncation if truncate else None
        return tokenizer.compile().encode_batch, truncation.max_length if truncation else 0
    tokenizer.no_padding()
    if not truncate:
        tokenizer.no_truncation()
    return tokenizer.encode_batch_fast, truncation["max_length"] if truncation else 0


def _slice_input(text: TextInput, max_characters: int) -> TextInput:
    if isinstance(text, str):
        return text[:max_characters]
    return text[0][:max_characters], text[1][:max_characters]


class TextTokenizer:
    """A thread-safe tokenizer that adds special tokens and never pads.

    Attributes:
        tokenizer_json: The content of `tokenizer.json`.
        max_tokens: The truncation length stored in it, special tokens included.
        prefix_length: The number of special tokens before a single text.
        suffix_length: The number after it.
        has_text_segments: Whether a single text has any segment but 0.
    """

    def __init__(self, tokenizer_json: bytes) -> None:
        self.tokenizer_json = tokenizer_json
        self._encode_batch, self.max_tokens = _load_batch_encoder(tokenizer_json, truncate=False)
        empty, sample = self._encode_batch(["", "a"])
        special_ids, sample_ids, self.has_text_segments = (
            empty.ids,
            sample.ids,
            any(sample.type_ids),
        )
        self.prefix_length = next(
            (index for index, token in enumerate(special_ids) if token != sample_ids[index]),
            len(special_ids),
        )
        self.suffix_length = len(special_ids) - self.prefix_length
        self._special_ids = np.array(special_ids, np.int32)

    def __reduce__(self) -> tuple[type[TextTokenizer], tuple[bytes]]:
        return TextTokenizer, (self.tokenizer_json,)

    @cached_property
    def _encode_truncated(self) -> Callable[[list[Any]], list[Any]]:
        return _load_batch_encoder(self.tokenizer_json, truncate=True)[0]

    @cached_property
    def _word_lookup(self) -> WordLookup | None:
        return WordLookup.from_config(json.loads(self.tokenizer_json), self._encode_batch)

    def _truncate_sequence(self, values: list[int], max_tokens: int) -> list[int]:
        """Drop the end of a single text, but not the special tokens after it."""
        if len(values) <= max_tokens:
            return values or [0]  # A network needs a token, which some tokenizers omit for "".
        kept_count = max_tokens - self.suffix_length
        return values[:kept_count] + values[len(values) - self.suffix_length :]

    def tokenize_texts(self, texts: Sequence[TextInput], max_text_tokens: int = 0) -> list[Tokens]:
        """Tokenize texts and text pairs.

        Args:
            texts: The inputs. A pair is truncated to `max_tokens`, its longer text first.
            max_text_tokens: The truncation length of single texts. By default, `max_tokens`.
        """
        results = []
        for batch in batched(texts, _TEXTS_PER_BATCH, strict=False):
            limits = [
                (max_text_tokens if isinstance(text, str) else 0) or self.max_tokens
                for text in batch
            ]
            inputs = [
                _slice_input(text, limit * MAX_CHARACTERS_PER_TOKEN)
                for text, limit in zip(batch, limits, strict=True)
            ]
            encodings = self._encode_batch(inputs)
            for text, sliced, limit, encoding in zip(batch, inputs, limits, encodings, strict=True):
                truncated = len(encoding) > limit or sliced != text
                if len(encoding) > limit and not isinstance(text, str):
                    (encoding,) = self._encode_truncated([sliced])
                ids, segments = (
                    np.array(self._truncate_sequence(values, limit), np.int64)
                    for values in (encoding.ids, encoding.type_ids)
                )
                results.append(Tokens(ids, segments, truncated))
        return results

    def count_prefix_tokens(self, prefix: str) -> int:
        """Count the tokens before a text that follows `prefix`, special ones included."""
        return len(self.tokenize_texts([prefix])[0].ids) - self.suffix_length

    def _tokenize_untruncated(self, texts: list[str]) -> tuple[Ints, Ints]:
        """Return the concatenated ids of `texts`, special tokens included, and their lengths."""
        if sum(map(len, texts)) < _MIN_LOOKUP_CHARACTERS or not self._word_lookup:
            rows = [encoding.ids for encoding in self._encode_batch(texts)]
            return np.fromiter(chain.from_iterable(rows), np.int32), np.array(list(map(len, rows)))
        ids, offsets = self._word_lookup.tokenize_texts(texts)
        bounds = np.column_stack([offsets[:-1], offsets[1:]])
        indices = bounds.repeat([self.prefix_length, self.suffix_length], axis=1).ravel()
        ids = np.insert(ids, indices, np.tile(self._special_ids, len(texts)))
        return ids, np.diff(offsets) + len(self._special_ids)

    def tokenize_batch(self, texts: Sequence[str], max_tokens: int) -> TokenBatch:
        """Tokenize single texts into one array, truncating each to `max_tokens`.

        It gives the ids of `tokenize_texts`, with less work per text.
        """
        max_characters = max_tokens * MAX_CHARACTERS_PER_TOKEN
        parts: list[tuple[Ints, Ints]] = [(np.empty(0, np.int32), np.empty(0, np.int64))]
        for batch in batched(texts, _TEXTS_PER_BATCH, strict=False):
            parts.append(self._tokenize_untruncated([text[:max_characters] for text in batch]))
        ids, lengths = map(np.concatenate, zip(*parts, strict=True))
        truncated = np.fromiter(map(len, texts), np.int64, len(texts)) > max_characters
        truncated |= lengths > max_tokens
        if (lengths > max_tokens).any():
            ends = np.cumsum(lengths)
            positions = np.arange(len(ids))
            is_kept = positions < np.repeat(
                ends - lengths + max_tokens - self.suffix_length, lengths
            )
            is_kept |= positions >= np.repeat(ends - self.suffix_length, lengths)
            ids, lengths = ids[is_kept], lengths.clip(max=max_tokens)
        if not lengths.all():  # See `_truncate_sequence`.
            ids, lengths = np.insert(ids, np.cumsum(lengths)[lengths == 0], 0), lengths.clip(1)
        return TokenBatch(ids, compute_offsets(lengths), truncated)
