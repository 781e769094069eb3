"""Splits and folds that keep each group of related items on one side."""

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.errors import InputError
from dissensus.corpus.corpus import Corpus
from dissensus.corpus.groups import assign_text_groups


def _order_groups_by_votes(corpus: Corpus, groups: Ints, seed: int) -> Ints:
    """Sort the groups by size class and then by mean votes, breaking ties at random."""
    sizes = np.bincount(groups)
    shares = corpus.scale.to_flat(corpus.compute_shares())
    means = np.stack([np.bincount(groups, column) / sizes for column in shares.T], axis=1)
    size_classes = np.log2(sizes.clip(2)).astype(int)
    ties = np.random.default_rng(seed).random(len(sizes))
    return np.lexsort((ties, means.max(axis=1).round(1), means.argmax(axis=1), -size_classes))


def assign_folds(corpus: Corpus, folds: int, seed: int = 0) -> Ints:
    """Assign each item to a cross-validation fold, stratified by votes and by group size.

    Args:
        corpus: The items and their votes.
        folds: The number of folds. A corpus with fewer groups gets one fold per group.
        seed: The seed for breaking ties.

    Returns:
        The fold index of each item, which is equal within each group of `assign_text_groups`.

    Example:
        >>> import dissensus
        >>> np.unique(assign_folds(dissensus.read("examples/comments.csv"), 3)).tolist()
        [0, 1, 2]
    """
    groups = assign_text_groups(corpus.items)
    order = _order_groups_by_votes(corpus, groups, seed)
    return (np.argsort(order) % folds)[groups]


def split(corpus: Corpus, test_size: float = 0.2, seed: int = 0) -> tuple[Corpus, Corpus]:
    """Split a corpus, keeping near-duplicates, shared contexts and split groups on one side.

    Args:
        corpus: The items and their votes.
        test_size: The share of the groups of related items that goes to the test set.
        seed: The seed for breaking ties.

    Returns:
        The training corpus and the test corpus, stratified by votes and by group size.

    Example:
        >>> import dissensus
        >>> corpus = dissensus.read("examples/comments.csv")
        >>> train, test = split(corpus, test_size=0.25)
        >>> 0.2 < len(test) / len(corpus) < 0.3
        True
    """
    if not 0 < test_size < 1:
        raise InputError(f"The test size is {test_size}.\nGive a share between 0 and 1, like 0.2.")
    groups = assign_text_groups(corpus.items)
    order = _order_groups_by_votes(corpus, groups, seed)
    if len(order) < 2:
        raise InputError(
            "All the items have the same text or split group, so any split would leak.\n"
            "Check --text and --split-group."
        )
    test_group_count = int(np.clip(round(len(order) * test_size), 1, len(order) - 1))
    evenly_spaced = ((np.arange(test_group_count) + 0.5) * len(order) / test_group_count).astype(
        int
    )
    in_test = np.isin(groups, order[evenly_spaced])
    return corpus.select_rows(np.flatnonzero(~in_test)), corpus.select_rows(np.flatnonzero(in_test))
