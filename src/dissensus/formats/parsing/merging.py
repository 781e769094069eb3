"""Several sources' items and votes as one set, with nothing counted twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate

import numpy as np
import polars as pl

from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Items
from dissensus.corpus.combine import concat_items
from dissensus.formats.cells import hash_cells
from dissensus.formats.parsing.items import factorize_rows, find_first_rows
from dissensus.formats.parsing.timestamps import parse_timestamps
from dissensus.formats.parsing.votes import ParsedSource, mark_dropped
from dissensus.formats.plan import FileRole

REPEATED = "repeated"
_MIN_SIMILARITY = 0.8
_COMPARED_CHARS = 500


@dataclass(frozen=True, eq=False)
class MergedItems:
    """The distinct items of all sources.

    Attributes:
        kept_rows: For each item, its position among all the sources' items end to end.
        item_indices: For each source, the merged index of each of its items.
    """

    items: Items
    kept_rows: pl.Series
    item_indices: list[pl.Series]


def merge_items(
    sources: Sequence[ParsedSource], trusts_ids: bool, required_attributes: Sequence[str] = ()
) -> MergedItems:
    """Merge items whose ids and texts agree. With `trusts_ids`, similar texts agree too."""
    if len(sources) == 1:
        indices = pl.int_range(len(sources[0].items), dtype=pl.UInt32, eager=True)
        return MergedItems(sources[0].items, indices, [indices])
    items = concat_items([source.items for source in sources])
    ids = pl.concat([_hash_ids(source) for source in sources])
    texts = items.join_texts() if items.fields else pl.repeat("", len(items), eager=True)
    keys = pl.DataFrame({"id": ids, "text": hash_cells(texts)})
    # An item without a text takes that of another source.
    keys = keys.with_columns(
        pl.col("text").fill_null(pl.col("text").drop_nulls().first().over("id"))
    )
    first_rows = find_first_rows(keys.hash_rows())
    if trusts_ids:
        first_rows = _merge_similar_texts(first_rows, find_first_rows(ids), texts)
    _, indices = factorize_rows(first_rows)
    rows = pl.DataFrame({"item": indices, "is_blank": texts == ""}).with_row_index("row")
    kept_rows = rows.sort("item", "is_blank", "row").unique(
        "item", keep="first", maintain_order=True
    )
    if len(kept_rows) < len(items):
        items = _merge_attributes(items, indices, required_attributes)
    lengths = [len(source.items) for source in sources]
    offsets = accumulate(lengths, initial=0)
    return MergedItems(
        items.select_rows(kept_rows["row"].to_numpy()),
        kept_rows["row"],
        [indices.slice(offset, length) for offset, length in zip(offsets, lengths, strict=False)],
    )


def _merge_attributes(items: Items, indices: pl.Series, required: Sequence[str]) -> Items:
    """Give an item's copies their common values. A column with two for one item is dropped."""
    columns = []
    for column in () if items.attributes is None else items.attributes:
        value = pl.when(pl.col("value").cast(pl.String).str.contains(r"\S")).then("value")
        first = value.drop_nulls().first().over("item")
        rows = pl.DataFrame({"item": indices, "value": column})
        rows = rows.with_columns(first=first, is_conflict=value != first)
        if not rows["is_conflict"].any():
            columns.append(rows["first"].alias(column.name))
        elif column.name in required:
            row = rows["is_conflict"].arg_true()[0]
            raise InputError(
                f"The files give the item {items.ids[row]!r} two values in {column.name!r}: "
                f"{rows['first'][row]!r} and {column[row]!r}.\nChoose a column with one value for "
                "each item. If these are different items, give --item their id and this column."
            )
    return replace(items, attributes=pl.DataFrame(columns) if columns else None)


def _hash_ids(source: ParsedSource) -> pl.Series:
    items = source.items
    if source.plan.item.has_source_ids:
        if items.ids.is_unique().all():
            return hash_cells(items.ids).alias("id")
        return _add_occurrence_index(hash_cells(items.ids), hash_cells(items.join_texts()))
    if items.fields:  # Row numbers mean nothing across files, so a text's copies pair up in order.
        return _add_occurrence_index(hash_cells(items.join_texts())).hash(1).alias("id")
    # With neither ids nor texts, only a copy of the same votes has the same items.
    checksum = source.votes.frame.select("item", "label").hash_rows().sum()
    return (items.ids + f":{checksum}").hash().alias("id")


def _add_occurrence_index(*hashes: pl.Series) -> pl.Series:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(hashes)})
    copy = pl.int_range(pl.len(), dtype=pl.UInt64).over(frame.columns)
    return frame.select(id=pl.col("0").fill_null(0) + copy).to_series()


def _merge_similar_texts(first_rows: pl.Series, id_rows: pl.Series, texts: pl.Series) -> pl.Series:
    def are_similar(first: str, second: str) -> bool:
        if len(ascii_part := first.encode("ascii", "ignore")) * 2 > len(
            first
        ) and ascii_part == second.encode("ascii", "ignore"):
            return True
        matcher = SequenceMatcher(None, first[:_COMPARED_CHARS], second[:_COMPARED_CHARS], False)
        return matcher.quick_ratio() >= _MIN_SIMILARITY and matcher.ratio() >= _MIN_SIMILARITY

    differing = (first_rows != id_rows).arg_true()
    similar = [row for row in differing if are_similar(texts[row], texts[id_rows[row]])]
    # If most shared ids have unrelated texts, then each file numbers its own items.
    shared_count = (id_rows != pl.int_range(len(id_rows), eager=True)).sum()
    if not similar or (len(differing) - len(similar)) * 2 > shared_count:
        return first_rows
    log_info(f"{len(similar):,} items have slightly different texts in two files. Using the first.")
    return first_rows.clone().scatter(similar, id_rows[similar])


def make_ids_unique(items: Items) -> Items:
    """Append `#2`, `#3` to the later items that share an id."""
    ids = items.ids.alias("id").to_frame()
    while ids["id"].n_unique() < len(ids):
        copy = pl.int_range(1, pl.len() + 1).over("id")
        ids = ids.select(id=pl.when(copy > 1).then(pl.format("{}#{}", "id", copy)).otherwise("id"))
    return replace(items, ids=ids["id"])


def concat_votes(parts: Sequence[pl.DataFrame], item_indices: Sequence[pl.Series]) -> pl.DataFrame:
    """Concatenate each source's votes on the merged items, with its index in `file`."""
    frames = [
        votes.with_columns(item=indices[votes["item"]], file=pl.lit(index, pl.UInt16))
        for index, (votes, indices) in enumerate(zip(parts, item_indices, strict=True))
    ]
    if any(votes["label"].dtype != pl.String for votes in frames):
        as_list = pl.when(pl.col("label").is_not_null()).then(pl.concat_list("label"))
        frames = [votes.with_columns(as_list) for votes in frames]
    return pl.concat(frames, how="diagonal")


def select_anonymous_votes(votes: pl.DataFrame) -> pl.DataFrame:
    """Select the counted votes that no id identifies, with `copy` numbering a file's equal ones."""
    is_anonymous = pl.col("annotator").is_null() & pl.col("drop_reason").is_null()
    if "vote_id" in votes:
        is_anonymous &= pl.col("vote_id").is_null()
    votes = votes.with_row_index("row").filter(is_anonymous)
    votes = votes.select("row", "file", "item", pl.col("label").hash())
    return votes.with_columns(copy=pl.int_range(pl.len()).over("file", "item", "label"))


def mark_duplicates(votes: pl.DataFrame, keeps_duplicates: bool, role: FileRole) -> pl.DataFrame:
    """Drop each vote that a later one replaces. `keeps_duplicates` exempts those in one file."""
    annotator = pl.col("annotator").hash()
    is_identified = pl.col("annotator").is_not_null()
    if "vote_id" in votes:
        annotator = pl.when(is_identified).then(annotator).otherwise(pl.col("vote_id").hash(1))
        is_identified |= pl.col("vote_id").is_not_null()
    key = pl.when(is_identified & pl.col("drop_reason").is_null()).then(
        annotator ^ pl.col("item").hash(2)
    )
    keys = votes.select(key=key).to_series()
    is_replaced = np.zeros(len(votes), dtype=bool)
    if keys.n_unique() - keys.has_nulls() < keys.count():
        shared = votes.select(
            pl.selectors.by_name("file", "timestamp", require_all=False), key=keys
        )
        shared = shared.with_row_index("row").filter(keys.is_duplicated() & keys.is_not_null())
        is_replaced[_find_replaced_rows(shared, votes, keeps_duplicates).to_numpy()] = True
    if role == "snapshot":
        anonymous = select_anonymous_votes(votes)
        is_copy = ~pl.struct("item", "label", "copy").is_first_distinct()
        is_replaced[anonymous.filter(is_copy)["row"].to_numpy()] = True
    return mark_dropped(votes, pl.Series(is_replaced), REPEATED) if is_replaced.any() else votes


def _find_replaced_rows(
    shared: pl.DataFrame, votes: pl.DataFrame, keeps_duplicates: bool
) -> pl.Series:
    if keeps_duplicates:
        return shared.filter(pl.col("file") < pl.col("file").max().over("key"))["row"]
    if "timestamp" in shared:
        seconds = pl.col("seconds")
        shared = shared.with_columns(
            seconds=parse_timestamps(shared["timestamp"], votes["timestamp"])
        )
        is_unparsed = seconds.is_null() & (pl.col("timestamp").drop_nulls().n_unique() > 1).over(
            "key"
        )
        for timestamp in shared.filter(is_unparsed)["timestamp"].drop_nulls().head(1):
            raise InputError(
                f"An annotator voted twice, and the timestamp {timestamp[:60]!r} can't be parsed "
                "to tell which vote is the latest.\nWrite the timestamps as 2026-03-09 10:00."
            )
        is_comparable = seconds.is_not_null().all().over("key")
        shared = shared.sort(pl.when(is_comparable).then(seconds).otherwise(0), "row")
    return shared.filter(~pl.col("key").is_last_distinct())["row"]
