"""The result of `aggregate_votes`, and how it is saved."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus import formats
from dissensus.core.files import PathLike
from dissensus.core.output_checks import STANDARD_STREAM
from dissensus.core.outputs import open_output
from dissensus.core.text_table import format_table

_MAX_LISTED_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Aggregation:
    """One label for each item.

    Attributes:
        table: One row per item, in input order: `id`, `label`, `p_<class>`, `votes`, `tied`,
            `chance_overturn`, `known` if there are known answers, and the texts.
        method: One of `METHODS`.
        label_counts: The number of items with each class.
        changed_count: The number of labels that are not among the votes' own winners.
        annotators: With known answers, each annotator's accuracy on them, the worst first.
        input_paths: The files that were read, which `save` never replaces.
    """

    table: pl.DataFrame
    method: str
    label_counts: dict[str, int]
    changed_count: int
    annotators: pl.DataFrame | None = None
    input_paths: tuple[PathLike, ...] = ()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write `table`.

        Args:
            path: A .csv, .tsv, .jsonl or .parquet file, or `-` for CSV on standard output.
            overwrite: Replace a file that is not an unmodified output of this method.
        """
        if str(path) == STANDARD_STREAM:
            formats.write_table(self.table, path)
            return
        with open_output(path, "aggregate", inputs=self.input_paths, overwrite=overwrite) as output:
            formats.write_table(self.table, output)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `aggregate --json` prints."""
        table, annotators = self.table, self.annotators
        return {
            "method": self.method,
            "items": len(table),
            "votes": table["votes"].sum(),
            "labels": self.label_counts,
            "tied_items": table["tied"].sum(),
            "changed_items": self.changed_count,
            "expected_overturned": round(float(table["chance_overturn"].sum()), 1),
            "known_items": 0 if annotators is None else table["known"].sum(),
            "annotators": None if annotators is None else annotators.to_dicts(),
        }

    def __repr__(self) -> str:
        return (
            "{items:,} labels from {votes:,} votes, by the method {method}.\n"
            "{tied_items:,} items are tied, and {changed_items:,} labels differ from the majority. "
            "Further votes would overturn about {expected_overturned:,.0f}."
        ).format_map(self.to_dict()) + self._format_annotators()

    def _format_annotators(self) -> str:
        if self.annotators is None:
            return ""
        heading = f"\n{self.table['known'].sum():,} items have a known answer."
        scored = self.annotators.drop_nulls("accuracy")
        if scored.is_empty():
            return f"{heading} No vote on them has an annotator id."
        rows = [
            [
                row["annotator"],
                "{correct_votes:,} of {known_votes:,}".format_map(row),
                f"{row['accuracy']:.0%}",
                "{accuracy_low:.0%} to {accuracy_high:.0%}".format_map(row),
            ]
            for row in scored.head(_MAX_LISTED_ROWS).to_dicts()
        ]
        if len(scored) > len(rows):
            heading += f" The {len(rows)} worst of {len(scored):,} annotators (--json has all):"
        header = "Annotator", "Correct", "Accuracy", "95% interval"
        return f"{heading}\n\n{format_table(rows, header, right_aligned=(1, 2, 3))}"
