"""Choosing the voted items to show a language model beside each item."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.parallel import split_into_slices
from dissensus.corpus import Corpus, Items, Question, assign_text_groups
from dissensus.corpus.combine import concat_items
from dissensus.features.ngrams import MAX_CHARACTERS, TfIdf, count_ngrams
from dissensus.models.linear.targets import TrainingTargets

_MAX_NGRAMS = 200_000
_SIMILARITIES_PER_CHUNK = 1 << 22


@dataclass(frozen=True, eq=False)
class ExampleSelection:
    """The examples for each of some items.

    Attributes:
        corpus: The items to draw from.
        shares: Their flat vote shares.
        rows: For each item, its examples' rows in `corpus`, the most similar last.
    """

    corpus: Corpus
    shares: Floats
    rows: list[Ints]

    def format_examples(self, item_index: int) -> list[dict[str, Any]]:
        classes, texts = self.corpus.scale.classes, self.corpus.items.texts
        return [
            {
                "item": texts.row(row, named=True),
                "vote_shares": dict(zip(classes, self.shares[row].round(2).tolist(), strict=True)),
            }
            for row in self.rows[item_index].tolist()
        ]


def select_examples(
    items: Items, corpus: Corpus, count: int, annotator: str | None, seed: int
) -> ExampleSelection:
    """Select up to `count` items of `corpus` for each of `items`, by TF-IDF cosine similarity.

    No example is from a fold that holds the item, or an item related to it. The folds are those
    of `fit` on `corpus` with `seed`, so the labels can be its inputs without leaking votes.

    Args:
        items: The items to label.
        corpus: The voted items, with the same fields.
        count: The number of examples for each item.
        annotator: Use only this annotator's votes.
        seed: The seed of the folds.
    """
    votes = corpus.votes.filter(pl.col("annotator") == annotator) if annotator else corpus.votes
    if votes.is_empty():
        raise InputError(f"--examples has no vote by the annotator {annotator!r}.")
    counts = Question(corpus.scale, votes).count_votes(len(corpus))
    counts, totals = corpus.scale.to_flat(counts), counts[:, 0].sum(axis=1)
    folds = TrainingTargets.from_corpus(corpus, seed).folds
    groups = assign_text_groups(concat_items([corpus.items, replace(items, split_groups=None)]))
    has_fold = np.zeros((groups.max() + 1, folds.max() + 1), bool)
    has_fold[groups[: len(corpus)], folds] = True
    is_excluded_fold = has_fold[groups[len(corpus) :]]

    def count_item_ngrams(part: Items) -> Any:
        return count_ngrams(part.join_texts().str.slice(-MAX_CHARACTERS))

    corpus_counts, item_counts = count_item_ngrams(corpus.items), count_item_ngrams(items)
    tfidf = TfIdf.fit(corpus_counts, _MAX_NGRAMS)
    vectors = tfidf.transform(corpus_counts)
    norms = np.sqrt(vectors.multiply(vectors).sum(axis=1)).clip(1e-9)
    transposed, rows = vectors.T.tocsr(), []
    for chunk in split_into_slices(len(items), max(_SIMILARITIES_PER_CHUNK // len(corpus), 1)):
        similarities = (tfidf.transform(item_counts[chunk]) @ transposed).toarray() / norms
        similarities[is_excluded_fold[chunk][:, folds] | (totals == 0)] = -1
        for values in similarities:
            nearest = np.argsort(values, kind="stable")[-count:]
            rows.append(nearest[values[nearest] >= 0])
    return ExampleSelection(corpus, counts / totals.clip(1)[:, None], rows)
