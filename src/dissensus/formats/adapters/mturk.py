"""Mechanical Turk's batch results."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from dissensus.formats.adapters.answer_columns import (
    add_inputs_as_item_key,
    build_choice_scale,
    split_joined_labels,
)
from dissensus.formats.adapters.mturk_slots import unpivot_slots
from dissensus.formats.cells import decode_cell, encode_json_column, encode_records, strip_cells
from dissensus.formats.column_names import find_columns, is_annotator_id
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import DROP_REASON, SourceSchema, Table

NAME = "Mechanical Turk"
SUPPORTS_BATCHES = True

_FORM_ANSWERS = "Answer.taskAnswers"
_UNNAMED_GROUP = "Answer.choice"  # The question of `Answer.<choice>.on` columns.


def matches_table(table: Table) -> bool:
    has_inputs = any(name.startswith("Input.") for name in table.columns)
    if any(name.startswith("Answer.") for name in table.columns):
        return has_inputs or table.has_columns("HITId")
    # A corpus that kept only `HITId` and `WorkerId` is a plain table.
    is_batch = has_inputs or table.has_columns("HITId", "AssignmentStatus")
    return is_batch and table.has_columns("WorkerId")


def flatten_table(table: Table, options: ReadOptions) -> Table:
    frame = _expand_form_answers(table) if table.has_columns(_FORM_ANSWERS) else table.frame
    answers = tuple(name for name in frame.columns if name.startswith("Answer."))
    frame = frame.with_columns(pl.col(answers).replace("{}", None))  # An input left blank.
    if table.has_columns("AssignmentStatus"):
        is_rejected = strip_cells("AssignmentStatus").str.to_lowercase() == "rejected"
        frame = frame.with_columns(pl.when(is_rejected).then(pl.lit("rejected")).alias(DROP_REASON))
    if table.has_columns("SubmitTime"):
        local_time = pl.col("SubmitTime").str.replace(r" [A-Z]{3,4} ", " ")
        parsed = local_time.str.to_datetime("%a %b %d %H:%M:%S %Y", strict=False)
        frame = frame.with_columns(parsed.dt.to_string("%FT%T").fill_null(pl.col("SubmitTime")))
    metadata = [name for name in table.columns if not name.startswith(("Input.", "Answer."))]
    comments = find_columns(answers, ("comment", "comments", "feedback"))
    workers = find_columns(metadata, ["workerid"]) or filter(is_annotator_id, metadata)
    schema = SourceSchema(
        item=tuple(find_columns(metadata, ["hitid"])),
        annotator=next(iter(workers), None),
        vote_id=next(iter(find_columns(metadata, ["assignmentid"])), None),
        timestamp="SubmitTime" if table.has_columns("SubmitTime") else None,
        inputs=tuple(name for name in table.columns if name.startswith("Input.")),
        answers=tuple(name for name in answers if name not in comments) or answers,
        blank_selects_nothing=True,
    )
    flat = unpivot_slots(table.replace_frame(frame, schema), options)
    lists = [split_joined_labels(flat[name], "|") for name in flat.schema.answers or ()]
    flat = flat.replace_frame(flat.frame.with_columns(lists), add_inputs_as_item_key(flat.schema))
    return flat if options.counts else _merge_choice_columns(flat)


def _iter_leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _iter_leaves(f"{path}.{key}", child)
    else:
        yield path, value


def _expand_form_answers(table: Table) -> pl.DataFrame:
    """Convert a crowd form's JSON cell to the columns that other batches have."""
    records = []
    for cell in table[_FORM_ANSWERS]:
        content = decode_cell(cell) or []
        forms = content if isinstance(content, list) else [content]
        if not all(isinstance(form, dict) for form in forms):
            raise ValueError(f"{_FORM_ANSWERS} is not a list of objects: {cell[:60]!r}")
        records.append({k: v for form in forms for k, v in _iter_leaves("Answer", form)})
    return table.frame.drop(_FORM_ANSWERS).with_columns(encode_records(records))


def _group_choice_columns(table: Table) -> dict[str, dict[str, str]]:
    """Map each question to its choices, and each choice to its column of booleans."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in table.schema.answers or ():
        question, _, choice = column.removesuffix(".on").rpartition(".")
        if question == "Answer" and column.endswith(".on"):
            question = _UNNAMED_GROUP
        values = table[column].drop_nulls().str.to_lowercase()
        is_boolean = values.is_in(["true", "false", "0", "1"]).all()
        if is_boolean and question != "Answer" and not table.has_columns(question):
            groups[question][choice] = column
    return {question: columns for question, columns in groups.items() if len(columns) > 1}


def _merge_choice_columns(table: Table) -> Table:
    """Replace each group of radio buttons or checkboxes among the answers by one question."""
    frame, scales = table.frame, {}
    questions = {column: column for column in table.schema.answers or ()}
    for question, columns in _group_choice_columns(table).items():
        selected = pl.concat_list(
            pl.when(pl.col(column).str.to_lowercase().is_in(["true", "1"])).then(pl.lit(choice))
            for choice, column in columns.items()
        )
        labels = frame.select(selected.list.drop_nulls().alias(question)).to_series()
        label_counts = set(labels.list.len())
        is_multiple = max(label_counts, default=0) > 1
        if is_multiple and len(label_counts) == 1:
            continue  # A constant count comes from several groups of radio buttons.
        cells = encode_json_column(labels)
        frame = frame.with_columns(cells if is_multiple else cells.replace("[]", None))
        questions |= dict.fromkeys(columns.values(), question)
        if scale := build_choice_scale(sorted(columns), is_multiple):
            scales[question] = scale
    for column in questions:  # `crowd-classifier` nests its answer under `label` or `labels`.
        question, _, key = column.rpartition(".")
        is_wrapped = key in ("label", "labels") and question != "Answer"
        if is_wrapped and questions[column] == column and question not in frame:
            frame, questions[column] = frame.with_columns(table[column].alias(question)), question
    answers = tuple(dict.fromkeys(questions.values()))
    return table.replace_frame(frame, replace(table.schema, answers=answers, scales=scales))
