"""Where a model errs: the items and curves behind the metrics of an evaluation."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Scale, Targets
from dissensus.evaluation.curves import (
    CalibrationPoint,
    PrecisionRecallCurve,
    compute_calibration_points,
)
from dissensus.evaluation.group_results import GroupResult, score_groups
from dissensus.evaluation.item_predictions import ItemPredictions
from dissensus.metrics import manhattan, wasserstein
from dissensus.metrics.share_bins import bin_shares
from dissensus.models import Model
from dissensus.models.text_checks import check_items
from dissensus.models.thresholds import ACTIONS, compute_class_scores

PREDICTED_BIN_NAMES = ("0–19%", "20–39%", "40–59%", "60–79%", "80–100%")
_MAX_CURVES = 6


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The details of one evaluation. All rows are indices into the evaluated corpus.

    Attributes:
        errors: Each predicted item's distance from its votes: Manhattan, or Wasserstein on ratings.
        rows_by_share: The items by actual share, and then by `PREDICTED_BIN_NAMES`, of any class.
        rows_by_label: The items by true and then predicted class. A tie is under each class.
        curves: That of the thresholds' classes, or else those of the most frequent classes.
        rows_by_action: With thresholds, the items that get each action.
        out_of_distribution_rows: Those of the whole corpus. None if the model can't tell.
    """

    predictions: ItemPredictions
    errors: Floats
    calibration: list[CalibrationPoint]
    rows_by_share: dict[str, list[Ints]]
    rows_by_label: list[list[Ints]]
    curves: list[PrecisionRecallCurve]
    groups: list[GroupResult]
    rows_by_action: dict[str, Ints]
    out_of_distribution_rows: Ints | None

    @classmethod
    def from_predictions(
        cls, model: Model, corpus: Corpus, predictions: ItemPredictions
    ) -> Diagnostics:
        """Compare the `predictions` of an `Evaluation` of `model` with the votes in `corpus`."""
        scale, rows, scored = model.scale, predictions.rows, predictions.scored
        true = corpus.compute_targets().select_rows(rows)
        # On a binary scale, one class's share determines the other's.
        predicted, actual = (
            scale.to_flat(targets.shares)[:, int(scale.is_binary) :] for targets in (scored, true)
        )
        fifths = np.minimum(predicted * 5, 4).astype(int)
        checks = check_items(model.training, corpus.items)
        rows_by_action = {}
        if thresholds := model.thresholds:
            inputs = model.side_inputs
            lacks_input = inputs.count_missing(inputs.attach_to_items(corpus.items)) > 0
            scores = compute_class_scores(predictions.text_only.shares, scale, thresholds.classes)
            actions = thresholds.choose_actions(scores, (checks.is_flagged | lacks_input)[rows])
            rows_by_action = {action: rows[(actions == action).to_numpy()] for action in ACTIONS}
        distance = wasserstein if scale.kind == "ordinal" else manhattan
        return cls(
            predictions,
            distance(scored.shares, true.shares).astype(float).round(9),
            compute_calibration_points(predicted, actual, rows),
            {
                name: [rows[(mask & (fifths == fifth)).any(axis=1)] for fifth in range(5)]
                for name, mask in bin_shares(actual).items()
            },
            _group_by_labels(scored, true, rows, scale),
            _build_curves(model, predictions, true),
            score_groups(corpus, predictions, model.training.mean_shares),
            rows_by_action,
            None if checks.scores is None else np.flatnonzero(checks.is_flagged),
        )


def _group_by_labels(
    predicted: Targets, true: Targets, rows: Ints, scale: Scale
) -> list[list[Ints]]:
    if scale.kind == "multilabel":
        return []
    is_predicted, is_true = (targets.label_weights[:, 0] > 0 for targets in (predicted, true))
    return [[rows[mask][column] for column in is_predicted[mask].T] for mask in is_true.T]


def _build_curves(
    model: Model, predictions: ItemPredictions, true: Targets
) -> list[PrecisionRecallCurve]:
    scale, weights = model.scale, true.label_weights
    if model.thresholds:
        shares, class_sets = predictions.text_only.shares, [model.thresholds.classes]
    else:
        frequent = np.argsort(-scale.to_flat(weights).sum(axis=0), kind="stable")[:_MAX_CURVES]
        shares = predictions.scored.shares
        class_sets = [(scale.classes[index],) for index in np.sort(frequent)]
    return [
        PrecisionRecallCurve.from_scores(
            classes, compute_class_scores(shares, scale, classes), positives, predictions.rows
        )
        for classes in class_sets
        if (positives := compute_class_scores(weights, scale, classes)).any()
    ]
