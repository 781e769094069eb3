"""Argilla's records: nested, flattened into parallel lists, or from a version 1 dataset."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dissensus.formats.adapters.answer_columns import RATING_SCALE
from dissensus.formats.messages import format_names
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import (
    DROP_REASON,
    NOT_A_VOTE,
    ROW_NUMBER,
    Record,
    SourceSchema,
    Table,
    build_frame,
)

NAME = "Argilla"
SUPPORTS_BATCHES = True

_RESPONSES = ".responses"
_VERSION_1_SUGGESTION = "-suggestion"
_RECORD_KEYS = ("id", "external_id", "status", "_server_id", "inserted_at", "updated_at")
_NON_FIELD_PREFIXES = ("metadata", "vector.", "vectors")


def matches_table(table: Table) -> bool:
    return table.has_columns("fields", "responses") or bool(_find_response_columns(table))


def flatten_table(table: Table, options: ReadOptions) -> Table:
    """Return a row per response, with a column per question."""
    is_nested = table.has_columns("fields", "responses")
    response_columns = _find_response_columns(table)
    nested = [name for name in table.columns if name in response_columns or _RESPONSES in name]
    others = [n for n in table.columns if n not in nested and not _is_suggestion(n)]
    metadata = [name for name in others if name.startswith(_NON_FIELD_PREFIXES)]
    flat_fields = [name for name in others if name not in (*_RECORD_KEYS, *metadata)]
    rows: list[Record] = []
    values: dict[str, list[Any]] = defaultdict(list)
    lacks_status = False
    for record in table.iter_records(*(("fields", "responses") if is_nested else nested)):
        fields = record["fields"] if is_nested else {name: record[name] for name in flat_fields}
        item_id = record.get("id") or record.get("external_id") or record[ROW_NUMBER]
        item = {ROW_NUMBER: record[ROW_NUMBER], "id": item_id, "user_id": None}
        item |= {f"Input.{name}": value for name, value in fields.items()}
        item |= {name: record[name] for name in metadata if name.startswith("metadata")}
        rows.append(item | {DROP_REASON: NOT_A_VOTE})
        for name, response in _iter_responses(record, is_nested, response_columns):
            question, value, status = (
                f"Answer.{name}",
                response.get("value"),
                response.get("status"),
            )
            values[question].append(value)
            lacks_status |= status is None
            vote = {"user_id": response.get("user_id"), question: "" if value is None else value}
            drop_reason = None if status in (None, "submitted") else "not submitted"
            rows.append(item | vote | {DROP_REASON: drop_reason})
    unsupported = [question for question in values if _is_ranking_or_span(values[question])]
    rows = [row for row in rows if not any(question in row for question in unsupported)]
    notes = []
    if lacks_status:
        notes.append(
            "This export has no response status, so drafts and discarded responses count as "
            "votes. records.to_list(flatten=True) includes the status."
        )
    if unsupported:
        notes.append(f"Rankings and spans were not read: {format_names(unsupported)}.")
    frame = build_frame(rows)
    schema = SourceSchema(
        item=("id",),
        annotator="user_id",
        inputs=tuple(name for name in frame.columns if name.startswith("Input.")),
        inputs_include_metadata=not is_nested,
        answers=tuple(question for question in values if question not in unsupported),
        # Labels are always strings, so integers come from a rating question.
        scales={q: RATING_SCALE for q in values if any(type(v) is int for v in values[q])},
        is_sparse=True,
        notes=tuple(notes),
    )
    return table.replace_frame(frame, schema)


def _is_suggestion(column: str) -> bool:
    return ".suggestion" in column or _VERSION_1_SUGGESTION in column


def _find_response_columns(table: Table) -> list[str]:
    return [
        name
        for name in table.columns
        if name.endswith(_RESPONSES) or table.has_columns(name + _VERSION_1_SUGGESTION)
    ]


def _iter_responses(
    record: Record, is_nested: bool, columns: list[str]
) -> Iterator[tuple[str, Record]]:
    """Yield each response with its question's name."""
    if is_nested:
        for question, responses in (record["responses"] or {}).items():
            yield from ((question, response) for response in responses or ())
        return
    for column in columns:
        values = record[column] or []
        if not isinstance(values, list):
            raise ValueError(f"{column} is not a list on row {record[ROW_NUMBER]}")
        if not column.endswith(_RESPONSES):
            yield from ((column, response) for response in values)
            continue
        users, statuses = (
            record.get(f"{column}.{part}") or [None] * len(values) for part in ("users", "status")
        )
        for value, user, status in zip(values, users, statuses, strict=True):
            yield (
                column.removesuffix(_RESPONSES),
                {"value": value, "user_id": user, "status": status},
            )


def _is_ranking_or_span(values: list[Any]) -> bool:
    """A ranking is a list of strings like a multi-label answer, but always of every option."""
    lists = [value for value in values if isinstance(value, list)]
    parts = [*values, *(part for value in lists for part in value)]
    if any(isinstance(part, dict) for part in parts):
        return True
    return len(lists) > 1 and len(lists[0]) > 1 and len({frozenset(v) for v in lists}) == 1
