"""Checks that each row is one annotator's valid vote, not an aggregate or a rejected one."""

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.column_values import parse_label_key
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.paths import are_person_keys
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.plan import Layout

_AGGREGATE_ANNOTATORS = {
    *("majority", "majority_vote", "consensus", "gold", "ground_truth", "adjudicated"),
    *("aggregate", "aggregated", "final", "mean", "average"),
}
_INVALID_STATES = {
    *("rejected", "skipped", "deleted", "discarded", "cancelled", "canceled", "draft", "invalid"),
}
_MAX_CHECKED_ANNOTATORS = 5000
_MAX_QUESTIONS = 20
_MIN_ROWS = 5


def check_vote_rows(context: Context, layout: Layout) -> None:
    """Stop at rows that an aggregate's name or a status marks as no annotator's vote."""
    if not (context.is_plain and layout.has_row_per_vote) or context.table.schema.is_native:
        return
    _check_aggregate_annotators(context)
    _check_annotator_keys(context, layout)
    table = context.table
    filtered = {table.find_column(name.removesuffix("!")) for name, _ in context.options.where}
    for column in context.list_free_columns():
        words = names.split_name(column.rpartition("].")[2])
        is_flag = words[-1] in _INVALID_STATES and words[:-1] in ((), ("is",), ("was",))
        if not (is_flag or words[-1] in ("status", "state")):
            continue
        if column in filtered or column in layout.columns:
            continue
        markers = {"true", "1", "yes"} if is_flag else _INVALID_STATES
        values = table[column].fill_null("").unique(maintain_order=True).head(20).to_list()
        invalid = [value for value in values if parse_label_key(value) in markers]
        has_votes = table[column].is_in(invalid) & table[layout.columns[0]].is_not_null()
        # A status that is constant within items, such as a deleted post's, describes the items.
        if has_votes.any() and context.find_varying_columns(context.get_subject(), [column]):
            raise table.build_error(
                f"has {has_votes.sum():,} votes whose {column!r} is {format_names(invalid)}.",
                suggest_options("To drop them", where=[f"{column}!={v}" for v in invalid]),
                suggest_options("To keep them", where=[f"{column}={v}" for v in values]),
            )


def _check_aggregate_annotators(context: Context) -> None:
    table, column, options = context.table, context.annotator, context.options
    if not column or column.startswith("@") or options.annotator:
        return
    if not 1 < table.count_distinct(column) <= _MAX_CHECKED_ANNOTATORS:
        return
    aggregates = [
        annotator
        for annotator in table[column].drop_nulls().unique().str.strip_chars().sort()
        if names.normalize_name(annotator) in _AGGREGATE_ANNOTATORS
        and annotator not in options.exclude_annotator
    ]
    if aggregates:
        raise table.build_error(
            f"has {format_names(aggregates)} in {column!r}, which may aggregate the other votes.",
            suggest_options("To drop those rows", exclude_annotator=aggregates),
            suggest_options("If they are annotators", annotator=column),
        )


def _check_annotator_keys(context: Context, layout: Layout) -> None:
    """Stop if an object's keys, inferred to be annotators, could name questions instead."""
    table, column, label = context.table, context.annotator, layout.columns[0]
    if not column or not column.endswith("[#]") or context.options.annotator:
        return
    if names.has_name(column.removesuffix("[#]"), names.ANNOTATOR_LIST):
        return
    keys = table[column].drop_nulls().unique(maintain_order=True).to_list()
    if not 1 < len(keys) <= _MAX_QUESTIONS or are_person_keys(keys):
        return
    if len(table) < _MIN_ROWS * len(keys):
        return
    classes = [set(table[label].filter(table[column] == key).drop_nulls()) for key in keys]
    has_shared_class = bool(set.intersection(*classes))
    if names.has_name(label, ("score", "value")) or not has_shared_class:
        raise table.build_error(
            f"has the keys {format_names(keys)}, which could be annotators or questions.",
            suggest_options("If they are annotators", annotator=column),
            *(suggest_options("If they are questions", where=f"{column}={key}") for key in keys),
        )


def check_unread_distributions(context: Context, layout: Layout) -> None:
    """Stop if an item's only label, which was inferred, is beside a panel's counts or shares."""
    table, label = context.table, layout.columns[0]
    if layout.kind != "long" or context.has_row_per_vote or context.get_subject():
        return
    free = [
        column
        for column in context.list_free_columns()
        if column != label and not (names.is_measure(column) or names.is_model_output(column))
    ]
    classes = table.get_profile(label).classes
    totals = [
        column
        for column in free
        if names.is_total(column)
        and table.get_profile(column).is_count
        and not table.get_profile(column).is_indicator
    ]
    alternatives = [[c] for c in free if _is_distribution(context, c, classes, bool(totals))]
    by_class = [c for c in free if parse_label_key(c) in classes]
    if len(by_class) > 1 and all(table.get_profile(c).is_count for c in by_class):
        alternatives.append(by_class)
    if alternatives:
        raise table.build_error(
            f"has one {label!r} per item, and {format_names(alternatives[0])} may hold "
            "the counts or shares of its votes.",
            *(suggest_options("If so", counts=columns) for columns in alternatives[:8]),
            suggest_options("If each row is one vote", label=label),
        )


def _is_distribution(context: Context, column: str, classes: set[str], has_total: bool) -> bool:
    """Return whether `column` has a number for each of `classes`, or one class's share."""
    profile = context.table.get_profile(column)
    if not profile.nested_values:
        if not (has_total and profile.is_numeric) or profile.is_count:
            return False
        cells = context.table[column].cast(pl.Float64, strict=False).drop_nans().drop_nulls()
        return bool(len(cells) and cells.is_between(0, 1).all())
    if profile.objects:
        keys = {parse_label_key(str(key)) for value in profile.objects for key in value}
        has_classes = len(keys & classes) > 1
        numbers = [number for value in profile.objects for number in value.values()]
    else:
        is_named = bool({"count", "counts", "dist", "distribution"} & {*names.split_name(column)})
        has_classes = is_named and set(map(len, profile.nested_values)) == {len(classes)}
        numbers = profile.elements
    return has_classes and {*map(type, numbers)} <= ({int, float} if has_total else {int})


def check_aggregated_rows(context: Context, layout: Layout) -> None:
    """Stop if a column such as `count` or `n_annotators` says that a row has several votes."""
    table, label = context.table, layout.columns[0]
    if layout.kind != "long" or context.has_row_per_vote:
        return
    free = [column for column in context.list_free_columns() if column != label]
    for total in names.find_total_columns(free, label) + names.find_columns(
        free, ("freq", "frequency")
    ):
        profile = table.get_profile(total)
        if not profile.is_count or profile.classes <= {"0", "1"}:
            continue
        subject = context.get_subject()
        single = suggest_options("If each row is one vote", label=label)
        if subject and table.count_distinct(*subject, label) == len(table):
            raise table.build_error(
                f"has one row per item and class, and {total!r} may count its votes.",
                suggest_options("If so", label=label, counts=total),
                single,
            )
        labels = table.get_profile(label)
        is_fractional = labels.is_numeric and not labels.is_count and "." in "".join(labels.classes)
        is_count = labels.is_count and names.has_count_affix(label)
        if not subject and (is_fractional or is_count):
            raise table.build_error(
                f"has numbers in {label!r} that may summarize the votes counted in {total!r}.",
                suggest_options("If they are one class's count or share", counts=label),
                single,
            )
