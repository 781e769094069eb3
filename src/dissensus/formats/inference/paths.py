"""Which lists and objects are expanded into columns: those that paths name, and evident ones."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from dissensus.formats import column_names as names
from dissensus.formats.cells import decode_cell
from dissensus.formats.inference.context import Context
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.plan import AddConstant, Explode, Unnest

FILE_COLUMN = "@file"

_MAX_DEPTH = 8
_MAX_RECORD_KEYS = 60
_PERSON_KEY = re.compile(rf"({'|'.join(names.PERSON)}|user|[a-z])_.*\d.*|.+@.+")
_VOTE_NAMES = (*names.LABEL, *names.LABEL_LIST)
_PERSON_NAMES = (*names.ANNOTATOR, *names.ANNOTATOR_LIST, *names.USER)
_ROLE_NAMES = (*_VOTE_NAMES, *_PERSON_NAMES, *names.ANY_TEXT, *names.ITEM, *names.WEAK_LABEL)
_NON_VOTE_LISTS = ("predictions", "suggestions", "drafts", "options", "history", "entities")


def resolve_paths(context: Context, paths: Iterable[str]) -> None:
    """Add the columns that `paths` name, where they exist. Lists are exploded in parallel."""
    paths = list(dict.fromkeys(paths))
    if FILE_COLUMN in paths and not context.table.has_columns(FILE_COLUMN):
        context.apply_step(AddConstant(FILE_COLUMN, names.get_file_name(context.table.name)))
    for _ in range(4 * _MAX_DEPTH):
        table = context.table
        pending = [
            (parent, path.removeprefix(parent))
            for path in paths
            if not table.has_columns(path) and (parent := _find_parent(table.columns, path))
        ]
        entered = (parent for parent, rest in pending if rest.startswith(("[]", "[#]")))
        lists = tuple(dict.fromkeys(p for p in entered if p not in context.exploded_columns))
        unnests = (_build_unnest_step(context, parent, rest) for parent, rest in pending)
        if not (step := next(filter(None, unnests), None) or (lists and Explode(lists))):
            return
        context.apply_step(step)


def _find_parent(columns: list[str], path: str) -> str | None:
    parents = (column for column in columns if path.startswith((f"{column}.", f"{column}[")))
    return max(parents, key=len, default=None)


def _build_unnest_step(context: Context, parent: str, rest: str) -> Unnest | None:
    if index := re.match(r"\[(\d{1,6})\]", rest):
        is_new = not context.table.has_columns(f"{parent}[{int(index[1])}]")
        return Unnest(parent, (int(index[1]),)) if is_new else None
    if not rest.startswith("."):
        return None
    keys = _list_keys(context, parent)
    matches = [key for key in keys if f"{rest}.".startswith((f".{key}.", f".{key}["))]
    if not matches:
        return None
    # The siblings come along, since one of them may be the annotator or another question.
    return Unnest(parent, tuple(keys if len(keys) <= _MAX_RECORD_KEYS else matches))


def _list_keys(context: Context, column: str) -> list[str]:
    values = map(decode_cell, context.table[column].drop_nulls().unique(maintain_order=True))
    return list(dict.fromkeys(str(k) for value in values if isinstance(value, dict) for k in value))


def list_object_paths(context: Context) -> list[str]:
    """Return the path of each key in the columns that hold objects."""
    columns = (c for c in context.list_leaf_columns() if context.table.get_profile(c).objects)
    return [f"{column}.{key}" for column in columns for key in _list_keys(context, column)]


def are_person_keys(keys: Iterable[str]) -> bool:
    return all(_PERSON_KEY.fullmatch(names.normalize_name(key)) for key in keys)


def expand_nested_columns(context: Context, needs_votes: bool, keeps_rows: bool) -> None:
    """Unnest the objects that are records, and explode the list of objects that holds votes."""
    visited = set(context.table.schema.answers or ())
    for _ in range(_MAX_DEPTH):
        columns = [column for column in context.list_leaf_columns() if column not in visited]
        visited.update(columns)
        records = [column for column in columns if _has_record_cells(context, column)]
        for column in records:
            keys = _list_keys(context, column)[: 4 * _MAX_RECORD_KEYS]
            new_keys = (key for key in keys if not context.table.has_columns(f"{column}.{key}"))
            context.apply_step(Unnest(column, tuple(new_keys)))
        if not records:
            if (
                keeps_rows
                or not context.is_plain
                or not (votes := _find_vote_list(context, needs_votes))
            ):
                return
            context.apply_step(Explode((votes,)))
            context.scope = f"{votes}["


def _has_record_cells(context: Context, column: str) -> bool:
    """Tell objects with fixed fields from those keyed by annotator, class or id."""
    objects = context.table.get_profile(column).objects
    if not objects or column in map(context.table.find_column, context.options.counts):
        return False
    if column.endswith("[]"):
        return True
    keys = list({str(key) for value in objects for key in value})
    has_roles = bool(names.find_columns(keys, _ROLE_NAMES))
    if len(keys) > _MAX_RECORD_KEYS or (len(keys) > 3 * max(map(len, objects)) and not has_roles):
        return False
    if column in context.find_stated_vote_columns():
        return has_roles
    if are_person_keys(keys) or _is_keyed_by_annotator(objects):
        return False
    values = [child for value in objects[:20] for child in value.values()]
    question = context.options.question
    has_annotators = any(
        not context.table.get_profile(name).nested_values
        for name in names.find_columns(context.table.columns, names.ANNOTATOR)
    )
    return (
        has_roles
        or has_annotators
        or (
            question is not None
            and names.normalize_name(question) in map(names.normalize_name, keys)
        )
        or any(isinstance(child, dict | list) for child in values)
        or any(isinstance(child, str) and child.count(" ") > 3 for child in values)
    )


def _is_keyed_by_annotator(objects: list[dict[Any, Any]]) -> bool:
    """Return whether the objects look like `{"ann": {"label": 1}, "bob": {"label": 0}}`."""
    children = [child for value in objects for child in value.values()]
    return len(children) > len(objects) and all(
        isinstance(child, dict)
        and any(
            not isinstance(child.get(key), list | dict)
            for key in names.find_columns(map(str, child), (*names.LABEL, *names.WEAK_LABEL))
        )
        for child in children[:20]
    )


def _iter_keys(value: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(value, dict) and depth:
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list) and depth:
        for child in value[:_MAX_RECORD_KEYS]:
            yield from _iter_keys(child, depth - 1)


def _find_vote_list(context: Context, needs_votes: bool) -> str | None:
    table, options = context.table, context.options
    columns = [column for column in context.list_leaf_columns() if column.startswith(context.scope)]
    lists = {}
    for column in columns:
        profile = table.get_profile(column)
        if profile.element_keys or (profile.objects and _is_keyed_by_annotator(profile.objects)):
            lists[column] = set(_iter_keys(profile.elements or profile.objects))
    for column in lists:
        if column in context.find_stated_vote_columns() and len(options.label) == 1:
            context.options = replace(options, label=())
            return column
        if options.question and table.find_column(options.question) == column:
            context.options = replace(options, question=None)
            return column
    if context.find_stated_vote_columns() or (context.exploded_columns and not context.scope):
        return None
    certain, possible = [], []
    for column, keys in lists.items():
        if names.has_name(column, (*_VOTE_NAMES, *names.ANNOTATOR_LIST)):
            certain.append(column)
        elif not (names.has_name(column, _NON_VOTE_LISTS) or keys & {"start", "start_offset"}):
            if names.find_columns(keys, names.ANNOTATOR + names.ANNOTATOR_LIST):
                certain.append(column)
            elif not table.get_profile(column).is_dialogue:
                possible += [column] * bool(names.find_columns(keys, _ROLE_NAMES))
    if names.find_columns(set(columns) - set(lists), _VOTE_NAMES):
        # Beside a vote, only a list that names annotators holds votes, and `choices` does not.
        certain = [c for c in certain if not names.has_name(c, ("choices", "answers"))]
        possible = []
    candidates = certain or [
        c for c in possible if names.find_columns(lists[c], _VOTE_NAMES + names.WEAK_LABEL)
    ]
    if len(candidates) > 1 and needs_votes:
        raise table.build_error(
            f"could have its votes in any of {format_names(candidates)}.",
            *(suggest_options("", label=column) for column in candidates),
        )
    return candidates[0] if len(candidates) == 1 else None
