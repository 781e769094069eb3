"""The metrics of one set of predictions and of its reference predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from dissensus.core.text_table import format_table
from dissensus.evaluation.item_predictions import ItemPredictions
from dissensus.metrics import Difference, Estimate
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL, MIN_GROUPS, RESAMPLE_COUNT
from dissensus.metrics.class_metrics import ClassMetrics
from dissensus.metrics.slices import Slicing

Estimates = Mapping[str, Estimate]
Basis = Literal["held out", "out of fold", "seen in training", "given predictions"]

# What the predictions can be compared with, and what the verdict calls each.
BASELINE_DESCRIPTIONS = {"constant": "a constant prediction", "against": "the other system"}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every metric for one set of predictions.

    Attributes:
        estimates: The figures, with their resamples. `metrics` has them as plain numbers.
        reference_estimates: The same for `constant`, `true_shares`, `text_only` and `against`.
        class_metrics: The figures of each class. `classes` has them as plain numbers.
        basis: Whether the model was trained on these items. Unknown for given predictions.
        constant: Whose mean shares the constant prediction is.
        verdict_metrics: For `constant` and `against`, the metric that decides the verdict.
        tied_items: How many items have a tied true label.
        effective_items: The effective number of independent groups of related items.
        training_items: How many items the model was trained on.
        seen_items: How many of the items here are duplicates or near-duplicates of those.
        shared_texts: How many of the others have a training item's judged text, in new context.
        unseen: The figures for the other items alone, where only some were seen.
        out_of_fold: The figures from folds that were not trained on the items, where all were seen.
        slicing: With `slice_by`, the held-out figures of each slice, and which slices differ.
        flips: In a comparison of two models, the items on which their labels differ.
        excluded_items: How many items that comparison left out, because a model had seen them.
        predictions: In the result of `evaluate`, the predictions that were scored.
    """

    items: int
    estimates: Estimates
    reference_estimates: Mapping[str, Estimates]
    class_metrics: ClassMetrics
    basis: Basis
    constant: Literal["training mean", "file's own mean"]
    verdict_metrics: Mapping[str, str]
    tied_items: int
    effective_items: float
    training_items: int | None = None
    seen_items: int | None = None
    shared_texts: int = 0
    unseen: Evaluation | None = None
    out_of_fold: Evaluation | None = None
    seed: int = 0
    slicing: Slicing[Evaluation] | None = None
    flips: pl.DataFrame | None = None
    excluded_items: int = 0
    predictions: ItemPredictions | None = None

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric's figure, or None where `undefined` gives a reason."""
        return _get_values(self.estimates)

    @property
    def intervals(self) -> dict[str, list[float] | None]:
        return _get_intervals(self.estimates)

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Each class's support, precision, recall, average precision and confusion counts."""
        return self.class_metrics.to_dict()

    @property
    def confusion_matrix(self) -> dict[str, dict[str, float | None]] | None:
        """Item counts by true and then predicted class. None on a multi-label scale."""
        return self.class_metrics.get_confusion_matrix()

    @property
    def undefined(self) -> dict[str, str]:
        return {
            name: estimate.undefined_reason
            for name, estimate in self.estimates.items()
            if estimate.value is None
        }

    @property
    def held_out(self) -> bool | None:
        """Whether no prediction came from a model trained on its item. None if unknown."""
        return None if self.basis == "given predictions" else self.basis != "seen in training"

    @property
    def held_out_part(self) -> Evaluation | None:
        return self.unseen or self.out_of_fold

    def compute_differences(self, reference: str) -> dict[str, Difference]:
        """Subtract the metrics of `constant`, `text_only` or `against`, paired by item."""
        estimates = self.reference_estimates[reference]
        return {name: self.estimates[name].compare_with(estimates[name]) for name in estimates}

    @property
    def against_outcome(self) -> Literal["better", "worse", "unclear"] | None:
        """The verdict against the other system. None without one, or with too few unseen items."""
        if self.basis == "seen in training":
            return self.unseen.against_outcome if self.unseen else None
        if "against" not in self.verdict_metrics:
            return None
        difference = self.compute_differences("against")[self.verdict_metrics["against"]]
        return None if difference.interval is None else difference.outcome

    @property
    def verdict(self) -> str:
        """The outcome of each comparison, in words. A training score never decides it."""
        if self.basis != "seen in training":
            return "\n".join(map(self._format_verdict, self.verdict_metrics))
        if held_out := self.held_out_part:
            where = f"On the {held_out.items:,} unseen items" if self.unseen else "Out of fold"
            return f"{where}: {held_out.verdict}"
        return "No verdict: the model was trained on every item. Evaluate it on other items."

    @property
    def heading(self) -> str:
        """What was scored, and whether the model was trained on it."""
        if self.basis == "seen in training":
            count = "items" if self.training_items is None else f"{self.training_items:,}"
            return (
                f"NOT HELD OUT: {self.seen_items:,} of these {self.items:,} items are among the "
                f"{count} that the model was trained on, or are near-duplicates of them."
            )
        if self.flips is not None:
            return (
                f"{self.items:,} items that neither model was trained on. "
                f"{self.excluded_items:,} others, which one had seen, are left out."
            ) + self._describe_shared_texts()
        if self.basis == "held out":
            return (
                f"{self.items:,} held-out items: none is among the {self.training_items:,} "
                "that the model was trained on."
            ) + self._describe_shared_texts()
        if self.basis == "out of fold":
            return f"{self.items:,} training items, each predicted out of fold."
        return f"{self.items:,} items."

    @property
    def notes(self) -> list[str]:
        """How ties and hard labels were scored, and why any interval is unknown."""
        notes = []
        if self.tied_items:
            notes.append(
                f"{self.tied_items:,} items have a tied label. "
                "Accuracy and F1 divide each equally among the tied classes."
            )
        if "accuracy" in self.verdict_metrics.values():
            notes.append(
                "Predictions of mostly 0 and 1 are hard labels, so they are compared by accuracy."
            )
        unknown = [
            name for name, e in self.estimates.items() if e.value is not None and not e.interval
        ]
        if self.effective_items < MIN_GROUPS:
            notes.append(f"Intervals are unknown: they require {MIN_GROUPS} independent items.")
        elif unknown:
            notes.append(
                f"The interval of {', '.join(unknown)} is unknown: there are too few items."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON values, with None for what is undefined."""
        return {
            "items": self.items,
            "metrics": self.metrics,
            "intervals": self.intervals,
            "undefined": self.undefined,
            "higher_is_better": {name: e.higher_is_better for name, e in self.estimates.items()},
            "classes": self.classes,
            "confusion_matrix": self.confusion_matrix,
            "basis": self.basis,
            "held_out": self.held_out,
            "training_items": self.training_items,
            "seen_items": self.seen_items,
            "shared_texts": self.shared_texts,
            "tied_items": self.tied_items,
            "effective_items": self.effective_items,
            "notes": self.notes,
            "verdict": self.verdict,
            "verdict_metrics": dict(self.verdict_metrics),
            **{name: self._serialize_reference(name) for name in self.reference_estimates},
            "unseen": self.unseen and self.unseen.to_dict(),
            "out_of_fold": self.out_of_fold and self.out_of_fold.to_dict(),
            **self._serialize_flips(),
            **(self.slicing.to_dict() if self.slicing else {}),
            "bootstrap": {
                "resamples": RESAMPLE_COUNT,
                "level": CONFIDENCE_LEVEL,
                "seed": self.seed,
            },
        }

    def __repr__(self) -> str:
        rows = [
            [
                name,
                format_value(estimate.value),
                self.undefined.get(name) or format_estimate_interval(estimate),
            ]
            for name, estimate in self.estimates.items()
        ]
        slices = [repr(self.slicing)] if self.slicing else []
        return "\n".join(
            [
                self.heading,
                format_table(rows, right_aligned=[1]),
                *slices,
                *self.notes,
                self.verdict,
            ]
        )

    def format_cells(self) -> dict[str, str]:
        """Return the main figures as a table row, by column title."""
        loss, accuracy = self.estimates["cross_entropy"], self.estimates["accuracy"]
        references = {"Other": "against", "Constant": "constant"}
        return {
            "Items": f"{self.items:,}",
            "Cross-entropy": format_value(loss.value),
            "95% interval": format_estimate_interval(loss),
            **{
                title: format_value(self.reference_estimates[name]["cross_entropy"].value)
                for title, name in references.items()
                if name in self.reference_estimates
            },
            "Accuracy": format_value(accuracy.value),
            "Its interval": format_estimate_interval(accuracy),
        }

    def _describe_shared_texts(self) -> str:
        return bool(self.shared_texts) * (
            f"\nBut {self.shared_texts:,} repeat a training item's judged text in another "
            "context, which flatters the model. `dissensus split` keeps those together."
        )

    def _serialize_flips(self) -> dict[str, Any]:
        if self.flips is None:
            return {}
        return {
            "against_outcome": self.against_outcome,
            "excluded_items": self.excluded_items,
            "flips": self.flips.to_dicts(),
        }

    def _serialize_reference(self, name: str) -> dict[str, Any]:
        estimates = self.reference_estimates[name]
        serialized: dict[str, Any] = {
            "metrics": _get_values(estimates),
            "intervals": _get_intervals(estimates),
        }
        if name == "constant":
            serialized["source"] = self.constant
        if name != "true_shares":
            serialized["differences"] = {
                metric: difference.to_dict()
                for metric, difference in self.compute_differences(name).items()
            }
        return serialized

    def _format_verdict(self, reference: str) -> str:
        metric, name = self.verdict_metrics[reference], BASELINE_DESCRIPTIONS[reference]
        difference = self.compute_differences(reference)[metric]
        if (interval := difference.interval) is None:
            return f"Too few items to compare with {name}: it takes {MIN_GROUPS} independent ones."
        phrases = {"better": "Beats", "worse": "Worse than", "unclear": "No clear difference from"}
        detail = f"difference {format_interval(interval)}"
        if difference.outcome == "unclear" and not interval[0] <= 0 <= interval[1]:
            detail += f", where {format_interval(difference.tolerance)} counts as equal"
        return (
            f"{phrases[difference.outcome]} {name}: {metric.replace('_', '-')} "
            f"{self.metrics[metric]:.3f} against "
            f"{self.reference_estimates[reference][metric].value:.3f} ({detail})."
        )


def format_value(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.3f}"


def format_interval(interval: tuple[float, float] | None) -> str:
    return "" if interval is None else f"{interval[0]:z.3f} to {interval[1]:z.3f}"


def format_estimate_interval(estimate: Estimate) -> str:
    """Format the interval, as `unknown` if only the value is defined."""
    return "" if estimate.value is None else format_interval(estimate.interval) or "unknown"


def _get_values(estimates: Estimates) -> dict[str, float | None]:
    return {name: estimate.value for name, estimate in estimates.items()}


def _get_intervals(estimates: Estimates) -> dict[str, list[float] | None]:
    bounds = {name: estimate.interval for name, estimate in estimates.items()}
    return {name: None if pair is None else list(pair) for name, pair in bounds.items()}
