"""Choosing the encoders' device from the size of an input, which can be a stream of batches."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from dissensus.corpus import Items
from dissensus.encoders.placement import compute_gpu_threshold, move_encoders
from dissensus.encoders.protocol import Encoder
from dissensus.models.members.inputs import count_characters


def place_encoders(
    encoders: Mapping[str, Encoder], batches: Iterable[Items]
) -> tuple[dict[str, Encoder], Iterator[Items]]:
    """Return `encoders` on the device that `auto` selects for `batches`, and all of `batches`.

    It reads ahead, up to the size that justifies a GPU. Every batch then runs on one device, so
    equal texts get equal shares.
    """
    threshold, remaining = compute_gpu_threshold(encoders.values()), iter(batches)
    first_batches, character_count = list[Items](), 0
    while character_count <= threshold < math.inf and (items := next(remaining, None)) is not None:
        first_batches.append(items)
        character_count += int(count_characters(items).sum())
    return move_encoders(encoders, "auto", character_count), chain(first_batches, remaining)
