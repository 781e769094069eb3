"""The risks that new texts are ranked by, and the threshold for a target error rate."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Scale, build_modal_targets
from dissensus.models import BatchPrediction, Model
from dissensus.review import probabilities
from dissensus.review.class_errors import (
    ClassErrorRate,
    compute_class_design_effects,
    find_class_members,
    find_risk_limit,
)
from dissensus.review.held_out import HeldOutItems
from dissensus.review.risk_coverage import RiskCoverageCurve, RiskThreshold

_DESCRIPTIONS = {
    "either": "the chance that a panel of {} would split or overturn the model's label",
    "split": "the chance that a panel of {} would split",
    "overturn": "the chance that a panel of {} would overturn the model's label",
    "distance": "how far a vote is expected to fall from the model's label",
}


def _is_rating_scale(scale: Scale) -> bool:
    return scale.kind == "ordinal" and not scale.is_binary


@dataclass(frozen=True, eq=False)
class Ranking:
    """The risk named `by`, as `model` predicts it for a panel of `panel_size`."""

    model: Model
    by: str
    panel_size: int

    @classmethod
    def from_options(
        cls, model: Model, by: str | None, size: int | None, has_target: bool
    ) -> Ranking:
        # Nearly every panel splits over ratings, so their default is the expected distance.
        default = "distance" if _is_rating_scale(model.scale) else "either"
        by = by or ("overturn" if has_target else default)
        if by not in (allowed := dict.fromkeys(["either", "split", "overturn", default])):
            raise InputError(f"Can't rank by {by!r}.\nUse {', '.join(allowed)}.")
        if size is not None and has_target:
            raise InputError(
                "A target error rate holds for panels like the held-out ones, of whatever size.\n"
                "Leave out --panel-size, and give --calibrate votes from the panels that you mean."
            )
        if size is not None and not 2 <= size <= probabilities.MAX_ENUMERATED_PANEL_SIZE:
            raise InputError(
                f"Expected a panel of 2 to {probabilities.MAX_ENUMERATED_PANEL_SIZE}, got {size}."
            )
        return cls(model, by, size or probabilities.get_default_panel_size(model))

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.by].format(self.panel_size)

    @property
    def column(self) -> str:
        return "expected_distance" if self.by == "distance" else f"chance_{self.by}"

    def compute_columns(self, prediction: BatchPrediction) -> dict[str, Floats]:
        events = probabilities.compute_panel_probabilities(prediction, self.panel_size)
        columns = {f"chance_{name}": values for name, values in events.items()}
        if _is_rating_scale(self.model.scale):
            columns["expected_distance"] = probabilities.compute_expected_distance(prediction)
        return columns

    def find_threshold(
        self, target: float, held_out: HeldOutItems, per_class: bool
    ) -> tuple[RiskThreshold, dict[str, ClassErrorRate]] | None:
        """Choose the threshold for the error rate `target`, and return each class's rate at it.

        With `per_class`, no class may lose more than `target` of its items either.
        """
        # Out-of-distribution items are always queued, so they do not count in an error rate.
        held_out = held_out.select_rows(np.flatnonzero(~held_out.is_out_of_distribution))
        labels, counts, scale = held_out.prediction.labels, held_out.counts, self.model.scale
        risks = self.compute_columns(held_out.prediction)[self.column]
        errors = probabilities.is_overturned(labels, counts)
        curve = RiskCoverageCurve.from_risks(risks, errors, held_out.groups)
        members, missed = find_class_members(labels, counts, scale)
        item_counts = members.sum(axis=0)
        effects = compute_class_design_effects(members, missed, held_out.groups)
        threshold, reason = curve.find_threshold(target), "."
        if threshold and per_class:
            # A class that wins no item, here or in training, has none to lose.
            training_weights = build_modal_targets(self.model.training.counts, scale).label_weights
            is_required = (item_counts > 0) | (scale.to_flat(training_weights) == 1).any(axis=0)
            limits = {
                index: find_risk_limit(
                    risks[missed[:, index]], item_counts[index], target, effects[index]
                )
                for index in np.flatnonzero(is_required)
            }
            threshold = curve.find_threshold(target, min(limits.values(), default=np.inf))
            if threshold is None:
                index = min(limits, key=limits.__getitem__)
                reason = (
                    f". The obstacle is the class {scale.classes[index]!r}, with "
                    f"{item_counts[index]:,} items. Add votes, raise the target, or bound only "
                    "the overall rate with --no-per-class."
                )
        if threshold is None:
            emit_warning(
                f"{len(risks):,} held-out items give no threshold with an error rate under "
                f"{target:.1%}, so every item is sent{reason}"
            )
            return None
        error_counts = missed[risks <= threshold.risk].sum(axis=0)
        rates = map(
            ClassErrorRate,
            item_counts.tolist(),
            error_counts.tolist(),
            effects.tolist(),
            strict=True,
        )
        return threshold, dict(zip(scale.classes, rates, strict=True))
