"""The state of inference on one table."""

from dataclasses import dataclass, field

from dissensus.formats import column_names as names
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.steps import apply_step
from dissensus.formats.plan import Explode, Step, Unnest
from dissensus.formats.table import Table

_MIN_ROWS_PER_ANNOTATOR = 5


@dataclass(eq=False)
class Context:
    """A table after the `steps` so far, and the roles that its columns have been given.

    Attributes:
        options: The user's options and applicable hints, less those that a step has consumed.
        scope: The path of the list that holds the votes, or an empty string.
        item: The columns that appear to hold the items' ids.
        panel: The column that lists each item's annotators.
        reserved: Other columns with a role, such as those of a filter.
    """

    table: Table
    options: ReadOptions
    steps: list[Step] = field(default_factory=list)
    scope: str = ""
    texts: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    annotator: str | None = None
    panel: str | None = None
    pair: tuple[str, ...] = ()
    question: str | None = None
    reserved: set[str] = field(default_factory=set)

    def apply_step(self, step: Step) -> None:
        self.steps.append(step)
        self.table = apply_step(self.table, step)

    @property
    def is_plain(self) -> bool:
        """Whether no adapter says where the votes are."""
        return self.table.schema.answers is None

    @property
    def has_row_per_vote(self) -> bool:
        has_annotators = self.annotator is not None and self.table[self.annotator].count() > 0
        return has_annotators or not self.is_plain

    @property
    def exploded_columns(self) -> list[str]:
        return [c for step in self.steps if isinstance(step, Explode) for c in step.columns]

    def list_leaf_columns(self) -> list[str]:
        """List the columns, except lists and objects whose contents have their own columns."""
        containers = {step.column for step in self.steps if isinstance(step, Unnest)}
        containers |= {name for c in self.exploded_columns for name in (c, f"{c}[#]")}
        return [column for column in self.table.columns if column not in containers]

    def list_free_columns(self) -> list[str]:
        """List the leaf columns without a role."""
        taken = {*self.texts, *self.item, self.annotator, self.panel, *self.pair, *self.reserved}
        return [column for column in self.list_leaf_columns() if column not in taken]

    def find_stated_vote_columns(self) -> list[str]:
        stated = (*self.options.label, *self.options.counts)
        matches = (self.table.match_columns(name) for name in stated)
        return [column for columns in matches for column in columns]

    def get_subject(self) -> tuple[str, ...]:
        """Return the ids, or else the texts, if several rows share them."""
        keys = filter(None, (self.item, self.texts))
        return next((k for k in keys if self.table.count_distinct(*k) <= 0.9 * len(self.table)), ())

    def find_varying_columns(self, key: tuple[str, ...], columns: list[str]) -> list[str]:
        """Find the `columns` that differ between rows with the same `key`."""
        if not key or (key_count := self.table.count_distinct(*key)) == len(self.table):
            return []
        counts = self.table.count_distinct_with(key, columns)
        return [column for column in columns if counts[column] > key_count]

    def find_annotator_columns(self, columns: list[str]) -> list[str]:
        """Find the `columns` that describe annotators: constant for each, but not for all."""
        if self.annotator is None or not columns:
            return []
        table, annotator_count = self.table, self.table.count_distinct(self.annotator)
        counts = table.count_distinct_with((self.annotator,), columns)
        # A name is enough evidence. Otherwise each annotator must have several rows.
        has_evidence = len(table) >= _MIN_ROWS_PER_ANNOTATOR * annotator_count
        return [
            column
            for column in columns
            if counts[column] == annotator_count
            and (names.is_person_attribute(column) or has_evidence)
            and len(table.get_profile(column).values) > 1
        ]
