"""A corpus's votes as the arrays that the agreement functions take, and Dawid-Skene on them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.agreement.dawid_skene import dawid_skene
from dissensus.agreement.vote_index import VoteIndex
from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Items, Scale

# The confusion matrices hold this many numbers at most: 10,000 annotators using 50 classes each.
_MAX_CONFUSION_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class VoteArrays:
    """Votes with annotator ids replaced by indices.

    Attributes:
        items: What was judged.
        scale: What the votes are on.
        names: The annotators in sorted order. Votes without an id share the next index.
        vote_index: Each vote's item and annotator.
        outcomes: Each vote's answers, `(votes, questions)`.
        counts: `(items, questions, outcomes)`.
    """

    items: Items
    scale: Scale
    names: pl.Series
    vote_index: VoteIndex
    outcomes: Ints
    counts: Floats

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> VoteArrays:
        annotators = corpus.votes["annotator"]
        names = annotators.unique().drop_nulls().sort()
        indices = annotators.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names))
        vote_index = VoteIndex(
            item=corpus.votes["item"].to_numpy().astype(np.int64),
            annotator=indices.to_numpy(writable=True),
            annotator_count=len(names) + annotators.has_nulls(),
        )
        outcomes = corpus.question.get_outcomes()
        return cls(corpus.items, corpus.scale, names, vote_index, outcomes, corpus.count_votes())

    def select_comparable_votes(self) -> VoteArrays:
        """The votes that have another on the same item."""
        kept = self.vote_index.other_vote_counts > 0
        if kept.all():
            return self
        return replace(
            self, vote_index=self.vote_index.select_votes(kept), outcomes=self.outcomes[kept]
        )


def estimate_dawid_skene(arrays: VoteArrays, known_labels: Ints | None = None) -> Floats:
    """Return the posterior as blocks. `known_labels` is `(items, questions)`, -1 where unknown."""
    estimates = [
        dawid_skene(
            arrays.vote_index,
            answers,
            arrays.scale.block_shape[1],
            known_classes=None if known_labels is None else known_labels[:, question],
        )
        for question, answers in enumerate(arrays.outcomes.T)
    ]
    # Rounded, so that the order of the rows can't break a tie.
    return np.stack(estimates, axis=1).round(9)


def get_dawid_skene_skip_reason(arrays: VoteArrays) -> str | None:
    """Return why Dawid-Skene can't be estimated on these votes, or None if it can."""
    if arrays.names.is_empty():
        return "it weighs each annotator's votes, and these have no annotator ids"
    classes = arrays.scale.block_shape[1]
    if (
        min(arrays.vote_index.annotator_count * classes, len(arrays.outcomes)) * classes
        > _MAX_CONFUSION_CELLS
    ):
        return f"{classes:,} classes are too many for so many annotators. Merge some with --map"
    return None
