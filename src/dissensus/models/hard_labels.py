"""Training on one label for each item, in place of its vote shares."""

from typing import Literal

import numpy as np

from dissensus.agreement import vote_arrays
from dissensus.core.arrays import Floats
from dissensus.corpus import Corpus, build_modal_targets, build_targets
from dissensus.models.base import UnsuitableDataError


def compute_label_counts(corpus: Corpus, target: Literal["majority", "dawid-skene"]) -> Floats:
    """Return the vote counts that the items would have if every vote were for their label.

    Args:
        corpus: The items and their votes.
        target: How the label is chosen, as in `aggregate`. A tie divides the votes equally.

    Returns:
        Counts of shape `(items, questions, outcomes)`.

    Example:
        >>> np.unique(compute_label_counts(corpus, "majority")).tolist()
        [0.0, 5.0]
    """
    if target == "majority":
        labels = build_targets(corpus.compute_shares(), corpus.scale)
    else:
        arrays = vote_arrays.VoteArrays.from_corpus(corpus)
        if reason := vote_arrays.get_dawid_skene_skip_reason(arrays):
            raise UnsuitableDataError(f"--target dawid-skene is not available: {reason}.")
        labels = build_modal_targets(vote_arrays.estimate_dawid_skene(arrays), corpus.scale)
    weights = labels.label_weights
    if (weights == weights[0]).all():
        raise UnsuitableDataError(
            f"Every item has the same {target} label, so there is nothing to learn.\n"
            "Use --target soft, which learns from minority votes too."
        )
    return np.asarray(weights * corpus.count_votes_per_item()[:, None, None])
