"""Whether a constant answer passes the alternative annotator test too.

If one class takes most votes, always giving it ties with a person on most items, so a pass alone
does not show that a judge reads the text.
"""

from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.corpus import Scale
from dissensus.judges.alternative_annotator import (
    PASSING_RATE,
    TIE_TOLERANCE,
    LeftOutVotes,
    compare_with_annotators,
    score_answers,
)

_MAX_CONSTANT_COUNT = 5
_SIGNIFICANCE_LEVEL = 0.05


class PassingConstant(NamedTuple):
    """A constant answer that passes on a judge's items, and the sign test of the judge against it.

    Attributes:
        labels: The answer: one class, or any number on a multi-label scale.
        better_items: The number of items on which the judge scores higher.
        worse_items: The number on which it scores lower.
        p_value: One-sided, for the judge being better.
    """

    labels: list[str]
    better_items: int
    worse_items: int
    p_value: float

    @property
    def is_outperformed(self) -> bool:
        return self.p_value <= _SIGNIFICANCE_LEVEL


def find_passing_constant(
    votes: LeftOutVotes, judge_answers: Floats, scale: Scale, epsilon: float
) -> PassingConstant | None:
    """Test the most frequent answers as constants, and compare the judge with those that pass.

    Args:
        votes: The votes on the items that the judge answered, by enough annotators for the test.
        judge_answers: The judge's one-hot answer for each of `votes`.
        scale: The scale of the votes.
        epsilon: The margin that is granted to the judge, and so to a constant.

    Returns:
        The passing constant with the highest p-value, or None if none passes.
    """
    from scipy import stats  # Slow to import.

    ranked_outcomes = np.argsort(-votes.answers.sum(axis=0), kind="stable").T
    candidate_count = 1 if scale.kind == "multilabel" else _MAX_CONSTANT_COUNT
    judge_scores = score_answers(judge_answers, votes.other_shares, scale)
    constants: list[PassingConstant] = []
    for answer in np.eye(scale.block_shape[1])[ranked_outcomes[:candidate_count]]:
        answers = np.broadcast_to(answer, votes.answers.shape)
        table = compare_with_annotators(votes, answers, scale, epsilon)
        if table["judge_wins"].to_numpy().mean() < PASSING_RATE:
            continue
        # The votes on an item are not independent, so each item is one trial.
        differences = judge_scores - score_answers(answers, votes.other_shares, scale)
        margins = np.bincount(votes.items, differences)
        better, worse = int((margins > TIE_TOLERANCE).sum()), int((margins < -TIE_TOLERANCE).sum())
        p_value = float(stats.binom.sf(better - 1, better + worse, 0.5))
        labels = [scale.classes[index] for index in np.flatnonzero(scale.to_flat(answer[None])[0])]
        constants.append(PassingConstant(labels, better, worse, p_value))
    return max(constants, key=lambda constant: constant.p_value, default=None)
