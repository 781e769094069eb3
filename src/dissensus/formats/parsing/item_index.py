"""Grouping a file's rows into items on disk, so that memory does not grow with the file."""

import io
from collections.abc import Iterable
from typing import IO

import polars as pl

from dissensus.formats.cells import strip_cells
from dissensus.formats.parsing.items import hash_item_keys, is_pair_descending
from dissensus.formats.plan import TablePlan
from dissensus.formats.table import CONTROL_TASK, DROP_REASON, RECORD_NUMBER, Table

_PARTITION_COUNT = 32
_BUFFERED_ROWS = 2**16
_RANGE_ROWS = 2**16


class _SpillStore:
    """Frames that are appended to numbered buckets in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._extents = file, dict[int, list[tuple[int, int]]]()

    def append_frame(self, frame: pl.DataFrame, bucket: pl.Expr) -> None:
        parts = frame.with_columns(bucket=bucket).partition_by(
            "bucket", as_dict=True, include_key=False
        )
        for (index,), part in parts.items():
            buffer = io.BytesIO()
            part.write_ipc(buffer, compression="lz4", compat_level=pl.CompatLevel.oldest())
            offset = self._file.seek(0, io.SEEK_END)
            self._extents.setdefault(index, []).append(
                (offset, self._file.write(buffer.getvalue()))
            )

    def read_bucket(self, index: int) -> list[pl.DataFrame]:
        frames = []
        for offset, size in self._extents.get(index, ()):
            self._file.seek(offset)
            frames.append(pl.read_ipc(io.BytesIO(self._file.read(size))))
        return frames


class ItemIndex:
    """For each item, the `row` that represents it, its first `record`, `panel` and `size`.

    Rows are hash-partitioned by item into `file`, and one partition is grouped at a time.
    """

    def __init__(
        self, tables: Iterable[Table], plan: TablePlan, judged: str, file: IO[bytes]
    ) -> None:
        rows, self._items = _SpillStore(file), _SpillStore(file)
        buffer: list[pl.DataFrame] = []
        row_count, previous_key = 0, None
        for table in tables:
            keys = hash_item_keys(table, plan.item, plan.pair)
            if plan.item.fills_down and len(keys):
                keys = (
                    keys
                    if previous_key is None
                    else keys.fill_null(pl.lit(previous_key, pl.UInt64))
                )
                previous_key = keys[-1]
            buffer.append(_summarize_rows(table, plan, judged, keys, row_count))
            row_count += len(table)
            if sum(map(len, buffer)) >= _BUFFERED_ROWS:
                rows.append_frame(pl.concat(buffer), pl.col("key") % _PARTITION_COUNT)
                buffer = [buffer[0].clear()]
        self._empty = _group_rows(buffer[0].clear())
        if row_count < _BUFFERED_ROWS:
            partitions: Iterable[list[pl.DataFrame]] = [buffer]
        else:
            rows.append_frame(pl.concat(buffer), pl.col("key") % _PARTITION_COUNT)
            partitions = map(rows.read_bucket, range(_PARTITION_COUNT))
        for parts in filter(None, partitions):
            self._items.append_frame(_group_rows(pl.concat(parts)), pl.col("row") // _RANGE_ROWS)

    def get_items(self, start_row: int, end_row: int) -> pl.DataFrame:
        """Return the items that rows from `start_row` to `end_row` (exclusive) represent."""
        buckets = range(start_row // _RANGE_ROWS, end_row // _RANGE_ROWS + 1)
        parts = [part for bucket in buckets for part in self._items.read_bucket(bucket)]
        items = pl.concat([self._empty, *parts])
        return items.filter(pl.col("row").is_between(start_row, end_row, "left")).sort("row")


def _summarize_rows(
    table: Table, plan: TablePlan, judged: str, keys: pl.Series, start_row: int
) -> pl.DataFrame:
    null = pl.lit(None, pl.String)
    reason = pl.col(DROP_REASON) if table.has_columns(DROP_REASON) else null
    row = pl.int_range(pl.len(), dtype=pl.Int64) + start_row
    annotator = (
        strip_cells(plan.annotator).str.replace(r"^(\d+)\.0$", "$1") if plan.annotator else null
    )
    # The best representative has a text and, like the item that `read` gives, an ascending pair.
    rank = strip_cells(judged).is_null().cast(pl.UInt8) * 2
    if plan.pair:
        rank += pl.lit(is_pair_descending(table, plan.pair).cast(pl.UInt8))
    return table.frame.select(
        key=pl.coalesce(keys, row.hash()),
        row=row,
        record=RECORD_NUMBER,
        rank=rank,
        annotator=annotator,
        is_vote=reason.is_null(),
        is_control=reason.eq_missing(CONTROL_TASK),
        keeps_duplicates=pl.lit(table.schema.keep_duplicate_votes),
    )


def _group_rows(rows: pl.DataFrame) -> pl.DataFrame:
    is_new = (
        pl.col("keeps_duplicates") | pl.struct("key", "annotator", "is_vote").is_first_distinct()
    )
    rows = rows.with_columns(is_vote=pl.col("is_vote") & (is_new | pl.col("annotator").is_null()))
    rows = rows.filter(~pl.col("is_control")).with_columns(
        order=pl.col("rank").cast(pl.Int64) * 2**48 + pl.col("row")
    )
    return (
        rows.group_by("key")
        .agg(
            row=pl.col("order").min(),
            record=pl.col("record").min(),
            panel=pl.col("annotator").filter("is_vote"),
            size=pl.col("is_vote").sum(),
        )
        .select(pl.col("row") % 2**48, "record", pl.col("panel").list.drop_nulls(), "size")
    )
