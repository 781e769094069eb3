"""Items whose right answer is known, and each annotator's accuracy on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.agreement.vote_arrays import VoteArrays
from dissensus.core.arrays import Ints
from dissensus.core.errors import InputError
from dissensus.core.numeric import divide_or_default
from dissensus.core.progress import emit_warning
from dissensus.corpus import NO_LABEL, Corpus
from dissensus.metrics.binomial import compute_wilson_interval

# The options of `read` that also apply to a separate file of known answers.
_SHARED_OPTIONS = ("item", "map")


def read_known_answers(
    known: Any, column: str | None, source: Any, corpus: Corpus, reading: Mapping[str, Any]
) -> Corpus:
    """Read `known`, or else `column` of `source`, as votes on the scale of `corpus`."""
    options = {name: reading[name] for name in _SHARED_OPTIONS if name in reading}
    if isinstance(known, Corpus):
        return known.convert_to_scale(corpus.scale)
    if isinstance(known, Mapping):
        known = pl.DataFrame({"id": list(map(str, known)), "label": list(known.values())})
        options.pop("item", None)
    elif known is None:
        if isinstance(source, Corpus):
            raise InputError("known_column needs a file or a table.\nGive a Corpus's as known.")
        known, options = (
            source,
            {k: v for k, v in reading.items() if k not in ("counts", "question")},
        )
    options |= {"label": column, "scale": corpus.scale, "classes": None}
    try:
        answers = formats.read(known, remembered=corpus.reading, **options)
    except InputError as error:
        # The reader's own advice and suggestions name options that apply to the votes.
        raise InputError(
            f"Can't read the known answers: {str(error).splitlines()[0]}\n"
            f"Give an id and one of {', '.join(corpus.scale.classes)} for each item, and name the "
            "answers' column with --known-column."
        ) from error
    return answers.convert_to_scale(corpus.scale)


def align_known_labels(answers: Corpus, corpus: Corpus) -> Ints:
    """Return the known outcomes of the items of `corpus`, `(items, questions)`, or `NO_LABEL`."""
    ids, counts = answers.items.ids, answers.count_votes()
    is_ambiguous = ((counts > 0).sum(axis=-1) > 1).any(axis=-1) | ids.is_duplicated().to_numpy()
    if is_ambiguous.any():
        raise InputError(
            f"{is_ambiguous.sum():,} items have more than one known answer, such as "
            f"{ids.filter(is_ambiguous)[0]!r}.\nGive one answer for each id."
        )
    rows = corpus.items.ids.replace_strict(ids, np.arange(len(ids)), default=-1).to_numpy()
    is_known = rows >= 0
    if not is_known.any():
        raise InputError(
            f"No known answer's id, such as {ids[0]!r}, is among the votes' ids, such as "
            f"{corpus.items.ids[0]!r}.\nGive both the same id column, and name it with --item."
        )
    if answers.items.fields and answers.items.fields == corpus.items.fields:
        matched = corpus.items.select_rows(np.flatnonzero(is_known))
        differs = (
            matched.compute_fingerprints() != answers.items.compute_fingerprints()[rows[is_known]]
        )
        if differs.any():
            raise InputError(
                f"{differs.sum():,} known answers have another text than the item with their id, "
                f"such as {matched.ids.filter(differs)[0]!r}.\n"
                "Give both the same id column, and name it with --item."
            )
    if unmatched_count := len(ids) - len(np.unique(rows[is_known])):
        emit_warning(f"{unmatched_count:,} known answers are for items that have no votes.")
    return np.where(is_known[:, None], counts.argmax(axis=-1)[rows], NO_LABEL)


def score_annotators(arrays: VoteArrays, known_labels: Ints) -> pl.DataFrame:
    """Return each annotator's accuracy on the known items, from the lowest upper bound up.

    On a multi-label scale, a vote is correct if it has exactly the known labels.
    """
    index, name_count = arrays.vote_index, len(arrays.names)
    expected = known_labels[index.item]
    known_counts, correct_counts = (
        index.sum_by_annotator(mask.all(axis=1))[:name_count]
        for mask in (expected != NO_LABEL, expected == arrays.outcomes)
    )
    accuracy = divide_or_default(correct_counts, known_counts)
    low, high = compute_wilson_interval(accuracy, np.maximum(known_counts, 1))
    columns = {
        "annotator": arrays.names,
        "votes": index.annotator_vote_counts[:name_count],
        "known_votes": known_counts.astype(np.int64),
        "correct_votes": correct_counts.astype(np.int64),
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
    }
    table = pl.DataFrame(columns, nan_to_null=True)
    return table.sort("accuracy_high", "accuracy", "annotator", nulls_last=True)
