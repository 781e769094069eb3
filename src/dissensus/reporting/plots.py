"""The geometry and colours of the plots. The templates draw them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.corpus import Scale

type _Box = tuple[float, float, float]  # The left edge, right edge and vertical centre.

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
# The edges of the plotting area in the SVG's view box of 400 by 270.
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 400, 58, 382, 12, 226
_MAX_PATH_POINTS = 300
_LABEL_HEIGHT, _CHARACTER_WIDTH, _MAX_LABEL_OFFSET = 12, 6.6, 40


def get_class_colours(scale: Scale) -> list[str]:
    """Return a CSS colour for each class: a ramp for ratings, and otherwise distinct hues."""
    count = len(scale.classes)
    if scale.kind == "ordinal" and count > 2:
        steps = np.linspace(0, 1, count)
        return [f"oklch({0.4 + 0.45 * step:.2f} 0.13 {290 - 190 * step:.0f})" for step in steps]
    return [_COLOURS[index % len(_COLOURS)] for index in range(count)]


def compute_ticks(low: float, high: float) -> list[float]:
    """Return about five round values that span `low` to `high`.

    Example:
        >>> compute_ticks(0.03, 0.38)
        [0.0, 0.1, 0.2, 0.3, 0.4]
    """
    min_step = max(high - low, 0.05) / 5
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step - 1e-12)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [round(index * step, 9) for index in range(first, last + 1)]


def _count_overlaps(box: _Box, others: Sequence[_Box]) -> int:
    left, right, y = box
    return sum(
        start < right and left < end and abs(y - height) < _LABEL_HEIGHT
        for start, end, height in others
    )


@dataclass(frozen=True)
class Axes:
    """A linear map from data, between the outer ticks, to SVG coordinates."""

    x_ticks: list[float]
    y_ticks: list[float]

    @classmethod
    def from_values(cls, x_values: Sequence[float], y_values: Sequence[float]) -> Axes:
        return cls(*(compute_ticks(min(values), max(values)) for values in (x_values, y_values)))

    def map_x(self, value: float) -> float:
        return round(np.interp(value, self.x_ticks[:: len(self.x_ticks) - 1], [_LEFT, _RIGHT]), 1)

    def map_y(self, value: float) -> float:
        return round(np.interp(value, self.y_ticks[:: len(self.y_ticks) - 1], [_BOTTOM, _TOP]), 1)

    def format_points(
        self, x_values: Sequence[float] | Floats, y_values: Sequence[float] | Floats
    ) -> str:
        """Return the `points` attribute of a polyline, thinned to `_MAX_PATH_POINTS`."""
        indices = np.unique(np.linspace(0, len(x_values) - 1, _MAX_PATH_POINTS).astype(int))
        return " ".join(f"{self.map_x(x_values[i])},{self.map_y(y_values[i])}" for i in indices)

    def compute_label_positions(
        self, labels: Sequence[tuple[float, float, str]]
    ) -> list[tuple[float, float]]:
        """Return the start of each label `(x, y, text)`: beside its point, and clear of others."""
        boxes = [(self.map_x(x) - 5, self.map_x(x) + 5, self.map_y(y)) for x, y, _ in labels]
        for x_value, y_value, text in labels:
            x, y, width = self.map_x(x_value), self.map_y(y_value), _CHARACTER_WIDTH * len(text)
            candidates = [
                (left, left + width, y + offset)
                for offset in sorted(range(-_MAX_LABEL_OFFSET, _MAX_LABEL_OFFSET), key=abs)
                for left in (x + 9, x - 9 - width)
                if left >= _LEFT and left + width <= _WIDTH and _TOP <= y + offset <= _BOTTOM
            ]
            boxes.append(min(candidates, key=lambda box: _count_overlaps(box, boxes)))
        return [(left, y) for left, _, y in boxes[len(labels) :]]
