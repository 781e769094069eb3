"""Qualtrics' responses, with header rows for the export tags, the wording and the import ids."""

import re
from collections import defaultdict

import polars as pl

from dissensus.formats.adapters.surveys import (
    RESPONDENT,
    SurveyColumn,
    has_stated_column,
    unpivot_survey,
)
from dissensus.formats.cells import decode_cell, encode_json_column
from dissensus.formats.column_names import is_private, normalize_name
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import DROP_REASON, Record, SourceSchema, Table

NAME = "Qualtrics"
SUPPORTS_BATCHES = False

_SEPARATOR = " - "
_RESPONSE_ID = ("ResponseId", "ResponseID")
_QUESTION_ID = re.compile(r"(\d+_)?QID\d")
# Free text, display order, timers and browser details.
_NOT_AN_ANSWER = re.compile(
    r"[_-](TEXT|DO|(FIRST|LAST)[_ ]CLICK|PAGE[_ ]SUBMIT|CLICK[_ ]COUNT|BROWSER|VERSION|OS"
    r"|OPERATING SYSTEM|RESOLUTION)(_|$)",
    re.IGNORECASE,
)
_METADATA = re.compile(
    r"(start|end|recorded)_date|status|progress|finished|duration.*|response_(id|set)|name"
    r"|(recipient|location|external|distribution)_.*|user_language|unnamed.*"
)
# The response type is exported as a label or as its code.
_DROP_REASONS = {
    **dict.fromkeys(("survey preview", "offline preview", "1", "17"), "in previews"),
    **dict.fromkeys(("survey test", "2"), "in tests"),
    **dict.fromkeys(("spam", "preview spam", "imported spam", "8", "9", "12"), "marked as spam"),
}


def matches_table(table: Table) -> bool:
    if not len(table) or not table.columns:
        return False
    if _find_import_row(table) is not None:
        return True
    # Excel exports and legacy ones have no import ids.
    id_columns = filter(table.has_columns, (*_RESPONSE_ID, "V1"))
    return any(normalize_name(table[name][0] or "") == "response_id" for name in id_columns)


def flatten_table(table: Table, options: ReadOptions) -> Table:
    import_row = _find_import_row(table)
    headers = table.frame.row(0, named=True) if import_row != 0 else {}
    import_cells = table.frame.row(import_row, named=True) if import_row is not None else {}
    imports = {name: decode_cell(import_cells.get(name)) or {} for name in table.columns}
    # A legacy export has `V1` to `V10` as tags, and the fields' names as their wording.
    renames = {n: headers[n] for n in table.columns if re.fullmatch(r"V\d+", n) and headers.get(n)}
    renames = renames if renames.get("V1") in _RESPONSE_ID else {}
    frame = table.frame.slice(1 if import_row is None else import_row + 1).rename(renames)
    names = [n for n in table.columns if n not in renames and _is_answer(n, headers, imports[n])]
    frame, columns = _merge_choice_columns(frame, names, headers, imports)
    response_id = next((name for name in _RESPONSE_ID if name in frame), None)
    status = pl.col("Status").str.to_lowercase() if "Status" in frame else pl.lit("")
    respondent = pl.col(response_id) if response_id else pl.int_range(1, pl.len() + 1)
    frame = frame.with_columns(
        respondent.cast(pl.String).alias(RESPONDENT),
        status.replace_strict(_DROP_REASONS, default=None).alias(DROP_REASON),
    )
    timestamp = next((name for name in ("RecordedDate", "EndDate") if name in frame), None)
    if not has_stated_column(table, options):
        return unpivot_survey(table.replace_frame(frame), columns, _SEPARATOR, options, timestamp)
    # Embedded data gives each respondent's item.
    private = [n for n in frame.columns if is_private(n) or n.startswith("Recipient")]
    answers = tuple(column.name for column in columns)
    schema = SourceSchema(annotator=RESPONDENT, timestamp=timestamp, inputs=(), answers=answers)
    return table.replace_frame(frame.drop(set(private) - set(answers)), schema)


def _find_import_row(table: Table) -> int | None:
    is_import_id = table[table.columns[0]].head(2).str.contains(r"""^\{\s*["']ImportId["']""")
    return is_import_id.arg_true().first() if is_import_id.any() else None  # type: ignore[return-value]


def _is_answer(name: str, headers: Record, import_id: Record) -> bool:
    if import_id:
        field = import_id["ImportId"]
        return bool(_QUESTION_ID.match(field)) and not _NOT_AN_ANSWER.search(field)
    is_embedded_data = headers.get(name) in (name, None)
    is_metadata = is_private(name) or _METADATA.fullmatch(normalize_name(name))
    return not (is_embedded_data or is_metadata or _NOT_AN_ANSWER.search(name))


def _merge_choice_columns(
    frame: pl.DataFrame, names: list[str], headers: Record, imports: dict[str, Record]
) -> tuple[pl.DataFrame, list[SurveyColumn]]:
    """Describe each answer column. A question with a column per checkbox becomes one of lists."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        groups[imports[name]["ImportId"] if "choiceId" in imports[name] else name].append(name)
    columns, merged = [], []
    for first, *others in groups.values():
        header, item_id = headers.get(first) or first, first
        if "choiceId" in imports[first]:
            header, item_id = header.rpartition(_SEPARATOR)[0], first.rpartition("_")[0] or first
            labels = pl.concat_list(
                pl.when(pl.col(name) != "0").then(pl.lit(_get_choice(headers.get(name) or name)))
                for name in (first, *others)
            )
            lists = frame.select(labels.list.drop_nulls().alias(first)).to_series()
            merged.append(encode_json_column(lists).replace("[]", None))
        header = header.replace(f"{_SEPARATOR}Selected Choice", "").strip()
        columns.append(SurveyColumn(first, header, item_id))
    return frame.with_columns(merged), columns


def _get_choice(header: str) -> str:
    return header.rpartition(_SEPARATOR)[2]
