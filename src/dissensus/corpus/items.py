"""The items that are annotated, with or without votes."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Ints


def hash_text_rows(rows: Iterable[Sequence[str]]) -> NDArray[np.uint64]:
    """Hash rows of texts, ignoring letter case, whitespace and empty fields.

    Saved models store these hashes, so the function must not change.

    Args:
        rows: The text fields of each row.

    Returns:
        A 64-bit BLAKE2b hash of each row.

    Example:
        >>> first, second = hash_text_rows([["Good  day"], ["good day"]])
        >>> bool(first == second)
        True
    """

    def hash_row(row: Sequence[str]) -> bytes:
        fields = (" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in row)
        return hashlib.blake2b("\n".join(filter(None, fields)).encode(), digest_size=8).digest()

    return np.frombuffer(b"".join(map(hash_row, rows)), dtype="<u8")


def _join_columns(texts: pl.DataFrame) -> pl.Series:
    nonempty = pl.all().replace("", None)
    return texts.select(pl.concat_str(nonempty, separator=" ", ignore_nulls=True)).to_series()


@dataclass(frozen=True, eq=False)
class Items:
    """A table with one row per item.

    Attributes:
        ids: The item ids, as strings in the source's spelling.
        texts: One string column per field, in reading order and without nulls. The last column is
            the judged text, and the others are context. It has no columns if there are only votes.
        attributes: Other columns of the source.
        panels: The list of annotator ids of each item, if the source names them.
        panel_sizes: The number of annotators of each item, or 0 if it is unknown.
        annotators: The attributes of the annotators in `panels`, as in `Corpus.annotators`.
        split_groups: A string per item, or null. Items with equal values stay on one side of every
            split and fold.
        side_inputs: A model's inputs besides the text. See `models.side_inputs`.
    """

    ids: pl.Series
    texts: pl.DataFrame
    attributes: pl.DataFrame | None = None
    panels: pl.Series | None = None
    panel_sizes: Ints | None = None
    annotators: pl.DataFrame | None = None
    split_groups: pl.Series | None = None
    side_inputs: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.texts.columns)

    @property
    def judged(self) -> pl.Series:
        return self.texts.to_series(self.texts.width - 1)

    @property
    def context(self) -> pl.Series:
        """The fields before the judged text, as one text."""
        return _join_columns(self.texts[:, :-1])

    def get_judged_and_context(self) -> dict[str, pl.Series]:
        """Return the `judged` texts, and their `context` if there are several fields."""
        return {"judged": self.judged} | ({"context": self.context} if len(self.fields) > 1 else {})

    def join_texts(self) -> pl.Series:
        """Concatenate the fields of each item in reading order."""
        return _join_columns(self.texts)

    def compute_fingerprints(self) -> NDArray[np.uint64]:
        """Return a hash of each item's fields, which is equal for exact duplicates."""
        return hash_text_rows(self.texts.iter_rows())

    def drop_panels(self) -> Items:
        """Return the items with their panel sizes but without annotator ids."""
        return replace(self, panels=None)

    def select_rows(self, rows: Ints) -> Items:
        """Return the items at the indices `rows`, in that order."""
        return replace(
            self,
            ids=self.ids[rows],
            texts=self.texts[rows] if self.texts.width else self.texts,
            attributes=None if self.attributes is None else self.attributes[rows],
            panels=None if self.panels is None else self.panels[rows],
            panel_sizes=None if self.panel_sizes is None else self.panel_sizes[rows],
            split_groups=None if self.split_groups is None else self.split_groups[rows],
            side_inputs=None if self.side_inputs is None else self.side_inputs[rows],
        )
