"""MIND's hashtag disagreement score (section 4.2 of its paper).

A hashtag's score is the mean, over its occurrences in training, of `(A+ - A-) / A`: the item's
votes for the second class minus those for the first, divided by its vote count. A text's score is
the mean over its distinct hashtags, with 0 for an unseen one, and 0 if it has none.

A training item's own votes enter its score, so this feature leaks: only MIND may use it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus.items import hash_text_rows

# A letter is required, so that "#1" and "&#39;" are not hashtags.
_HASHTAG = r"#\w*\p{L}\w*"


def _find_hashtags(texts: pl.Series) -> tuple[Ints, NDArray[np.uint64]]:
    """Return the row index and the case-insensitive hash of every hashtag in `texts`."""
    tags_by_text = texts.str.extract_all(_HASHTAG).to_list()
    rows = np.repeat(np.arange(len(tags_by_text)), [len(tags) for tags in tags_by_text])
    return rows, hash_text_rows([tag] for tags in tags_by_text for tag in tags)


@dataclass(frozen=True, eq=False)
class HashtagScores:
    """The sorted `hashes` of the training hashtags, and their `scores` from -1 to 1.

    Example:
        >>> scores = HashtagScores.fit(pl.Series(["#rain", "#sun"]), np.array([1.0, 0.25]))
        >>> scores.transform(pl.Series(["#Sun", "no tags"])).tolist()
        [[-0.5], [0.0]]
    """

    hashes: NDArray[np.uint64]
    scores: Floats

    @classmethod
    def fit(cls, texts: pl.Series, positive_shares: Floats) -> Self:
        """Score the hashtags of `texts`, given each text's share of votes for the second class."""
        rows, tag_hashes = _find_hashtags(texts)
        hashes, inverse, counts = np.unique(tag_hashes, return_inverse=True, return_counts=True)
        return cls(hashes, np.bincount(inverse, 2 * positive_shares[rows] - 1) / counts)

    def transform(self, texts: pl.Series) -> Floats:
        """Return the score of each text, with shape `(texts, 1)`."""
        rows, tag_hashes = _find_hashtags(texts)
        distinct = pl.DataFrame({"row": rows, "hash": tag_hashes}).unique(maintain_order=True)
        rows, tag_hashes = distinct["row"].to_numpy(), distinct["hash"].to_numpy()
        is_known = np.isin(tag_hashes, self.hashes)
        scores = self.scores[np.searchsorted(self.hashes, tag_hashes[is_known])]
        totals = np.bincount(rows[is_known], scores, minlength=len(texts))
        return (totals / np.bincount(rows, minlength=len(texts)).clip(1))[:, None]
