"""The result of `compare_methods`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from dissensus.comparison.intervals import CorrectedDifference, RepeatedEstimate
from dissensus.comparison.markup import Rows, format_latex_table, format_markdown_table
from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.corpus import Scale
from dissensus.evaluation.result import format_interval, format_value

_DISTANCES = {"nominal": "manhattan", "ordinal": "wasserstein", "multilabel": "manhattan"}


@dataclass(frozen=True, eq=False)
class MethodResult:
    """The out-of-fold figures of one method, against the votes."""

    name: str
    estimates: Mapping[str, RepeatedEstimate]

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric's mean over the seeds."""
        return {name: estimate.mean.value for name, estimate in self.estimates.items()}

    def to_dict(self) -> dict[str, Any]:
        estimates = self.estimates.items()
        return {
            "name": self.name,
            "metrics": self.metrics,
            "intervals": {name: e.mean.interval and list(e.mean.interval) for name, e in estimates},
            "seed_deviations": {name: e.seed_deviation for name, e in estimates},
            "by_seed": {name: [run.value for run in e.by_seed] for name, e in estimates},
        }


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison:
    """Several methods, cross-validated on the same folds.

    Attributes:
        methods: Each method's figures. The first is the baseline.
        baseline_estimates: The baseline's, resampled as the reference of a paired comparison.
        constant: The figures of the mean shares of the other items.
        effective_items: The effective number of independent groups of related items.
        encoders: The encoders that replaced the methods' defaults.
    """

    methods: Sequence[MethodResult]
    baseline_estimates: Mapping[str, RepeatedEstimate]
    constant: MethodResult
    scale: Scale
    items: int
    effective_items: float
    folds: int
    seeds: int
    encoders: Sequence[str] = ()

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        return "cross_entropy", _DISTANCES[self.scale.kind], "accuracy", "f1_macro"

    @property
    def comparison_count(self) -> int:
        return (len(self.methods) - 1) * len(self.compared_metrics)

    @cached_property
    def differences(self) -> dict[str, dict[str, CorrectedDifference]]:
        """Each other method minus the baseline, by method and then by metric."""
        return {
            method.name: {
                name: method.estimates[name].compare_with(
                    self.baseline_estimates[name], self.comparison_count, self.effective_items
                )
                for name in self.compared_metrics
            }
            for method in self.methods[1:]
        }

    def to_dict(self) -> dict[str, Any]:
        """Return everything as JSON values."""
        methods = []
        for method in self.methods:
            differences = {
                name: asdict(d) | {"interval": d.interval and list(d.interval)}
                for name, d in self.differences.get(method.name, {}).items()
            }
            methods.append(method.to_dict() | {"differences": differences})
        estimates = self.baseline_estimates.items()
        return {
            "methods": methods,
            "baseline": self.methods[0].name,
            "constant": self.constant.to_dict(),
            "higher_is_better": {name: e.mean.higher_is_better for name, e in estimates},
            "comparisons": self.comparison_count,
            "items": self.items,
            "folds": self.folds,
            "seeds": self.seeds,
        }

    def to_markdown(self) -> str:
        """Return the tables of the figures and of the differences in Markdown."""
        return self._format_tables(format_markdown_table)

    def to_latex(self) -> str:
        """Return the same tables in LaTeX, for the package booktabs."""
        return self._format_tables(format_latex_table)

    def __repr__(self) -> str:
        def format_text_table(header: Sequence[str], rows: Rows, caption: str) -> str:
            numeric = range(1, len(header))
            table = format_table(rows, header, right_aligned=numeric, header_rule=True)
            return f"{escape_unprintable(caption)}\n\n{table}"

        return self._format_tables(format_text_table)

    def _format_tables(self, format_one: Callable[[Sequence[str], Rows, str], str]) -> str:
        tables = [self._build_metric_table()]
        if self.differences:
            tables.append(self._build_difference_table())
        return "\n\n".join(format_one(*table) for table in tables)

    def _build_metric_table(self) -> tuple[list[str], Rows, str]:
        def format_cell(estimate: RepeatedEstimate) -> str:
            deviation = estimate.seed_deviation
            suffix = "" if deviation is None else f" ± {deviation:.3f}"
            return format_value(estimate.mean.value) + suffix

        titles = [
            f"{name} {'↑' if self.baseline_estimates[name].mean.higher_is_better else '↓'}"
            for name in self.compared_metrics
        ]
        rows = [
            [method.name, *(format_cell(method.estimates[name]) for name in self.compared_metrics)]
            for method in [*self.methods, self.constant]
        ]
        repetitions = f"mean ± standard deviation of {self.seeds} seeds"
        caption = (
            f"{self.folds}-fold cross-validation against the votes on {self.items:,} items "
            f"({', '.join(self.scale.classes)}): {repetitions if self.seeds > 1 else 'one seed'}."
        )
        if self.encoders:
            caption += f" Encoders: {', '.join(self.encoders)}."
        return ["Method", *titles], rows, caption

    def _build_difference_table(self) -> tuple[list[str], Rows, str]:
        rows = [
            [
                f"{method}: {name}",
                format_value(d.difference),
                format_interval(d.interval) or "unknown",
                d.outcome,
            ]
            for method, differences in self.differences.items()
            for name, d in differences.items()
        ]
        caption = (
            f"Paired differences from {self.methods[0].name}. The 95% intervals are "
            f"Bonferroni-corrected for {self.comparison_count} comparisons."
        )
        return ["Method and metric", "Difference", "95% interval", "Outcome"], rows, caption
