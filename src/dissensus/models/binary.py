"""What the two published methods share: two classes, and shares rounded to a panel size."""

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Scale
from dissensus.models.base import UnsuitableDataError


def require_binary(method: str, scale: Scale) -> None:
    if not scale.is_binary:
        raise UnsuitableDataError(
            f"{method} has one output, so it takes two classes. Found a {scale.kind} scale with "
            f"{len(scale.classes)}: {', '.join(scale.classes)}.\n"
            "Merge them into two with --map OLD=NEW, or use --method panel."
        )


def round_to_panel_share(shares: Floats, panel_sizes: Ints | int) -> Floats:
    """Return the nearest share that a panel of each size can produce."""
    return np.round(shares * panel_sizes) / panel_sizes


def build_binary_blocks(positive: Floats) -> Floats:
    """Build shares of shape `(items, 1, 2)` from the second class's share."""
    return np.stack([1 - positive, positive], axis=-1)[:, None, :]
