"""BERT's tokenization, several times as fast as version 0.23 of `tokenizers` computes it.

BERT tokenizes each word independently of its neighbors, and most words are in its vocabulary. So
Polars splits the texts, and the library sees only the distinct words that a look-up does not find.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints

_PUNCTUATION = r"!-/:-@\[-`{-~"
# Only ASCII characters end a word here. The library splits a word at any other separator.
_WORD_PATTERN = rf"[{_PUNCTUATION}]|[^ \t\n\r{_PUNCTUATION}]+"
_ASCII_WORD = re.compile(rf"[{_PUNCTUATION}]|[A-Za-z0-9]+")
_BRACKETED_WORD = re.compile(r"\[[A-Za-z0-9]+\]")


def compute_offsets(lengths: Ints) -> Ints:
    """Return the index at which each of consecutive sequences starts, and then their end."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _is_standard_bert(config: dict[str, Any]) -> bool:
    types = [(config[step] or {}).get("type") for step in ("normalizer", "pre_tokenizer", "model")]
    return types == ["BertNormalizer", "BertPreTokenizer", "WordPiece"] and all(
        _BRACKETED_WORD.fullmatch(token["content"])
        and not (token["normalized"] or token["single_word"])
        for token in config["added_tokens"]
    )


@dataclass(frozen=True, eq=False)
class WordLookup:
    """Gives the library's token ids, without special tokens.

    Attributes:
        encode_batch: The library's batch function.
        word_to_id: The ASCII words that are one token.
        pattern: Matches an added token, such as `[SEP]`, or a word.
        lowercase: Whether the tokenizer is uncased.
    """

    encode_batch: Callable[..., list[Any]]
    word_to_id: dict[str, int]
    pattern: str
    lowercase: bool

    @classmethod
    def from_config(
        cls, config: dict[str, Any], encode_batch: Callable[..., list[Any]]
    ) -> WordLookup | None:
        """Return the look-up for a parsed `tokenizer.json`, or None if it is not BERT's."""
        if not _is_standard_bert(config):
            return None
        model = config["model"]
        word_to_id = {
            word: token_id
            for word, token_id in model["vocab"].items()
            if _ASCII_WORD.fullmatch(word) and len(word) <= model["max_input_chars_per_word"]
        }
        added = [re.escape(token["content"]) for token in config["added_tokens"]]
        pattern = "|".join([*added, _WORD_PATTERN])
        return cls(encode_batch, word_to_id, pattern, config["normalizer"]["lowercase"])

    def _tokenize_words(self, words: pl.Series) -> tuple[Ints, Ints]:
        """Return the concatenated ids of `words`, and their offsets."""
        keys = (words.str.to_lowercase() if self.lowercase else words).to_list()
        word_ids = np.fromiter(map(self.word_to_id.get, keys, repeat(-1)), np.int32, len(keys))
        is_missing, lengths = word_ids < 0, np.ones(len(keys), np.int64)
        encodings = self.encode_batch(words.filter(is_missing).to_list(), add_special_tokens=False)
        rows = [encoding.ids for encoding in encodings]
        lengths[is_missing] = list(map(len, rows))
        ids = np.repeat(word_ids, lengths)
        ids[ids < 0] = np.fromiter(chain.from_iterable(rows), np.int32)
        return ids, compute_offsets(lengths)

    def tokenize_texts(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """Return the concatenated ids of `texts`, and their offsets."""
        word_lists = pl.Series("word", texts, pl.String).str.extract_all(self.pattern)
        words = word_lists.explode().drop_nulls().to_frame()
        distinct = words.unique().with_row_index()
        indices = words.join(distinct, "word", "left", maintain_order="left")["index"].to_numpy()
        distinct_ids, distinct_offsets = self._tokenize_words(distinct["word"])
        lengths = np.diff(distinct_offsets)[indices]
        offsets = compute_offsets(lengths)
        shifts = np.repeat(distinct_offsets[indices] - offsets[:-1], lengths)
        ids = distinct_ids[shifts + np.arange(offsets[-1])]
        return ids, offsets[compute_offsets(word_lists.list.len().to_numpy())]
