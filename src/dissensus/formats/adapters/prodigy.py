"""Prodigy's JSON Lines: a record per answer, or per reviewed task."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dissensus.corpus import Scale
from dissensus.formats.adapters.answer_columns import build_choice_scale, is_number
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import DROP_REASON, Record, SourceSchema, Table, build_frame

NAME = "Prodigy"
SUPPORTS_BATCHES = True

_INTERFACE_KEYS = (
    *("answer", "accept", "options", "config", "label", "spans", "tokens", "relations"),
    *("versions", "sessions", "view_id"),
)
_CHOICE_DROP_REASONS = {"reject": "rejected", "ignore": "skipped"}
_SPAN_VIEW = re.compile(r"(ner|spans|pos|dep|relations|(image|audio)_manual)(_manual)?")
_BINARY_SCALE = Scale("nominal", ("reject", "accept"))
# The last part of an id without a named session: a default, or the end of a timestamp.
_UNNAMED_SESSION = re.compile(r"default|None|\d*")


def matches_table(table: Table) -> bool:
    return table.has_columns("_input_hash", "answer")


def flatten_table(table: Table, options: ReadOptions) -> Table:
    """Give each question a column: `accept` for choices, and one per label for binary tasks."""
    records = list(_iter_answers(table))
    choice_records = [record for record in records if _is_choice(record)]
    option_names = _build_option_names(choice_records)
    has_several_headings = len({str(record.get("label")) for record in choice_records}) > 1
    sessions = _build_session_names(records)
    scales: dict[str, Scale | None] = {}
    offered: dict[str, dict[str, None]] = defaultdict(dict)
    multiple_choice: set[str] = set()
    rows = []
    has_spans = False
    for record in records:
        row = {key: cell for key, cell in record.items() if key not in _INTERFACE_KEYS}
        row["annotator"] = sessions.get(record["_annotator_id"])
        question = f"Answer.{record.get('label') or 'answer'}"
        if _is_choice(record):
            question = question if has_several_headings else "accept"
            row[question] = [option_names.get(str(i), i) for i in record["accept"] or ()]
            drop_reason = _CHOICE_DROP_REASONS.get(record["answer"])
            offered[question] |= {option_names[str(o["id"])]: None for o in record["options"] or ()}
            if (record["config"] or {}).get("choice_style") == "multiple":
                multiple_choice.add(question)
        elif _is_span_task(record):
            drop_reason, has_spans = "on span tasks", True
        else:
            row[question], scales[question] = record["answer"] or "", _BINARY_SCALE
            drop_reason = "skipped" if record["answer"] == "ignore" else None
        rows.append(row | {DROP_REASON: record.get(DROP_REASON) or drop_reason})
    scales |= {q: build_choice_scale(names, q in multiple_choice) for q, names in offered.items()}
    schema = SourceSchema(
        item=("_input_hash",),
        annotator="annotator",
        annotator_alias="_annotator_id",
        timestamp="_timestamp" if table.has_columns("_timestamp") else None,
        inputs=tuple(
            name
            for name in table.columns
            if name not in (*_INTERFACE_KEYS, "meta", "annotator") and not name.startswith("_")
        ),
        answers=tuple(scales),
        scales={question: scale for question, scale in scales.items() if scale},
        is_sparse=True,
        notes=("Span tasks are not votes on a class, and were not read.",) * has_spans,
    )
    return table.replace_frame(build_frame(rows), schema)


def _iter_answers(table: Table) -> Iterator[Record]:
    """Yield a record per annotator. The `review` recipe nests theirs below the reviewer's."""
    for record in table.iter_records("accept", "options", "config", "versions"):
        versions = record.pop("versions") or ()
        record["_annotator_id"] = record.get("_annotator_id") or record.get("_session_id")
        record["_view_id"] = record.get("view_id") or record.get("_view_id")
        yield record | {DROP_REASON: "decided in review"} if versions else record
        for version in versions:
            answer = {"answer": version.get("answer"), "accept": version.get("accept")}
            answer |= {key: version[key] for key in ("label", "_timestamp") if key in version}
            for session in version["sessions"]:
                yield record | answer | {"_annotator_id": session}


def _is_choice(record: Record) -> bool:
    return isinstance(record["accept"], list) or bool(record["options"])


def _is_span_task(record: Record) -> bool:
    if record["_view_id"] in (None, "blocks", "review"):
        return not record.get("label") and bool(record.get("spans") or record.get("tokens"))
    return bool(_SPAN_VIEW.fullmatch(record["_view_id"]))


def _build_option_names(records: list[Record]) -> dict[str, str]:
    """Map each option's id to its class: the id, or its text if ids are numbers for fixed texts."""
    pairs = dict.fromkeys(
        (str(option["id"]), str(option.get("text") or option["id"]))
        for record in records
        for option in record["options"] or ()
    )
    texts = dict(list(pairs))
    is_one_to_one = len(pairs) == len(texts) == len(set(texts.values()))
    return texts if is_one_to_one and all(map(is_number, texts)) else {i: i for i in texts}


def _build_session_names(records: list[Record]) -> dict[str, str]:
    """Map each `DATASET-SESSION` to its session, which names one person in every dataset."""
    sessions = {}
    for annotator_id in {record["_annotator_id"] for record in records} - {None}:
        session = annotator_id.rpartition("-")[2]
        sessions[annotator_id] = annotator_id if _UNNAMED_SESSION.fullmatch(session) else session
    # Both parts can contain hyphens. `a-mary-ann` and `a-jo-ann` on one item are two people.
    first_ids: dict[tuple[str, str], str] = {}
    for record in records:
        if (annotator_id := record["_annotator_id"]) and annotator_id.count("-") > 1:
            key = (record["_input_hash"], sessions[annotator_id])
            if first_ids.setdefault(key, annotator_id) != annotator_id:
                return {name: name for name in sessions}
    return sessions
