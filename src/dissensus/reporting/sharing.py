"""Removing names from a report."""

from dataclasses import replace

import polars as pl

from dissensus.corpus import Corpus
from dissensus.corpus.annotator_groups import is_identifying_column
from dissensus.corpus.slices import SliceIndex
from dissensus.judges.result import JudgeEvaluation


def pseudonymize_annotators(corpus: Corpus) -> Corpus:
    """Rename the annotators `annotator 1`, `annotator 2` and so on, in order of their first vote.

    Unlike a hash of the id, a number can't be confirmed by a reader who guesses the id.
    """
    ids = corpus.votes["annotator"].drop_nulls().unique(maintain_order=True)
    pseudonyms = {name: f"annotator {number}" for number, name in enumerate(ids, 1)}
    renamed = pl.col("annotator").replace_strict(pseudonyms, default=None, return_dtype=pl.String)
    attributes = corpus.annotators
    if attributes is not None:
        attributes = attributes.with_columns(renamed).drop_nulls("annotator")
    question = replace(corpus.question, votes=corpus.votes.with_columns(renamed))
    return replace(corpus, question=question, annotators=attributes)


def redact_corpus(corpus: Corpus) -> Corpus:
    """Drop the texts and the annotators' attributes, and number the items.

    An id can be the text itself, and one person's combination of groups can identify them.
    """
    numbers = pl.int_range(1, len(corpus) + 1, eager=True).cast(pl.String)
    items = replace(corpus.items, ids=numbers, texts=pl.DataFrame())
    return replace(corpus, items=items, annotators=None)


def build_slice_names(index: SliceIndex, with_texts: bool) -> dict[str | None, str]:
    """Return each slice's name by its value: a number, if the value may identify someone."""
    if with_texts and not is_identifying_column(index.column, filter(None, index.values)):
        return {value: value or "(blank)" for value in index.values}
    return {value: f"slice {number}" for number, value in enumerate(index.values, 1)}


def pseudonymize_judges(evaluation: JudgeEvaluation) -> JudgeEvaluation:
    """Rename the judges `judge 1` and so on, since one can be named after a file or a person."""
    numbered = enumerate(evaluation.judges, 1)
    return replace(evaluation, judges=[replace(j, judge=f"judge {n}") for n, j in numbered])
