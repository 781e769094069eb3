"""Potato's annotations: a table or JSON Lines of all annotators, or a directory per annotator."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dissensus.formats.adapters.answer_columns import RATING_SCALE
from dissensus.formats.cells import encode_cell
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import (
    DROP_REASON,
    ROW_NUMBER,
    Record,
    SourceSchema,
    Table,
    build_frame,
)

NAME = "Potato"
SUPPORTS_BATCHES = False  # Choices are told from values by comparing all rows.

_USER_STATE = "instance_id_to_label_to_value"
_LIKERT_STEP = re.compile(r"scale_(\d+)")
_VALUE_INPUTS = ("slider", "select-one", "number")
_TEXT_INPUTS = ("text_box", "free_response", "_spans")
_BAD_TEXT = "bad_text"

# Potato's form inputs: for each schema (a question), the value of each label that was filled in.
type Inputs = dict[str, dict[str, str]]


def matches_table(table: Table) -> bool:
    if table.has_columns("label_annotations") or _is_user_state(table):
        return True
    return table.has_columns("instance_id", "user_id", "labels", "spans") or bool(
        _get_separator(table)
    )


def flatten_table(table: Table, options: ReadOptions) -> Table:
    # A survey page, such as the consent form, is saved like an item.
    entries = [(row, inputs) for row, inputs in _iter_entries(table) if not _is_survey_page(row)]
    values: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for _, inputs in entries:
        for schema_name, labels in inputs.items():
            for label, value in labels.items():
                values[schema_name][label].add(value)
    has_gaps = {n for _, inputs in entries for n in inputs if inputs[n].keys() != values[n].keys()}
    choice_schemas = {name for name in values if _has_choices(values[name], name in has_gaps)}
    answers: dict[str, None] = {}
    for row, inputs in entries:
        row[DROP_REASON] = None if inputs else "empty"
        for schema_name, labels in inputs.items():
            question = f"Answer.{schema_name}"
            if _BAD_TEXT in labels:
                row[DROP_REASON] = "marked as bad text"
                continue
            cells: Record = {question: [_get_choice_name(label) for label in labels]}
            if schema_name not in choice_schemas:
                cells = {
                    question if label in _VALUE_INPUTS else f"{question}.{label}": value
                    for label, value in labels.items()
                }
            row |= cells
            answers |= dict.fromkeys(cells)
    frame = build_frame([row for row, _ in entries])
    has_texts = "text" in frame and frame["text"].count()
    schema = SourceSchema(
        item=("id",),
        annotator="user" if "user" in frame and frame["user"].count() else None,
        texts=("text",) if has_texts else (),
        inputs=("text",) if has_texts else (),
        answers=tuple(answers),
        scales={
            f"Answer.{name}": RATING_SCALE
            for name, labels in values.items()
            if any(label == "slider" or _LIKERT_STEP.fullmatch(label) for label in labels)
        },
        blank_selects_nothing=True,
    )
    empty_columns = [name for name in ("user", "text") if name in frame and not frame[name].count()]
    return table.replace_frame(frame.drop(empty_columns), schema)


def _is_user_state(table: Table) -> bool:
    """A `user_state.json` is one object, which is loaded as a row per key."""
    return table.columns == ["id", "value"] and _USER_STATE in table["id"].head(100)


def _get_separator(table: Table) -> str | None:
    """Return what joins a schema and a label in a table's header: `:::`, or `.` from version 2."""
    if table.has_columns("instance_id") and any(":::" in name for name in table.columns):
        return ":::"
    leading, others = table.columns[:2], table.columns[2:]
    is_version_2 = leading == ["instance_id", "user_id"] and all("." in name for name in others)
    # Unselected labels are blank, where a one-hot table has zeros.
    return "." if is_version_2 and any(table[n].head(100).has_nulls() for n in others) else None


def _iter_entries(table: Table) -> Iterator[tuple[Record, Inputs]]:
    """Yield the item, annotator and text of each annotation, and its inputs."""
    if _is_user_state(table):
        state = {record["id"]: record["value"] for record in table.iter_records("value")}
        for number, (item_id, pairs) in enumerate(state[_USER_STATE].items(), 1):
            inputs = _collect_inputs([(key["schema"], key["name"], value) for key, value in pairs])
            yield {ROW_NUMBER: number, "id": item_id, "user": state.get("user_id")}, inputs
        return
    separator = _get_separator(table)
    for record in table.iter_records("label_annotations", "labels"):
        row = {
            ROW_NUMBER: record[ROW_NUMBER],
            "id": record.get("instance_id") or record.get("id"),
            "user": record.get("user_id") or record.get("user"),
            "text": record.get("displayed_text"),
        }
        if separator:
            columns = [name for name in table.columns if separator in name]
            fields = [(*name.partition(separator)[::2], record[name]) for name in columns]
        else:
            nested = record["label_annotations"] or record["labels"] or {}
            fields = [(name, *pair) for name, labels in nested.items() for pair in labels.items()]
        yield row, _collect_inputs(fields)


def _collect_inputs(fields: list[tuple[str, str, object]]) -> Inputs:
    inputs: Inputs = defaultdict(dict)
    for schema_name, label, value in fields:
        cell = encode_cell(value)
        is_vote = schema_name != "span_annotation" and label not in _TEXT_INPUTS
        if is_vote and cell and cell.lower() != "false":
            inputs[schema_name][label] = cell
    return inputs


def _is_survey_page(row: Record) -> bool:
    return str(row["id"]).endswith(".html") and "/" not in row["id"]


def _has_choices(values_by_label: dict[str, set[str]], has_gaps: bool) -> bool:
    """Return whether the labels are options to select, as opposed to inputs that take a value.

    A selected option stores a constant: its name, `true`, or its key. A key looks like a rating, so
    it counts only if `has_gaps`: if some annotation leaves one of the labels out.
    """
    max_keys = int(has_gaps or len(values_by_label) == 1)
    return all(
        label not in _VALUE_INPUTS and len(values - {label, "true", "True", "on"}) <= max_keys
        for label, values in values_by_label.items()
    )


def _get_choice_name(label: str) -> str:
    return match[1] if (match := _LIKERT_STEP.fullmatch(label)) else label
