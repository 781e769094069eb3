"""Checkpoints from which an interrupted `predict` resumes."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import safetensors.numpy

from dissensus.core.files import PathLike, write_file_atomically
from dissensus.core.outputs import get_hidden_sibling
from dissensus.core.progress import log_info
from dissensus.corpus import Items
from dissensus.models.prediction import BatchExecutor, BatchPrediction, PredictFunction
from dissensus.models.store import MANIFEST, write_arrays


class PredictionCheckpoint:
    """Each batch's prediction, without its texts, in `.NAME.partial` beside the output.

    A prediction's file name is a hash of the model, the options and the batch, so a change to any
    of them is a cache miss. The output is always written from its first row.

    Args:
        output_path: The output of the run. The caller holds its lock.
        model_directory: The saved model.
        options: The options that affect predictions, as JSON-serializable values.
        executor: Computes the batches that have no checkpoint.
    """

    def __init__(
        self,
        output_path: PathLike,
        model_directory: PathLike,
        options: Any,
        executor: BatchExecutor,
    ) -> None:
        self._executor = executor
        self._directory = get_hidden_sibling(output_path, "partial")
        self._run_key = Path(model_directory, MANIFEST).read_bytes() + json.dumps(options).encode()

    def _get_batch_path(self, items: Items) -> Path:
        digest = hashlib.sha256(self._run_key)
        panels = pl.DataFrame({"panel": items.panels}), pl.DataFrame({"size": items.panel_sizes})
        for table in (
            items.texts,
            *panels,
            *map(pl.DataFrame, (items.annotators, items.side_inputs)),
        ):
            digest.update(table.write_ndjson().encode())
        return self._directory / f"{digest.hexdigest()[:32]}.safetensors"

    def _load_prediction(self, items: Items) -> BatchPrediction | None:
        try:
            arrays = safetensors.numpy.load(self._get_batch_path(items).read_bytes())
        except FileNotFoundError, safetensors.SafetensorError:  # A power failure can truncate it.
            return None
        return BatchPrediction(**arrays)

    def predict_batches(
        self, predict: PredictFunction, batches: Iterable[Items]
    ) -> Iterator[tuple[Items, BatchPrediction]]:
        """Yield stored predictions up to the first miss, and then compute and store the rest."""
        batches, restored_count = iter(batches), 0
        for items in batches:
            if (prediction := self._load_prediction(items)) is None:
                break
            restored_count += len(items)
            yield items, prediction
        else:
            return
        if restored_count:
            log_info(f"Resuming after {restored_count:,} rows from an interrupted run")
        for batch, prediction in self._executor(predict, chain([items], batches)):
            with write_file_atomically(self._get_batch_path(batch)) as temporary_path:
                write_arrays(temporary_path, vars(prediction))
            yield batch, prediction

    def delete_files(self) -> None:
        """Delete the checkpoint, once the output is complete."""
        shutil.rmtree(self._directory, ignore_errors=True)
