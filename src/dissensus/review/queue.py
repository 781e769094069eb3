"""The result of `triage`, and how it is saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus import formats
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike
from dissensus.core.output_checks import STANDARD_STREAM
from dissensus.core.outputs import open_output
from dissensus.core.text_table import format_table
from dissensus.formats.writer import TABLE_SUFFIXES, get_output_suffix
from dissensus.review.class_errors import ClassErrorRate

QUEUE_SUFFIXES = (*TABLE_SUFFIXES, ".json")


@dataclass(frozen=True, eq=False, repr=False)
class Queue:
    """The items to send for review.

    Attributes:
        table: One row per item, highest priority first, with its probabilities and its texts.
        items: The number of items that were ranked.
        ranked_by: A description of the sort order.
        input_columns: The columns of `table` that are copied from the input, the judged text last.
        expected_error: With a target, the held-out error rate of the items that are not queued.
        interval: A 95% prediction interval for that rate on these items.
        input_paths: The files that were read, which `save` never replaces.
        out_of_distribution_count: The number of out-of-distribution texts at the head of `table`.
        has_drifted: Whether the new texts as a whole are unlike the training texts.
        cut_column: The column that the items are ranked by.
        cut: With a target, the highest value of it that is not queued. With a budget, the lowest
            that is. None if every item is queued.
        class_errors: With a target, each class's held-out error rate.
        decided: If it was requested, the items that are not queued, in input order.
    """

    table: pl.DataFrame
    items: int
    ranked_by: str
    input_columns: tuple[str, ...]
    expected_error: float | None = None
    interval: tuple[float, float] | None = None
    input_paths: tuple[PathLike, ...] = ()
    out_of_distribution_count: int = 0
    has_drifted: bool = False
    cut_column: str = ""
    cut: float | None = None
    class_errors: Mapping[str, ClassErrorRate] | None = None
    decided: pl.DataFrame | None = None

    @property
    def judged(self) -> str:
        """The column of the judged text."""
        return self.input_columns[-1]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the queue.

        Args:
            path: A .csv, .tsv, .jsonl or .parquet file, or a .json file of Label Studio tasks.
                Tasks hold only the ids and `input_columns`, since annotators can see all task data.
            overwrite: Replace a file that is not an unmodified queue.
        """
        suffix = get_output_suffix(path, QUEUE_SUFFIXES)
        if str(path) == STANDARD_STREAM:
            formats.write_table(self.table, path)
            return
        with open_output(path, "triage", inputs=self.input_paths, overwrite=overwrite) as output:
            if suffix == ".json":
                formats.write_tasks(self.table["id", *self.input_columns], self.judged, output)
            else:
                formats.write_table(self.table, output)

    def save_decided(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write `decided` as a .csv, .tsv, .jsonl or .parquet file. See `save` for `overwrite`."""
        if self.decided is None:
            raise InputError("The decided items were not kept.\nCall triage with decided=True.")
        with open_output(path, "triage", inputs=self.input_paths, overwrite=overwrite) as output:
            formats.write_table(self.decided, output)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `triage --json` prints."""
        return {
            "items": self.items,
            "queued": len(self.table),
            "ranked_by": self.ranked_by,
            "out_of_distribution": self.out_of_distribution_count,
            "drifted": self.has_drifted,
            "expected_error": self.expected_error,
            "interval": self.interval and list(self.interval),
            "cut": self.cut,
            "cut_column": self.cut_column,
            "classes": self.class_errors
            and {name: errors.to_dict() for name, errors in self.class_errors.items()},
        }

    def __repr__(self) -> str:
        line = f"{len(self.table):,} of {self.items:,} items, by {self.ranked_by}."
        if self.cut is not None:
            line += f"\nThe cut is at {self.cut_column} = {self.cut:.4g}."
        if self.out_of_distribution_count:
            line += (
                f"\nFirst come {self.out_of_distribution_count:,} that are empty or unlike the "
                "training texts, whatever their predicted risk."
            )
        if self.interval is None:
            return line
        return (
            f"{line}\nOn the other {self.items - len(self.table):,}, expect an error rate of "
            f"{self.expected_error:.1%} (95% interval {self.interval[0]:.1%} to "
            f"{self.interval[1]:.1%}), if the texts and panels are like the held-out ones.\n"
            "An error is an item on which another answer gets more votes than the model's.\n"
            f"Held-out items of each class that would get a wrong label unreviewed:\n\n"
            f"{self._format_class_errors()}"
        )

    def _format_class_errors(self) -> str:
        rows = [
            [
                name,
                f"{errors.error_count:,} of {errors.item_count:,}",
                "unknown" if errors.rate is None else f"{errors.rate:.1%}",
                "{:.1%} to {:.1%}".format(*errors.interval) if errors.interval else "",
            ]
            for name, errors in (self.class_errors or {}).items()
        ]
        header = "Class", "Errors", "Rate", "95% interval"
        return format_table(rows, header, right_aligned=(1, 2, 3))
