"""The plan for reading a table's texts, whether or not it has votes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Items
from dissensus.corpus.reading import Reading
from dissensus.formats import column_names as names
from dissensus.formats import text_fields
from dissensus.formats.inference import roles, tables
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.layout import LayoutDetector
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.items import format_ids
from dissensus.formats.parsing.lists import parse_value_lists
from dissensus.formats.plan import ItemKey, Layout, TablePlan
from dissensus.formats.table import RECORD_NUMBER, Table


@dataclass(frozen=True, eq=False)
class ItemPlan:
    """A plan for texts, with the `sample` of rows that it was inferred from, after its steps.

    Attributes:
        kept: For each name in `keep`, its column.
        groups_rows: Whether an item can have several rows.
    """

    plan: TablePlan
    sample: Table
    fields: Sequence[str]
    columns: text_fields.FieldColumns
    kept: Mapping[str, str]
    groups_rows: bool

    def build_row_items(self, table: Table) -> Items:
        """Build an item for each row."""
        plan, native = self.plan, table.native_frame
        carried = {name: table[column] for name, column in plan.attributes.items()}
        for name, column in self.kept.items():
            carried[name] = (
                native[column] if native is not None and column in native else table[column]
            )
        items = Items(
            format_ids(table.frame, plan.item),
            text_fields.select_fields(table.frame, self.columns, self.fields),
            pl.DataFrame(carried) if carried else None,
            split_groups=table[plan.split_group] if plan.split_group else None,
        )
        if plan.panel is None:
            return items
        panels = parse_value_lists(table[plan.panel]).fill_null(pl.lit([], pl.List(pl.String)))
        return replace(items, panels=panels, panel_sizes=panels.list.len().to_numpy())

    def build_grouped_items(self, table: Table, groups: pl.DataFrame, start_row: int) -> Items:
        """Build the items that `groups`, from an `ItemIndex`, find in `table`."""
        rows, native = groups["row"] - start_row, table.native_frame
        frame = table.frame[rows].with_columns(groups["record"].alias(RECORD_NUMBER))
        table = replace(table, frame=frame, native_frame=None if native is None else native[rows])
        items = self.build_row_items(table)
        if self.plan.panel:
            return items
        has_panels = (
            self.plan.annotator is not None and self.sample[self.plan.annotator].count() > 0
        )
        panels = groups["panel"] if has_panels else None
        return replace(items, panels=panels, panel_sizes=groups["size"].to_numpy())


def build_item_plan(
    sample: Table,
    fields: Sequence[str],
    reading: Reading,
    keep: Sequence[str],
    options: ReadOptions,
    keeps_rows: bool = False,
    file_annotator: str | None = None,
) -> ItemPlan:
    if not reading.hints.text:
        reading = replace(reading, hints=replace(reading.hints, text=tuple(fields)))
    listed = replace(options, attributes=(*options.attributes, *keep))
    context = tables.start_context(
        sample, listed, reading.hints, needs_votes=False, keeps_rows=keeps_rows
    )
    context.options = replace(context.options, attributes=options.attributes)
    tables.assign_roles(context, reading, file_annotator, keeps_rows)
    fields = fields or context.texts or ("text",)
    columns = text_fields.match_columns(context, fields, is_explicit=bool(options.text))
    context.texts = context.texts or tuple(filter(None, columns))
    layout = None if keeps_rows else find_evident_layout(context)
    has_annotators = context.has_row_per_vote and not names.has_name(
        context.annotator or "", names.USER
    )
    has_row_per_vote = has_annotators or (layout is not None and layout.has_row_per_vote)
    groups_rows = not keeps_rows and (
        has_row_per_vote or bool(context.scope) or not context.is_plain
    )
    key = roles.infer_item_key(context, groups_rows and has_row_per_vote)
    plan = tables.build_plan(context, key if groups_rows or key.id_columns else ItemKey(), None)
    kept = {name: context.table.require_columns("keep", [name])[0] for name in keep}
    return ItemPlan(replace(plan, layout=layout), context.table, fields, columns, kept, groups_rows)


def find_evident_layout(context: Context) -> Layout | None:
    """Return the layout if the options, the format or the names state it, and it has votes."""
    detector, table = LayoutDetector(context), context.table
    with suppress(InputError):  # Votes are not needed, so ambiguous ones are no error.
        layout = detector.get_explicit_layout() or detector.infer_layout_from_names()
        if layout and any(has_values(table[column]) for column in layout.columns):
            return layout
    return None


def has_values(cells: pl.Series) -> bool:
    return not cells.str.contains(r"""^([\s\[\],"']|null)*$""").all()
