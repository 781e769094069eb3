"""What a cell of votes holds: one class, several labels, a panel's votes, or counts."""

import re
from dataclasses import replace

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.column_values import parse_label_key
from dissensus.formats.inference import groups as grouping
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.paths import are_person_keys
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.parsing.labels import MAX_CLASSES
from dissensus.formats.parsing.lists import SEPARATORS, parse_value_lists, split_cell, split_pairs
from dissensus.formats.plan import DecodePairs, Layout
from dissensus.formats.table import ROW_NUMBER, build_frame

_WEAK_SEPARATOR = r"(?<=\w\w) ?[+/&] ?(?=\w\w)"
_MIN_ROWS = 5
_MAX_COUNTED_CLASSES = 20
_COUNT_WORDS = {"count", "counts", "counter", "dist", "distribution", "histogram", "probs"}


def infer_cell_format(context: Context, layout: Layout, is_explicit: bool) -> Layout:
    """Complete `layout`, or stop if its cells could be read in several ways."""
    table, options, column = context.table, context.options, layout.columns[0]
    if layout.kind in ("counts", "lists") and _has_pair_cells(context, layout):
        context.apply_step(DecodePairs(column))
        table = context.table
    if layout.kind in ("counts", "indicators"):
        return layout
    if layout.kind == "lists" and not is_explicit and _has_count_cells(context, column):
        return Layout("counts", layout.columns)
    if layout.kind == "long" and (objects := table.get_profile(column).objects):
        keys = list(dict.fromkeys(str(key) for value in objects for key in value))
        raise table.build_error(
            f"has objects with the keys {format_names(keys)} as votes in {column!r}.",
            f"Name the key that holds the vote, as in --label {column}.KEY",
            *(suggest_options("", label=f"{column}.{key}") for key in keys[:12]),
        )
    declared = table.schema.scales.get(column)
    if "multilabel" in (options.scale, declared and declared.kind):
        has_single_labels = not table[column].str.contains(r"^\s*\[|[,;|#\n]").any()
        merges_rows = layout.kind == "long" and context.is_plain and has_single_labels
        return replace(
            layout, splits_cells=True, merges_rows=merges_rows and bool(context.annotator)
        )
    is_plural = names.has_name(column, names.LABEL_LIST) and not table.schema.is_native
    if layout.kind == "long" and is_plural and table[column].str.contains("[;|]").any():
        return replace(layout, splits_cells=not options.scale)
    if not (options.scale or options.classes or (declared and declared.classes)):
        cells = pl.concat([table[name].unique() for name in layout.columns]).unique()
        if layout.kind == "long" and is_plural:
            _check_concatenated_votes(context, column)
        if layout.kind == "lists":
            _check_panel_lists(context, column)
            elements = parse_value_lists(cells).explode().unique()
            _check_composite_classes(context, elements, has_panel_cells=False)
        if layout.kind != "lists" or (names.has_name(column, names.LABEL) and not context.panel):
            _check_composite_classes(context, cells, has_panel_cells=layout.kind == "lists")
    return layout


def _has_pair_cells(context: Context, layout: Layout) -> bool:
    if layout.columns[1:] or context.panel or context.options.scale == "multilabel":
        return False
    cells = context.table.get_profile(layout.columns[0]).values
    return bool(cells) and all(map(split_pairs, cells))


def _check_concatenated_votes(context: Context, column: str) -> None:
    """Stop at cells such as `YYN` or `yes yes no`, which have a character or word per vote."""
    cells = context.table.get_profile(column).values
    has_spaces = any(" " in cell for cell in cells)
    sequences = [cell.split() if has_spaces else list(cell) for cell in cells]
    class_count = len(set().union(*sequences))
    has_repeats = any(len(set(sequence)) < len(sequence) for sequence in sequences)
    if (
        has_repeats
        and len(cells) > class_count + 1
        and (has_spaces or min(map(len, cells)) > 2)
        and class_count <= 10
    ):
        raise context.table.build_error(
            f"has cells such as {min(cells)[:60]!r} in {column!r}, which may be several votes.",
            "If so, separate the votes with commas.",
            suggest_options("If each cell is one class", scale="nominal"),
        )


def _build_multilabel_error(context: Context, finding: str, alternative: str) -> ReadError:
    """Ask for `--scale`, since the cells in `finding` are label lists or else `alternative`."""
    return context.table.build_error(
        f"has {finding}, which could be one vote for several labels.",
        suggest_options("If so", scale="multilabel"),
        suggest_options(f"If {alternative}", scale="nominal"),
        suggest_options(f"If {alternative}, on an ordered scale", scale="ordinal"),
    )


def _check_composite_classes(context: Context, cells: pl.Series, has_panel_cells: bool) -> None:
    """Stop at `spam|rude` beside `spam`, and at `1,2` beside `1` and `2`."""
    if len(cells) > 5 * MAX_CLASSES or any(".." in old for old in context.options.map):
        return
    mapped = set(map(parse_label_key, context.options.map))
    values = {cell.strip().casefold() for cell in cells if cell and cell[0] not in "[{"} - mapped
    for separator in (*SEPARATORS, _WEAK_SEPARATOR):
        splits = {value: tuple(map(str.strip, re.split(separator, value))) for value in values}
        joined = {value: parts for value, parts in splits.items() if parts[1:]}
        if joined and _are_label_sets(set(joined.values()), values, separator, has_panel_cells):
            alternative = "several people's votes" if has_panel_cells else "one class"
            finding = f"votes such as {min(joined)[:60]!r}"
            raise _build_multilabel_error(context, finding, f"each is {alternative}")


def _are_label_sets(
    joined: set[tuple[str, ...]], values: set[str], separator: str, has_panel_cells: bool
) -> bool:
    """Return whether the parts of `joined` cells behave as labels, by recurring elsewhere."""
    parts = [part for cell in joined for part in cell]
    known_count = sum(set(cell) <= values for cell in joined)
    if separator == "," and all(map(str.isdigit, parts)):
        # No label is chosen twice, as in `3,3`, and `2,5` among halves is a rating.
        if any(len(set(cell)) < len(cell) for cell in joined) or {c[1:] for c in joined} == {
            ("5",)
        }:
            return False
        return known_count * 2 >= len(joined) or (not has_panel_cells and max(map(len, joined)) > 2)
    if separator in (",", _WEAK_SEPARATOR):  # These also occur in names, such as `Yes, clearly`.
        return known_count > 0 or len(set(map(frozenset, joined))) < len(joined)
    return bool(values.intersection(parts)) or len(set(parts)) < len(parts)


def _check_panel_lists(context: Context, column: str) -> None:
    """Stop if a list could be one multi-label vote, as opposed to a panel's votes."""
    table, profile = context.table, context.table.get_profile(column)
    if profile.objects:
        return _check_object_keys(context, column)
    inner_lengths = {len(element) for element in profile.elements if isinstance(element, list)}
    if inner_lengths == {2}:
        pairs = [element for element in profile.elements if isinstance(element, list)]
        first, second = ({str(pair[index]) for pair in pairs} for index in (0, 1))
        if first.isdisjoint(second):
            raise table.build_error(
                f"has pairs such as {format_names(pairs[0])} as votes in {column!r}.",
                *(
                    suggest_options(
                        f"If element {index} is the annotator",
                        annotator=f"{column}[][{index}]",
                        label=f"{column}[][{1 - index}]",
                    )
                    for index in (0, 1)
                ),
                suggest_options("If each pair is one vote for two labels", scale="multilabel"),
            )
    if inner_lengths == {0, 1}:
        raise _build_multilabel_error(
            context, f"empty lists among the votes in {column!r}", "they are missing votes"
        )
    if inner_lengths or context.panel:
        return None
    lists = [split_cell(cell) for cell in profile.values]
    lists = [[str(label) for label in labels] for labels in lists if isinstance(labels, list)]
    has_no_duplicates = all(len(set(labels)) == len(labels) for labels in lists)
    is_item_repeated = bool(context.get_subject())
    varies = len(set(map(len, lists))) > 1 and len(table) >= _MIN_ROWS
    if has_no_duplicates and (is_item_repeated or varies) and max(map(len, lists), default=0) > 1:
        raise _build_multilabel_error(
            context, f"lists without a repeated class in {column!r}", "each list is a panel's votes"
        )
    return None


def _check_object_keys(context: Context, column: str) -> None:
    """Stop if the keys share no class, since annotators choose among the same classes."""
    objects = context.table.get_profile(column).objects
    keys = list(dict.fromkeys(str(key) for value in objects for key in value))
    if context.options.label or len(objects) < 3 or are_person_keys(keys) or len(keys) < 2:
        return
    classes = [{str(value[key]) for value in objects if key in value} for key in keys]
    if sum(map(len, classes)) == len(set().union(*classes)):
        raise context.table.build_error(
            f"has the keys {format_names(keys)} in {column!r}, which share no class.",
            suggest_options("If they are annotators", label=column),
            *(
                suggest_options("If they are questions", label=f"{column}.{key}")
                for key in keys[:8]
            ),
        )


def _has_count_cells(context: Context, column: str) -> bool:
    """Return whether objects of numbers count classes. Stop if they, or lists, only might."""
    table = context.table
    values = [split_cell(cell) for cell in sorted(table.get_profile(column).values)[:200]]
    is_object = any(isinstance(value, dict) for value in values)
    records = [v if isinstance(v, dict) else dict(enumerate(v)) for v in values if v]
    keys = list(dict.fromkeys(str(key) for record in records for key in record))
    if context.panel or not keys or len(keys) > _MAX_COUNTED_CLASSES:
        return False
    if (is_object and are_person_keys(keys)) or (not is_object and len(set(map(len, records))) > 1):
        return False
    cells = build_frame(records, range(len(records))).drop(ROW_NUMBER)
    numbers = cells.select(pl.all().cast(pl.Float64, strict=False))
    if not numbers.count().equals(cells.count()) or (numbers.min_horizontal() < 0).any():
        return False
    totals = numbers.sum_horizontal()
    is_whole = numbers.select(pl.all_horizontal((pl.all() % 1 == 0).all())).item()
    is_named = bool(_COUNT_WORDS & set(names.split_name(column)))
    is_constant = grouping.has_constant_total(numbers) or (
        not is_whole and ((totals - 1).abs() < 0.05).all()
    )
    if is_object and is_whole and (is_named or (is_constant and len(table) >= _MIN_ROWS)):
        return True
    is_binary = is_whole and (numbers.max_horizontal() <= 1).all()
    has_zeros = (
        is_whole
        and not is_binary
        and (numbers.min_horizontal() == 0).all()
        and len(records) >= _MIN_ROWS
    )
    if not (is_named or is_constant or has_zeros or (is_object and is_whole and not is_binary)):
        return False
    raise table.build_error(
        f"has numbers in {column!r} that could be ratings, or counts or shares of classes.",
        suggest_options("If each number is for a class", counts=column),
        suggest_options("If each number is a vote", label=column),
        *(
            suggest_options("If each key is a question", label=f"{column}.{key}")
            for key in keys[:8]
            if is_object
        ),
        *(
            ["Shares need the number of votes, in a column such as 'n_annotators'."]
            * (not is_whole)
        ),
    )
