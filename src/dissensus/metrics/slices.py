"""The result of `--slice-by`, which `inspect` and `evaluate` share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.corpus import Items, assign_text_groups
from dissensus.corpus.slices import SliceIndex
from dissensus.metrics.bootstrap import MIN_GROUPS
from dissensus.metrics.slice_differences import Measure, SliceDifference, find_slice_differences

_MAX_ROWS = 30
_MAX_NAME_LENGTH = 40


class SliceFigures(Protocol):
    """The usual figures of a command, for the items of one slice."""

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, with `items`."""

    def format_cells(self) -> dict[str, str]:
        """Return the main figures as a table row, by column title."""


@dataclass(frozen=True, eq=False)
class Slice[T: SliceFigures]:
    """The items that have one `value` in a column, which is None for a blank.

    Attributes:
        differences: The measures in which it differs from the rest. None if it was not tested.
    """

    value: str | None
    figures: T
    differences: list[SliceDifference] | None

    @property
    def name(self) -> str:
        """`value`, made safe and short for a terminal."""
        name = escape_unprintable(self.value or "(blank)")
        half = _MAX_NAME_LENGTH // 2
        return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"

    @property
    def differs(self) -> bool | None:
        return None if self.differences is None else bool(self.differences)

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "differs": self.differs,
            "differences": list(map(asdict, self.differences or ())),
            **self.figures.to_dict(),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Slicing[T: SliceFigures]:
    """The `slices` of a corpus by one `column`, in the natural order of their values."""

    column: str
    slices: Sequence[Slice[T]]

    @classmethod
    def from_items(
        cls,
        items: Items,
        column: str,
        measures: Mapping[str, Measure],
        compute_figures: Callable[[Ints, Ints], T],
    ) -> Slicing[T]:
        """Test `measures`, and call `compute_figures` with each slice's rows and their groups."""
        index = SliceIndex.from_items(items, column)
        groups = assign_text_groups(items)
        differences = find_slice_differences(measures, index.indices, groups)
        figures = [compute_figures(rows, groups[rows]) for rows in index.list_rows()]
        return cls(column, list(map(Slice, index.values, figures, differences, strict=True)))

    @property
    def verdict(self) -> str:
        """A line for each slice that differs, and one for those that are too small to test."""
        lines = [
            f"{escape_unprintable(self.column)} {part.name} differs from the rest: "
            + "; ".join(
                f"{escape_unprintable(d.measure)} {d.value:z.3f} against {d.rest:z.3f}"
                for d in part.differences
            )
            + "."
            for part in self.slices
            if part.differences
        ]
        untested_count = sum(part.differs is None for part in self.slices)
        if len(self.slices) == 1:
            return "Every item is in one slice, so there is nothing to compare."
        if not lines and untested_count < len(self.slices):
            lines.append("No slice clearly differs from the rest.")
        if untested_count:
            lines.append(
                f"{untested_count:,} of {len(self.slices):,} slices are untested: a test requires "
                f"{MIN_GROUPS} independent items in the slice, and {MIN_GROUPS} outside it."
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that `--slice-by` adds to a result."""
        return {
            "slice_by": self.column,
            "slices": [part.to_dict() for part in self.slices],
            "slice_verdict": self.verdict,
        }

    def __repr__(self) -> str:
        ranked = np.argsort([not part.differs for part in self.slices], kind="stable")
        shown = [self.slices[index] for index in sorted(ranked[:_MAX_ROWS].tolist())]
        outcomes = {True: "yes", False: "", None: "untested"}
        rows = [[s.name, *s.figures.format_cells().values(), outcomes[s.differs]] for s in shown]
        header = [escape_unprintable(self.column), *shown[0].figures.format_cells(), "Differs"]
        lines = [format_table(rows, header, right_aligned=range(1, len(header)))]
        if hidden_count := len(self.slices) - len(shown):
            lines.append(f"… and {hidden_count:,} more, which --json lists.")
        return "\n".join([*lines, self.verdict])
