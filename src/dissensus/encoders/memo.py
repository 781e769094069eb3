"""Encoder outputs that are kept in memory, for several fits on the same texts."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

MAX_BYTES = 2 * 2**30


@dataclass(eq=False)
class EncoderMemo:
    """Results by key. Once they take `MAX_BYTES`, further ones are computed but not stored."""

    _results: dict[Hashable, Any] = field(default_factory=dict)
    _byte_count: int = 0

    @contextmanager
    def enable_memoization(self) -> Iterator[None]:
        """Make the encoders use this memo in the current context."""
        token = _active_memo.set(self)
        try:
            yield
        finally:
            _active_memo.reset(token)

    def map_inputs[T: Hashable, R](
        self,
        compute: Callable[[Sequence[T]], Iterable[R]],
        inputs: Sequence[T],
        namespace: Hashable,
        count_bytes: Callable[[R], int],
    ) -> Iterator[R]:
        """Yield the result for each of `inputs`, calling `compute` on those that have none.

        Args:
            compute: Maps each input to a result that depends on no other input.
            inputs: The inputs.
            namespace: A key for `compute`.
            count_bytes: Returns the size of a result.
        """
        stored = [self._results.get((namespace, value)) for value in inputs]
        missing = [value for value, result in zip(inputs, stored, strict=True) if result is None]
        computed = iter(compute(missing) if missing else ())
        for value, result in zip(inputs, stored, strict=True):
            if result is None:
                result = next(computed)
                if self._byte_count < MAX_BYTES:
                    self._results[namespace, value] = result
                    self._byte_count += count_bytes(result)
            yield result


_active_memo: ContextVar[EncoderMemo | None] = ContextVar("active_memo", default=None)


def get_active_memo() -> EncoderMemo | None:
    """Return the memo that is active in the current context, if any."""
    return _active_memo.get()
