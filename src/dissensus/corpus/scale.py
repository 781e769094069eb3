"""The classes that a vote can take.

Shares come in two shapes. Users see *flat* shares, `(items, classes)`. Code that supports
every scale takes *blocks*, `(items, questions, outcomes)`, where each block sums to 1: a nominal
or ordinal scale is one question, and a multi-label scale is one binary question per label.
"""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError

ScaleKind = Literal["nominal", "ordinal", "multilabel"]

_NUMBER = re.compile(r"[+-]?([0-9]{1,18}(\.[0-9]*)?|\.[0-9]+)")


def normalize_class_name(name: str) -> str:
    """Normalize whitespace, letter case and number format, so that equal classes compare equal.

    Args:
        name: A class name.

    Returns:
        The comparison key.

    Example:
        >>> normalize_class_name("Yes "), normalize_class_name("1.0")
        ('yes', '1')
    """
    key = " ".join(unicodedata.normalize("NFC", name).split()).casefold()
    if _NUMBER.fullmatch(key):
        return format(Decimal(key).normalize() + 0, "f")
    return key


@dataclass(frozen=True)
class Scale:
    """The classes that annotators choose from. A binary scale is nominal with two classes.

    Attributes:
        kind: `nominal`, `ordinal` or `multilabel`.
        classes: The class names, in order.

    Example:
        >>> Scale("multilabel", ("insult", "threat", "spam")).block_shape
        (3, 2)
    """

    kind: ScaleKind
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(map(str, self.classes)))
        if self.kind not in get_args(ScaleKind):
            raise InputError(f"Unknown scale {self.kind!r}.\nUse nominal, ordinal or multilabel.")
        if len({normalize_class_name(name) for name in self.classes}) < len(self.classes):
            raise InputError(f"The classes {', '.join(self.classes)} name one class twice.")

    @property
    def is_binary(self) -> bool:
        return self.kind != "multilabel" and len(self.classes) == 2

    @property
    def is_numeric(self) -> bool:
        return all(_NUMBER.fullmatch(normalize_class_name(name)) for name in self.classes)

    @property
    def block_shape(self) -> tuple[int, int]:
        """The number of questions, and of outcomes in each."""
        return (len(self.classes), 2) if self.kind == "multilabel" else (1, len(self.classes))

    @property
    def class_to_index(self) -> dict[str, int]:
        """The index of each class, keyed by `normalize_class_name(name)`."""
        return {normalize_class_name(name): index for index, name in enumerate(self.classes)}

    @property
    def name_ranks(self) -> Ints:
        """The rank of each class's name in sorted order, for order-independent tie-breaking."""
        return np.argsort(np.argsort([normalize_class_name(name) for name in self.classes]))

    @property
    def ratings(self) -> Floats:
        """Each class as a number: its own value if all are numbers, else its 1-based index."""
        if self.is_numeric:
            return np.array([float(normalize_class_name(name)) for name in self.classes])
        return np.arange(1.0, len(self.classes) + 1)

    def to_blocks(self, shares: Floats) -> Floats:
        """Convert shares of shape `(items, classes)` to `(items, questions, outcomes)`."""
        if self.kind == "multilabel":
            return np.stack([1 - shares, shares], axis=-1)
        return shares[:, None, :]

    def to_flat[T: np.generic](self, blocks: NDArray[T]) -> NDArray[T]:
        """Convert shares of shape `(items, questions, outcomes)` to `(items, classes)`."""
        return blocks[:, :, 1] if self.kind == "multilabel" else blocks[:, 0, :]

    def find_class_indices(self, other: Scale) -> Ints:
        """Return the index in `other` of each of these classes, or -1 if it is absent."""
        class_to_index = other.class_to_index
        return np.array(
            [class_to_index.get(normalize_class_name(name), -1) for name in self.classes],
            dtype=np.int64,
        )
