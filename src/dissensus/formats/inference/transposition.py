"""The roles of columns under `--transpose`."""

from dataclasses import replace

from dissensus.formats import column_names as names
from dissensus.formats.inference.context import Context
from dissensus.formats.plan import Transpose

_MAX_NAME_WORDS = 3
_ID_NAMES = (*names.ANNOTATOR, *names.USER, "respondent", "respondent_id", "response_id")
_ID_NAMES += ("id", "name", "unnamed_1")


def transpose_table(context: Context) -> None:
    """Read a row as an annotator, and each column of votes as an item."""
    table, options = context.table, context.options
    columns = [column for column in table.columns if not _has_short_name(column, is_private=True)]
    if options.annotator:
        annotator: str | None = table.require_columns("annotator", [options.annotator])[0]
    else:
        candidates = (*names.find_columns(columns, _ID_NAMES), *columns[:1])
        annotator = next((column for column in candidates if _is_id_column(context, column)), None)
    columns = [column for column in columns if column != annotator]
    attributes = [
        column
        for column in columns
        if len(names.split_name(column)) <= _MAX_NAME_WORDS and names.is_person_attribute(column)
    ]
    stated = any(map(table.match_columns, options.label))
    if stated:
        items = list(table.require_columns("label", options.label))
    else:
        items = [c for c in columns if c not in attributes and not _has_short_name(c)]
        items = _drop_other_kinds(context, items)
    if not items:
        raise table.build_error("has no column of votes to --transpose.", table.describe_columns())
    attributes = [column for column in attributes if column not in items]
    context.apply_step(Transpose(annotator, tuple(items), tuple(attributes)))
    context.options = replace(options, annotator=None, label=() if stated else options.label)


def _has_short_name(column: str, is_private: bool = False) -> bool:
    """Match metadata by name, but not in a header that is an item's text or numbered id."""
    words = names.split_name(column)
    if len(words) > _MAX_NAME_WORDS or any(map(str.isdigit, words)):
        return False
    is_remark = names.has_name(column, ("comment", "comments", "feedback", "name"))
    return names.is_private(column) if is_private else names.is_metadata(column) or is_remark


def _is_id_column(context: Context, column: str) -> bool:
    table, profile = context.table, context.table.get_profile(column)
    if table[column].has_nulls() or any("@" in value for value in profile.values):
        return False
    if names.has_name(column, _ID_NAMES):
        return True
    others = (table.get_profile(name).values for name in table.columns[1:20])
    is_unique = table.count_distinct(column) == len(table) and not names.is_metadata(column)
    return is_unique and not any(profile.values & values for values in others)


def _drop_other_kinds(context: Context, columns: list[str]) -> list[str]:
    """Drop columns of addresses or remarks, which share no value with any other column."""
    profiles = {column: context.table.get_profile(column) for column in columns}
    is_numeric = sum(profile.is_numeric for profile in profiles.values()) * 2 > len(profiles)
    value_counts: dict[str, int] = {}
    for value in (value for profile in profiles.values() for value in profile.values):
        value_counts[value] = value_counts.get(value, 0) + 1
    return [
        column
        for column, profile in profiles.items()
        if any(value_counts[value] > 1 and "@" not in value for value in profile.values)
        or profile.is_numeric
        or not (is_numeric or any("@" in v or v.count(" ") > 3 for v in profile.values))
    ]
