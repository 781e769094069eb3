"""Each layout as one row per vote, with the labels still as typed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from dissensus.core.progress import emit_warning
from dissensus.corpus import Items, Scale, Targets
from dissensus.formats import column_names as names
from dissensus.formats.annotator_table import collect_constant_columns
from dissensus.formats.cells import strip_cells
from dissensus.formats.messages import format_names
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing import counts, lists
from dissensus.formats.parsing.items import ParsedItems, parse_items
from dissensus.formats.plan import Layout, TablePlan
from dissensus.formats.table import DROP_REASON, NOT_A_VOTE, ROW_NUMBER, SourceSchema, Table

_ATTRIBUTE_PREFIX = "attribute:"


@dataclass(frozen=True, eq=False)
class RawVotes:
    """The votes on one question, before they are put on a scale.

    Attributes:
        frame: `item`, `annotator`, `label` (a string or a list of them) and `drop_reason`. Where
            the source has them, also `vote_id`, `timestamp` and `is_swapped`.
        declared_scale: The scale, as far as the source declares it.
    """

    frame: pl.DataFrame
    declared_scale: Scale | None


@dataclass(frozen=True, eq=False)
class ParsedSource:
    """What one table holds.

    Attributes:
        annotators: The column `annotator`, and one for each attribute.
        aliases: Annotators' second ids, mapped to their first.
    """

    plan: TablePlan
    schema: SourceSchema
    items: Items
    votes: RawVotes
    side_votes: dict[str, RawVotes]
    published: Targets | None
    annotators: pl.DataFrame | None
    aliases: dict[str, str]

    @property
    def layout(self) -> Layout:
        assert self.plan.layout is not None
        return self.plan.layout


def mark_dropped(votes: pl.DataFrame, condition: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
    """Give the votes that meet `condition` a reason, unless they have one."""
    new_reason = pl.when(condition).then(pl.lit(reason, pl.Categorical))
    return votes.with_columns(drop_reason=pl.coalesce("drop_reason", new_reason))


def parse_source(table: Table, plan: TablePlan, options: ReadOptions) -> ParsedSource:
    assert plan.layout is not None
    parsed, schema = parse_items(table, plan), table.schema
    votes = parse_votes(table, plan, options)
    annotators = _collect_annotators(votes.frame)
    side_votes = {
        name: parse_votes(table, replace(plan, layout=Layout("long", (name,))), ReadOptions())
        for name in schema.side_questions
        if name not in plan.layout.columns
    }
    for name, side in side_votes.items():
        side_votes[name] = _attach_items(side, parsed, merges_rows=False)
    published = schema.published if plan.layout.columns == (schema.default_answer,) else None
    aliases = {}
    if schema.annotator_alias and plan.annotator:
        pairs = table.frame.select(map(strip_cells, (schema.annotator_alias, plan.annotator)))
        aliases = dict(pairs.drop_nulls().unique().iter_rows())
    return ParsedSource(
        plan=plan,
        schema=schema,
        items=parsed.items,
        votes=_attach_items(votes, parsed, plan.layout.merges_rows),
        side_votes=side_votes,
        published=published if published and len(published.shares) == len(parsed.items) else None,
        annotators=schema.annotator_attributes if annotators is None else annotators,
        aliases=aliases,
    )


def _attach_items(votes: RawVotes, parsed: ParsedItems, merges_rows: bool) -> RawVotes:
    frame, rows = votes.frame, votes.frame["row"]
    if parsed.is_unidentified is not None:
        frame = mark_dropped(frame, parsed.is_unidentified[rows], "without an item id")
    if parsed.is_swapped is not None:
        frame = frame.with_columns(is_swapped=parsed.is_swapped[rows])
    frame = frame.with_columns(item=parsed.item_indices[rows])
    frame = frame.drop("row", pl.selectors.starts_with(_ATTRIBUTE_PREFIX))
    if merges_rows:
        is_merged = pl.col("annotator").is_not_null() & pl.col("label").is_not_null()
        is_merged &= pl.col("drop_reason").is_null()
        groups = frame.filter(is_merged).group_by("item", "annotator", maintain_order=True)
        merged = groups.agg(pl.col("label").list.first(), pl.exclude("label").first())
        frame = pl.concat([merged.select(frame.columns), frame.filter(~is_merged)])
    return replace(votes, frame=frame)


def _collect_annotators(votes: pl.DataFrame) -> pl.DataFrame | None:
    columns = [name for name in votes.columns if name.startswith(_ATTRIBUTE_PREFIX)]
    attributes = {name.removeprefix(_ATTRIBUTE_PREFIX): name for name in columns}
    attributes.pop("annotator", None)
    if not attributes:
        return None
    return collect_constant_columns(votes.select("annotator", **attributes).drop_nulls("annotator"))


def parse_votes(table: Table, plan: TablePlan, options: ReadOptions) -> RawVotes:
    """Parse the votes. In place of `item`, they have the `row` of `table` that they came from."""
    layout, schema = plan.layout, table.schema
    assert layout is not None
    scale = schema.scales.get(layout.columns[0])
    whole_labels = {*options.classes, *options.map, *(scale.classes if scale else ())}
    if layout.kind == "long":
        votes = _parse_long(table, plan, layout, whole_labels)
    elif layout.kind in ("lists", "wide"):
        votes = (
            _explode_lists(table, plan)
            if layout.kind == "lists"
            else _unpivot_columns(table, layout)
        )
        labels = lists.parse_label_lists(votes["label"], layout.splits_cells, whole_labels)
        votes = votes.with_columns(label=labels)
    else:
        numbers = counts.parse_counts(table, layout, options.classes)
        scale = Scale("nominal", tuple(numbers.columns))
        if layout.kind == "indicators":
            votes = counts.convert_indicators(numbers)
        elif options.scale == "multilabel":
            raise table.build_error(
                "counts the votes for each label, which doesn't say which were chosen together.",
                "For a multi-label scale, give one row per vote.",
            )
        else:
            votes = counts.expand_counts(table, numbers)
    row_columns = {"vote_id": schema.vote_id, "timestamp": plan.timestamp}
    if layout.has_row_per_vote:
        row_columns |= _build_attribute_columns(plan.annotator_attributes)
    if "annotator" not in votes:
        row_columns["annotator"] = plan.annotator
    selected = {name: strip_cells(column) for name, column in row_columns.items() if column}
    if schema.is_swapped:
        selected["is_swapped"] = pl.col(schema.is_swapped) == "true"
    if table.has_columns(DROP_REASON):
        selected["drop_reason"] = pl.col(DROP_REASON).cast(pl.String).cast(pl.Categorical)
    if selected:
        cells = table.frame.select(**selected)
        is_aligned = layout.has_row_per_vote and len(votes) == len(table)
        votes = votes.hstack(cells if is_aligned else cells[votes["row"]])
    defaults = {"annotator": pl.lit(None, pl.String), "drop_reason": pl.lit(None, pl.Categorical)}
    votes = votes.with_columns(**{k: value for k, value in defaults.items() if k not in votes})
    if votes["annotator"].str.ends_with(".0").any():  # pandas writes ids with gaps as floats.
        votes = votes.with_columns(pl.col("annotator").str.replace(r"^(\d+)\.0$", "$1"))
    if table.has_columns(DROP_REASON):
        votes = votes.filter(pl.col("drop_reason").ne_missing(NOT_A_VOTE))
    return RawVotes(votes, scale)


def _build_attribute_columns(columns: Sequence[str]) -> dict[str, str]:
    return {_ATTRIBUTE_PREFIX + names.strip_person_words(column): column for column in columns}


def _parse_long(table: Table, plan: TablePlan, layout: Layout, whole: set[str]) -> pl.DataFrame:
    cells, schema = table[layout.columns[0]], table.schema
    labels = lists.parse_label_lists(cells, layout.splits_cells, whole)
    if plan.pair:  # The winner may be given by its value, in place of its column.
        for column in plan.pair if labels.dtype == pl.String else ():
            labels = labels.set((cells == table[column]).fill_null(False), column)
    votes = labels.alias("label").to_frame().with_row_index("row")
    is_multilabel = labels.dtype != pl.String and (
        layout.splits_cells or (labels.list.len() > 1).any()
    )
    if schema.blank_selects_nothing and plan.annotator and is_multilabel:
        is_blank = labels.is_null() & table[plan.annotator].is_not_null()
        no_labels = pl.lit([], pl.List(pl.String))
        votes = votes.with_columns(label=pl.when(is_blank).then(no_labels).otherwise("label"))
    return votes.filter(cells.is_not_null()) if schema.is_sparse else votes


def _unpivot_columns(table: Table, layout: Layout) -> pl.DataFrame:
    columns = layout.columns
    if empty := [name for name in columns if not table[name].str.contains(r"\S").any()]:
        emit_warning(f"Dropped the annotator {format_names(empty)}: no votes in {table.name}.")
    positions = pl.int_range(len(table) * len(columns), dtype=pl.UInt32, eager=True)
    rows, column_indices = positions // len(columns), positions % len(columns)

    def interleave_columns(frame: pl.DataFrame) -> pl.Series:
        return pl.concat(frame.get_columns(), rechunk=True)[column_indices * len(table) + rows]

    votes = pl.DataFrame({"row": rows, "label": interleave_columns(table.frame.select(columns))})
    if layout.annotator_columns:
        annotators = interleave_columns(
            table.frame.select(map(strip_cells, layout.annotator_columns))
        )
    elif layout.is_anonymous:
        return votes
    else:
        annotators = pl.Series(map(names.strip_tool_prefix, columns))[column_indices]
    return votes.with_columns(annotator=annotators)


def _explode_lists(table: Table, plan: TablePlan) -> pl.DataFrame:
    assert plan.layout is not None
    column = plan.layout.columns[0]
    parallel = _build_attribute_columns(plan.annotator_attributes)
    if plan.layout.annotator_columns:
        parallel["annotator"] = plan.layout.annotator_columns[0]
    frame = pl.DataFrame(
        {key: lists.parse_value_lists(table[name]) for key, name in parallel.items()}
        | {"label": lists.parse_value_lists(table[column])}
    )
    keys = lists.parse_key_lists(table[column])
    if keys.count():
        nulls = pl.col("label").list.eval(pl.when(pl.element().is_null()).then(pl.element()))
        fallback = pl.col("annotator") if "annotator" in frame else nulls
        frame = frame.with_columns(annotator=pl.coalesce(keys, fallback))
    frame = frame.with_row_index("row").filter(pl.col("label").list.len() > 0)
    vote_counts = frame["label"].list.len()
    for key, name in parallel.items():
        lengths = frame[key].list.len().fill_null(0)
        for index in (lengths != vote_counts).arg_true().head(1):
            if key != "annotator":
                frame = frame.drop(key)  # It is not a list with an element per annotator.
                continue
            raise table.build_error(
                f"has {vote_counts[index]} votes in {column!r} but {lengths[index]} names in "
                f"{name!r} on row {table[ROW_NUMBER][frame['row'][index]]}.",
                "Give one vote for each annotator.",
            )
    return frame.explode(frame.columns[1:])
