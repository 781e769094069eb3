"""From items to the texts and the sentence embeddings that MIND reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.corpus import Items
from dissensus.encoders.protocol import EncodedTexts
from dissensus.models.config import TextFields
from dissensus.models.text_fields import select_text_fields

type EncodeFunction = Callable[[Sequence[str]], EncodedTexts]


@dataclass(frozen=True)
class TextReader:
    """Joins the `text_fields` of each item into one text.

    Attributes:
        text_fields: The fields to read.
        keeps_judged_text: Encode the fields of an item that exceeds the encoder's limit in reverse
            order, so that truncation drops the oldest context. False in older saved models.
    """

    text_fields: TextFields
    keeps_judged_text: bool = True

    def join_texts(self, items: Items) -> pl.Series:
        """Return the untruncated text of each item, in reading order."""
        return select_text_fields(items, self.text_fields).join_texts()

    def encode_items(self, items: Items, encode_texts: EncodeFunction) -> EncodedTexts:
        """Return the embedding of each item, computed by `encode_texts`."""
        items = select_text_fields(items, self.text_fields)
        encoded = encode_texts(items.join_texts().to_list())
        if self.keeps_judged_text and len(items.fields) > 1 and encoded.truncated.any():
            rows = np.flatnonzero(encoded.truncated)
            reversed_items = replace(items, texts=items.texts[:, ::-1]).select_rows(rows)
            encoded.features[rows] = encode_texts(reversed_items.join_texts().to_list()).features
        return encoded
