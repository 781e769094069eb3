"""The alternative annotator test (Calderon, Reichart and Dror, 2025, arXiv 2501.10970).

Each person is left out in turn. On each of their items, their answer and the judge's are scored
against the other votes, and each wins if its score is at least the other's. A one-sided t-test of

    mean(person wins - judge wins) < epsilon

is corrected over the people by Benjamini-Yekutieli.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Scale

MIN_ITEMS = 30
MIN_ANNOTATORS = 3
PASSING_RATE = 0.5
FALSE_DISCOVERY_RATE = 0.05
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class LeftOutVotes:
    """Each vote on an item that other people voted on too, beside those people's votes.

    Attributes:
        items: The item's row in the corpus.
        annotators: The annotator's id. A vote without one counts as a separate person's.
        answers: The vote, one-hot, `(votes, questions, outcomes)`.
        other_shares: The shares of the other people's votes, with the same shape.
    """

    items: Ints
    annotators: pl.Series
    answers: Floats
    other_shares: Floats

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> LeftOutVotes:
        votes, outcomes = corpus.votes, corpus.question.get_outcomes()
        items = votes["item"].to_numpy()
        answers = np.eye(corpus.scale.block_shape[1])[outcomes]
        # A person's repeated votes on an item are all left out together.
        anonymous_index = pl.when(pl.col("annotator").is_null()).then(pl.int_range(pl.len()))
        key = pl.struct("item", "annotator", anonymous_index.alias("index"))
        owners = votes.select(key.rank("dense") - 1).to_series().to_numpy()
        own_counts = np.zeros_like(answers)
        np.add.at(own_counts, owners, answers)
        others = corpus.count_votes()[items] - own_counts[owners]
        totals = others.sum(axis=-1, keepdims=True)
        left_out = cls(items, votes["annotator"], answers, others / np.maximum(totals, 1))
        return left_out.select_rows(np.flatnonzero(totals[:, 0, 0] > 0))

    def select_rows(self, rows: Ints) -> LeftOutVotes:
        return LeftOutVotes(
            self.items[rows], self.annotators[rows], self.answers[rows], self.other_shares[rows]
        )


def compute_agreement(answers: Floats, shares: Floats) -> Floats:
    """Return the share of the votes that match each one-hot answer, averaged over questions."""
    return np.asarray((answers * shares).sum(axis=-1).mean(axis=-1))


def score_answers(answers: Floats, shares: Floats, scale: Scale) -> Floats:
    """Score one-hot `answers` against vote `shares`. An all-zero answer gets the lowest score.

    Returns:
        The agreement, or on an ordinal scale the negative root mean squared difference.
    """
    if scale.kind != "ordinal":
        return compute_agreement(answers, shares)
    differences = (answers[:, 0] @ scale.ratings)[:, None] - scale.ratings
    scores = -np.sqrt((shares[:, 0] * differences**2).sum(axis=-1))
    return np.where(answers[:, 0].any(axis=-1), scores, -np.inf)


def compare_with_annotators(
    votes: LeftOutVotes, judge_answers: Floats, scale: Scale, epsilon: float
) -> pl.DataFrame:
    """Test the judge against each annotator who has at least `MIN_ITEMS` items.

    Args:
        votes: The votes on the items that the judge answered.
        judge_answers: The judge's one-hot answer for each of `votes`.
        scale: The scale of the votes.
        epsilon: The margin that is granted to the judge.

    Returns:
        A row per annotator: `annotator`, `items`, `advantage_probability`, the adjusted `p_value`,
        and `judge_wins`.
    """
    from scipy import stats  # Slow to import.

    person = score_answers(votes.answers, votes.other_shares, scale)
    margins = score_answers(judge_answers, votes.other_shares, scale) - person
    wins = {"judge": margins >= -TIE_TOLERANCE, "person": margins <= TIE_TOLERANCE}
    difference = pl.col("person") - pl.col("judge")
    table = (
        pl.DataFrame({"annotator": votes.annotators, "item": votes.items, **wins})
        .drop_nulls("annotator")
        .group_by("annotator", "item", maintain_order=True)
        .mean()
        .group_by("annotator")
        .agg(
            items=pl.len(),
            advantage_probability=pl.col("judge").mean(),
            statistic=(difference.mean() - epsilon) / (difference.std() / pl.len().sqrt()),
        )
        .filter(pl.col("items") >= MIN_ITEMS)
        .sort("annotator")
    )
    # The statistic is NaN if every difference equals `epsilon`, which is no evidence.
    p_values = stats.t.cdf(table["statistic"].fill_nan(np.inf), table["items"].to_numpy() - 1)
    if len(table):
        p_values = stats.false_discovery_control(p_values, method="by")
    return table.drop("statistic").with_columns(
        p_value=pl.Series(p_values), judge_wins=pl.Series(p_values <= FALSE_DISCOVERY_RATE)
    )
