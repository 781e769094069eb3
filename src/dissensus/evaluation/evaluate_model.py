"""Evaluation of a model, with training items reported separately from held-out items."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike
from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus, Scale, Targets, build_modal_targets, build_targets
from dissensus.corpus.groups import MIN_DISTINCT_TEXTS, assign_text_groups
from dissensus.corpus.items import hash_text_rows
from dissensus.corpus.slices import SliceIndex
from dissensus.evaluation.builder import build_evaluation
from dissensus.evaluation.flips import build_flip_table
from dissensus.evaluation.item_predictions import ItemPredictions
from dissensus.evaluation.overlap import TrainingOverlap, read_votes_for_model
from dissensus.evaluation.references import ConstantBaseline
from dissensus.evaluation.result import Evaluation
from dissensus.formats.options import request_attribute
from dissensus.metrics import METRICS, Bootstrap, estimate_annotator_error
from dissensus.metrics.slice_differences import Measure
from dissensus.metrics.slices import Slicing
from dissensus.models import Model, load

_SLICE_METRICS = ("cross_entropy", "accuracy")


def evaluate(
    model: Model,
    corpus: Any,
    *,
    against: Model | PathLike | None = None,
    slice_by: str | None = None,
    seed: int = 0,
    judges: Any = None,
    **reading: Any,
) -> Evaluation:
    """Score a model on a corpus, with a constant prediction and the true shares as references.

    Args:
        model: A fitted model.
        corpus: A `Corpus`, or a path or table to read as the model's training data was read.
        against: Another model, or its directory. Both are scored on items that neither has seen.
        slice_by: A per-item column, or `@file`, whose values divide the held-out items into slices.
        seed: The seed of the bootstrap.
        judges: The judges' labels by item id, for a model that was fitted with them.
        **reading: Options of `read`, for a path or table.

    Returns:
        The metrics, their intervals and the comparison with the constant.

    Example:
        >>> evaluate(dissensus.load("model"), "test.csv").verdict  # doctest: +SKIP
    """
    other = against if against is None or isinstance(against, Model) else load(against)
    for column in slice_by, *(other.side_inputs.features if other else ()):
        reading = request_attribute(reading, column)
    corpus = read_votes_for_model(model, corpus, reading)
    if slice_by:
        SliceIndex.from_items(corpus.items, slice_by)  # Validates the column before predicting.
    if other is not None:
        if model.side_inputs.judges or not other.side_inputs.judges:
            model = model.with_judges(judges)
        other = other.with_judges(judges if other.side_inputs.judges else None)
        return _compare_models(model, other, corpus, slice_by, seed)
    model = model.with_judges(judges)
    predictions = _CorpusPredictions.from_model(model.cache_text_outputs(), corpus)
    overlap = TrainingOverlap.from_model(model, corpus)
    seen_count = int(overlap.is_seen.sum())
    result = predictions.build_evaluation(model, seed)
    if not seen_count:
        return replace(result, slicing=predictions.build_slicing(model, slice_by, seed))
    emit_warning(
        f"The model was trained on {seen_count:,} of these {len(corpus):,} items or on "
        "near-duplicates, so the figures for all of them are not held out."
    )
    result = replace(result, basis="seen in training", seen_items=seen_count)
    if seen_count < len(corpus):
        unseen = predictions.select_rows(np.flatnonzero(~overlap.is_seen))
        slicing = unseen.build_slicing(model, slice_by, seed)
        return replace(result, unseen=unseen.build_evaluation(model, seed), slicing=slicing)
    # Only exact duplicates have an out-of-fold prediction.
    rows = np.flatnonzero(overlap.in_training_set)
    if not len(rows) or model.training.out_of_fold is None:
        if slice_by:
            raise InputError(
                "The model has seen every item and has no out-of-fold predictions for them, so no "
                "slice is held out.\nEvaluate it on other items."
            )
        return result
    corpus, training_rows = corpus.select_rows(rows), overlap.rows[rows]
    true = corpus.compute_targets()
    predicted = build_modal_targets(model.training.out_of_fold[training_rows], model.scale)
    stored = model.training.concentrations
    out_of_fold = replace(
        _evaluate_training_rows(model, training_rows, true, seed),
        predictions=ItemPredictions(
            rows, predicted, predicted, None if stored is None else stored[training_rows]
        ),
    )
    result = replace(result, out_of_fold=out_of_fold)
    if not slice_by:
        return result
    slicing = Slicing.from_items(
        corpus.items,
        slice_by,
        build_slice_measures(predicted, true, model.scale),
        lambda rows, _: _evaluate_training_rows(
            model, training_rows[rows], true.select_rows(rows), seed
        ),
    )
    return replace(result, slicing=slicing)


def _compare_models(
    model: Model, other: Model, corpus: Corpus, slice_by: str | None, seed: int
) -> Evaluation:
    """Evaluate `model` against `other`, on the items that neither has seen."""
    scale, order = model.scale, model.scale.find_class_indices(other.scale)
    if scale.block_shape != other.scale.block_shape or (order < 0).any():
        raise InputError(
            f"The models have different scales: {model!r} and {other!r}.\n"
            "Fit both with the same --classes and --map."
        )
    if len(other.fields) > len(model.fields):
        raise InputError(
            f"The other model reads {len(other.fields)} text fields, and would get only this "
            f"one's {len(model.fields)}.\nSwap the two models."
        )
    is_seen = np.any([TrainingOverlap.from_model(m, corpus).is_seen for m in (model, other)], 0)
    if is_seen.all():
        raise InputError(
            f"Each of the {len(corpus):,} items is a training item of one of the models, or a "
            "near-duplicate of one.\nHold items out with `dissensus split`, and fit without them."
        )
    corpus = corpus.select_rows(np.flatnonzero(~is_seen))
    absent = set[str]()
    list(other.side_inputs.track_absent([other.parse_items(corpus)], absent))
    if absent - set(model.side_inputs.columns):
        raise InputError(
            f"No item has the other model's inputs {sorted(absent)}, so it would be compared "
            "without them.\nGive the judges' labels with --judges, and each feature in its column."
        )
    prediction = other.predict_blocks(corpus)
    old = Targets(prediction.shares, prediction.labels).reorder_classes(order, scale)
    predictions = _CorpusPredictions.from_model(model.cache_text_outputs(), corpus)
    predictions = replace(predictions, others={**predictions.others, "against": old})
    return replace(
        predictions.build_evaluation(model, seed),
        shared_texts=max(_count_shared_texts(m, corpus) for m in (model, other)),
        slicing=predictions.build_slicing(model, slice_by, seed),
        flips=build_flip_table(corpus, predictions.main.scored, old),
        excluded_items=int(is_seen.sum()),
    )


def build_slice_measures(predicted: Targets, true: Targets, scale: Scale) -> dict[str, Measure]:
    """Return the per-item metrics in which slices are tested."""
    weights = np.ones(len(true.shares))
    return {
        name: Measure(METRICS[name].statistics(predicted, true, scale), weights)
        for name in _SLICE_METRICS
    }


def evaluate_out_of_fold(model: Model, *, seed: int = 0) -> Evaluation | None:
    """Score the model's cross-validated predictions on its training items.

    Args:
        model: A fitted model.
        seed: The seed of the bootstrap.

    Returns:
        The evaluation, or None if the model's method does not cross-validate.
    """
    if model.training.out_of_fold is None:
        return None
    true = build_targets(_compute_training_shares(model), model.scale)
    return _evaluate_training_rows(model, np.arange(len(true.shares)), true, seed)


def build_training_constant(model: Model, item_count: int) -> ConstantBaseline:
    """Return the model's mean training shares as the prediction for `item_count` other items."""
    shares, groups = _compute_training_shares(model), _get_training_groups(model)
    return ConstantBaseline.from_training_set(shares, groups, model.scale, item_count)


def _compute_training_shares(model: Model) -> Floats:
    counts = model.training.counts
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True, dtype=np.float64))


def _get_training_groups(model: Model) -> Ints:
    record = model.training
    return record.fingerprints if record.groups is None else record.groups


def _count_shared_texts(model: Model, corpus: Corpus) -> int:
    training_hashes = model.training.judged
    if training_hashes is None or len(np.unique(training_hashes)) < MIN_DISTINCT_TEXTS:
        return 0
    is_new = ~TrainingOverlap.from_model(model, corpus.items).is_seen
    return int((np.isin(hash_text_rows(zip(corpus.items.judged)), training_hashes) & is_new).sum())


def _evaluate_training_rows(model: Model, rows: Ints, true: Targets, seed: int) -> Evaluation:
    record = model.training
    assert record.out_of_fold is not None
    scale, groups = model.scale, _get_training_groups(model)
    # The constant is held out too, so that it has no advantage over the model.
    constant = ConstantBaseline.from_other_groups(_compute_training_shares(model), groups, scale)
    result = build_evaluation(
        build_modal_targets(record.out_of_fold[rows], scale),
        true,
        scale,
        Bootstrap(groups[rows], seed),
        replace(constant, targets=constant.targets.select_rows(rows)),
        "out of fold",
    )
    return replace(result, training_items=len(record.fingerprints), seen_items=len(rows))


@dataclass(frozen=True, eq=False)
class _CorpusPredictions:
    """A model's predictions. `votes` is set if it uses annotator ids.

    Attributes:
        others: The predictions to compare with, under the key `text_only` or `against`.
    """

    corpus: Corpus
    main: ItemPredictions
    others: Mapping[str, Targets] = field(default_factory=dict)
    votes: Ints | None = None

    @classmethod
    def from_model(cls, model: Model, corpus: Corpus) -> _CorpusPredictions:
        uses_panels = model.uses_panels and bool(corpus.annotator_count)
        scored = model.predict_blocks(corpus)
        text_only = model.predict_blocks(corpus, use_panels=False) if uses_panels else scored
        main = ItemPredictions(
            np.arange(len(corpus)),
            Targets(scored.shares, scored.labels),
            Targets(text_only.shares, text_only.labels),
            text_only.concentrations,
        )
        if not uses_panels:
            return cls(corpus, main)
        votes = model.predict_annotator_votes(corpus)
        return cls(corpus, main, {"text_only": main.text_only}, votes)

    def select_rows(self, rows: Ints) -> _CorpusPredictions:
        others = {name: targets.select_rows(rows) for name, targets in self.others.items()}
        votes = self.votes
        if votes is not None:
            votes = votes[np.isin(self.corpus.votes["item"].to_numpy(), rows)]
        corpus, main = self.corpus.select_rows(rows), self.main.select_rows(rows)
        return _CorpusPredictions(corpus, main, others, votes)

    def build_slicing(
        self, model: Model, column: str | None, seed: int
    ) -> Slicing[Evaluation] | None:
        if not column:
            return None
        return Slicing.from_items(
            self.corpus.items,
            column,
            build_slice_measures(self.main.scored, self.corpus.compute_targets(), model.scale),
            lambda rows, groups: self.select_rows(rows).build_evaluation(model, seed, groups),
        )

    def build_evaluation(self, model: Model, seed: int, groups: Ints | None = None) -> Evaluation:
        corpus = self.corpus
        bootstrap = Bootstrap(assign_text_groups(corpus.items) if groups is None else groups, seed)
        constant = build_training_constant(model, len(corpus))
        result = build_evaluation(
            self.main.scored,
            corpus.compute_targets(),
            model.scale,
            bootstrap,
            constant,
            "held out",
            self.others,
        )
        estimates, references = dict(result.estimates), dict(result.reference_estimates)
        if self.votes is not None:
            estimates["annotator_error"] = estimate_annotator_error(self.votes, corpus, bootstrap)
            constant_votes = np.broadcast_to(constant.targets.labels[0], self.votes.shape)
            error = estimate_annotator_error(constant_votes, corpus, bootstrap, role="reference")
            references["constant"] = {**references["constant"], "annotator_error": error}
        return replace(
            result,
            estimates=estimates,
            reference_estimates=references,
            training_items=len(model.training.fingerprints),
            seen_items=0,
            predictions=self.main,
            shared_texts=_count_shared_texts(model, corpus),
        )
