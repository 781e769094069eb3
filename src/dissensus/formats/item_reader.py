"""`read_items`: the texts to predict on, a batch at a time."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Corpus, Items
from dissensus.corpus.reading import Reading
from dissensus.formats import adapters, loaders
from dissensus.formats.annotator_table import read_annotators
from dissensus.formats.in_memory_items import build_items, is_table_source
from dissensus.formats.inference import row_checks
from dissensus.formats.inference.file_role import derive_annotator_ids
from dissensus.formats.inference.hints import get_adapter_options
from dissensus.formats.item_plan import ItemPlan, build_item_plan
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.item_index import ItemIndex
from dissensus.formats.parsing.steps import add_record_numbers, apply_step
from dissensus.formats.sampling import load_sample
from dissensus.formats.suggestions import verify_suggestions
from dissensus.formats.table import Table


def read_items(
    source: Any,
    *,
    fields: Sequence[str],
    remembered: Reading | None = None,
    keep: Sequence[str] = (),
    batch_size: int = 2048,
    **keywords: Any,
) -> Iterator[Items]:
    """Yield the items of any source in order, with exactly `fields` as texts. It needs no votes.

    A table of texts gives every row. A file with a row per vote gives each item once, and is read
    twice. Memory does not grow with a CSV, TSV, JSON Lines, Parquet or plain text file.

    Args:
        source: A path, `-` for standard input, a table, or anything that `build_items` takes
            except a single text.
        fields: The model's text fields. If empty, the source's own.
        remembered: The model's `reading`.
        keep: Columns to carry as `Items.attributes`, in the source's own types.
        batch_size: The most items in a batch. A table without rows gives one empty batch.
        keywords: Options of `read`.

    Returns:
        An iterator over batches of `Items`. The source is opened on the first iteration.

    Example:
        >>> [items.ids.to_list() for items in read_items(["Hi", "Bye"], fields=["text"])]
        [['1', '2']]
    """
    options, reading = ReadOptions.from_keywords(keywords), remembered or Reading()
    is_records = isinstance(source, list) and source and isinstance(source[0], Mapping)
    if is_table_source(source) or is_records or isinstance(source, Mapping):
        batches = _iter_source_items(source, fields, reading, keep, options)
    elif given := [*keywords, *["keep"] * bool(keep)]:
        raise InputError(f"{given[0]} applies to a file or a table, not a {type(source).__name__}.")
    else:
        own = source.items if isinstance(source, Corpus) else source
        fields = fields or (own.fields if isinstance(own, Items) else ("text",))
        items = build_items(source, fields, reading)
        columns = [] if items.attributes is None else items.attributes.get_columns()
        features = [column for column in columns if column.name in reading.hints.features]
        batches = iter([replace(items, attributes=pl.DataFrame(features) if features else None)])
    is_empty = True
    for items in batches:
        for start in range(0, len(items), batch_size):
            is_empty = False
            yield items.select_rows(np.arange(start, min(start + batch_size, len(items))))
    if is_empty:
        yield items


def _iter_source_items(
    source: Any, fields: Sequence[str], reading: Reading, keep: Sequence[str], options: ReadOptions
) -> Iterator[Items]:
    def build_first_plan(options: ReadOptions) -> None:
        with loaders.open_sources(source, options) as parts:
            build_item_plan(load_sample(parts[0], options)[0], fields, reading, keep, options)

    retry = build_first_plan if loaders.can_reopen(source) else lambda _: None
    with verify_suggestions(options, retry), loaders.open_sources(source, options) as parts:
        loaders.check_loading_options([part.spec for part in parts], options)
        annotators: Sequence[str | None] = [None] * len(parts)
        if options.file_role == "annotator":
            annotators = derive_annotator_ids([part.name for part in parts])
        samples = [load_sample(part, options) for part in parts]
        if parts[1:]:  # Sheets or archive members can share items, so they are read as one table.
            whole = loaders.concat_batches(chain.from_iterable(p.iter_batches() for p in parts))
            if annotators[0] is not None:
                row_annotators = [
                    name
                    for name, part in zip(annotators, parts, strict=True)
                    for _ in range(len(part.load_table()))
                ]
                whole = whole.replace_frame(
                    whole.frame.with_columns(annotator=pl.Series(row_annotators))
                )
            samples, annotators = [(whole, True)], [None]
        (sample, is_whole), part = samples[0], parts[0]
        item_plan = build_item_plan(sample, fields, reading, keep, options, False, annotators[0])
        if parts[1:] and item_plan.groups_rows:  # Each of them may number its own items.
            plan = item_plan.plan
            key = replace(plan.item, columns=tuple(dict.fromkeys(plan.item.columns + plan.texts)))
            item_plan = replace(item_plan, plan=replace(plan, item=key))
        attributes = item_plan.sample.schema.annotator_attributes
        if options.annotators is not None:
            attributes = read_annotators(options.annotators, item_plan.plan.annotator)

        def iter_tables() -> Iterator[Table]:
            return (
                iter([item_plan.sample])
                if is_whole
                else _iter_reshaped(part, sample, item_plan, options, reading)
            )

        key, id_counts = item_plan.plan.item, Counter[str]()
        for items in _iter_planned_items(item_plan, iter_tables):
            if key.id_columns and not set(key.columns) <= set(key.id_columns):
                items = replace(items, ids=_add_duplicate_id_suffixes(items.ids, id_counts))
            yield replace(items, annotators=attributes)


def _add_duplicate_id_suffixes(ids: pl.Series, id_counts: Counter[str]) -> pl.Series:
    """Append `#2`, `#3` as `read` does, where ids do not identify items. Updates `id_counts`."""
    numbered = []
    for item_id in ids:
        id_counts[item_id] += 1
        numbered.append(f"{item_id}#{id_counts[item_id]}" if id_counts[item_id] > 1 else item_id)
    return pl.Series("id", numbered, pl.String)


def _iter_reshaped(
    source: loaders.Source,
    sample: Table,
    item_plan: ItemPlan,
    options: ReadOptions,
    reading: Reading,
) -> Iterator[Table]:
    """Yield each batch after the adapter and the steps, with the columns of the sample."""
    adapter, adapter_options = (
        adapters.find_adapter(sample),
        get_adapter_options(options, reading.hints),
    )
    flat_sample = adapters.apply_adapter(adapter, sample, adapter_options) if adapter else sample
    record_count = 0
    for table in source.iter_batches():
        table = table.add_null_columns(sample.columns)
        if adapter:
            table = adapters.apply_adapter(adapter, table, adapter_options)
            table = replace(table, schema=flat_sample.schema).add_null_columns(flat_sample.columns)
        table, record_count = add_record_numbers(table, record_count + 1), record_count + len(table)
        for step in item_plan.plan.steps:
            table = apply_step(table, step)
        yield table


def _iter_planned_items(
    item_plan: ItemPlan, iter_tables: Callable[[], Iterator[Table]]
) -> Iterator[Items]:
    plan = item_plan.plan
    if not item_plan.groups_rows:
        batches = iter_tables()
        table = next(batches)
        for following in batches:
            yield item_plan.build_row_items(table)
            table = following
        summary = plan.layout and row_checks.build_summary_filter(table, plan.layout, iter_tables)
        yield item_plan.build_row_items(apply_step(table, summary) if summary else table)
        return
    with tempfile.TemporaryFile() as file:
        judged = next(filter(None, reversed(item_plan.columns)))
        index, start_row = ItemIndex(iter_tables(), plan, judged, file), 0
        for table in iter_tables():
            yield item_plan.build_grouped_items(
                table, index.get_items(start_row, start_row + len(table)), start_row
            )
            start_row += len(table)
