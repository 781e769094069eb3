"""Multinomial ridge regression of single votes, with the population's logits as the offset."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.models.linear.link import compute_cross_entropy_and_gradient, project_scores
from dissensus.models.linear.optimizer import minimize_lbfgs
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.panel.annotator_effects import AnnotatorEffects

ZEROING_L2 = 1e6  # A penalty that keeps a coefficient at 0.
_ITEM_INTERCEPT_L2 = ZEROING_L2, 1.0, ZEROING_L2


@dataclass(frozen=True, eq=False)
class VoteDataset:
    """A row per vote: the item index, its logits, the vote's features and the one-hot outcome."""

    items: Ints
    logits: Floats
    features: sparse.csr_array
    outcomes: Floats

    def select_rows(self, rows: Ints) -> VoteDataset:
        return VoteDataset(
            self.items[rows], self.logits[rows], self.features[rows], self.outcomes[rows]
        )


def fit_effects(
    votes: VoteDataset, targets: TrainingTargets, penalties: Floats, item_intercepts: bool
) -> AnnotatorEffects:
    """Fit the coefficients. A bias is a free term plus a term in the scale's basis.

    Args:
        votes: The training votes.
        targets: The basis and the base logits.
        penalties: The L2 penalties of each feature's free bias, basis bias and slope.
        item_intercepts: Compare an annotator with the other annotators of the same items, so that
            less of the base rate of their batch is attributed to them.
    """
    (question_count, outcome_count), basis = targets.base_logits.shape, targets.basis
    feature_count, sizes = len(penalties), [outcome_count, len(basis), 1]
    design, ones = votes.features, np.ones(len(votes.items))
    if item_intercepts:
        _, item_indices = np.unique(votes.items, return_inverse=True)
        indicators = sparse.csr_array((ones, (np.arange(len(ones)), item_indices)))
        design = sparse.hstack([design, indicators], "csr")
    # A row per feature and item. The last axis has the free biases, basis biases and slope.
    l2 = np.empty((design.shape[1], question_count, sum(sizes)))
    l2[:feature_count] = np.repeat(penalties, sizes, axis=1)[:, None]
    l2[feature_count:] = np.repeat(_ITEM_INTERCEPT_L2, sizes)
    centered_logits = votes.logits - targets.base_logits

    def build_effects(parameters: Floats) -> AnnotatorEffects:
        basis_biases = project_scores(parameters[..., outcome_count:-1], basis)
        biases = parameters[..., :outcome_count] + basis_biases
        return AnnotatorEffects(biases, parameters[..., -1], targets.base_logits)

    def compute_objective(parameters: Floats) -> tuple[float, Floats]:
        logits = build_effects(parameters).adjust_logits(votes.logits, design)
        loss, residuals = compute_cross_entropy_and_gradient(logits, votes.outcomes, ones)
        by_slope = (residuals * centered_logits).sum(-1, keepdims=True)
        by_vote = np.concatenate([residuals, project_scores(residuals, basis.T), by_slope], axis=-1)
        gradient = (design.T @ by_vote.reshape(len(ones), -1)).reshape(l2.shape)
        return loss + float((l2 * parameters**2).sum()) / 2, gradient + l2 * parameters

    diagonal = l2 + 0.2 * design.power(2).sum(axis=0)[:, None, None]
    solution = minimize_lbfgs(compute_objective, np.zeros(l2.shape), diagonal, 1e-5 * len(ones), 60)
    return build_effects(solution[:feature_count])
