"""The steps around a method's own prediction: options, empty batches, and the loop over batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning, log_info, track_progress
from dissensus.corpus import Items
from dissensus.features.out_of_distribution import find_empty_texts
from dissensus.models.metadata import ModelMetadata
from dissensus.models.pairs import predict_symmetrically
from dissensus.models.prediction import (
    BatchExecutor,
    BatchPrediction,
    PredictFunction,
    warn_truncated_texts,
)
from dissensus.models.vote_distribution import (
    MAX_PANEL_SIZE,
    Metric,
    compute_bayes_optimal_shares,
    compute_vote_count_pmf,
)


def assign_panel(items: Items, annotator_ids: Sequence[str]) -> Items:
    """Return `items` with `annotator_ids` as the panel of each."""
    panels = pl.Series([annotator_ids], dtype=pl.List(pl.String)).new_from_index(0, len(items))
    return replace(items, panels=panels, panel_sizes=np.full(len(items), len(annotator_ids)))


def log_named_panels(batches: Iterable[Items]) -> Iterator[Items]:
    """Yield `batches`, and log once if they name their annotators."""
    is_logged = False
    for items in batches:
        if not is_logged and items.panels is not None and items.panels.list.len().sum():
            is_logged = True
            log_info(
                "Predicting the votes of the annotators that the input names for each item. "
                "For a typical panel, add --text-only or give the texts alone."
            )
        yield items


@dataclass(frozen=True, eq=False)
class BatchPredictor:
    """A picklable `PredictFunction` with options, which are validated when it is created.

    Attributes:
        metadata: The model's task and training record.
        compute_prediction: The method's function for a non-empty batch.
        metric: Predict the shares that minimize this distance's expectation, and not the mean.
        panel_size: Overrides each item's panel size.
    """

    metadata: ModelMetadata
    compute_prediction: PredictFunction
    metric: Metric | None = None
    panel_size: int | None = None

    def __post_init__(self) -> None:
        metric, size, scale = self.metric, self.panel_size, self.metadata.scale
        if metric not in (None, *get_args(Metric)):
            raise InputError(f"Unknown metric {metric!r}.\nUse manhattan or wasserstein.")
        if metric == "wasserstein" and scale.kind == "nominal" and not scale.is_binary:
            raise InputError("Wasserstein distance needs ordered classes.\nUse manhattan.")
        if size is not None and not 1 <= size <= MAX_PANEL_SIZE:
            raise InputError(f"Expected a panel of 1 to {MAX_PANEL_SIZE}, found {size}.")

    def __call__(self, items: Items) -> BatchPrediction:
        if self.panel_size is not None:
            items = replace(items, panel_sizes=np.full(len(items), self.panel_size))
        if not len(items):
            shares = np.empty((0, *self.metadata.scale.block_shape))
            labels, truncated = shares.argmax(axis=-1), np.empty(0, bool)
            return BatchPrediction(shares, labels, truncated, shares[..., :2])
        if pair_fields := self.metadata.reading.task.pair_fields:
            prediction = predict_symmetrically(self.compute_prediction, items, pair_fields)
        else:
            prediction = self.compute_prediction(items)
        if self.metric is None:
            return prediction
        if prediction.concentrations is None:
            emit_warning(f"{self.metadata.method} gives the same shares for every metric.")
            return prediction
        sizes = self.metadata.training.get_panel_sizes(items)
        optimal = compute_bayes_optimal_shares(
            self.metric, prediction.shares, prediction.concentrations, sizes
        )
        return replace(prediction, shares=optimal, means=prediction.shares)


def predict_one_batch(predict: PredictFunction, items: Items) -> BatchPrediction:
    """Predict `items`, and warn of truncated texts."""
    prediction = predict(items)
    warn_truncated_texts(int(prediction.truncated.sum()), len(items))
    return prediction


def iterate_predictions(
    predict: PredictFunction, batches: Iterable[Items], executor: BatchExecutor
) -> Iterator[tuple[Items, BatchPrediction]]:
    """Yield each batch with its prediction. After the last, warn of truncated and empty texts."""
    truncated_count = empty_count = total = 0
    with track_progress("Texts") as advance:
        for items, prediction in executor(predict, batches):
            total += len(items)
            truncated_count += int(prediction.truncated.sum())
            empty_count += int(find_empty_texts(items).sum())
            yield items, prediction
            advance(len(items))
    warn_truncated_texts(truncated_count, total)
    if empty_count:
        emit_warning(
            f"{empty_count:,} of {total:,} texts were empty. Their predictions are uninformative."
        )


def predict_vote_count_pmf(method: str, prediction: BatchPrediction, panel_size: int) -> Floats:
    """Return the probability that each outcome gets 0 to `panel_size` votes."""
    if prediction.concentrations is None:
        raise InputError(f"{method} predicts only the mean shares.\nUse --method panel.")
    means = prediction.shares if prediction.means is None else prediction.means
    return compute_vote_count_pmf(means, prediction.concentrations, panel_size)
