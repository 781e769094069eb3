"""Predicting whether annotators will disagree on a text, or agree on an uncertain answer.

The beta-binomial concentration (see `models.vote_distribution`) is

    log(concentration) = soft_clip(w @ [1, h, d, h * d])

where h is the normalized entropy of the shares minus 0.5, and d is the score of a member that is
trained to predict whether two annotators of the text differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.metrics import compute_normalized_entropy
from dissensus.models.linear.link import BINARY_BASIS
from dissensus.models.linear.optimizer import minimize_lbfgs
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.ngrams import NgramMember
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.members.sampling import extend_out_of_fold, sample_rows
from dissensus.models.serialization import StateDict
from dissensus.models.vote_distribution import compute_cumulative_sums

# If no item has two votes, the concentration stays at e: an intra-item correlation of 0.27.
_PRIOR_WEIGHTS = np.array([1.0, 0.0, 0.0, 0.0])
# tanh limits the log concentration to this midpoint and radius, and keeps it differentiable.
_LOG_MIDPOINT, _LOG_RADIUS = 1.0, 6.0
_MAX_HEAD_ITEMS = 32_000


def _build_disagreement_targets(targets: TrainingTargets) -> TrainingTargets:
    """Build binary targets: whether two random annotators of an item agree or differ."""
    sizes = targets.panel_sizes[:, None]
    agreeing = (targets.counts * (targets.counts - 1)).sum(axis=-1) / np.maximum(sizes - 1, 1)
    agreeing = agreeing.mean(axis=1, keepdims=True)
    counts = np.stack([agreeing, sizes - agreeing], axis=-1) * (sizes > 1)[..., None]
    return replace(targets, counts=counts, basis=BINARY_BASIS)


def _build_dispersion_features(shares: Floats, disagreement_scores: Floats) -> Floats:
    entropy = compute_normalized_entropy(shares) - 0.5
    scores = np.broadcast_to(disagreement_scores.reshape(-1, 1), entropy.shape)
    return np.stack([np.ones_like(entropy), entropy, scores, entropy * scores], axis=-1)


def _compute_concentrations(features: Floats, weights: Floats) -> Floats:
    clipped = _LOG_RADIUS * np.tanh((features @ weights - _LOG_MIDPOINT) / _LOG_RADIUS)
    return np.asarray(np.exp(_LOG_MIDPOINT + clipped)[..., None])


def _fit_weights(
    features: Floats, shares: Floats, counts: Floats, targets: TrainingTargets
) -> Floats:
    """Maximize the one-versus-rest beta-binomial likelihood of `counts`, with a normal prior."""
    from scipy.special import betaln, digamma  # Slow to import, and prediction does not need it.

    sizes = targets.panel_sizes[:, None, None]
    sample_weights = targets.weights[:, None, None] / shares.shape[-1]

    def compute_objective(weights: Floats) -> tuple[float, Floats]:
        total = _compute_concentrations(features, weights)
        alpha, beta = total * shares, total * (1 - shares)
        log_likelihoods = betaln(alpha + counts, beta + sizes - counts) - betaln(alpha, beta)
        derivatives = (
            alpha * (digamma(alpha + counts) - digamma(alpha))
            + beta * (digamma(beta + sizes - counts) - digamma(beta))
            - total * (digamma(total + sizes) - digamma(total))
        )
        derivatives *= 1 - ((np.log(total) - _LOG_MIDPOINT) / _LOG_RADIUS) ** 2
        deviation = weights - _PRIOR_WEIGHTS
        loss = deviation @ deviation / 2 - (sample_weights * log_likelihoods).sum()
        by_question = (sample_weights * derivatives).sum(axis=-1)
        return float(loss), deviation - np.einsum("nqs,nq->s", features, by_question)

    diagonal = 1 + 0.1 * features[..., 0].size
    return minimize_lbfgs(compute_objective, _PRIOR_WEIGHTS.copy(), diagonal, 1e-4)


@dataclass(frozen=True, eq=False)
class DispersionModel:
    """The weights for the concentration of each outcome's votes, and of cumulative votes."""

    outcome_weights: Floats
    threshold_weights: Floats

    @classmethod
    def fit(
        cls, shares: Floats, disagreement_scores: Floats, targets: TrainingTargets
    ) -> DispersionModel:
        features = _build_dispersion_features(shares, disagreement_scores)
        cumulative = compute_cumulative_sums(shares), compute_cumulative_sums(targets.counts)
        return cls(
            _fit_weights(features, shares, targets.counts, targets),
            _fit_weights(features, *cumulative, targets),
        )

    def predict_concentrations(self, shares: Floats, disagreement_scores: Floats) -> Floats:
        """Return concentrations of shape `(items, questions, 2)`."""
        features = _build_dispersion_features(shares, disagreement_scores)
        both = self.outcome_weights, self.threshold_weights
        return np.concatenate([_compute_concentrations(features, w) for w in both], axis=-1)

    def to_state(self) -> StateDict:
        return {"outcomes": self.outcome_weights, "thresholds": self.threshold_weights}

    @classmethod
    def from_state(cls, state: StateDict) -> DispersionModel:
        return cls(state["outcomes"], state["thresholds"])


def fit_disagreement_head(
    members: Sequence[CrossValidatedMember], inputs: MemberInputs, targets: TrainingTargets
) -> CrossValidatedMember:
    """Refit one of the stack's `members` to predict whether two annotators differ.

    The candidates are the best member with an encoder and the best without one. Their features
    are computed for the stack anyway, so the head adds little to prediction time. An encoder is
    no candidate if the corpus was too large to keep its features.
    """
    worst_first = [result.member for result in sorted(members, key=lambda result: -result.loss)]
    candidates = {
        key is None: member
        for member in worst_first
        if (key := member.encoder_key) is None or inputs.has_features(key)
    }
    targets = _build_disagreement_targets(targets)
    rows = sample_rows(inputs.items, targets, _MAX_HEAD_ITEMS)
    sample_inputs, sample_targets = inputs.select_rows(rows), targets.select_rows(rows)
    results = (
        member.fit(sample_inputs, sample_targets)
        for member in list(candidates.values()) or [NgramMember()]
    )
    best = min(results, key=lambda result: result.loss)
    return extend_out_of_fold([best], rows, inputs, targets)[0]
