"""Grouping rows into items."""

from dataclasses import dataclass

import polars as pl

from dissensus.core.progress import log_info
from dissensus.corpus import Items
from dissensus.formats import column_names as names
from dissensus.formats.cells import normalize_texts, strip_cells
from dissensus.formats.messages import suggest_options
from dissensus.formats.plan import ItemKey, TablePlan
from dissensus.formats.table import RECORD_NUMBER, ROW_NUMBER, Table


@dataclass(frozen=True, eq=False)
class ParsedItems:
    """A table's items, and for each row of the table:

    Attributes:
        item_indices: Its item.
        is_unidentified: Whether it has neither an id nor a text. None if no row can.
        is_swapped: Whether its pair is in the opposite order to its item's. None without a pair.
    """

    items: Items
    item_indices: pl.Series
    is_unidentified: pl.Series | None
    is_swapped: pl.Series | None


def hash_item_keys(table: Table, key: ItemKey, pair: tuple[str, ...] = ()) -> pl.Series:
    """Hash each row's key, with the `pair` in either order. Null if the key is blank."""
    columns = [column for column in key.columns if column not in pair]
    hashes = table.hash_rows(*columns) if columns else None
    if pair and key.columns:
        unordered = table.hash_rows(pair[0]).fill_null(0) + table.hash_rows(pair[1]).fill_null(0)
        hashes = unordered if hashes is None else unordered ^ hashes
    if hashes is None:
        return pl.repeat(None, len(table), dtype=pl.UInt64, eager=True)
    return hashes.forward_fill() if key.fills_down else hashes


def find_first_rows(hashes: pl.Series) -> pl.Series:
    """Return, for each row, the first row with its hash. A null equals no other row."""
    rows = hashes.alias("hash").to_frame().with_row_index()
    first = pl.col("index").min().over("hash")
    if hashes.has_nulls():
        first = pl.when(pl.col("hash").is_null()).then("index").otherwise(first)
    return rows.select(first).to_series()


def factorize_rows(first_rows: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each group's first row, and each row's group index."""
    is_first = first_rows == pl.int_range(len(first_rows), dtype=pl.UInt32, eager=True)
    return is_first.arg_true(), (is_first.cum_sum() - 1).gather(first_rows)


def format_ids(frame: pl.DataFrame, key: ItemKey) -> pl.Series:
    """Format the id of each row of `frame`, which is the first row of its item."""
    number = pl.col(RECORD_NUMBER).cast(pl.String)
    parts = [
        number if column == RECORD_NUMBER else strip_cells(column) for column in key.id_columns
    ]
    if not parts:
        return frame.select(id=number).to_series()
    joined = pl.concat_str([part.fill_null("") for part in parts], separator="|")
    is_blank = pl.all_horizontal(part.is_null() for part in parts)
    return frame.select(id=pl.when(is_blank).then(number).otherwise(joined)).to_series()


def is_pair_descending(table: Table, pair: tuple[str, ...]) -> pl.Series:
    first, second = (normalize_texts(table[column]).fill_null("") for column in pair)
    return first > second


def get_field_names(texts: tuple[str, ...]) -> list[str]:
    fields = [names.strip_tool_prefix(column) for column in texts]
    return fields if len(set(fields)) == len(fields) else list(texts)


def parse_items(table: Table, plan: TablePlan) -> ParsedItems:
    hashes = hash_item_keys(table, plan.item, plan.pair)
    start_rows, item_indices = factorize_rows(find_first_rows(hashes))
    is_swapped = None
    if plan.pair:
        # An item that was shown in both orders takes the ascending one, in any row order.
        rows = pl.DataFrame({"item": item_indices, "value": is_pair_descending(table, plan.pair)})
        is_swapped = rows.select(pl.col("value") != pl.col("value").min().over("item")).to_series()
        table = _swap_pair(table, plan, is_swapped)
    ids = format_ids(table.frame[start_rows], plan.item)

    def collect_column(column: str) -> pl.Series:
        return _collect_item_values(table, plan, column, start_rows, item_indices, ids)

    texts = pl.DataFrame([collect_column(column).fill_null("") for column in plan.texts])
    texts.columns = get_field_names(plan.texts)
    attributes = {name: collect_column(column) for name, column in plan.attributes.items()}
    items = Items(
        ids,
        texts,
        pl.DataFrame(attributes) if attributes else None,
        split_groups=collect_column(plan.split_group) if plan.split_group else None,
    )
    is_unidentified = None
    if plan.item.columns and hashes.has_nulls() and (plan.item.id_columns or not plan.texts):
        is_unidentified = table.hash_rows(*plan.item.columns, *plan.texts).is_null()
    return ParsedItems(items, item_indices, is_unidentified, is_swapped)


def _swap_pair(table: Table, plan: TablePlan, is_swapped: pl.Series) -> Table:
    """Swap the pair's columns, and others with the same suffixes, such as `response_a`."""
    pairs = {plan.pair, *names.find_column_pairs([*plan.texts, *plan.attributes.values()])}
    swapped = {
        column: table[other].zip_with(is_swapped, table[column])
        for pair in pairs
        for column, other in (pair, pair[::-1])
    }
    return table.replace_frame(table.frame.with_columns(**swapped))


def _collect_item_values(
    table: Table,
    plan: TablePlan,
    column: str,
    start_rows: pl.Series,
    item_indices: pl.Series,
    ids: pl.Series,
) -> pl.Series:
    """Return each item's value in `column`, on which its filled rows must agree."""
    cells = table[column]
    values = cells[start_rows]
    if len(values) == len(cells) or cells.eq_missing(values[item_indices]).all():
        return values
    rows = pl.DataFrame({"item": item_indices, "cell": cells}).with_row_index("row")
    rows = rows.filter(pl.col("cell").str.contains(r"\S"))
    rows = rows.with_columns(first_row=pl.col("row").first().over("item"))
    differing = rows.filter(rows["cell"] != cells[rows["first_row"]])
    actual, expected = (normalize_texts(cells[differing[name]]) for name in ("row", "first_row"))
    for index in (actual != expected).arg_true().head(1):
        row = differing.row(index, named=True)
        characters = enumerate(zip(actual[index] + "\0", expected[index] + "\n", strict=False))
        offset = max(0, next((i for i, (a, b) in characters if a != b), 0) - 30)
        excerpts = (
            f"  row {table[ROW_NUMBER][row[name]]}: {text[offset : offset + 70]!r}"
            for name, text in (("first_row", expected[index]), ("row", actual[index]))
        )
        key = [name for name in plan.item.columns if name != RECORD_NUMBER]
        raise table.build_error(
            f"gives the item {ids[row['item']]!r} two values in {column!r}:",
            *excerpts,
            "Correct the file, or:",
            suggest_options("If these are different items", item=[*key, column]),
        )
    if len(differing):
        log_info(
            f"{table.name}: {len(differing):,} rows differ from their item's first in {column!r} "
            "only by quotation marks, spaces or Unicode form."
        )
    filled = rows.filter(pl.col("row") == pl.col("first_row"))
    return values.clone().scatter(filled["item"], filled["cell"])
