"""Stacked generalization (Wolpert, 1992) of the members' scores, followed by calibration.

    blended = sum over members of weight * scores
    logits = (a * blended + b * (sqrt(1 + blended^2) - 1) + c * tanh(blended)) @ basis + intercepts

Both layers are fitted on the members' out-of-fold scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.linear.link import compute_cross_entropy_and_gradient, project_scores
from dissensus.models.linear.optimizer import minimize_lbfgs
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.serialization import StateDict

# Ridge penalties, for a loss that is summed over the items.
_SHARED_WEIGHT_L2 = 2.0
_PER_QUESTION_WEIGHT_L2 = 30.0
_CALIBRATION_L2 = 10.0
_INTERCEPT_L2 = 0.5
_MIN_MEMBER_WEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class BlendLayer:
    """A weighted sum over the second axis of `(items, inputs, questions, scores)`."""

    weights: Floats
    intercepts: Floats

    def blend_scores(self, inputs: Floats) -> Floats:
        return np.asarray(np.einsum("niqs,iqs->nqs", inputs, self.weights))

    def to_state(self) -> StateDict:
        return {"weights": self.weights, "intercepts": self.intercepts}

    @classmethod
    def from_state(cls, state: StateDict) -> BlendLayer:
        return cls(state["weights"], state["intercepts"])


def _fit_blend_layer(
    inputs: Floats, targets: TrainingTargets, priors: Floats, offset_l2: float
) -> BlendLayer:
    """Fit each input's weight as `prior + shared + offset[question, score]`.

    An input whose prior is 0 has no shared term. `offset_l2` is the offsets' ridge penalty.
    """
    input_count, weight_shape, base_logits = inputs.shape[1], inputs.shape[1:], targets.base_logits
    sizes = [input_count, int(np.prod(weight_shape)), base_logits.size]
    penalties = np.repeat([_SHARED_WEIGHT_L2, offset_l2, _INTERCEPT_L2], sizes)
    has_shared_weight = priors > 0

    def build_layer(parameters: Floats) -> BlendLayer:
        shared, offsets, intercepts = np.split(parameters, np.cumsum(sizes)[:-1])
        weights = (priors + shared * has_shared_weight)[:, None, None]
        return BlendLayer(
            weights + offsets.reshape(weight_shape),
            base_logits + intercepts.reshape(base_logits.shape),
        )

    def compute_objective(parameters: Floats) -> tuple[float, Floats]:
        layer = build_layer(parameters)
        logits = project_scores(layer.blend_scores(inputs), targets.basis) + layer.intercepts
        loss, residuals = compute_cross_entropy_and_gradient(
            logits, targets.shares, targets.weights
        )
        by_weight = np.einsum("niqs,nqs->iqs", inputs, project_scores(residuals, targets.basis.T))
        by_shared = by_weight.sum(axis=(1, 2)) * has_shared_weight
        gradient = np.concatenate([by_shared, by_weight.ravel(), residuals.sum(axis=0).ravel()])
        return loss + float(penalties @ parameters**2) / 2, gradient + penalties * parameters

    weight_curvature = 0.2 * (inputs**2).sum(axis=0)
    intercept_curvature = len(inputs) * np.exp(base_logits).ravel()
    diagonal = penalties + np.concatenate(
        [weight_curvature.sum(axis=(1, 2)), weight_curvature.ravel(), intercept_curvature]
    )
    initial = np.zeros(len(penalties))
    return build_layer(minimize_lbfgs(compute_objective, initial, diagonal, 1e-6 * len(inputs)))


def _fit_member_weights(scores: Floats, targets: TrainingTargets) -> BlendLayer:
    priors = np.full(scores.shape[1], 1.1 / scores.shape[1])
    return _fit_blend_layer(scores, targets, priors, _PER_QUESTION_WEIGHT_L2)


def _expand_calibration_features(scores: Floats, basis: Floats) -> Floats:
    """Add two nonlinear functions of the scores, so that each tail can have its own slope.

    On an ordinal scale, functions of the linear term also feed the higher polynomial terms,
    since ratings vary less when their mean is extreme.
    """
    is_ordinal = 1 < len(basis) < basis.shape[1]
    sources = [scores, np.broadcast_to(scores[..., :1], scores.shape)][: 1 + is_ordinal]
    features = [term for x in sources for term in (x, np.hypot(1, x) - 1, np.tanh(x))]
    return np.stack(features, axis=1)


@dataclass(frozen=True, eq=False)
class Stack:
    """Maps the members' scores, `(items, members, questions, scores)`, to logits."""

    blend: BlendLayer
    calibration: BlendLayer

    @classmethod
    def fit(cls, scores: Floats, targets: TrainingTargets) -> Stack:
        blend = _fit_member_weights(scores, targets)
        features = _expand_calibration_features(blend.blend_scores(scores), targets.basis)
        priors = np.eye(features.shape[1])[0]
        return cls(blend, _fit_blend_layer(features, targets, priors, _CALIBRATION_L2))

    def predict_logits(self, scores: Floats, basis: Floats) -> Floats:
        features = _expand_calibration_features(self.blend.blend_scores(scores), basis)
        calibrated = self.calibration.blend_scores(features)
        return project_scores(calibrated, basis) + self.calibration.intercepts

    def to_state(self) -> StateDict:
        return {"blend": self.blend.to_state(), "calibration": self.calibration.to_state()}

    @classmethod
    def from_state(cls, state: StateDict) -> Stack:
        return cls(*(BlendLayer.from_state(state[key]) for key in ("blend", "calibration")))


def gather_scores(members: Sequence[CrossValidatedMember]) -> Floats:
    """Return the members' out-of-fold scores as `(items, members, questions, scores)`."""
    return np.stack([member.out_of_fold for member in members], axis=1)


def cross_validate_stack(
    members: Sequence[CrossValidatedMember], targets: TrainingTargets
) -> Floats:
    """Return each item's logits from a stack of `members` that was fitted without its fold."""
    scores, logits = gather_scores(members), np.empty(targets.counts.shape)
    for fold in np.unique(targets.folds):
        is_held_out, train_rows = targets.folds == fold, np.flatnonzero(targets.folds != fold)
        stack = Stack.fit(scores[train_rows], targets.select_rows(train_rows))
        logits[is_held_out] = stack.predict_logits(scores[is_held_out], targets.basis)
    return logits


def prune_members(
    members: Sequence[CrossValidatedMember], targets: TrainingTargets
) -> list[CrossValidatedMember]:
    """Remove the member with the lowest blend weight, while that weight is negligible."""
    kept = list(members)
    while len(kept) > 1:
        weights = _fit_member_weights(gather_scores(kept), targets).weights.mean(axis=(1, 2))
        if weights.min() >= _MIN_MEMBER_WEIGHT:
            break
        del kept[weights.argmin()]
    return kept
