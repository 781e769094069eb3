"""The rate at which each class is lost to a wrong label that nobody reviews."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Scale
from dissensus.metrics.binomial import (
    compute_design_effects,
    compute_exact_interval,
    compute_lower_tail,
)
from dissensus.metrics.bootstrap import CONFIDENCE_LEVEL


def find_class_members(labels: Ints, counts: Floats, scale: Scale) -> tuple[Bools, Bools]:
    """Return which items each class wins, and which of those `labels` misses: `(items, classes)`.

    A tie that includes the label is no error, so the label's class alone wins it.
    """
    is_label = labels[..., None] == np.arange(counts.shape[-1])
    is_leader = counts == counts.max(axis=-1, keepdims=True)
    is_member = np.where((is_label & is_leader).any(axis=-1, keepdims=True), is_label, is_leader)
    return scale.to_flat(is_member), scale.to_flat(is_member & ~is_label)


def compute_class_design_effects(members: Bools, missed: Bools, groups: Ints) -> Floats:
    """Return the design effect of each class's error rate, given `find_class_members`."""
    return np.array(
        [
            compute_design_effects(is_missed[is_member], groups[is_member])[-1]
            if is_member.any()
            else 1.0
            for is_member, is_missed in zip(members.T, missed.T, strict=True)
        ]
    )


@dataclass(frozen=True)
class ClassErrorRate:
    """Of `item_count` held-out items of a class, `error_count` are accepted with another label."""

    item_count: int
    error_count: int
    design_effect: float

    @property
    def rate(self) -> float | None:
        return self.error_count / self.item_count if self.item_count else None

    @property
    def interval(self) -> list[float] | None:
        if self.rate is None:
            return None
        effect = self.design_effect
        return compute_exact_interval(self.error_count / effect, self.item_count / effect)

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": self.item_count,
            "errors": self.error_count,
            "error_rate": self.rate,
            "interval": self.interval,
        }


def find_risk_limit(
    missed_risks: Floats, item_count: int, target: float, design_effect: float = 1.0
) -> float:
    """Return the risk below which a class's error rate is at most `target`, by an exact test.

    Args:
        missed_risks: The risks of the class's held-out items that have a wrong label.
        item_count: The number of its held-out items.
        target: The highest acceptable share of them to accept with a wrong label.
        design_effect: The divisor of both counts, for related items.

    Returns:
        The limit. It is -inf if `item_count` is too small, and inf if any risk is acceptable.

    Example:
        >>> find_risk_limit(np.array([0.1, 0.2, 0.3]), 100, target=0.05)
        0.2
    """
    error_counts = np.arange(len(missed_risks) + 1)
    p_values = compute_lower_tail(error_counts / design_effect, item_count / design_effect, target)
    limits = np.concatenate([[-np.inf], np.sort(missed_risks), [np.inf]])
    return float(limits[np.count_nonzero(p_values <= 1 - CONFIDENCE_LEVEL)])
