"""A model's prediction for a batch of items, and the types that compute one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.progress import emit_warning
from dissensus.corpus import Items


@dataclass(frozen=True, eq=False)
class BatchPrediction:
    """A model's output for a batch of items.

    Attributes:
        shares: `(items, questions, outcomes)`.
        labels: The outcome chosen for each question, which need not have the largest share.
        truncated: Whether each item exceeded an encoder's maximum length.
        concentrations: The votes' beta-binomial concentrations (see `vote_distribution`), if known.
        means: The mean shares, if `shares` is the Bayes-optimal prediction for a metric.
    """

    shares: Floats
    labels: Ints
    truncated: Bools
    concentrations: Floats | None = None
    means: Floats | None = None


type PredictFunction = Callable[[Items], BatchPrediction]
# Applies a function to batches, in order: in this process, on a cluster, or from a checkpoint.
type BatchExecutor = Callable[
    [PredictFunction, Iterable[Items]], Iterator[tuple[Items, BatchPrediction]]
]


def predict_sequentially(
    predict: PredictFunction, batches: Iterable[Items]
) -> Iterator[tuple[Items, BatchPrediction]]:
    """The default `BatchExecutor`: predict each batch lazily, in this process."""
    return ((items, predict(items)) for items in batches)


def warn_truncated_texts(truncated_count: int, total: int) -> None:
    """Emit a warning if `truncated_count` is above 0."""
    if truncated_count:
        emit_warning(
            f"{truncated_count:,} of {total:,} texts were longer than the encoder reads, and were "
            "truncated."
        )
