"""Batch prediction on a Ray cluster.

The driver reads and writes, so the workers need neither the files nor the model's directory.
Ray Data runs each batch as a task, and retries it elsewhere if its worker dies.
"""

import logging
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from dissensus.core.errors import InputError, import_extra
from dissensus.core.progress import log_info
from dissensus.corpus import Items
from dissensus.models.prediction import BatchExecutor, BatchPrediction, PredictFunction

# The driver holds one round of batches in memory. Cores idle only at the end of a round.
_BATCHES_PER_CORE = 8
_MAX_BATCHES_PER_ROUND = 4096


def _import_ray() -> Any:
    import_extra("ray.data", extra="ray", purpose="Predicting on a cluster")
    import ray

    return ray


def _count_cores() -> int:
    return int(_import_ray().cluster_resources().get("CPU", 0))


@lru_cache(maxsize=1)
def _fetch_predict_function(reference: Any) -> PredictFunction:
    """Fetch the model from the object store, once per worker."""
    predict: PredictFunction = _import_ray().get(reference)
    return predict


def _predict_batch(row: dict[str, Any], reference: Any) -> dict[str, Any]:
    prediction = _fetch_predict_function(reference)(pickle.loads(row["items"]))
    return {"index": row["index"], "prediction": pickle.dumps(prediction)}


def _predict_on_cluster(
    predict: PredictFunction, batches: Iterable[Items]
) -> Iterator[tuple[Items, BatchPrediction]]:
    ray, batches = _import_ray(), iter(batches)
    reference = ray.put(predict)
    while True:
        round_size = min(max(_count_cores(), 1) * _BATCHES_PER_CORE, _MAX_BATCHES_PER_ROUND)
        round_batches = list(islice(batches, round_size))
        if not round_batches:
            return
        rows = [
            {"index": index, "items": pickle.dumps(items)}
            for index, items in enumerate(round_batches)
        ]
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        dataset.context.enable_progress_bars = False
        dataset.context.execution_options.preserve_order = True
        results = dataset.map(_predict_batch, fn_kwargs={"reference": reference}, num_cpus=1)
        for row in results.iter_rows():
            yield round_batches[row["index"]], pickle.loads(row["prediction"])


@contextmanager
def on_ray(address: str | None = None) -> Iterator[BatchExecutor]:
    """Connect to a running Ray cluster for the duration of a `with` block.

    Args:
        address: The head node's `HOST:PORT`, or `auto`. If None, this process must have called
            `ray.init`.

    Yields:
        The value for the `forecaster` argument of `Model.predict_batches`.
    """
    ray = _import_ray()
    if address is None and ray.is_initialized():
        yield _predict_on_cluster
        return
    if not address or address == "local" or address.startswith(("ray://", "http")):
        raise InputError(
            f"Can't predict on the Ray address {address!r}.\nOn a node of a running cluster, give "
            "its head's HOST:PORT, or auto. One machine's cores are all used without --ray."
        )
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(
            f"There is no Ray cluster to join at {address}: {str(error).strip().splitlines()[0]}\n"
            "Run this on one of its nodes, and give the address that `ray start --head` printed."
        ) from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    node_count = sum(node["Alive"] for node in ray.nodes())
    log_info(f"Joined {node_count} Ray nodes with {_count_cores()} cores")
    try:
        yield _predict_on_cluster
    finally:
        ray.shutdown()
