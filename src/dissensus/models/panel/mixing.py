"""Fitting the weights with which fine-tuned networks are mixed with the stack."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.linear.link import compute_cross_entropy_and_gradient, project_scores
from dissensus.models.linear.optimizer import minimize_lbfgs
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import TextSelector
from dissensus.models.panel.ensemble import FineTunedEnsemble

_FOLD_COUNT = 5
_MIXTURE_L2 = 20.0


def _fit_mixture_weights(
    components: Floats, targets: TrainingTargets, center: Floats, prior: Floats
) -> Floats:
    def compute_objective(weights: Floats) -> tuple[float, Floats]:
        logits = center + np.tensordot(weights, components, 1)
        loss, residuals = compute_cross_entropy_and_gradient(
            logits, targets.shares, targets.weights
        )
        deviation = weights - prior
        gradient = np.tensordot(components, residuals, 3) + _MIXTURE_L2 * deviation
        return loss + _MIXTURE_L2 * float(deviation @ deviation) / 2, gradient

    diagonal = _MIXTURE_L2 + 0.2 * components.shape[1]
    return minimize_lbfgs(compute_objective, prior.copy(), diagonal, 1e-5)


def fit_mixture(
    encoder_keys: Sequence[str],
    selector: TextSelector,
    *,
    stack_logits: Floats,
    network_scores: Floats,
    targets: TrainingTargets,
    center: Floats,
    network_prior: float = 0.35,
) -> tuple[FineTunedEnsemble, Floats]:
    """Fit the mixture on items that neither the stack nor the networks were trained on.

    The prior on the stack's weight is `1.05 - network_prior * r`, where r is the coefficient of
    the networks' logits regressed on the stack's, so that a shared signal is not counted twice.

    Args:
        encoder_keys: The fine-tuned networks.
        selector: The text that they read.
        stack_logits: The stack's logits for the held-out items.
        network_scores: The networks' scores for those items.
        targets: The targets of those items.
        center: The logits of the training items' mean shares.
        network_prior: The prior mean of the networks' weight.

    Returns:
        The ensemble, and the items' logits with the mixture weights cross-validated.
    """
    network_logits = project_scores(network_scores.reshape(-1, *targets.score_shape), targets.basis)
    components = np.stack([stack_logits - center, network_logits])
    centered = components[0] - components[0].mean(axis=-1, keepdims=True)
    overlap = np.vdot(centered, network_logits) / (np.vdot(centered, centered) + 1e-9)
    prior = np.array([1.05 - network_prior * np.clip(overlap, 0, 1), network_prior])
    weights = _fit_mixture_weights(components, targets, center, prior)
    ensemble = FineTunedEnsemble(tuple(encoder_keys), selector, weights, center)

    logits, folds = np.empty_like(stack_logits), np.arange(len(stack_logits)) % _FOLD_COUNT
    for fold in np.unique(folds):
        is_held_out, rows = folds == fold, np.flatnonzero(folds != fold)
        weights = _fit_mixture_weights(
            components[:, rows], targets.select_rows(rows), center, prior
        )
        logits[is_held_out] = replace(ensemble, weights=weights).mix_logits(
            stack_logits[is_held_out], network_scores[is_held_out], targets.basis
        )
    return ensemble, logits
