"""Thread-level parallelism for NumPy, SciPy and Polars calls, which release the GIL."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context

from dissensus.core.cores import count_usable_cores

_thread_state = threading.local()


def _mark_worker_thread() -> None:
    _thread_state.is_worker = True


def count_available_threads() -> int:
    """Return the number of threads that `map_in_threads` uses if the current thread calls it."""
    return 1 if hasattr(_thread_state, "is_worker") else count_usable_cores()


def map_in_threads[T, R](function: Callable[[T], R], inputs: Sequence[T]) -> Iterator[R]:
    """Yield `function(input)` for each input, in order, with one thread per usable core.

    A nested call runs in the calling thread, so the thread count never exceeds the core count.
    """
    if len(inputs) < 2 or count_available_threads() < 2:
        yield from map(function, inputs)
        return
    context, thread_count = copy_context(), count_usable_cores()
    with ThreadPoolExecutor(thread_count, initializer=_mark_worker_thread) as pool:
        yield from pool.map(
            lambda value: context.copy().run(function, value), inputs, buffersize=4 * thread_count
        )


def limit_blas_threads() -> AbstractContextManager[object]:
    """Run BLAS on one thread, for callers that parallelize with `map_in_threads` instead."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def split_into_slices(length: int, slice_length: int) -> list[slice]:
    """Return consecutive slices of at most `slice_length` indices that cover `range(length)`."""
    starts = range(0, length, slice_length)
    return [slice(start, min(start + slice_length, length)) for start in starts]
