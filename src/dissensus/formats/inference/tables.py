"""The plan for one table: the order in which its roles are inferred and checked."""

from dataclasses import dataclass, replace
from typing import Literal

from dissensus.core.progress import emit_warning, log_info
from dissensus.corpus.reading import ColumnHints, Reading
from dissensus.formats import adapters, loaders
from dissensus.formats import column_names as names
from dissensus.formats.inference import hints as hinting
from dissensus.formats.inference import item_checks, paths, roles, row_checks, vote_checks
from dissensus.formats.inference.cell_formats import infer_cell_format
from dissensus.formats.inference.competing_columns import check_competing_columns
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.layout import LayoutDetector
from dissensus.formats.inference.transposition import transpose_table
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.items import parse_items
from dissensus.formats.parsing.steps import add_record_numbers, compute_filter_mask, filter_rows
from dissensus.formats.plan import (
    AddConstant,
    Filter,
    ItemKey,
    JoinTexts,
    Layout,
    RepeatRows,
    TablePlan,
)
from dissensus.formats.table import Table

FILE_ANNOTATOR = "@annotator"
_MAX_CARRIED_ATTRIBUTES = 30


@dataclass(frozen=True, eq=False)
class PlannedTable:
    """A plan, with the table after its steps and the rows that `--where` excluded."""

    plan: TablePlan
    table: Table
    options: ReadOptions
    excluded: Table | None = None


def start_context(
    table: Table,
    options: ReadOptions,
    hints: ColumnHints,
    needs_votes: bool,
    keeps_rows: bool = False,
) -> Context:
    """Apply the adapter, and expand the lists and objects that the options and the data select.

    With `keeps_rows`, nothing is done that could change the number of rows.
    """
    has_named_text = options.text or any(map(table.find_column, hints.text))
    if adapter := None if keeps_rows else adapters.find_adapter(table):
        table = adapters.apply_adapter(adapter, table, hinting.get_adapter_options(options, hints))
    elif needs_votes and not (options.label or options.counts):
        row_checks.check_header(table, options.transpose)
    elif not (options.selects_votes or options.transpose or has_named_text):
        row_checks.check_text_header(table)
    if len(options.label) == 1 and "[" not in (options.annotator or ""):
        options = replace(options, label=(options.label[0].removesuffix("[]"),))
    context = Context(add_record_numbers(table), options)
    if options.transpose and not adapter:
        transpose_table(context)
    paths.resolve_paths(context, context.options.list_column_paths())
    hinted = hinting.list_hinted_paths(context.options, hints)
    paths.resolve_paths(context, (p for p in hinted if not (keeps_rows and names.get_depth(p))))
    paths.expand_nested_columns(context, needs_votes, keeps_rows)
    if hints.label_salt and needs_votes and not (options.selects_votes or hints.is_inferred):
        paths.resolve_paths(context, hints.resolve_label(paths.list_object_paths(context)))
    roles.split_named_dialogue(context, options.text or hints.text)
    if options.label and options.counts:  # A row per item and class, with its number of votes.
        column = context.table.require_columns("counts", options.counts)[0]
        context.options = replace(context.options, counts=())
        context.reserved.add(column)
        if not keeps_rows:
            context.apply_step(RepeatRows(column))
    return context


def assign_roles(
    context: Context, reading: Reading, file_annotator: str | None = None, keeps_rows: bool = False
) -> Table | None:
    """Filter the rows and find every role but the votes. Return what `--where` excludes."""
    hinting.apply_role_hints(context, reading)
    excluded = _apply_where(context)
    options = context.options
    context.pair = context.table.require_columns("pair", options.pair)
    context.reserved |= {
        *context.table.require_columns("split-group", filter(None, [options.split_group]))
    }
    roles.find_annotator(context)
    if file_annotator is not None:
        _add_file_annotator(context, file_annotator)
    if options.texts is None:
        context.texts = roles.flatten_texts(context, roles.find_texts(context))
    context.item = roles.find_item(context)
    if options.texts is not None:
        _join_texts(context)
    roles.find_user_annotator(context)
    if not keeps_rows:
        _filter_question(context, options.question or reading.hints.question)
    hinting.apply_vote_hints(context, reading)
    return excluded


def _apply_where(context: Context) -> Table | None:
    conditions: dict[str, list[str]] = {}
    for name, value in context.options.where:
        conditions.setdefault(name, []).append(value)
    table, is_kept = context.table, None
    for name, values in conditions.items():
        (column,) = table.require_columns("where", [name.removesuffix("!")])[:1]
        step = Filter(column, tuple(values), is_negated=name.endswith("!"))
        mask = compute_filter_mask(table, step)
        is_kept = mask if is_kept is None else is_kept & mask
        context.apply_step(step)
        context.reserved |= {column} if len(values) == 1 and not step.is_negated else set()
    return None if is_kept is None else filter_rows(table, ~is_kept)


def _filter_question(context: Context, question: str | None) -> None:
    """Keep the rows of one question, if a column says which question each row answers."""
    if not question or not context.is_plain:
        return
    table, options, free = context.table, context.options, context.list_free_columns()
    columns = names.find_columns(free, (*names.QUESTION, "name", "task"))
    if options.question and (
        options.label or options.counts or not LayoutDetector(context).has_question(question)
    ):
        stated = context.find_stated_vote_columns()
        columns += [c for c in free if c not in stated and table.get_profile(c).classes]
    for column in columns:
        if compute_filter_mask(table, step := Filter(column, (question,))).any():
            context.apply_step(step)
            context.question, context.options = question, replace(options, question=None)
            context.reserved.add(column)
            return


def _add_file_annotator(context: Context, name: str) -> None:
    table, column = context.table, context.annotator or context.panel
    if column and (context.panel or table[column].drop_nulls().n_unique() > 1):
        raise table.build_error(
            f"names several annotators in {column!r}, so --file-role annotator can't apply to it."
        )
    context.reserved |= {column or ""}
    context.apply_step(AddConstant(FILE_ANNOTATOR, name))
    context.annotator = FILE_ANNOTATOR


def _join_texts(context: Context) -> None:
    table, key = context.table, context.item
    if not key:
        raise table.build_error(
            "has no column of ids to look the texts up by.",
            f"{table.describe_columns()} Name it with --item COLUMN.",
        )
    options = ReadOptions(text=context.options.text)
    loaded = loaders.load_table(context.options.texts, options)
    other = start_context(loaded, options, ColumnHints(), needs_votes=False)
    other.texts = roles.flatten_texts(other, roles.find_texts(other))
    other_key = tuple(filter(None, map(other.table.find_column, key)))
    other_key = other_key if len(other_key) == len(key) else roles.find_item(other)
    if len(other_key) != len(key):
        raise loaded.build_error(
            f"needs the ids in {format_names(key)}.", loaded.describe_columns()
        )
    if not other.texts:
        raise roles.build_text_error(other)
    named = filter_rows(other.table, other.table.hash_rows(*other_key).is_not_null())
    plan = TablePlan(
        loaded.name, loaded.spec, None, (), ItemKey(other_key, other_key), other.texts, None
    )
    ids = named.hash_rows(*other_key).unique(maintain_order=True).alias("\0id")
    texts = parse_items(named, plan).items.texts
    context.apply_step(JoinTexts(key, texts.insert_column(0, ids)))
    context.texts = tuple(texts.columns[1:])


def build_vote_plan(
    table: Table,
    options: ReadOptions,
    reading: Reading,
    needs_texts: bool,
    file_annotator: str | None = None,
) -> PlannedTable:
    """Infer and check the plan for reading `table`'s votes."""
    if not len(table):
        raise table.build_error("has no rows below its header.")
    context = start_context(table, options, reading.hints, needs_votes=True)
    excluded = assign_roles(context, reading, file_annotator)
    if not len(context.table):
        return PlannedTable(
            build_plan(context, ItemKey(), None), context.table, context.options, excluded
        )
    layout, source = _find_layout(context, reading)
    if summary := row_checks.build_summary_filter(context.table, layout, lambda: [context.table]):
        emit_warning(f"Left out the totals or means in the last rows of {table.name}.")
        context.apply_step(summary)
    key = roles.infer_item_key(context, layout.has_row_per_vote)
    _check_texts(context, key, layout, needs_texts)
    if context.is_plain:
        row_checks.check_edge_rows(context, layout)
    if not key.fills_down:
        item_checks.check_gaps(context, layout)
    item_checks.check_pairs(context, key, layout)
    if not options.label:
        vote_checks.check_aggregated_rows(context, layout)
    item_checks.check_item_key(context, key, layout)
    vote_checks.check_vote_rows(context, layout)
    if source == "inferred":
        vote_checks.check_unread_distributions(context, layout)
        layout = check_competing_columns(LayoutDetector(context), layout)
    layout = infer_cell_format(context, layout, is_explicit=bool(context.options.label))
    for note in context.table.schema.notes:
        log_info(f"{table.name}: {note}")
    plan = build_plan(context, key, layout)
    reasons = _list_reasons(options, context) | {"votes": source}
    return PlannedTable(replace(plan, reasons=reasons), context.table, context.options, excluded)


def _find_layout(
    context: Context, reading: Reading
) -> tuple[Layout, Literal["option", "format", "inferred"]]:
    detector, options = LayoutDetector(context), context.options
    stated = (*options.label, *options.counts)
    if options.question and stated and options.question not in stated:
        raise context.table.build_error(f"has no column with the question {options.question!r}.")
    if layout := detector.get_explicit_layout():
        context.question = context.question or options.question
        if reading.hints.is_anonymous and layout.columns == reading.hints.label:
            layout = replace(layout, is_anonymous=True)
        return layout, "option" if options.selects_votes else "format"
    try:
        layout = detector.infer_layout_from_names() or detector.infer_layout_by_elimination()
    except ReadError:
        if hinting.apply_vote_hints(context, reading, includes_inferred=True):
            return _find_layout(context, reading)
        # A column that could name the annotator or the question has to be settled first.
        if context.get_subject():
            item_checks.check_item_key(context, roles.infer_item_key(context, True), None)
        raise
    return layout, "inferred" if context.is_plain else "format"


def _check_texts(context: Context, key: ItemKey, layout: Layout, needs_texts: bool) -> None:
    needs_key = layout.has_row_per_vote and not key.columns
    if context.texts or not (needs_texts or needs_key):
        return
    if needs_texts or roles.list_prose_columns(context):
        raise roles.build_text_error(context)
    table = context.table
    columns = [column for column in context.list_free_columns() if column not in layout.columns]
    shared = [
        c
        for c in columns[:50]
        if 1 < table.count_distinct(c) < len(table) and not names.is_private(c)
    ]
    shared.sort(key=table.count_distinct, reverse=True)
    raise table.build_error(
        "doesn't say which votes are on the same item.",
        f"{table.describe_columns()} Name the column with --item COLUMN or --text COLUMN.",
        *(suggest_options("", item=column) for column in shared[:6]),
        *([] if shared else [suggest_options("If each row is an annotator", transpose=True)]),
    )


def build_plan(context: Context, key: ItemKey, layout: Layout | None) -> TablePlan:
    """Collect the roles, and sort the remaining columns into attributes and unread ones."""
    table, options, schema = context.table, context.options, context.table.schema
    used = {
        *key.columns,
        schema.vote_id,
        schema.annotator_alias,
        schema.is_swapped,
        schema.split_group,
        *schema.side_questions,
    }
    used |= {*layout.columns, *layout.annotator_columns, layout.total} if layout else set()
    free = [
        column for column in (*context.list_free_columns(), *context.item) if column not in used
    ]
    timestamp = schema.timestamp
    if context.is_plain and context.annotator:
        filled = (c for c in names.find_columns(free, names.TIMESTAMP) if table[c].count())
        timestamp = next(iter(sorted(filled, key=names.get_depth, reverse=True)), None)
    described = _find_annotator_attributes(context, key, layout, free) if layout else []
    unread = [column for column in free if column != timestamp and column not in described]
    carried = [
        column
        for column in unread
        if not names.is_private(column) and column not in (schema.answers or ())
    ][:_MAX_CARRIED_ATTRIBUTES]
    varying = context.find_varying_columns(key.columns, carried) if layout else carried
    attributes = {names.strip_tool_prefix(c): c for c in carried if c not in varying}
    attributes |= {
        name: table.require_columns("slice-by or --feature", [name])[0]
        for name in options.attributes
    }
    return TablePlan(
        name=table.name,
        spec=table.spec,
        tool=schema.tool,
        steps=tuple(context.steps),
        item=key,
        texts=context.texts,
        layout=layout,
        annotator=context.annotator,
        panel=context.panel,
        question=context.question,
        timestamp=timestamp,
        pair=context.pair,
        split_group=table.find_column(options.split_group)
        if options.split_group
        else schema.split_group,
        attributes={} if key.fills_down and not options.attributes else attributes,
        annotator_attributes=tuple(described),
        unread=tuple(c for c in unread if c not in map(attributes.get, options.attributes)),
        text_candidates=() if context.texts else tuple(roles.list_prose_columns(context)),
    )


def _find_annotator_attributes(
    context: Context, key: ItemKey, layout: Layout, columns: list[str]
) -> list[str]:
    """Find the columns that describe each vote's annotator. Parsing drops any that vary."""
    table = context.table
    columns = [c for c in columns if not (names.is_private(c) or names.is_metadata(c))]
    if layout.kind == "lists":
        lists = (c for c in columns if context.panel and table.get_profile(c).elements)
        return [
            c for c in lists if names.is_person_attribute(c) or names.strip_person_words(c) != c
        ]
    if not (context.annotator and context.is_plain and layout.has_row_per_vote):
        return []
    return context.find_annotator_columns(columns)


def _list_reasons(options: ReadOptions, context: Context) -> dict[str, str]:
    schema = context.table.schema
    roles_stated = {"item": schema.item, "annotator": schema.annotator, "text": schema.texts}
    return {
        role: "option"
        if getattr(options, role)
        else "model"
        if getattr(context.options, role)
        else "format"
        if is_in_schema
        else "inferred"
        for role, is_in_schema in roles_stated.items()
    }
