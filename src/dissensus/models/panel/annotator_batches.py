"""Finding annotation batches: sets of items whose annotators seldom vote on the other items."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from dissensus.core.arrays import Floats, Ints

_MAX_BATCH_COUNT = 12
_POWER_ITERATIONS = 30
# About one minus the fraction of a batch's votes by annotators of other batches.
_MIN_SINGULAR_VALUE = 0.9
_MAX_FOLD_SHARE = 0.8


def _compute_singular_vectors(matrix: sparse.csr_array) -> tuple[Floats, Floats]:
    """Approximate the leading left singular vectors and values by subspace iteration.

    Unlike ARPACK, it takes linear time and returns for any shape and for repeated values.
    """
    right = np.random.default_rng(0).normal(size=(matrix.shape[1], _MAX_BATCH_COUNT))
    for _ in range(_POWER_ITERATIONS):
        right = np.linalg.qr(matrix.T @ (matrix @ right)).Q
    left, values, _ = np.linalg.svd(matrix @ right, full_matrices=False)
    return left, values


def assign_batch_folds(votes: sparse.csr_array, fold_count: int) -> Ints | None:
    """Assign folds that keep each batch whole, by spectral clustering (Damle et al., 2019).

    Args:
        votes: The vote counts, `(items, annotators)`.
        fold_count: The most folds.

    Returns:
        Each item's fold, or -1 outside the largest connected component. None if there are no
        batches, or if they share no annotators: then a known annotator implies a known batch.
    """
    graph = sparse.block_array([[None, votes], [votes.T, None]])
    components = connected_components(graph, directed=False)[1][: votes.shape[0]]
    rows = np.flatnonzero(components == np.bincount(components).argmax())
    if 2 * len(rows) <= np.count_nonzero(votes.sum(axis=1)):
        return None
    connected = votes[rows]
    row_scales, column_scales = (np.maximum(connected.sum(axis), 1) ** -0.5 for axis in (1, 0))
    normalized = sparse.csr_array(connected * row_scales[:, None] * column_scales)
    vectors, values = _compute_singular_vectors(normalized)
    vectors = vectors[:, values > _MIN_SINGULAR_VALUE]
    if vectors.shape[1] < 2:
        return None
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    batches = np.abs(vectors @ linalg.polar(vectors[pivots].T)[0]).argmax(axis=1)
    size_ranks = np.argsort(np.argsort(-np.bincount(batches), kind="stable"))
    folds = np.full(len(components), -1)
    folds[rows] = size_ranks[batches] % fold_count
    return folds if np.bincount(folds[rows]).max() <= _MAX_FOLD_SHARE * len(rows) else None
