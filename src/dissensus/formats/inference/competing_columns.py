"""Unread columns that could be the votes, or more of them."""

import numpy as np
import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.cells import encode_cell, map_distinct_cells
from dissensus.formats.column_values import is_number, parse_label_key
from dissensus.formats.inference import groups as grouping
from dissensus.formats.inference.layout import LayoutDetector
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.parsing.lists import split_cell
from dissensus.formats.plan import Layout
from dissensus.formats.table import Table

_FLAGS = {"true", "false", "yes", "no", "y", "n", "0", "1"}
_MAX_CLASSES = 20
_MIN_ITEMS = 5
_MIN_KAPPA = 0.2
_SAMPLE_ROWS = 1000
_MAX_REPORTED_COLUMNS = 40


def check_competing_columns(detector: LayoutDetector, layout: Layout) -> Layout:
    """Stop if an unread column holds values of the same kind as the inferred votes.

    Returns:
        `layout`, unless it is constant within items and one conventionally named column is not.
    """
    context, table, label = detector.context, detector.table, layout.columns[0]
    if layout.kind in ("counts", "indicators") or not context.is_plain:
        return layout
    used = {*layout.columns, *layout.annotator_columns}
    others = [
        column
        for column in detector.candidates
        if column not in used
        and not (names.is_vote_metadata(column) or names.is_person_attribute(column))
    ]
    # A list is no summary of votes, whatever its name.
    lists = (c for c in detector.free_columns if c not in used and table.get_profile(c).elements)
    others += [c for c in lists if c not in others and layout.kind == "lists"]
    subject = context.get_subject() if layout.kind == "long" else ()
    varying = context.find_varying_columns(subject, [label, *others] if others else [])
    if varying and label not in varying:
        varying = [c for c in varying if len(table.get_profile(c).values) <= _MAX_CLASSES]
        if len(named := names.find_columns(varying, names.LABEL)) == 1:
            return detector.build_label_layout((named[0],))
        # With few items or one class, the annotators may simply have agreed.
        if varying and table.count_distinct(*subject) >= _MIN_ITEMS and table[label].n_unique() > 1:
            raise table.build_error(
                f"may have its votes in {format_names(varying)}, because {label!r} is the same on "
                "all of an item's rows.",
                *(suggest_options("", label=column) for column in (*varying[:12], label)),
            )
    if subject and label in varying:  # A column that is constant within items describes them.
        others = [column for column in others if column in varying]
    if layout.kind != "long":  # Beside a panel's votes, a `label` is their majority.
        majorities = names.find_columns(others, names.LABEL + names.WEAK_LABEL)
        others = [c for c in others if c not in majorities or _is_panel_member(layout, c)]
    classes = set().union(*(_list_classes(table, column) for column in layout.columns))
    competitors = [
        column
        for column in others
        if _is_same_kind(classes, _list_classes(table, column))
        and (column in varying or _is_competing_row_wise(table, layout, column, classes))
    ][:_MAX_REPORTED_COLUMNS]
    if layout.kind == "long" and competitors:  # Exempt a recoding of the same votes.
        counts = table.count_distinct_with((label,), competitors)
        is_recoding = len(table) >= 2 * _MIN_ITEMS
        competitors = [
            c
            for c in competitors
            if not (
                is_recoding and counts[c] == table.count_distinct(c) == table.count_distinct(label)
            )
        ]
    if not competitors:
        return layout
    joint = [column for column in table.columns if column in (*layout.columns, *competitors)]
    has_ids = bool(names.find_parallel_annotators(table.columns, joint))
    is_joinable = layout.kind != "lists" and (has_ids or not detector.has_row_per_vote)
    are_counts = is_joinable and len(competitors) > 1 and grouping.are_counts(table, competitors)
    joint_layouts = [competitors, joint] if layout.kind == "long" and not has_ids else [joint]
    raise table.build_error(
        f"has values like those of {format_names(layout.columns)} in "
        f"{format_names(competitors)} too.",
        suggest_options("To leave the others out", label=layout.columns),
        *(
            suggest_options("If each of these is an annotator", label=columns)
            for columns in joint_layouts
            if is_joinable and len(columns) > 1
        ),
        *([suggest_options("If each counts a class's votes", counts=competitors)] * are_counts),
        *(
            suggest_options("If the votes are elsewhere", label=column)
            for column in competitors[:8]
        ),
        *(
            [suggest_options("If each is a label", counts=joint)]
            * (classes <= _FLAGS and not is_joinable)
        ),
    )


def _is_panel_member(layout: Layout, column: str) -> bool:
    """Return whether `column` completes a sequence, as `label` does for `label_2` or `label_x`."""
    words = names.split_name(column)
    return names.split_name(layout.columns[0]) in ((*words, "2"), (*words, "x"))


def _list_classes(table: Table, column: str) -> set[str]:
    profile = table.get_profile(column)
    if not profile.nested_values and "|" not in "".join(profile.values):
        return profile.classes
    values = [split_cell(cell) for cell in sorted(profile.values)[:100]]
    labels = (label for v in values for label in (v.values() if isinstance(v, dict) else v))
    return {parse_label_key(encode_cell(label) or "") for label in labels} - {""}


def _is_same_kind(classes: set[str], other: set[str]) -> bool:
    if not (classes and other) or len(other) > 2 * len(classes) + _MAX_CLASSES // 2:
        return False
    if classes <= _FLAGS or not all(map(is_number, classes | other)):
        return len(classes & other) * 2 > len(other) or len(classes & other) > 2
    values, other_values = ([float(name) for name in group] for group in (classes, other))
    is_inside = min(values) - 1 <= min(other_values) and max(other_values) <= max(values) + 1
    return is_inside and len(other) > 1 and not other <= _FLAGS


def _is_competing_row_wise(table: Table, layout: Layout, column: str, classes: set[str]) -> bool:
    """Exempt the majority of a panel, and a flag that is unrelated to the votes."""
    if table.get_profile(column).nested_values:
        return True
    if layout.kind == "lists":
        return False  # One value per item summarizes the list.
    sample = table.frame.select(column, *layout.columns).head(_SAMPLE_ROWS).drop_nulls(column)
    keys = [map_distinct_cells(cells, parse_label_key, pl.String).fill_null("") for cells in sample]
    other, *votes = (cells.to_numpy() for cells in keys)
    matches = np.array(votes) == other
    is_sibling = names.split_name(column)[0] == names.split_name(layout.columns[0])[0]
    if len(votes) > 2 and len(other) >= _MIN_ITEMS and not is_sibling:
        counts = [(np.array(votes) == vote).sum(axis=0) * (vote != "") for vote in votes[:20]]
        if (matches.sum(axis=0) >= np.max(counts, axis=0)).all():
            return False
    if not classes <= _FLAGS:
        return True
    expected = sum((other == name).mean() * (np.array(votes) == name).mean() for name in classes)
    return bool(
        len(other) >= _MIN_ITEMS and matches.mean() - expected > _MIN_KAPPA * (1 - expected)
    )
