"""Fitting the benchmark cells that are not stored yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from dissensus import models
from dissensus.benchmark.cells import (
    Cell,
    CellKey,
    DevRole,
    PredictionMode,
    SplitPredictions,
    compute_code_version,
    load_cell,
)
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import Dataset
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, concat
from dissensus.evaluation.overlap import TrainingOverlap
from dissensus.models.config import MindConfig, parse_config
from dissensus.models.lonea import LoneaModel
from dissensus.models.mind import MindModel
from dissensus.models.vote_distribution import Metric, compute_bayes_optimal_shares

SIGMOID, STEP, POOLED = "lonea-sigmoid", "lonea-step", "mind-m4"


@dataclass(frozen=True)
class Options:
    """Fit options. Each method receives those that it accepts; `extra` holds any others."""

    preset: str = "fast"
    time_limit: float | None = None
    encoders: Sequence[str] = ()
    epochs: int | None = None
    patience: int | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    device: str = "auto"

    def get_settings(self, method: str) -> dict[str, Any]:
        """Return the options that are set and that `method` accepts."""
        values = {
            "preset": self.preset,
            "time_limit": self.time_limit,
            "encoders": list(self.encoders) or None,
            "epochs": self.epochs,
            "patience": self.patience,
            **self.extra,
        }
        accepted = _get_setting_names(method)
        return {
            name: value for name, value in values.items() if name in accepted and value is not None
        }


@dataclass(frozen=True)
class Runner:
    """Fits methods on an edition's sets, and stores each cell in `directory` as it finishes."""

    data: BenchmarkData
    directory: Path
    options: Options = field(default_factory=Options)
    keep_models: bool = False

    def run(
        self, methods: Sequence[str], datasets: Sequence[Dataset], seeds: int, rerun: bool = False
    ) -> list[Cell]:
        """Fit and store each cell that is missing.

        Args:
            methods: The method names.
            datasets: The datasets to fit each method on.
            seeds: The number of seeds, which start at 0.
            rerun: Also fit the cells that are already stored.

        Returns:
            One cell per seed, method and dataset.
        """
        accepted = {name for method in methods for name in _get_setting_names(method)}
        if unused := [name for name in self.options.extra if name not in accepted]:
            raise InputError(
                f"No chosen method has the option {unused[0]}.\nUse {', '.join(sorted(accepted))}."
            )
        keys = [
            (dataset, self._build_key(method, dataset, seed))
            for seed in range(seeds)
            for method in dict.fromkeys(methods)
            for dataset in datasets
        ]
        new_keys: list[CellKey] = []
        for dataset, key in keys:
            if key not in new_keys and (rerun or not self._is_finished(key)):
                for cell in self._fit_cells(dataset, key):
                    cell.save(self.directory)
                    new_keys.append(cell.key)
        return [load_cell(key.get_path(self.directory)) for _, key in keys]

    def _build_key(self, method: str, dataset: Dataset, seed: int) -> CellKey:
        files: dict[str, str] = {}
        for source in self._get_training_datasets(method, dataset):
            files |= self.data.compute_checksums(source)
        settings = self.options.get_settings(method)
        return CellKey(
            dataset=dataset.name, method=method, seed=seed, settings=settings, files=files
        )

    def _get_training_datasets(self, method: str, dataset: Dataset) -> Sequence[Dataset]:
        return self.data.edition.datasets if method == POOLED else [dataset]

    def _is_finished(self, key: CellKey) -> bool:
        path, version = key.get_path(self.directory), compute_code_version()
        # Refusals are retried since they are cheap, except lonea-step's, which needs training.
        if not path.exists() or (cell := load_cell(path)).version != version:
            return False
        return key.method == STEP or cell.refusal is None

    def _fit_cells(self, dataset: Dataset, key: CellKey) -> list[Cell]:
        """Train one model, and return every cell that it provides predictions for."""
        method = SIGMOID if key.method == STEP else key.method
        sources = self._get_training_datasets(method, dataset)
        log_info(
            f"Fitting {method} on {', '.join(source.name for source in sources)}, seed {key.seed}"
        )
        train = [
            self.data.load_corpus(source, self.data.get_training_split(source))
            for source in sources
        ]
        takes_dev = self.data.has_split(dataset, "train") and (
            not method.startswith("mind") or _is_trained_on_dev(key)
        )
        dev = [self.data.load_corpus(source, "dev") for source in sources if takes_dev]
        try:
            model = models.fit(
                train if len(train) > 1 else train[0],
                dev=concat(dev) if dev else None,
                method=method,
                seed=key.seed,
                device=self.options.device,
                **self.options.get_settings(method),
            )
        except models.UnsuitableDataError as error:
            return [_build_refusal_cell(key, error)]
        cells = [
            self._build_cell(model, source, self._build_key(method, source, key.seed))
            for source in sources
        ]
        if self.keep_models:
            model.save(self.directory / "models" / cells[0].key.get_path(self.directory).stem)
        if method == SIGMOID:
            step = self._build_key(STEP, dataset, key.seed)
            try:
                cells.insert(0, self._build_cell(cast(LoneaModel, model).stepped(), dataset, step))
            except models.UnsuitableDataError as error:
                cells.insert(0, _build_refusal_cell(step, error))
        return cells

    def _build_cell(self, model: models.Model, dataset: Dataset, key: CellKey) -> Cell:
        trained_on = [self.data.get_training_split(dataset)]
        if _is_trained_on_dev(key) and "dev" not in trained_on:
            trained_on.append("dev")
        if isinstance(model, MindModel):  # Its methods and seeds share one frozen encoder.
            model = model.enable_feature_cache()
        answers = {"test": self._predict_split(model, dataset, "test")}
        role: DevRole | None = None
        if "dev" not in trained_on:
            role = "chose the checkpoint" if key.method.startswith("lonea") else "held out"
            answers["dev"] = self._predict_split(model, dataset, "dev")
        elif model.training.out_of_fold is not None:
            role = "out of fold"
            dev = self.data.load_corpus(dataset, "dev")
            answers["dev"] = {"text": _predict_out_of_fold(model, dev, dataset.distance)}
        elif isinstance(model, MindModel) and "train" in trained_on:
            role, answers["dev"] = "trained on", self._predict_split(model, dataset, "dev")
        return Cell(
            key=key,
            classes=list(model.scale.classes),
            trained_on=trained_on,
            dev_role=role,
            seconds=model.training.seconds,
            details=dict(model.training.details),
            answers=answers,
        )

    def _predict_split(
        self, model: models.Model, dataset: Dataset, split: str
    ) -> dict[PredictionMode, SplitPredictions]:
        model, corpus = (
            model.cache_text_outputs(),
            self.data.load_corpus(dataset, split).convert_to_scale(model.scale),
        )
        votes = (
            model.predict_annotator_votes(corpus) if self.data.edition.scores_annotators else None
        )
        text = model.predict_blocks(corpus, use_panels=False, metric=dataset.distance)
        if not model.uses_panels:
            return {"text": SplitPredictions.from_arrays(text.shares, text.labels, votes)}
        with_panels = model.predict_blocks(corpus, use_panels=True, metric=dataset.distance)
        return {
            "panel": SplitPredictions.from_arrays(with_panels.shares, with_panels.labels, votes),
            "text": SplitPredictions.from_arrays(text.shares, text.labels),
        }


def check_methods(methods: Sequence[str]) -> None:
    """Raise `InputError` if one of `methods` is not a method name."""
    if unknown := [method for method in methods if method not in models.METHODS]:
        raise InputError(f"Unknown method {unknown[0]!r}.\nUse {', '.join(models.METHODS)}.")


def _get_setting_names(method: str) -> set[str]:
    # The seed has its own field in the key, and the device does not identify a cell.
    return set(models.get_method_options(method)) - {"seed", "device"}


def _is_trained_on_dev(key: CellKey) -> bool:
    config = parse_config(key.method, key.settings)
    return key.method == "panel" or (isinstance(config, MindConfig) and config.train_on_dev)


def _build_refusal_cell(key: CellKey, error: InputError) -> Cell:
    log_info(f"{key.method} can't take {key.dataset}: {error}")
    return Cell(key=key, refusal=str(error))


def _predict_out_of_fold(
    model: models.Model, dev: Corpus, metric: Metric | None
) -> SplitPredictions:
    """Return the out-of-fold predictions for `dev`, which was part of the training data."""
    prediction = TrainingOverlap.from_model(model, dev.items).predict_with_model(model)
    shares = prediction.shares
    if metric and prediction.concentrations is not None:
        shares = compute_bayes_optimal_shares(
            metric, shares, prediction.concentrations, dev.count_votes_per_item()
        )
    return SplitPredictions.from_arrays(shares, prediction.labels)
