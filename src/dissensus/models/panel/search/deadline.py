"""The time limit of a fit."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """A time on the monotonic clock."""

    end_time: float

    @classmethod
    def from_timeout(cls, seconds: float) -> Deadline:
        return cls(time.monotonic() + seconds)

    @property
    def remaining_seconds(self) -> float:
        return self.end_time - time.monotonic()

    def reserve_seconds(self, seconds: float) -> Deadline:
        """Return an earlier deadline, which leaves `seconds` for later steps."""
        return Deadline(self.end_time - seconds)
