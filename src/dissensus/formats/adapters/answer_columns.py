"""Operations on answer columns that several tools' exports need."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from dissensus.corpus import Scale
from dissensus.formats import column_names
from dissensus.formats.cells import encode_json_column
from dissensus.formats.column_values import is_prose
from dissensus.formats.table import SourceSchema, Table

RATING_SCALE = Scale("ordinal", ())

_MAX_CHECKBOXES = 12
_MAX_CLASSES = 20
# With this many items that have several votes, an answer differs within at least one.
_MIN_SHARED_ITEMS = 10
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def build_choice_scale(choices: Iterable[str], is_multiple: bool) -> Scale | None:
    """Return the scale of the offered `choices`, or None for numbers, which may be ratings."""
    classes = tuple(dict.fromkeys(choices))
    if is_multiple:
        return Scale("multilabel", classes)
    return None if all(map(is_number, classes)) else Scale("nominal", classes)


def split_joined_labels(cells: pl.Series, separator: str) -> pl.Series:
    """Convert checkbox answers that `separator` joins to JSON lists. Free text is unchanged."""
    if not cells.str.contains(separator, literal=True).any():
        return cells
    if cells.str.contains(r"""^\s*(\[\s*["{\[]|\{\s*")""").any():
        return cells
    label = pl.element().str.strip_chars()
    lists = cells.str.split(separator).list.eval(label.filter(label != ""))
    labels = lists.explode().drop_nulls()
    is_checkbox = labels.n_unique() <= max(_MAX_CHECKBOXES, len(labels) / 4)
    return encode_json_column(lists) if is_checkbox else cells


def add_inputs_as_item_key(schema: SourceSchema) -> SourceSchema:
    """Where the tool's own ids were removed, let all inputs identify an item if one is an id."""
    inputs = schema.inputs or ()
    ids = tuple(name for name in inputs if column_names.split_name(name)[-1] in ("id", "idx"))
    if schema.item or not ids:
        return schema
    return replace(
        schema, item=inputs, item_ids=(*column_names.find_columns(ids, ["id"]), *ids)[:1]
    )


def find_answer_columns(
    table: Table, item: str, annotator: str, candidates: Sequence[str], known: Iterable[str] = ()
) -> tuple[str, ...]:
    """Return the `candidates` that can be answers, in an export that mixes them with the inputs.

    An input is constant within an item, so a column that varies is an answer, as is each of
    `known`. Where few items have a second vote, every column that could hold classes is included.
    """
    items = table[item]
    item_count = items.n_unique()
    answers = set(known)
    # A text varies where ids are reused, and is still no answer.
    texts = column_names.find_columns(candidates, column_names.TEXT)
    candidates = [n for n in candidates if n in answers or not (n in texts and is_prose(table[n]))]
    answers.update(
        name
        for name in candidates
        if name != "text" and pl.DataFrame([items, table[name]]).n_unique() > item_count
    )
    if not answers or items.filter(items.is_duplicated()).n_unique() < _MIN_SHARED_ITEMS:
        is_unannotated = table[annotator].is_null()
        answers.update(
            name for name in candidates if _can_be_answer(table[name], is_unannotated, item_count)
        )
    return tuple(name for name in candidates if name in answers)


def _can_be_answer(cells: pl.Series, is_unannotated: pl.Series, item_count: int) -> bool:
    is_text = column_names.find_columns([cells.name], column_names.ANY_TEXT)
    if is_text or column_names.is_metadata(cells.name) or not cells.count():
        return False
    if cells.filter(is_unannotated).count():
        return False
    distinct_count = cells.n_unique()
    has_sentences = is_prose(cells) and (cells.str.count_matches(" ") > 1).any()
    return distinct_count * 2 <= item_count or not (distinct_count > _MAX_CLASSES or has_sentences)
