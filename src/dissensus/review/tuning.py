"""`tune_thresholds`: the thresholds for automatic action and for review."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Scale, build_targets, normalize_class_name
from dissensus.evaluation.overlap import read_votes_for_model
from dissensus.models import Model
from dissensus.models.thresholds import ACTIONS, ActionThresholds, compute_class_scores
from dissensus.review.held_out import HeldOutItems
from dissensus.review.threshold_search import (
    count_required_items,
    find_flag_threshold,
    find_review_threshold,
)
from dissensus.review.tuning_result import ThresholdTuning

_WEIGHT_TOLERANCE = 1e-9


def _resolve_classes(class_name: str | Sequence[str], scale: Scale) -> tuple[str, ...]:
    names = class_name if isinstance(class_name, list | tuple) else [class_name]
    indices = {scale.class_to_index.get(normalize_class_name(str(name)), -1) for name in names}
    if not indices or -1 in indices:
        raise InputError(
            f"The model has no class {class_name!r}.\nUse one of: {', '.join(scale.classes)}."
        )
    if scale.kind != "multilabel" and len(indices) == len(scale.classes):
        raise InputError("Every class is named, so every item would be flagged.\nLeave one out.")
    return tuple(scale.classes[index] for index in sorted(indices))


def tune_thresholds(
    model: Model,
    source: Any = None,
    *,
    class_name: str | Sequence[str],
    precision: float,
    recall: float,
    judges: Any = None,
    **reading: Any,
) -> ThresholdTuning:
    """Choose the scores at which to flag an item and to review it, by `threshold_search`.

    An item is positive if its label by the votes is `class_name`. A tie counts against both
    targets: it is a wrong flag, and a miss if it passes.

    Args:
        model: A fitted model. It is not changed.
        source: Held-out votes: a `Corpus`, a path or a table. By default, the model's out-of-fold
            predictions are used.
        class_name: The class to act on, or a list of classes that count as one.
        precision: The least share of the flagged items that must be positive.
        recall: The least share of the positive items that must be flagged or reviewed.
        judges: The judges' labels for the items of `source`, if the model was fitted with them.
        reading: Options of `read`.

    Returns:
        The thresholds with their held-out figures, and as `model`, a copy that predicts `action`.

    Example:
        >>> tuning = tune_thresholds(model, class_name="yes", precision=0.7, recall=0.8)
        >>> tuning.model.predict(["awful wrong useless", "thanks lovely"])["action"].to_list()
        ['flag', 'pass']
    """
    for name, target in ("precision", precision), ("recall", recall):
        if not 0 < target < 1:
            raise InputError(f"{name} must be above 0 and below 1, got {target}.\nTry 0.9.")
    if source is None and reading:
        raise InputError(f"{next(iter(reading))} applies to a file of votes.\nGive one.")
    classes = _resolve_classes(class_name, model.scale)
    votes = None if source is None else read_votes_for_model(model, source, reading)
    held_out = HeldOutItems.from_model(model.with_judges(judges), votes, "a file")
    tuning = tune_on_held_out_items(model, held_out, classes, precision, recall)
    for note in tuning.notes:
        emit_warning(note)
    return tuning


def tune_on_held_out_items(
    model: Model, held_out: HeldOutItems, classes: tuple[str, ...], precision: float, recall: float
) -> ThresholdTuning:
    """Do the work of `tune_thresholds`, given validated options and the predictions."""
    scale, counts, groups = model.scale, held_out.counts, held_out.groups
    scores = compute_class_scores(held_out.prediction.shares, scale, classes)
    targets = build_targets(counts / counts.sum(axis=-1, keepdims=True), scale)
    label_weights = compute_class_scores(targets.label_weights, scale, classes)
    is_positive, may_be_positive = label_weights > 1 - _WEIGHT_TOLERANCE, label_weights > 0
    is_scored = ~held_out.is_out_of_distribution

    # Out-of-distribution items are always reviewed. Leaving them out can only understate recall.
    rows = may_be_positive & is_scored
    supported_threshold = find_review_threshold(scores[rows], groups[rows], recall)
    review_cut = supported_threshold or 0.0
    flag_cut = find_flag_threshold(
        scores[is_scored], is_positive[is_scored], groups[is_scored], precision, review_cut
    )
    notes = []
    if flag_cut is None:
        notes.append(
            f"The held-out items can't support a precision of {100 * precision:g}%, so nothing is "
            "flagged automatically. It takes at least "
            f"{count_required_items(precision, is_precision=True):,} top-scoring items without an "
            "error, or more with few. Lower --precision, or add votes."
        )
    else:
        review_cut = min(review_cut, flag_cut)
    if supported_threshold is None:
        notes.append(
            f"{rows.sum():,} held-out positive items can't support a recall of {100 * recall:g}%, "
            f"so nothing passes. It takes {count_required_items(recall, is_precision=False):,} "
            "unrelated ones. Lower --recall, or add votes."
        )
    thresholds = ActionThresholds(classes, flag_cut, review_cut, float(precision), float(recall))
    actions = thresholds.choose_actions(scores, held_out.is_out_of_distribution)
    masks = {action: (actions == action).to_numpy() for action in ACTIONS}
    return ThresholdTuning(
        model=replace(model, metadata=replace(model.metadata, thresholds=thresholds)),
        thresholds=thresholds,
        action_counts={action: int(mask.sum()) for action, mask in masks.items()},
        correct_flag_count=int(np.sum(masks["flag"] & is_positive)),
        positive_count=int(may_be_positive.sum()),
        missed_count=int(np.sum(masks["pass"] & may_be_positive)),
        tied_count=int(np.sum(may_be_positive & ~is_positive)),
        notes=tuple(notes),
    )
