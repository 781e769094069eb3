"""Mapping a function over the distinct items of a batch, in chunks that bound the memory."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import polars as pl

from dissensus.core.cores import count_usable_cores
from dissensus.core.parallel import limit_blas_threads, map_in_threads
from dissensus.core.progress import track_progress
from dissensus.corpus import Items
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.static import StaticEncoder
from dissensus.models.members.inputs import split_into_chunks

CHARACTERS_PER_CHUNK = 1 << 20
_CHARACTERS_PER_PARALLEL_CHUNK = 1 << 16
_CHARACTERS_PER_GPU_CHUNK = 1 << 20
_MIN_CHUNKS_PER_CORE = 4
_MAX_STATIC_CHUNK_FACTOR = 8


def _plan_chunks(items: Items, encoders: Collection[Encoder]) -> tuple[list[slice], bool]:
    """Return the chunks, and whether to run them in parallel.

    Otherwise each step of a chunk uses all cores, which idle during the steps' serial parts.
    """
    if any(encoder.is_batched for encoder in encoders):
        return split_into_chunks(items, _CHARACTERS_PER_GPU_CHUNK), True
    slices = split_into_chunks(items, _CHARACTERS_PER_PARALLEL_CHUNK)
    if all(isinstance(encoder, StaticEncoder) for encoder in encoders):
        # With no transformer, a chunk's fixed cost matters, so chunks are merged if cores allow.
        factor = np.clip(len(slices) // (2 * count_usable_cores()), 1, _MAX_STATIC_CHUNK_FACTOR)
        return split_into_chunks(items, int(factor) * _CHARACTERS_PER_PARALLEL_CHUNK), True
    if len(slices) >= _MIN_CHUNKS_PER_CORE * count_usable_cores():
        return slices, True
    return split_into_chunks(items, CHARACTERS_PER_CHUNK), False


def map_distinct_items[T: NamedTuple](
    compute_outputs: Callable[[Items], T], items: Items, encoders: Collection[Encoder]
) -> T:
    """Return `compute_outputs(items)`, computing the rows of equal texts once.

    Args:
        compute_outputs: Returns arrays with a row per item, which depends only on its texts.
        items: At least one item.
        encoders: The encoders that `compute_outputs` runs, which decide the size of a chunk.
    """
    if len(items) == 1:  # Deduplication and chunking would take a sixth of the time.
        return compute_outputs(items)
    ranks = items.texts.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()
    _, first_rows, inverse = np.unique(ranks, return_index=True, return_inverse=True)
    slices, is_parallel = _plan_chunks(items.select_rows(first_rows), encoders)
    batches, chunks = [items.select_rows(first_rows[rows]) for rows in slices], []
    map_batches = map_in_threads if is_parallel else map
    blas_limit = limit_blas_threads() if is_parallel and batches[1:] else nullcontext()
    with blas_limit, track_progress("Predicting", len(first_rows)) as advance:
        for outputs in map_batches(compute_outputs, batches):
            chunks.append(outputs)
            advance(len(outputs[0]))
    return chunks[0]._make(np.concatenate(parts)[inverse] for parts in zip(*chunks, strict=True))
