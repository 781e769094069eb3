"""Multinomial logistic regression on vote shares, with a cross-validated ridge penalty."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dissensus.core.arrays import Floats
from dissensus.core.parallel import limit_blas_threads, map_in_threads, split_into_slices
from dissensus.models.linear.link import compute_cross_entropy_and_gradient, project_scores
from dissensus.models.linear.optimizer import minimize_lbfgs
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.serialization import StateDict

type FeatureMatrix = Floats | sparse.csr_array

# For rows with a norm of about 1, and a loss that is summed over the items.
_L2_PENALTIES = 30.0 * 3.0 ** -np.arange(10)
_ROWS_PER_CHUNK = 8192
# Sparse rows are split into blocks for threads. The split does not depend on the core count, so
# neither does the rounding of the gradient's sum.
_NONZEROS_PER_BLOCK, _MAX_BLOCKS = 1_000_000, 16
# Per penalty. Each solve continues from the last, so a low limit costs little accuracy.
_MAX_ITERATIONS, _MAX_ITERATIONS_IF_LARGE = 60, 6


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Computes `scores = features @ weights + bias`."""

    weights: Floats
    bias: Floats

    @cached_property
    def _float64_weights(self) -> Floats:
        return self.weights.astype(np.float64)

    def predict_scores(self, features: FeatureMatrix) -> Floats:
        if isinstance(features, np.ndarray):
            # One dot product per score: a matrix product's rounding depends on the batch's shape.
            rows, columns = features.astype(np.float64, "C"), self._float64_weights.T.copy()
            return np.asarray(np.vecdot(rows[:, None], columns) + self.bias)
        return np.asarray(features @ self._float64_weights + self.bias)

    @classmethod
    def average_heads(cls, heads: Sequence[LinearHead]) -> LinearHead:
        """Return the head whose scores are the mean of those of `heads`."""
        weights, biases = [head.weights for head in heads], [head.bias for head in heads]
        return cls(np.mean(weights, axis=0), np.mean(biases, axis=0))

    @classmethod
    def concatenate_heads(cls, heads: Sequence[LinearHead]) -> LinearHead:
        """Return the head whose scores are those of `heads`, side by side."""
        weights, biases = [head.weights for head in heads], [head.bias for head in heads]
        return cls(np.hstack(weights), np.hstack(biases))

    def to_state(self) -> StateDict:
        return {"weights": self.weights, "bias": self.bias}

    @classmethod
    def from_state(cls, state: StateDict) -> LinearHead:
        return cls(state["weights"], state["bias"])


class _DesignMatrix:
    """Preprocessed features. Dense ones are standardized and rotated to their principal axes.

    The rotation does not change the ridge solution. It makes the Hessian nearly diagonal, so that
    L-BFGS converges in a few steps. It uses no targets, so it cannot leak them across folds.
    """

    def __init__(self, features: FeatureMatrix) -> None:
        self._pca_projection: Floats | None = None
        if not isinstance(features, np.ndarray):
            block_count = min(features.nnz // _NONZEROS_PER_BLOCK + 1, _MAX_BLOCKS)
            item_count = features.shape[0]
            self.blocks: list[tuple[slice, FeatureMatrix]] = [
                (rows, features[rows])
                for rows in split_into_slices(item_count, -(-item_count // block_count))
            ]
            self.center = features.T @ np.full(item_count, 1 / item_count, np.float32)
            # A constant, since the true diagonal makes the optimizer stall on rare columns.
            self.gram_diagonal = np.full(features.shape[1], 1e-3 * features.shape[0], np.float32)
            return
        self._mean = features.mean(axis=0, dtype=np.float64)
        scaled = (features - self._mean.astype(np.float32)).astype(np.float32, copy=False)
        std = np.sqrt(np.einsum("ij,ij->j", scaled, scaled, dtype=np.float64) / len(scaled))
        # Lower bound on `std`, so that standardization does not amplify near-constant features.
        min_std = 0.05 * std.mean() + 1e-6
        scale = (1 / (np.maximum(std, min_std) * np.sqrt(len(std)))).astype(np.float32)
        scaled *= scale
        is_wide = len(scaled) < len(scale)
        eigenvalues, axes = np.linalg.eigh(scaled @ scaled.T if is_wide else scaled.T @ scaled)
        is_kept = eigenvalues > 1e-5 * eigenvalues[-1]
        self.gram_diagonal, axes = eigenvalues[is_kept], axes[:, is_kept]
        if is_wide:
            axes = scaled.T @ (axes / np.sqrt(self.gram_diagonal))
        matrix, self._pca_projection = scaled[:, : axes.shape[1]], scale[:, None] * axes
        for start in range(0, len(scaled), _ROWS_PER_CHUNK):  # In place, to avoid a second copy.
            rows = slice(start, start + _ROWS_PER_CHUNK)
            matrix[rows] = scaled[rows] @ axes
        self.blocks = [(slice(0, len(matrix)), matrix)]  # BLAS has its own threads.
        self.center = np.zeros(axes.shape[1], np.float32)

    def build_head(self, weights: Floats, bias: Floats) -> LinearHead:
        """Convert parameters for the centered `blocks` to a head on the original features."""
        if self._pca_projection is None:
            return LinearHead(weights, bias - self.center @ weights.astype(np.float64))
        weights = self._pca_projection @ weights
        return LinearHead(weights, bias - self._mean @ weights)


class CrossValidatedHead(NamedTuple):
    """The mean of the folds' heads, each item's out-of-fold scores, their loss, and those heads."""

    head: LinearHead
    out_of_fold: Floats
    loss: float
    fold_head: LinearHead


def fit_linear_head(
    features: FeatureMatrix, targets: TrainingTargets, prior_scales: Floats | None = None
) -> CrossValidatedHead:
    """Minimize `cross_entropy(features @ W + b) + penalty * |W / prior_scales|^2 / 2` in each fold.

    The penalty is lowered, with warm starts, until the out-of-fold loss rises. All folds are
    solved as one problem, so that each step is one matrix product.

    Args:
        features: One row per item. Sparse rows must have a norm of about 1.
        targets: The shares, sample weights and folds.
        prior_scales: For sparse features only, `(features, folds)`. By default, 1.

    Returns:
        The head, with out-of-fold scores of shape `(items, questions, scores)`.
    """
    design = _DesignMatrix(features)
    fold_count, item_count = targets.fold_count, len(targets.folds)
    scales = np.float32(1) if prior_scales is None else prior_scales.repeat(targets.score_count, 1)
    is_training = targets.folds[:, None] != np.arange(fold_count)
    sample_weights = (is_training * targets.weights[:, None]).astype(np.float32)
    shares = targets.shares[:, None].astype(np.float32)
    base_logits, basis = targets.base_logits.astype(np.float32), targets.basis
    mean_shares = np.exp(targets.base_logits)
    variance = float((mean_shares @ basis.T**2 - (mean_shares @ basis.T) ** 2).max())
    is_large = len(design.blocks) == _MAX_BLOCKS
    max_iterations = _MAX_ITERATIONS_IF_LARGE if is_large else _MAX_ITERATIONS
    tolerance = 3e-5 * item_count * fold_count * targets.score_shape[0]

    def convert_parameters(parameters: Floats) -> tuple[Floats, Floats]:
        """Return the weights and the bias for the uncentered blocks."""
        weights = parameters[1:] * scales
        return weights, parameters[0] - design.center @ weights

    def compute_scores(matrix: FeatureMatrix, weights: Floats, bias: Floats) -> Floats:
        return np.asarray(matrix @ weights + bias).reshape(-1, fold_count, *targets.score_shape)

    def compute_out_of_fold(parameters: Floats) -> Floats:
        weights, bias = convert_parameters(parameters)
        parts = map_in_threads(lambda block: compute_scores(block[1], weights, bias), design.blocks)
        return np.concatenate(list(parts))[np.arange(item_count), targets.folds].astype(np.float64)

    def solve_ridge(initial: Floats, penalty: float) -> Floats:
        def compute_objective(parameters: Floats) -> tuple[float, Floats]:
            weights, bias = convert_parameters(parameters)

            def evaluate_block(block: tuple[slice, FeatureMatrix]) -> tuple[float, Floats, Floats]:
                rows, matrix = block
                logits = project_scores(compute_scores(matrix, weights, bias), basis) + base_logits
                loss, residuals = compute_cross_entropy_and_gradient(
                    logits, shares[rows], sample_weights[rows]
                )
                residuals = project_scores(residuals, basis.T).reshape(len(logits), -1)
                return loss, residuals.sum(axis=0), matrix.T @ residuals

            loss = penalty * float(np.vdot(parameters[1:], parameters[1:])) / 2
            gradient = np.zeros_like(parameters)
            for block_loss, bias_part, weight_part in map_in_threads(evaluate_block, design.blocks):
                loss += block_loss
                gradient[0] += bias_part
                gradient[1:] += weight_part
            gradient[1:] -= design.center[:, None] * gradient[0]
            gradient[1:] *= scales
            gradient[1:] += penalty * parameters[1:]
            return loss, gradient

        diagonal = np.concatenate([[float(item_count)], design.gram_diagonal]) * variance + penalty
        return minimize_lbfgs(
            compute_objective,
            initial,
            diagonal[:, None].astype(np.float32),
            tolerance,
            max_iterations,
        )

    shape = len(design.center) + 1, fold_count * targets.score_count
    parameters: Floats = np.zeros(shape, np.float32)
    best_loss, best_scores, best_parameters = np.inf, parameters, parameters
    with limit_blas_threads() if len(design.blocks) > 1 else nullcontext():
        for penalty in _L2_PENALTIES:
            parameters = solve_ridge(parameters, float(penalty))
            scores = compute_out_of_fold(parameters)
            loss = targets.compute_score_loss(scores)
            if loss > best_loss + 1e-5:
                break
            best_loss, best_scores, best_parameters = loss, scores, parameters
    weights, bias = best_parameters[1:] * scales, best_parameters[0].astype(np.float64)
    fold_parts = np.hsplit(weights, fold_count), np.hsplit(bias, fold_count)
    heads = list(map(design.build_head, *fold_parts, strict=True))
    return CrossValidatedHead(
        LinearHead.average_heads(heads), best_scores, best_loss, LinearHead.concatenate_heads(heads)
    )
