"""The table with one row per annotator."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.agreement import Verdict, classify_annotators
from dissensus.agreement.vote_arrays import VoteArrays
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.inspection.leniency import (
    compute_vote_scores,
    count_directions,
    has_direction,
    select_directions,
)

# Pseudo-votes that shrink each annotator's statistics towards the panel mean.
_PRIOR_VOTES = 10
_SCHEMA = {
    "annotator": pl.String,
    "votes": pl.Int64,
    "compared": pl.Int64,
    "agreement": pl.Float64,
    "leniency": pl.Float64,
    "favours": pl.String,
    "verdict": pl.String,
}


def compute_annotator_biases(compared: VoteArrays) -> Floats:
    """Return each annotator's mean vote score minus their peers': `(annotators, directions)`."""
    vote_index, biases = compared.vote_index, []
    for direction in range(count_directions(compared.scale)):
        scores = compute_vote_scores(compared.scale, compared.outcomes, direction)
        biases.append(
            vote_index.average_by_annotator(scores - vote_index.compute_leave_one_out_mean(scores))
        )
    # Rounded, so that the order of the rows cannot break a tie.
    return np.stack(biases, axis=1).round(12)


def build_annotator_table(
    compared: VoteArrays, vote_counts: Ints, biases: Floats, duplicate_groups: Ints | None
) -> pl.DataFrame:
    """Build the table, sorted by the severity of the verdict and then by agreement."""
    if compared.names.is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    vote_index, scale = compared.vote_index, compared.scale
    weight = vote_index.annotator_vote_counts / (vote_index.annotator_vote_counts + _PRIOR_VOTES)
    matches = _compute_match_rates(compared)
    mean_agreement = matches.sum() / max(len(matches), 1)
    favoured = [
        None if has_direction(scale) else scale.classes[i] for i in select_directions(scale, biases)
    ]
    independent = _drop_repeated_votes(compared, duplicate_groups)
    verdicts = classify_annotators(independent.vote_index, _binarize_votes(independent))
    columns: dict[str, Any] = {
        "annotator": compared.names,
        "votes": vote_counts,
        "compared": vote_index.annotator_vote_counts,
        "agreement": (
            mean_agreement + weight * (vote_index.average_by_annotator(matches) - mean_agreement)
        ).round(12),
        "leniency": weight * biases.max(axis=1),
        "favours": favoured,
        "verdict": list(map(str, verdicts)),
    }
    named = {name: values[: len(compared.names)] for name, values in columns.items()}
    measured = pl.when(pl.col("compared") > 0).then(pl.col("agreement", "leniency", "favours"))
    severity = pl.col("verdict").cast(pl.Enum(list(map(str, Verdict))))
    table = pl.DataFrame(named, schema=_SCHEMA).with_columns(measured)
    return table.sort(severity, "agreement", "annotator", nulls_last=True)


def _drop_repeated_votes(compared: VoteArrays, duplicate_groups: Ints | None) -> VoteArrays:
    """Keep each annotator's votes on only one item of each group of near-duplicates.

    An annotator repeats their answer on a repeated text, which a test would count as evidence.
    The item is chosen by its text and id, so that the order of the rows has no effect.
    """
    items, vote_index = compared.items, compared.vote_index
    if duplicate_groups is None or duplicate_groups.max() + 1 == len(items):
        return compared
    item_keys = pl.DataFrame({"hash": items.compute_fingerprints(), "id": items.ids})
    ranks = item_keys.select(pl.struct(pl.all()).rank("ordinal")).to_series()
    votes = pl.DataFrame(
        {
            "rank": ranks.gather(vote_index.item),
            "group": duplicate_groups[vote_index.item],
            "annotator": vote_index.annotator,
        }
    )
    is_first = pl.col("rank") == pl.col("rank").min().over("group", "annotator")
    # Votes without an id share one index, but come from different annotators.
    is_anonymous = pl.col("annotator") == len(compared.names)
    kept = votes.select(is_first | is_anonymous).to_series().to_numpy()
    selected = replace(
        compared, vote_index=vote_index.select_votes(kept), outcomes=compared.outcomes[kept]
    )
    return selected.select_comparable_votes()


def _compute_match_rates(compared: VoteArrays) -> Floats:
    """For each vote, the share of the others on its item who gave the same answer."""
    vote_index, questions = compared.vote_index, compared.outcomes.shape[1]
    match_counts = np.zeros(len(vote_index.item))
    for question, answers in enumerate(compared.outcomes.T):
        match_counts += compared.counts[vote_index.item, question, answers]
    return (match_counts / questions - 1) / vote_index.other_vote_counts


def _binarize_votes(compared: VoteArrays) -> list[Bools]:
    """Return a binary question per label, ordinal threshold or nominal class."""
    scale, answers = compared.scale, compared.outcomes[:, 0]
    # In order of name, because ties between questions go to the first.
    by_name = np.argsort(scale.name_ranks)
    if scale.kind == "multilabel":
        return [compared.outcomes[:, index] > 0 for index in by_name]
    if has_direction(scale):
        return [answers > step for step in np.flatnonzero(np.bincount(answers))[:-1]]
    return [answers == index for index in by_name[np.isin(by_name, answers)]]
