"""`evaluate_judges`: whether a system's labels can replace a person's."""

from typing import Any

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import InputError
from dissensus.corpus import Corpus, Scale, build_modal_targets
from dissensus.judges.alternative_annotator import (
    MIN_ANNOTATORS,
    LeftOutVotes,
    compare_with_annotators,
    compute_agreement,
)
from dissensus.judges.constant_baseline import find_passing_constant
from dissensus.judges.result import Fidelity, JudgeEvaluation, JudgeResult
from dissensus.metrics import manhattan, wasserstein
from dissensus.models.pairs import find_pair_fields

DEFAULT_EPSILON = 0.1


def evaluate_judges(
    source: Any, judges: Any, *, epsilon: float = DEFAULT_EPSILON, **reading: Any
) -> JudgeEvaluation:
    """Run the alternative annotator test on each judge, and compare it with a left-out person.

    Args:
        source: The people's votes: a `Corpus`, or a path or table to read.
        judges: A path or table with labels or shares by judge and item, or a list of paths.
        epsilon: The margin that is granted to a judge for being cheaper: 0.1 against a crowd,
            0.15 against trained annotators, 0.2 against experts.
        **reading: Options of `read`, for a path or table.

    Returns:
        A result for each judge, the best first.

    Example:
        >>> labels = {"id": corpus.items.ids.to_list(), "constant": ["no"] * len(corpus)}
        >>> evaluate_judges(corpus, labels).judges[0].passed
        False
    """
    if not 0 <= epsilon < 1:
        raise InputError(f"epsilon must be at least 0 and below 1, got {epsilon}.")
    if isinstance(source, Corpus) and reading:
        raise InputError(f"A corpus is already read, so {', '.join(reading)} can't apply to it.")
    corpus = source if isinstance(source, Corpus) else formats.read(source, **reading)
    predictions = formats.read_judges(judges, corpus.scale, corpus.reading, allow_unknown=True)
    formats.require_matching_ids(predictions, corpus.items.ids)
    votes = LeftOutVotes.from_corpus(corpus)
    results = [evaluate_judge(*entry, corpus, votes, epsilon) for entry in predictions.items()]
    results.sort(
        key=lambda result: (
            not result.passed,
            result.inconclusive,
            -(result.advantage_probability or 0),
        )
    )
    distance = "wasserstein" if corpus.scale.kind == "ordinal" else "manhattan"
    return JudgeEvaluation(results, epsilon, len(corpus), distance)


def evaluate_judge(
    name: str, predictions: formats.Predictions, corpus: Corpus, votes: LeftOutVotes, epsilon: float
) -> JudgeResult:
    """Compute one judge's figures. `votes` are those of `corpus`."""
    scale, has_pair_texts = corpus.scale, len(corpus.items.fields) > 1
    pair_fields = find_pair_fields(corpus) if has_pair_texts else ()
    predictions, is_answered = formats.match_items(name, predictions, corpus.items, pair_fields)
    shares = scale.to_blocks(predictions.shares)
    labels = build_modal_targets(shares, scale, predictions.labels).labels
    # A label outside the scale has no shares, and its answer matches no vote.
    is_known = shares.sum(axis=-1, keepdims=True) > 0
    answers = np.eye(scale.block_shape[1])[labels] * is_known
    is_valid = is_known.all(axis=(1, 2))
    votes = votes.select_rows(np.flatnonzero(is_answered[votes.items]))
    judge, person, class_bias = None, None, {}
    if is_valid[votes.items].any():
        everyone = np.zeros(len(votes.items), int)
        judge = _measure_fidelity(answers[votes.items], shares[votes.items], votes, everyone, scale)
        people = votes.annotators.rank("dense").fill_null(0).to_numpy()
        person = _measure_fidelity(votes.answers, votes.answers, votes, people, scale)
        excess = scale.to_flat(answers[votes.items] - votes.other_shares).mean(axis=0)
        class_bias = dict(zip(scale.classes, excess.tolist(), strict=True))
    annotator_table = compare_with_annotators(votes, answers[votes.items], scale, epsilon)
    constant = None
    if len(annotator_table) >= MIN_ANNOTATORS:
        constant = find_passing_constant(votes, answers[votes.items], scale, epsilon)
    return JudgeResult(
        judge=name,
        epsilon=epsilon,
        items=int(is_answered.sum()),
        missing_items=int((~is_answered).sum()),
        invalid_answers=int((is_answered & ~is_valid).sum()),
        fidelity=judge,
        person_fidelity=person,
        class_bias=class_bias,
        annotator_table=annotator_table,
        passing_constant=constant,
        failure_table=_build_failure_table(corpus, answers, is_answered),
    )


def _measure_fidelity(
    answers: Floats, shares: Floats, votes: LeftOutVotes, raters: Ints, scale: Scale
) -> Fidelity:
    """Compare a rater's answers and shares with the other votes. `raters` indexes the raters."""
    agreement = float(compute_agreement(answers, votes.other_shares).mean())
    # An answer outside the scale has no position, so it counts only against the agreement.
    is_valid = answers.any(axis=-1).all(axis=-1)
    others, is_ordinal = votes.other_shares[is_valid], scale.kind == "ordinal"
    distance = (wasserstein if is_ordinal else manhattan)(shares[is_valid], others)
    totals = np.zeros((raters.max() + 1, *scale.block_shape))
    np.add.at(totals, raters[is_valid], answers[is_valid] - others)
    if is_ordinal:
        bias = np.abs(totals[:, 0] @ scale.ratings).sum()
    else:
        bias = np.abs(totals).sum(axis=(0, 2)).mean() / 2
    return Fidelity(agreement, float(distance.mean()), float(bias / len(others)))


def _build_failure_table(corpus: Corpus, answers: Floats, is_answered: Bools) -> pl.DataFrame:
    """List the items on which none of two or more votes matches, the clearest majority first."""
    scale, counts, sizes = corpus.scale, corpus.count_votes(), corpus.count_votes_per_item()
    is_unsupported = ((answers * counts).sum(axis=-1) == 0).any(axis=-1)
    rows = np.flatnonzero(is_unsupported & is_answered & (sizes > 1))
    rows = rows[np.argsort(-counts[rows].max(axis=-1).mean(axis=-1), kind="stable")]
    classes, items = np.array(scale.classes), corpus.items.select_rows(rows)
    labels = [", ".join(classes[row > 0]) or None for row in scale.to_flat(answers[rows])]
    flat_counts = scale.to_flat(counts[rows]).astype(int)
    columns = {"id": items.ids, "label": pl.Series(labels, dtype=pl.String)}
    columns |= {f"votes_{name}": pl.Series(flat_counts[:, i]) for i, name in enumerate(classes)}
    return pl.DataFrame(columns | ({"text": items.judged} if items.fields else {}))
