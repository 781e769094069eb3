"""`ReadPlan`: every decision on how sources are read. `inference` makes it, `parsing` runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from dissensus.corpus import Scale

type FileRole = Literal["annotator", "batch", "snapshot"]


@dataclass(frozen=True)
class FileSpec:
    """How bytes became a table.

    Attributes:
        path: The file, or None for a table in memory and for standard input.
        format: `delimited`, `lines`, `json`, `jsonl`, `excel`, `parquet` or `dataframe`.
        header_row: The header's row number from 1, or None if there is no header row.
        is_keyed: Whether the rows were a JSON object's values, with their keys in the column `id`.
    """

    path: str | None = None
    format: str = "dataframe"
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    is_keyed: bool = False


@dataclass(frozen=True)
class Transpose:
    """Turn a row per annotator and a column per item into a row per vote."""

    annotator: str | None
    items: tuple[str, ...]
    attributes: tuple[str, ...]


@dataclass(frozen=True)
class Unnest:
    """Add `column.key` for each string in `keys`, and `column[key]` for each list index."""

    column: str
    keys: tuple[str | int, ...]


@dataclass(frozen=True)
class Explode:
    """Give each element of parallel lists or objects a row: `column[]`, with key `column[#]`."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class Filter:
    """Keep the rows whose `column` has one of `values`, or none of them if `is_negated`."""

    column: str
    values: tuple[str, ...]
    is_negated: bool = False


@dataclass(frozen=True)
class AddConstant:
    """Add a column with one value, such as the file's name."""

    column: str
    value: str


@dataclass(frozen=True)
class FlattenText:
    """Turn a list of tokens or turns into one text, or into `earlier_turns` and `last_turn`."""

    column: str
    kind: Literal["tokens", "turns", "dialogue"]


@dataclass(frozen=True)
class RepeatRows:
    """Repeat each row as many times as the number in `column`."""

    column: str


@dataclass(frozen=True)
class DecodePairs:
    """Convert cells such as `ann:spam; bob:fine` to objects."""

    column: str


@dataclass(frozen=True, eq=False)
class JoinTexts:
    """Add the columns of `texts`, whose first column is the hash of the ids in `key`."""

    key: tuple[str, ...]
    texts: pl.DataFrame


type Step = (
    Transpose
    | Unnest
    | Explode
    | Filter
    | AddConstant
    | FlattenText
    | RepeatRows
    | DecodePairs
    | JoinTexts
)


@dataclass(frozen=True)
class Layout:
    """Where the votes are.

    Attributes:
        kind: `long` has one vote in a cell, `lists` all of an item's votes in a cell, `wide` a
            column per annotator, `counts` a number per class, and `indicators` a row per vote with
            a 0-or-1 column per class.
        annotator_columns: The ids that parallel `columns`: a list for `lists`, and a column each
            for `wide`.
        is_anonymous: Whether `wide` columns are positions that different people filled.
        total: For `counts` that are shares, the column with the number of votes.
        splits_cells: Whether a cell such as `spam|rude` is one vote for several labels.
        merges_rows: Whether an annotator's rows on an item are one vote, with a label each.
    """

    kind: Literal["long", "lists", "wide", "counts", "indicators"]
    columns: tuple[str, ...]
    annotator_columns: tuple[str, ...] = ()
    is_anonymous: bool = False
    total: str | None = None
    splits_cells: bool = False
    merges_rows: bool = False

    @property
    def has_row_per_vote(self) -> bool:
        return self.kind in ("long", "indicators")


@dataclass(frozen=True)
class ItemKey:
    """How rows are grouped into items.

    Attributes:
        columns: Equal on all the rows of one item. If empty, each row is an item.
        id_columns: Joined by `|` to form the id. If empty, it is the first record's number.
        fills_down: Whether a row with a blank key belongs to the item above, as in merged cells.
        has_source_ids: Whether the ids are the source's own, and so match across files.
    """

    columns: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    fills_down: bool = False
    has_source_ids: bool = False


@dataclass(frozen=True, eq=False)
class TablePlan:
    """How one file or sheet is read. Column names refer to the table after `steps`.

    Attributes:
        tool: The adapter that is applied before `steps`.
        layout: None if only texts are read and there are no evident votes.
        panel: The column that lists each item's annotators.
        attributes: For each name in `Items.attributes`, its column.
        annotator_attributes: The columns that describe the annotator of a vote.
        unread: The columns that have no effect on votes or texts.
        text_candidates: Without `texts`, the columns among which they could not be chosen.
        reasons: For each role, why its columns were chosen.
    """

    name: str
    spec: FileSpec
    tool: str | None
    steps: tuple[Step, ...]
    item: ItemKey
    texts: tuple[str, ...]
    layout: Layout | None
    annotator: str | None = None
    panel: str | None = None
    question: str | None = None
    timestamp: str | None = None
    pair: tuple[str, ...] = ()
    split_group: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    annotator_attributes: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    text_candidates: tuple[str, ...] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ReadPlan:
    """How all the sources of one call are read.

    Attributes:
        file_role: How votes without annotator ids are merged across files.
        map: The rules that were applied to the votes, whether given or remembered.
    """

    tables: tuple[TablePlan, ...]
    file_role: FileRole
    scale: Scale
    map: Mapping[str, str]
