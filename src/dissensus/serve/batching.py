"""A request queue that predicts pending requests in shared batches."""

import asyncio
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.progress import disable_progress_bars
from dissensus.corpus import Items
from dissensus.corpus.combine import concat_items
from dissensus.models import Model
from dissensus.models.prediction import PredictFunction, predict_sequentially

# Enough to keep every core busy, and few enough that a short request does not wait long.
_TEXTS_PER_BATCH = 256
# A text with `explain` counts as this many, since about as many variants of it are predicted.
_EXPLAIN_WEIGHT = 100


class QueueFullError(Exception):
    """The number of pending texts would exceed the limit."""


@dataclass(frozen=True, eq=False)
class _Job:
    items: Items
    options: dict[str, Any]
    weight: int
    future: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)


class Batcher:
    """Runs the model in a thread, so that the event loop can still serve health checks."""

    def __init__(self, model: Model, max_pending: int) -> None:
        self._model, self._max_pending = model, max_pending
        self._jobs = deque[_Job]()
        self._worker: asyncio.Task[None] | None = None
        self.pending_count = 0

    async def predict(self, items: Items, options: dict[str, Any]) -> dict[str, Any]:
        weight = len(items)
        if options["explain"]:  # Capped, so that an empty queue of any size accepts the request.
            weight = min(weight * _EXPLAIN_WEIGHT, self._max_pending)
        if self.pending_count + weight > self._max_pending:
            raise QueueFullError
        self._jobs.append(job := _Job(items, options, weight))
        self.pending_count += weight
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._process_jobs())
        return await job.future

    def _pop_batch(self) -> list[_Job]:
        jobs = [self._jobs.popleft()]
        size = jobs[0].weight
        while self._jobs and self._jobs[0].options == jobs[0].options and size < _TEXTS_PER_BATCH:
            jobs.append(self._jobs.popleft())
            size += jobs[-1].weight
        return jobs

    async def _process_jobs(self) -> None:
        while self._jobs:
            jobs = self._pop_batch()
            try:
                responses = await asyncio.to_thread(self._predict_jobs, jobs)
                for job, response in zip(jobs, responses, strict=True):
                    if not job.future.done():
                        job.future.set_result(response)
            except Exception as error:  # Fails these requests, and keeps the worker alive.
                for job in jobs:
                    if not job.future.done():
                        job.future.set_exception(error)
            finally:
                self.pending_count -= sum(job.weight for job in jobs)

    def _predict_jobs(self, jobs: list[_Job]) -> list[dict[str, Any]]:
        truncated_masks: list[Bools] = []

        def record_truncation(predict: PredictFunction, batches: Any) -> Iterator[Any]:
            for items, prediction in predict_sequentially(predict, batches):
                truncated_masks.append(prediction.truncated)
                yield items, prediction

        items = concat_items([job.items for job in jobs])
        tables = self._model.predict_batches(
            [items], **jobs[0].options, forecaster=record_truncation, summarize_input=False
        )
        with disable_progress_bars():
            # A client must not be able to ask whether a text was in the training data.
            rows = pl.concat(tables).drop("in_training_set").to_dicts()
        ends = np.cumsum([len(job.items) for job in jobs])
        return [
            {"predictions": rows[start:end], "texts_cut": int(truncated_masks[0][start:end].sum())}
            for start, end in zip([0, *ends], ends, strict=False)
        ]
