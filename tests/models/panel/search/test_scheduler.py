from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from dissensus.models.panel.search.scheduler import select_step


@dataclass(frozen=True)
class FixedStep:
    description: str
    gain: float
    sizes: tuple[float, ...]

    def estimate_gain(self, state):
        return self.gain

    def estimate_seconds(self, state, available_seconds):
        return next((size for size in self.sizes if size < available_seconds), self.sizes[-1])


LARGE, SMALL = FixedStep("large", 0.01, (80,)), FixedStep("small", 0.005, (10,))


@pytest.mark.parametrize(
    ("steps", "remaining_seconds", "expected"),
    [
        ([LARGE, SMALL], 100, "small"),  # Both fit, so the higher gain per second is first.
        ([LARGE, SMALL], 85, "large"),  # The small one would exclude it.
        ([LARGE, SMALL], 50, "small"),
        ([LARGE, SMALL], 5, None),
        ([FixedStep("large", 0.01, (80, 70)), SMALL], 85, "small"),
        ([FixedStep("large", 0.01, (80, 20)), SMALL], 85, "large"),
        ([FixedStep("useless", 0, (1,))], 100, None),
    ],
)
def test_step_selection(steps, remaining_seconds, expected):
    state = SimpleNamespace(deadline=SimpleNamespace(remaining_seconds=remaining_seconds))
    step = select_step(steps, state)
    assert (step and step.description) == expected
