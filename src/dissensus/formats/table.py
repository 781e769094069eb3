"""The intermediate form of every source: columns of strings."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from dissensus.corpus import Scale, Targets
from dissensus.formats import column_names as names
from dissensus.formats.cells import decode_cell, encode_records, hash_cells
from dissensus.formats.column_values import ColumnProfile
from dissensus.formats.messages import ReadError, Suggestion, format_names
from dissensus.formats.plan import FileSpec

# Internal columns. Loaders remove NUL from headers, so these names cannot collide.
ROW_NUMBER = "\0row_number"  # UInt32: the row's position in its file, for error messages.
RECORD_NUMBER = "\0record_number"  # UInt32: counts rows from 1 after adapters, before steps.
DROP_REASON = "\0drop_reason"  # Optional String: why the row's vote is dropped; null keeps it.

# Values of DROP_REASON with a special meaning. Any other, such as "rejected", is only counted.
NOT_A_VOTE = ""  # The row only declares an item, such as a task without annotations. Not counted.
CONTROL_TASK = "on control tasks"  # Counted, and the row's item is not predicted on either.

type Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class SourceSchema:
    """The roles that a format defines, so that inference does not have to guess them.

    Every name is a column of the table. A table with `answers` has one row per vote.

    Attributes:
        tool: The `NAME` of the adapter. The registry sets it.
        item: The columns that together identify an item.
        item_ids: The part of `item` that is shown as the id, if that is not all of it.
        annotator: The column of annotator ids.
        annotator_alias: A column with a second id of the same annotator, such as an email
            address, that another export of the project may use. Never written to an output.
        vote_id: Distinguishes a vote that was exported twice from two equal votes.
        timestamp: When the vote was last changed. Of an annotator's votes on an item, the latest
            counts; without this column or on a tie, the last row.
        split_group: The column of `Items.split_groups`.
        is_swapped: The column that says whether an aligned pair was shown in the other order.
        texts: The text columns in reading order, only if the format defines them.
        inputs: The columns that annotators were shown. Inference looks for texts only there.
        inputs_include_metadata: Whether `inputs` may also have columns that were not shown.
        answers: One column per question. `--question` matches their names, without any prefix
            `Input.`, `Answer.`, `INPUT:` or `OUTPUT:`. A cell is one label, or a JSON list of
            the labels that one vote selects. Null for a plain table.
        default_answer: The answer that is read unless the user selects another. Without it,
            several `answers` are an error that suggests each.
        scales: What the format declares for an answer. `classes` is empty if only the kind is
            known, and otherwise includes classes that nobody chose.
        is_sparse: Whether a null answer means that the row is about another question, and so is
            not counted as an empty vote. An empty string is then the empty vote.
        blank_selects_nothing: Whether an annotator's null answer to a multi-label question is a
            vote for no label.
        keep_duplicate_votes: Whether all of an annotator's votes on an item count.
        annotator_attributes: A string column `annotator`, and one for each attribute.
        side_questions: Answers that are read as `Corpus.side_questions`.
        published: The source's own targets, one row per item in order of first appearance.
        is_native: Whether Dissensus wrote the file, so that its classes and columns are exact.
        unmapped_columns: For a native file to which no map was applied, the original vote columns.
        notes: Caveats to print once, such as that the export does not mark drafts.
    """

    tool: str | None = None
    item: tuple[str, ...] = ()
    item_ids: tuple[str, ...] = ()
    annotator: str | None = None
    annotator_alias: str | None = None
    vote_id: str | None = None
    timestamp: str | None = None
    split_group: str | None = None
    is_swapped: str | None = None
    texts: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None = None
    inputs_include_metadata: bool = False
    answers: tuple[str, ...] | None = None
    default_answer: str | None = None
    scales: Mapping[str, Scale] = field(default_factory=dict)
    is_sparse: bool = False
    blank_selects_nothing: bool = False
    keep_duplicate_votes: bool = False
    annotator_attributes: pl.DataFrame | None = None
    side_questions: tuple[str, ...] = ()
    published: Targets | None = None
    is_native: bool = False
    unmapped_columns: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of one file, sheet or data frame.

    Attributes:
        name: The source's name in messages.
        frame: `ROW_NUMBER`, optionally `DROP_REASON`, and a String column per column of the
            source. Cells are as typed, nested values are JSON, and empty cells are null.
        native_frame: The same rows in the source's own types, if it has types.
    """

    name: str
    frame: pl.DataFrame
    schema: SourceSchema = field(default_factory=SourceSchema)
    spec: FileSpec = field(default_factory=FileSpec)
    native_frame: pl.DataFrame | None = None

    @cached_property
    def _series(self) -> dict[str, pl.Series]:
        return self.frame.to_dict()

    @cached_property
    def columns(self) -> list[str]:
        """The source's columns, without the internal ones."""
        return [name for name in self._series if not name.startswith("\0")]

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, column: str) -> pl.Series:
        return self._series[column]

    def has_columns(self, *columns: str) -> bool:
        return all(column in self._series for column in columns)

    def find_column(self, name: str, preferred: Sequence[str] | None = None) -> str | None:
        """Find a column in any letter case, with or without a tool's prefix and a path's `[]`."""
        if name in self._series and name in (preferred or [name]):
            return name
        spellings = (name, names.normalize_name(name))
        for columns in (preferred or (), self.columns):
            for convert in (str, names.normalize_name, names.simplify_name):
                if match := next((c for c in columns if convert(c) in spellings), None):
                    return match
        return None

    def require_columns(
        self, option: str, values: Iterable[str], preferred: Sequence[str] | None = None
    ) -> tuple[str, ...]:
        """Return the columns that the `values` of an option name."""
        columns: list[str] = []
        for name in values:
            if not (matches := self.match_columns(name, preferred)):
                raise self.build_error(
                    f"has no column {name!r} for --{option}.", self.describe_columns()
                )
            columns += matches
        return tuple(dict.fromkeys(columns))

    def match_columns(self, value: str, preferred: Sequence[str] | None = None) -> list[str]:
        """Find the columns that a name, a comma-separated list or a `*` pattern stands for."""
        if column := self.find_column(value, preferred):
            return [column]
        if "," in value:
            parts = [self.match_columns(name, preferred) for name in value.split(",")]
            return [column for part in parts for column in part] if all(parts) else []
        pattern = value.replace("[", "[[]").replace("?", "[?]")
        return fnmatch.filter(self.columns, pattern) if "*" in value else []

    def abbreviate_columns(self, columns: Sequence[str]) -> Sequence[str]:
        """Return a pattern such as `rater_*` if it matches exactly these many `columns`."""
        pattern = f"{columns[0].rstrip('0123456789')}*"
        is_exact = len(columns) > 8 and self.match_columns(pattern) == list(columns)
        return [pattern] if is_exact else columns

    def describe_columns(self) -> str:
        return f"Its columns are {format_names(self.columns)}."

    @cached_property
    def _cache(self) -> dict[tuple[str, ...], Any]:
        return {}

    def get_profile(self, column: str) -> ColumnProfile:
        if (profile := self._cache.get(("profile", column))) is None:
            profile = self._cache["profile", column] = ColumnProfile(self[column])
        return profile

    def hash_rows(self, *columns: str) -> pl.Series:
        """Hash each row's cells in `columns` with `hash_cells`. Null if they are all blank."""
        if (hashes := self._cache.get(("hash", *columns))) is not None:
            return hashes
        if len(columns) > 1:
            parts = pl.DataFrame({str(i): self.hash_rows(c) for i, c in enumerate(columns)})
            is_blank = parts.select(pl.all_horizontal(pl.all().is_null())).to_series()
            return parts.hash_rows().set(is_blank, None)
        cells = self[columns[0]]
        hashes = hash_cells(cells) if cells.dtype == pl.String else cells.hash()
        return self._cache.setdefault(("hash", *columns), hashes)

    def count_distinct(self, *columns: str) -> int:
        """Count the distinct combinations of `columns`, with blank as one more."""
        if ("count", *columns) not in self._cache:
            self._cache["count", *columns] = self.hash_rows(*columns).n_unique()
        return int(self._cache["count", *columns])

    def count_distinct_with(self, key: Sequence[str], columns: Sequence[str]) -> dict[str, int]:
        """Count, for each of `columns`, its distinct combinations with `key`, in one query."""
        counts: dict[str, int] = self._cache.setdefault(("count_with", *key), {})
        if uncached := [column for column in dict.fromkeys(columns) if column not in counts]:
            frame = pl.DataFrame(
                [self.hash_rows(*key).fill_null(0).alias("\0"), *map(self.__getitem__, uncached)]
            )
            frame = frame.select(pl.exclude("\0").hash(1).xor(pl.col("\0")).n_unique())
            counts.update(zip(uncached, frame.row(0), strict=True))
        return {column: counts[column] for column in columns}

    def replace_frame(self, frame: pl.DataFrame, schema: SourceSchema | None = None) -> Table:
        """Return this source's table with other rows or columns, and optionally another schema."""
        return replace(self, frame=frame, schema=schema or self.schema, native_frame=None)

    def add_null_columns(self, columns: Iterable[str]) -> Table:
        """Return the table with a null column for each of `columns` that it lacks."""
        absent = [pl.lit(None, pl.String).alias(n) for n in columns if not self.has_columns(n)]
        return replace(self, frame=self.frame.with_columns(absent)) if absent else self

    def limit_cells(self, max_cells: int) -> Table:
        """Return the first rows, with about `max_cells` cells but at least 200 rows."""
        return self.replace_frame(self.frame.head(max(200, max_cells // self.frame.width)))

    def iter_records(self, *nested_columns: str) -> Iterator[Record]:
        """Yield each row as a dict, with `nested_columns` decoded (None if one is absent)."""
        for row in self.frame.iter_rows(named=True):
            yield row | {name: decode_cell(row.get(name)) for name in nested_columns}

    def build_error(self, problem: str, *advice: str | Suggestion) -> ReadError:
        """Build an error whose first line is this table's name followed by `problem`."""
        return ReadError(f"{self.name} {problem}", *advice)


def build_frame(
    records: Sequence[Mapping[Any, Any]], row_numbers: Iterable[int] | None = None
) -> pl.DataFrame:
    """Build a table's frame from records with any values. Absent keys become null.

    Args:
        records: The rows. Each has the key `ROW_NUMBER`, unless `row_numbers` is given.
        row_numbers: The position of each record in its file.
    """
    numbers = [record[ROW_NUMBER] for record in records] if row_numbers is None else row_numbers
    columns = [column for column in encode_records(records) if column.name != ROW_NUMBER]
    return pl.DataFrame([pl.Series(ROW_NUMBER, list(numbers), pl.UInt32), *columns])
