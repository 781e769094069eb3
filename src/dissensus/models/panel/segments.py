"""Reducing a text that is much longer than those in training to its decisive segments.

Mean pooling and TF-IDF dilute one sentence in a long text, and a maximum over thousands of tokens
saturates every unit of a head that was trained on dozens. So each short segment is scored alone,
and the strongest segment for each outcome is kept. Their concatenation has the length of a training
text, so the model weighs them as it learned to: it needs no rule about which class prevails.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.corpus import Items
from dissensus.models.serialization import StateDict

MAX_CHARACTERS = 100_000
_MIN_SEGMENT_LENGTH = 130
_MIN_SPLIT_LENGTH = 1500
_MAX_KEPT_SEGMENTS = 3
# Greedy, so each matches up to the last boundary of its kind: a sentence's, and then a word's.
_BOUNDARY_PATTERNS = re.compile(r"(?s).*(?:[.!?؟…]\s|[\n。！？])"), re.compile(r"(?s).*\s")


def select_segments(shares: Floats) -> list[int]:
    """Return the ascending indices of the segments with the highest share of some outcome.

    If there are more than three, those whose share most exceeds the median segment's are kept.

    Example:
        >>> select_segments(np.array([[0.7, 0.3], [0.9, 0.1], [0.8, 0.2], [0.1, 0.9]]))
        [1, 3]
    """
    shares = shares.reshape(len(shares), -1)
    outcomes = np.argsort(np.median(shares, axis=0) - shares.max(axis=0), kind="stable")
    indices = dict.fromkeys(shares.argmax(axis=0)[outcomes].tolist())
    return sorted(list(indices)[:_MAX_KEPT_SEGMENTS])


def split_text(text: str, max_length: int) -> Iterator[str]:
    """Split `text` into segments of at most `max_length` characters, between sentences if possible.

    Example:
        >>> list(split_text("It is late. We should go home now", 20))
        ['It is late. ', 'We should go home ', 'now']
    """
    start = 0
    while len(text) - start > max_length:
        bounds = start + max_length // 4, start + max_length
        match = next(filter(None, (p.match(text, *bounds) for p in _BOUNDARY_PATTERNS)), None)
        end = match.end() if match else start + max_length
        yield text[start:end]
        start = end
    yield text[start:]


def _replace_judged(items: Items, texts: list[str]) -> Items:
    return replace(items, texts=items.texts.with_columns(pl.Series(items.fields[-1], texts)))


@dataclass(frozen=True)
class Segmenter:
    """Splits judged texts of over `split_length` characters into `segment_length` or fewer."""

    split_length: int
    segment_length: int

    @classmethod
    def from_items(cls, items: Items) -> Segmenter:
        """Choose both lengths from those of the training texts."""
        typical, longest = np.quantile(items.judged.str.len_chars().to_numpy(), [0.9, 0.99])
        split_length = min(max(2 * int(longest), _MIN_SPLIT_LENGTH), MAX_CHARACTERS)
        return cls(split_length, max(int(typical) // 2, _MIN_SEGMENT_LENGTH))

    def shorten_items(
        self, items: Items, predict_shares: Callable[[Items], Floats]
    ) -> tuple[Items, Bools]:
        """Replace each long judged text by its selected segments.

        Returns:
            The items, and whether each text was truncated at `MAX_CHARACTERS` first.
        """
        lengths = items.judged.str.len_chars().to_numpy()
        rows, truncated = np.flatnonzero(lengths > self.split_length), lengths > MAX_CHARACTERS
        if not len(rows):
            return items, truncated
        segments = [
            list(split_text(text[:MAX_CHARACTERS], self.segment_length))
            for text in items.judged[rows]
        ]
        counts = list(map(len, segments))
        all_segments = [segment for text in segments for segment in text]
        segment_items = _replace_judged(items.select_rows(np.repeat(rows, counts)), all_segments)
        shares = np.split(predict_shares(segment_items), np.cumsum(counts)[:-1])
        texts = items.judged.to_list()
        for row, text, text_shares in zip(rows, segments, shares, strict=True):
            texts[row] = " ".join(text[index].strip() for index in select_segments(text_shares))
        return _replace_judged(items, texts), truncated

    def to_state(self) -> StateDict:
        return {"split_length": self.split_length, "segment_length": self.segment_length}

    @classmethod
    def from_state(cls, state: StateDict) -> Segmenter:
        return cls(state["split_length"], state["segment_length"])
