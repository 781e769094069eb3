"""Label Studio: JSON has a record per task, and CSV and JSON-MIN a row per annotation."""

from typing import Any

import polars as pl

from dissensus.corpus import Scale
from dissensus.formats.adapters.answer_columns import RATING_SCALE, find_answer_columns
from dissensus.formats.adapters.triage_tasks import restore_triage_items
from dissensus.formats.cells import decode_cell, encode_cell, map_distinct_cells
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

NAME = "Label Studio"
SUPPORTS_BATCHES = False  # Answers are told from inputs by comparing all rows of a task.

_METADATA = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "history"),
)
_ENCODED_ANSWER = r"""^\[?\{.*["'](choices|rating|taxonomy|number|selected)["']:"""
_REGION_KEYS = frozenset(("start", "x", "points", "item_index"))
_ENCODED_REGIONS = r"""^\[\{.*["'](start|x|points)["']:"""
_GROUND_TRUTH = "ground_truth"
_ACTIONS_AFTER_REJECTION = ("accepted", "fixed_and_accepted", "updated")


def matches_table(table: Table) -> bool:
    if table.has_columns("id", "annotator", "annotation_id"):
        return True
    if table.has_columns("task", "result", "completed_by"):  # Cloud storage: one annotation a file.
        return bool(table["task"].head(1).str.contains('"data"').any())
    column = _get_annotations_column(table)
    if not table.has_columns("data", column):
        return False
    cells = table[column].drop_nulls().head(100)
    is_annotation_list = cells.str.contains(r"""^\[\]$|["'](result|completed_by)["']""")
    return bool(is_annotation_list.any() or cells.is_empty())


def flatten_table(table: Table, options: ReadOptions) -> Table:
    if table.has_columns("id", "annotator", "annotation_id"):
        return restore_triage_items(_flatten_rows(table), prefix="")
    return restore_triage_items(_flatten_tasks(table), prefix="Input.")


def _get_annotations_column(table: Table) -> str:
    return "annotations" if table.has_columns("annotations") else "completions"


def _list_tasks(table: Table) -> list[Record]:
    if table.has_columns("data"):
        column = _get_annotations_column(table)
        return [task | {"annotations": task[column]} for task in table.iter_records("data", column)]
    return [
        record["task"] | {ROW_NUMBER: record[ROW_NUMBER], "annotations": [record]}
        for record in table.iter_records("task", "result", "completed_by", "reviews")
    ]


def _extract_answer(value: Any) -> Any:
    """Return the vote in a result's `value`, or None for a region or a free text."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict) or not _REGION_KEYS.isdisjoint(value):
        return None
    for key in ("taxonomy", "choices"):
        if key in value:
            paths = value[key] if isinstance(value[key], list) else [value[key]]
            return [" > ".join(path) if isinstance(path, list) else path for path in paths]
    return next((value[key] for key in ("rating", "number", "selected") if key in value), None)


def _get_drop_reason(annotation: Record) -> str | None:
    if any(annotation.get(key) in (True, "true") for key in ("was_cancelled", "skipped")):
        return "cancelled"
    action = annotation.get("last_action")
    reviews = sorted(annotation.get("reviews") or (), key=lambda r: r.get("created_at") or "")
    failed_review = bool(reviews) and reviews[-1].get("accepted") is False
    if action == "rejected" or (failed_review and action not in _ACTIONS_AFTER_REJECTION):
        return "rejected"
    return None


def _describe_annotation(annotation: Record) -> Record:
    user = annotation.get("completed_by")
    user = user if isinstance(user, dict) else {"id": user}
    return {
        "annotator": user.get("id", user.get("email")),
        "annotator_email": user.get("email"),
        "annotation_id": annotation.get("id"),
        "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
        DROP_REASON: _get_drop_reason(annotation),
    }


def _flatten_tasks(table: Table) -> Table:
    rows: list[Record] = []
    answers: dict[str, None] = {}
    scales: dict[str, Scale] = {}
    for task in _list_tasks(table):
        item = {ROW_NUMBER: task[ROW_NUMBER], "id": task.get("id") or task[ROW_NUMBER]}
        item |= {f"Input.{key}": value for key, value in (task["data"] or {}).items()}
        if not task["annotations"]:
            rows.append(item | _describe_annotation({}) | {DROP_REASON: NOT_A_VOTE})
        ground_truth: Record = {}
        task_rows: list[Record] = []
        for annotation in task["annotations"] or ():
            row = item | _describe_annotation(annotation)
            for result in annotation.get("result") or ():
                answer = _extract_answer(result.get("value"))
                if answer is not None and "item_index" not in result:
                    question = f"Answer.{result.get('from_name')}"
                    row[question], answers[question] = answer, None
                    if "rating" in result["value"]:
                        scales[question] = RATING_SCALE
            if annotation.get("ground_truth") in (True, "true") and not row[DROP_REASON]:
                ground_truth = {key: row[key] for key in row if key in answers}
            task_rows.append(row)
        gold = {
            f"{_GROUND_TRUTH}.{key.removeprefix('Answer.')}": v for key, v in ground_truth.items()
        }
        rows += [row | gold for row in task_rows]
    frame = build_frame(rows)
    if len(answers) == 1:
        column = f"{_GROUND_TRUTH}.{next(iter(answers)).removeprefix('Answer.')}"
        frame = frame.rename({column: _GROUND_TRUTH}, strict=False)
    schema = SourceSchema(
        item=("id",),
        annotator="annotator",
        annotator_alias="annotator_email",
        vote_id="annotation_id",
        timestamp="updated_at",
        inputs=tuple(name for name in frame.columns if name.startswith("Input.")),
        answers=tuple(answers),
        scales=scales,
        blank_selects_nothing=True,
    )
    return table.replace_frame(frame, schema)


def _decode_answer(cell: str) -> str | None:
    value = decode_cell(cell)
    answer = _extract_answer(value)
    return cell if answer is None and not isinstance(value, list | dict) else encode_cell(answer)


def _flatten_rows(table: Table) -> Table:
    others = [name for name in table.columns if name not in _METADATA]
    regions = [name for name in others if table[name].str.contains(_ENCODED_REGIONS).any()]
    others = [name for name in others if name not in regions]
    encoded = [name for name in others if table[name].str.contains(_ENCODED_ANSWER).any()]
    ratings = [name for name in encoded if table[name].str.contains("""["']rating["']:""").any()]
    is_unannotated = pl.col("annotation_id").is_null() & pl.col("annotator").is_null()
    frame = table.frame.drop(*regions, "history", strict=False).with_columns(
        *(map_distinct_cells(table[name], _decode_answer, pl.String) for name in encoded),
        pl.when(is_unannotated).then(pl.lit(NOT_A_VOTE)).alias(DROP_REASON),
    )
    answers = find_answer_columns(table.replace_frame(frame), "id", "annotator", others, encoded)
    timestamps = [name for name in ("updated_at", "created_at") if table.has_columns(name)]
    schema = SourceSchema(
        item=("id",),
        annotator="annotator",
        vote_id="annotation_id",
        # Rows are newest first. Annotation ids ascend, so they stand in for missing timestamps.
        timestamp=(*timestamps, "annotation_id")[0],
        inputs=tuple(name for name in others if name not in answers),
        answers=answers,
        scales=dict.fromkeys(ratings, RATING_SCALE),
        blank_selects_nothing=True,
    )
    return table.replace_frame(frame, schema)
