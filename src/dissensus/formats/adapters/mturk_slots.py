"""Mechanical Turk HITs that hold several items, in `Input.text1`, `Answer.toxic1` and so on."""

import re
from collections import defaultdict
from dataclasses import replace

import polars as pl

from dissensus.formats import column_names
from dissensus.formats.cells import strip_cells
from dissensus.formats.column_names import find_columns, split_name, strip_tool_prefix
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import ROW_NUMBER, Table

_NUMBERED_COLUMN = re.compile(r"((?:Input|Answer)\..*?[^\W\d_])[ _-]?(\d+|(?<=_)[a-jA-J])([._].+)?")

# For each name without its number, the column of each slot.
type Stems = dict[str, dict[str, str]]


def unpivot_slots(table: Table, options: ReadOptions) -> Table:
    """Return a row per filled slot, whose item is the HIT's id and the slot's number.

    `table` is returned unchanged if it has no slots, or if `options` name a numbered column.
    """
    schema = table.schema
    stems = _find_stems(table, options) if schema.item or schema.annotator else {}
    if not stems:
        return table
    stem_by_column = {column: stem for stem, slots in stems.items() for column in slots.values()}
    is_filled = pl.any_horizontal(
        strip_cells(stem).is_not_null() for stem in stems if stem.startswith("Input.")
    )
    parts = [
        table.frame.select(
            *(name for name in table.frame.columns if name not in (*stem_by_column, *stems)),
            *(pl.col(slots[number]).alias(stem) for stem, slots in stems.items()),
        )
        .with_columns(strip_cells(column) + f"-{number}" for column in schema.item)
        .filter(is_filled)
        for number in sorted(next(iter(stems.values())), key=lambda number: (len(number), number))
    ]
    inputs, answers = (
        tuple(dict.fromkeys(stem_by_column.get(name, name) for name in columns or ()))
        for columns in (schema.inputs, schema.answers)
    )
    frame = pl.concat(parts).sort(ROW_NUMBER, maintain_order=True)
    return table.replace_frame(frame, replace(schema, inputs=inputs, answers=answers))


def _find_stems(table: Table, options: ReadOptions) -> Stems:
    inputs, answers = table.schema.inputs or (), table.schema.answers or ()
    stems: Stems = defaultdict(dict)
    for column in (*inputs, *answers):
        if match := _NUMBERED_COLUMN.fullmatch(column):
            stems[match[1] + (match[3] or "")][match[2].lstrip("0") or "0"] = column
    input_numbers = [set(slots) for stem, slots in stems.items() if stem.startswith("Input.")]
    questions = [
        stem
        for stem, slots in stems.items()
        if stem.startswith("Answer.") and len(slots) > 1 and set(slots) in input_numbers
    ]
    if not questions:
        return {}
    first_question = stems[questions[0]]
    stems = {stem: slots for stem, slots in stems.items() if slots.keys() == first_question.keys()}
    stated = [*options.label, *options.counts, *options.text, *filter(None, [options.question])]
    stated_names = {split_name(name) for name in stated}
    per_hit = [*answers, *(column for slots in stems.values() for column in slots.values())]
    if any(split_name(column) in stated_names for column in per_hit):
        return {}
    # `q1` and `q2` can be two questions on a pair, and `option1` a label for the one `text`.
    is_pair = len(first_question) == 2 and find_columns(questions, ("q", "question"))
    shared_texts = find_columns(inputs, column_names.TEXT)
    if (is_pair or shared_texts) and not any(split_name(stem) in stated_names for stem in stems):
        columns = list(first_question.values())
        texts = [*shared_texts, *(stem for stem in stems if stem.startswith("Input."))]
        raise table.build_error(
            f"has {format_names(columns)}, which could be on one item or on an item each.",
            suggest_options(
                "If each is on its own item", question=strip_tool_prefix(questions[0]), text=texts
            ),
            *(suggest_options("If each is a question", label=column) for column in columns),
            suggest_options("If each is a label to select", counts=columns),
        )
    return stems
