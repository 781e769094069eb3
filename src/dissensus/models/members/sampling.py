"""Fitting members on a sample of a large corpus, which bounds their time and memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.progress import track_progress
from dissensus.corpus import Items
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, split_into_chunks
from dissensus.models.members.protocol import CrossValidatedMember

_MIN_SAMPLE_SIZE = 100
_CHARACTERS_PER_CHUNK = 1 << 20


def sample_rows(
    items: Items, targets: TrainingTargets, max_items: int, max_bytes: float = np.inf
) -> Ints:
    """Return all rows, or a sorted random sample within `max_items` and `max_bytes` of text.

    The folds are sampled in turn, so that the sample has every fold.
    """
    order = np.random.default_rng(0).permutation(len(items))
    order = order[np.argsort(targets.folds[order], kind="stable")]
    folds = targets.folds[order]
    order = order[np.argsort(np.arange(len(order)) - np.searchsorted(folds, folds), kind="stable")]
    total_bytes = np.cumsum(items.judged.str.len_bytes().to_numpy()[order], dtype=np.int64)
    count = max(int(np.searchsorted(total_bytes, max_bytes, "right")), _MIN_SAMPLE_SIZE)
    return np.sort(order[: min(count, max_items)])


def extend_out_of_fold(
    results: Sequence[CrossValidatedMember],
    rows: Ints,
    inputs: MemberInputs,
    targets: TrainingTargets,
) -> list[CrossValidatedMember]:
    """Extend the out-of-fold scores of members that were fitted on `rows` to all of `inputs`.

    Each other item is scored by the parameters that were fitted without its fold, since the sample
    may hold a duplicate of it. Features are computed and released one chunk at a time.
    """
    other_rows = np.setdiff1d(np.arange(len(inputs.items)), rows)
    if not len(other_rows):
        return list(results)
    scores = np.empty((len(results), len(inputs.items), *targets.score_shape))
    scores[:, rows] = [result.out_of_fold for result in results]
    with track_progress("Scoring the other texts", len(other_rows)) as advance:
        for chunk in split_into_chunks(inputs.items.select_rows(other_rows), _CHARACTERS_PER_CHUNK):
            chunk_rows = other_rows[chunk]
            chunk_inputs, folds = inputs.select_rows(chunk_rows), targets.folds[chunk_rows]
            for member_scores, result in zip(scores, results, strict=True):
                assert result.fold_member is not None
                by_fold = result.fold_member.predict(chunk_inputs)
                by_fold = by_fold.reshape(len(folds), -1, *targets.score_shape)
                member_scores[chunk_rows] = by_fold[np.arange(len(folds)), folds]
            inputs.merge_truncation(chunk_rows, chunk_inputs)
            advance(len(folds))
    return [
        replace(result, out_of_fold=scores[index], loss=targets.compute_score_loss(scores[index]))
        for index, result in enumerate(results)
    ]
