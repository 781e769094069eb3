"""Every figure of a benchmark, computed from stored predictions, beside the published ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dissensus import __version__
from dissensus.benchmark.cells import Cell, PredictionMode, compute_code_version
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import Dataset
from dissensus.benchmark.published import CAVEATS, PUBLISHED
from dissensus.benchmark.scoring import Figures, Scorer
from dissensus.benchmark.systems import System, group_into_systems
from dissensus.metrics import Estimate, average_estimates

MEAN = "Mean"
_MODE_NAMES: dict[PredictionMode, str] = {"panel": "panel named", "text": "text only"}


@dataclass(frozen=True, eq=False)
class Row:
    """One system on one split. `figures` maps dataset and metric to per-seed estimates."""

    name: str
    source: Literal["measured", "baseline", "published"]
    method: str | None = None
    figures: dict[str, dict[str, list[Estimate]]] = field(default_factory=dict)

    def add_figures(self, dataset: str, figures: Figures) -> None:
        for metric, estimate in figures.items():
            self.figures.setdefault(dataset, {}).setdefault(metric, []).append(estimate)

    def get_estimate(self, dataset: str, metric: str) -> Estimate | None:
        """The mean over the seeds, or None if there is no such figure."""
        seeds = self.figures.get(dataset, {}).get(metric)
        return average_estimates(seeds) if seeds else None

    def add_mean(self, datasets: Sequence[str]) -> None:
        """Add the mean over the sets, for each metric that all of them have."""
        for metric in list(self.figures.get(datasets[0], ())):
            estimates = [
                estimate for name in datasets if (estimate := self.get_estimate(name, metric))
            ]
            if len(estimates) == len(datasets):
                self.add_figures(MEAN, {metric: average_estimates(estimates)})

    def to_dict(self) -> dict[str, Any]:
        def serialize_estimates(seeds: list[Estimate]) -> dict[str, Any]:
            mean = average_estimates(seeds)
            by_seed = {"seeds": [estimate.value for estimate in seeds]} if len(seeds) > 1 else {}
            return {"value": mean.value, "interval": mean.interval, **by_seed}

        figures = {
            dataset: {metric: serialize_estimates(seeds) for metric, seeds in metrics.items()}
            for dataset, metrics in self.figures.items()
        }
        return {"name": self.name, "source": self.source, "method": self.method, "sets": figures}


class Results:
    """The rows of the dev and test tables, computed from `cells`."""

    def __init__(
        self, data: BenchmarkData, datasets: Sequence[Dataset], cells: Sequence[Cell]
    ) -> None:
        self.data, self.datasets = data, datasets
        self.systems = group_into_systems(cells)
        self.columns = [dataset.name for dataset in datasets]
        # The distances of the later edition are in different units, so they have no mean.
        if len(datasets) > 1 and not data.edition.scores_annotators:
            self.columns.append(MEAN)
        self.rows = {split: self._build_rows(split) for split in ("dev", "test")}

    @property
    def notes(self) -> list[str]:
        notes = list(CAVEATS[self.data.edition.name])
        for dataset in self.datasets:
            if self.data.get_training_split(dataset) == "dev":
                notes.append(
                    f"{dataset.name} has no training file here, so models and baselines are "
                    "fitted on its dev file alone. The published systems had the training file."
                )
            if not self.data.is_official(dataset):
                notes.append(
                    f"The files of {dataset.name} differ from the organisers', "
                    "so no published figure is shown for it."
                )
        for system in self.systems:
            notes += [
                f"{cell.key.method} on {cell.key.dataset}, seed {cell.key.seed}, was fitted by "
                f"another version of Dissensus ({cell.version}). Without --show it is fitted again."
                for cell in system.cells
                if cell.version != compute_code_version()
            ]
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "benchmark": self.data.edition.name,
            "version": __version__,
            **{split: [row.to_dict() for row in rows] for split, rows in self.rows.items()},
            "cells": [
                cell.model_dump(exclude={"answers"})
                for system in self.systems
                for cell in system.cells
            ],
            "notes": self.notes,
        }

    def _build_rows(self, split: str) -> list[Row]:
        scorers = {dataset.name: Scorer(self.data, dataset, split) for dataset in self.datasets}
        rows = [
            row for system in self.systems for row in _build_measured_rows(system, split, scorers)
        ]
        rows += self._build_published_rows(split)
        # The panel method first, and each paper's method next to its published figures.
        rows.sort(key=lambda row: (row.method != "panel", row.method is None, row.method or ""))
        baselines: dict[str, Row] = {}
        for dataset, scorer in scorers.items():
            for name, figures in scorer.score_baselines().items():
                baselines.setdefault(name, Row(name, "baseline")).add_figures(dataset, figures)
        rows += baselines.values()
        if MEAN in self.columns:
            for row in rows:
                row.add_mean(list(scorers))
        return [row for row in rows if row.figures]

    def _build_published_rows(self, split: str) -> list[Row]:
        edition, rows = self.data.edition, dict[str, Row]()
        for (name, table_split, metric), table in PUBLISHED.items():
            if (name, table_split) != (edition.name, split):
                continue
            for system, values in table.items():
                method = system if system.islower() else None
                row = rows.setdefault(system, Row(f"{system}, published", "published", method))
                for dataset, value in zip(edition.datasets, values, strict=True):
                    if value and dataset in self.datasets and self.data.is_official(dataset):
                        estimate = Estimate(np.array([value]), metric.startswith("f1"))
                        row.add_figures(dataset.name, {metric: estimate})
        return list(rows.values())


def _build_measured_rows(system: System, split: str, scorers: dict[str, Scorer]) -> Iterator[Row]:
    cells = [
        cell
        for name in scorers
        for cell in system.get_finished_cells(name)
        if split in cell.answers
    ]
    has_both_modes = any("panel" in cell.answers[split] for cell in cells)
    roles = {cell.dev_role for cell in cells if split == "dev" and cell.dev_role != "held out"}
    for mode in _MODE_NAMES if has_both_modes else list(_MODE_NAMES)[-1:]:
        qualifiers = [_MODE_NAMES[mode]] * has_both_modes + sorted(filter(None, roles))
        row = Row(", ".join([system.name, *qualifiers]), "measured", system.method)
        for cell in cells:
            answers = cell.answers[split].get(mode) or cell.answers[split]["text"]
            row.add_figures(
                cell.key.dataset, scorers[cell.key.dataset].score_split(answers, cell.classes)
            )
        yield row
