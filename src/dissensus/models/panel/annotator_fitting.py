"""Choosing an annotator model by cross-validation, on the population's out-of-fold logits.

Its features and penalty are chosen for single votes, and its `panel_weight` for panels' shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Items
from dissensus.corpus.groups import assign_nested_groups
from dissensus.models.annotator_encoder import AnnotatorEncoder
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.panel.annotator_batches import assign_batch_folds
from dissensus.models.panel.annotator_effects import AnnotatorEffects, AnnotatorModel
from dissensus.models.panel.annotator_features import VoteEncoder, find_repeated_contexts
from dissensus.models.panel.annotator_regression import ZEROING_L2, VoteDataset, fit_effects

# Each grid starts with its strongest regularization.
_L2_PENALTIES = (16.0, 4.0, 1.0)
_SHRINKAGE_FACTORS = (0.25, 0.5, 0.75, 1.0)
_PANEL_WEIGHTS = (0.25, 0.5, 0.75, 1.0)
# For a feature's free bias, basis bias and slope. The first two multiply one of `_L2_PENALTIES`.
_ID_L2 = np.array([2.0, 1.0, 6.0])
_ATTRIBUTE_L2 = 4 * _ID_L2
_CONFUSION_L2 = 0.25, 0.125, ZEROING_L2
_CONTEXT_L2 = ZEROING_L2, 4.0, ZEROING_L2
# A confusion matrix has outcomes^2 coefficients for each annotator.
_MAX_CONFUSION_OUTCOMES = 16
_MIN_CONFUSION_VOTES_PER_OUTCOME = 5
_FOLD_COUNT = 5
_MAX_LOGITS = 1_000_000  # Above this many (votes * questions * outcomes), items are subsampled.
_MIN_GAIN = 0.001


class _Candidate(NamedTuple):
    """A choice of settings, with each vote's held-out logits."""

    encoder: VoteEncoder
    penalty: float
    factor: float
    logits: Floats


@dataclass(frozen=True, eq=False)
class _CrossValidator:
    """Fits and scores candidates on `votes`, whose features are the annotators' indicators."""

    items: Items
    logits: Floats
    targets: TrainingTargets
    votes: VoteDataset
    annotator_count: int
    is_crossed: bool

    @cached_property
    def item_matrix(self) -> sparse.csr_array:
        """Sums over each item's votes, `(items, votes)`."""
        vote_count = len(self.votes.items)
        entries = np.ones(vote_count), (self.votes.items, np.arange(vote_count))
        return sparse.csr_array(entries, (len(self.items), vote_count))

    def encode_votes(self, encoder: VoteEncoder) -> VoteDataset:
        votes = self.votes
        features = encoder.encode_votes(self.items, self.logits, votes.items, votes.features)
        return replace(votes, features=features)

    def fit_effects(
        self, votes: VoteDataset, encoder: VoteEncoder, penalty: float
    ) -> AnnotatorEffects:
        indicator_count, *widths = encoder.block_widths
        penalties = np.repeat(
            np.array([penalty * _ID_L2, penalty * _ATTRIBUTE_L2, _CONFUSION_L2, _CONTEXT_L2]),
            [self.annotator_count, indicator_count - self.annotator_count, *widths],
            axis=0,
        )
        return fit_effects(votes, self.targets, penalties, not self.is_crossed)

    def predict_held_out(
        self, encoder: VoteEncoder, penalty: float, folds: Ints, hold_out_annotators: bool
    ) -> Floats:
        """Return each vote's logits from effects that were fitted without its item's fold."""
        votes, logits = self.encode_votes(encoder), self.votes.logits.copy()
        for fold in range(_FOLD_COUNT):
            is_test = folds[votes.items] == fold
            held_out_annotators = np.zeros(votes.features.shape[1])
            held_out_annotators[fold : self.annotator_count : _FOLD_COUNT] = hold_out_annotators
            is_train = ~is_test & (votes.features @ held_out_annotators == 0)
            if is_train.any() and is_test.any():
                train = votes.select_rows(np.flatnonzero(is_train))
                test = votes.select_rows(np.flatnonzero(is_test))
                effects = self.fit_effects(train, encoder, penalty)
                logits[is_test] = effects.adjust_logits(test.logits, test.features)
        return logits

    def shrink_logits(self, logits: Floats, factor: float) -> Floats:
        return np.asarray(self.votes.logits + factor * (logits - self.votes.logits))

    def create_candidates(
        self, encoder: VoteEncoder, penalty: float, folds: Ints
    ) -> list[_Candidate]:
        """Cross-validate each shrinkage factor. With many annotators, hold some out as well."""
        logits = self.predict_held_out(
            encoder, penalty, folds, self.annotator_count >= 10 * _FOLD_COUNT
        )
        return [
            _Candidate(encoder, penalty, factor, self.shrink_logits(logits, factor))
            for factor in _SHRINKAGE_FACTORS
        ]

    def compute_vote_losses(self, logits: Floats) -> Floats:
        """Return the summed cross-entropy of each item's votes."""
        losses = -(self.votes.outcomes * np.log(convert_logits_to_shares(logits))).sum(axis=-1)
        return np.asarray(self.item_matrix @ losses.mean(axis=-1))

    def compute_panel_losses(self, logits: Floats, weight: float) -> Floats:
        """Return the cross-entropy of the shares of each item that has two or more votes."""
        sizes = self.item_matrix.sum(axis=1)
        rows = np.flatnonzero(sizes > 1)
        shares = weight * convert_logits_to_shares(logits)
        shares += (1 - weight) * convert_logits_to_shares(self.votes.logits)
        predicted, actual = (
            self.item_matrix[rows] @ values.reshape(len(values), -1) / sizes[rows, None]
            for values in (shares, self.votes.outcomes)
        )
        return np.asarray(-(actual * np.log(predicted)).sum(axis=1))

    def select_candidate(self, candidates: Sequence[_Candidate], margin: float) -> _Candidate:
        losses = [self.compute_vote_losses(candidate.logits) for candidate in candidates]
        return candidates[_select_index(losses, margin)]


def _select_index(losses: Sequence[Floats], margin: float) -> int:
    """Return the first index whose item losses are within `margin` standard errors of the best."""
    differences = np.array(losses) - min(losses, key=np.sum)
    errors = differences.std(axis=1) * np.sqrt(differences.shape[1])
    return int(np.argmax(differences.sum(axis=1) <= margin * errors))


def _select_panel_weight(validator: _CrossValidator, candidate: _Candidate) -> float:
    """Choose `panel_weight` with whole batches held out, if there are any, and otherwise items.

    Part of an annotator's effect is specific to a batch. Item folds reward that part, and in a new
    batch it is an error that the panel's members share.
    """
    # A panel of most annotators is close to the population, whatever their effects are.
    if validator.is_crossed or validator.item_matrix.sum(axis=1).max() < 2:
        return 1.0
    counts = validator.item_matrix @ validator.votes.features[:, : validator.annotator_count]
    logits, margin = candidate.logits, 0
    if (folds := assign_batch_folds(counts, _FOLD_COUNT)) is not None:
        logits = validator.predict_held_out(candidate.encoder, candidate.penalty, folds, False)
        logits, margin = validator.shrink_logits(logits, candidate.factor), 1
    losses = [validator.compute_panel_losses(logits, weight) for weight in _PANEL_WEIGHTS]
    return _PANEL_WEIGHTS[_select_index(losses, margin)]


def _select_vote_settings(validator: _CrossValidator, encoder: VoteEncoder) -> _Candidate:
    """Choose the penalty, and then add each block of features that gains a standard error."""
    targets, items = validator.targets, validator.items
    folds = targets.folds % _FOLD_COUNT
    context_hashes = find_repeated_contexts(items)
    if len(context_hashes) and items.split_groups is None:
        # `targets.folds` keep a context in one fold, where its effect cannot be validated.
        groups = assign_nested_groups(items)[0]
        folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _FOLD_COUNT
    by_penalty = [
        validator.select_candidate(validator.create_candidates(encoder, penalty, folds), 0)
        for penalty in _L2_PENALTIES
    ]
    selected = validator.select_candidate(by_penalty, 1)

    def select_encoder(extended: VoteEncoder) -> _Candidate:
        candidates = validator.create_candidates(extended, selected.penalty, folds)
        return validator.select_candidate([selected, validator.select_candidate(candidates, 0)], 1)

    # With two outcomes, a bias and a slope already span a confusion matrix.
    outcome_count = targets.base_logits.shape[1]
    min_votes = _MIN_CONFUSION_VOTES_PER_OUTCOME * outcome_count * validator.annotator_count
    if 2 < outcome_count <= _MAX_CONFUSION_OUTCOMES and len(validator.votes.items) >= min_votes:
        selected = select_encoder(replace(encoder, mean_shares=np.exp(targets.base_logits)))
    if len(context_hashes):
        selected = select_encoder(replace(selected.encoder, context_hashes=context_hashes))
    return selected


def estimate_annotator_fit_seconds(corpus: Corpus) -> float:
    """Estimate conservatively how long `fit_annotator_model` takes on a laptop core."""
    logit_count = len(corpus.votes) * int(np.prod(corpus.scale.block_shape))
    return 3e-5 * min(logit_count, _MAX_LOGITS) * (corpus.annotator_count > 1)


def fit_annotator_model(
    corpus: Corpus, logits: Floats, targets: TrainingTargets
) -> tuple[AnnotatorModel | None, float]:
    """Fit annotator effects, choosing their features and regularization by cross-validation.

    Args:
        corpus: The votes and the annotators' attributes.
        logits: The population's out-of-fold logits for each item of `corpus`.
        targets: The folds, basis and base logits.

    Returns:
        The model, or None if it does not help, and the decrease in a held-out vote's loss.
    """
    names = corpus.votes["annotator"]
    annotators = AnnotatorEncoder.fit(names.drop_nulls().unique().to_list(), corpus.annotators)
    if (annotator_count := annotators.annotator_count) < 2:
        return None, 0.0
    indices = corpus.votes["item"].to_numpy()
    stride = -(-len(indices) * targets.base_logits.size // _MAX_LOGITS)
    rows, item_rows = np.flatnonzero(indices % stride == 0), np.arange(0, len(corpus), stride)
    votes = VoteDataset(
        indices[rows] // stride,
        logits[indices[rows]],
        annotators.encode_annotators(names[rows], corpus.annotators),
        np.eye(logits.shape[-1])[corpus.question.get_outcomes()[rows]],
    )
    items = corpus.items
    if stride > 1:
        items, targets = items.select_rows(item_rows), targets.select_rows(item_rows)
    is_crossed = float(corpus.count_votes_per_item().mean()) >= annotator_count / 2
    validator = _CrossValidator(
        items, logits[item_rows], targets, votes, annotator_count, is_crossed
    )
    selected = _select_vote_settings(validator, VoteEncoder(annotators))
    losses = [validator.compute_vote_losses(x).sum() for x in (votes.logits, selected.logits)]
    if (gain := max(float(losses[0] - losses[1]) / len(rows), 0)) < _MIN_GAIN:
        return None, gain
    encoder = selected.encoder
    effects = validator.fit_effects(validator.encode_votes(encoder), encoder, selected.penalty)
    panel_weight = _select_panel_weight(validator, selected)
    return AnnotatorModel(encoder, effects.scale_coefficients(selected.factor), panel_weight), gain
