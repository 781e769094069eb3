"""Surveys: a row per respondent, and a column per item whose header holds the text."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from dissensus.formats.adapters.answer_columns import is_number
from dissensus.formats.column_values import is_prose
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import DROP_REASON, NOT_A_VOTE, ROW_NUMBER, SourceSchema, Table

RESPONDENT = "respondent"

# Where an instruction that most headers share can end or begin.
_INSTRUCTION_BOUNDARY = re.compile(r"\s*\n\s*|(?<=[?:.!\"”])\s+")
_RESPONDENT_FIELD = re.compile(
    r"((what('s| is)|(please )?(enter|select|indicate|provide)) )?(your )?"
    r"(full |first |last |native |highest )?(name|age|gender|sex|race|ethnicity|nationality|country"
    r"|language|e-?mail|education|occupation|prolific|mturk|worker|id)"
    r"( (id|address|group|level|identity))?\W*"
    r"|how old are you\W*|(any )?(other )?(comments|feedback)\W*"
    r"|consent|.*\b(consent|agree) to (participate|take part)\b.*",
    re.IGNORECASE | re.DOTALL,
)
# Wording that addresses the respondent, but that an item's text can have too.
_PROMPT = re.compile(r".*\b(you|your|this)\b.*[?:]", re.IGNORECASE | re.DOTALL)
_MAX_CLASSES = 12


@dataclass(frozen=True)
class SurveyColumn:
    """A column of answers.

    Attributes:
        name: The column in the table.
        header: The wording that respondents saw.
        item_id: The item's id, or None to use its text.
    """

    name: str
    header: str
    item_id: str | None = None


def has_stated_column(table: Table, options: ReadOptions) -> bool:
    """Return whether `options` give a role to a column of `table`, so that a row is on one item."""
    stated = (*options.label, *options.counts, *options.text, *options.item)
    return not options.transpose and any(map(table.has_columns, stated))


def unpivot_survey(
    table: Table,
    columns: Sequence[SurveyColumn],
    separator: str,
    options: ReadOptions,
    timestamp: str | None,
) -> Table:
    """Return a row per answer, and a column per question.

    Args:
        table: A row per respondent, with the columns `RESPONDENT` and `DROP_REASON`.
        columns: The columns that respondents filled in.
        separator: What joins the two parts of a grid's header.
        options: Other columns are kept only if these name them, since they can hold addresses.
        timestamp: The column with each response's time, if there is one.
    """
    stated = [options.annotator, *options.attributes, *(column for column, _ in options.where)]
    kept = [name for name in (*stated, timestamp) if name and table.has_columns(name)]
    kept = list(dict.fromkeys([ROW_NUMBER, DROP_REASON, RESPONDENT, *kept]))
    columns = [column for column in columns if column.name not in kept]
    questions = _group_columns(table, columns, separator, options)
    parts = []
    for question, texts in questions.items():
        items = pl.DataFrame(
            [
                (column.name, column.item_id or text or column.name, text)
                for column, text in texts.items()
            ],
            schema=dict.fromkeys(["\0column", "id", "text"], pl.String),
            orient="row",
        )
        # A blank is an item that the respondent was not shown, and most cells can be blank.
        votes = table.frame.unpivot(
            items["\0column"].to_list(), index=kept, variable_name="\0column", value_name=question
        ).drop_nulls(question)
        first_row = table.frame.get_column(ROW_NUMBER).min() or 1
        declarations = items.with_columns(
            pl.lit(first_row, pl.UInt32).alias(ROW_NUMBER), pl.lit(NOT_A_VOTE).alias(DROP_REASON)
        )
        parts += [declarations, votes.join(items, on="\0column", maintain_order="left")]
    if not parts:
        raise table.build_error(
            "is a survey in which no column holds votes on an item.",
            f"Its questions are {format_names(column.name for column in columns)}.",
            "If each row is a vote on one item, name the columns with --label and --text.",
        )
    frame = pl.concat(parts, how="diagonal").drop("\0column")
    has_texts = bool(frame["text"].count())
    unread = [c.header for c in columns if not any(c in texts for texts in questions.values())]
    schema = SourceSchema(
        item=("id",),
        annotator=RESPONDENT,
        timestamp=timestamp,
        texts=("text",) * has_texts,
        inputs=("text",) * has_texts,
        answers=tuple(questions),
        is_sparse=True,
        notes=(f"Not read as items: {format_names(unread)}.",) if unread else (),
    )
    return table.replace_frame(frame if has_texts else frame.drop("text"), schema)


def _group_columns(
    table: Table, columns: Sequence[SurveyColumn], separator: str, options: ReadOptions
) -> dict[str, dict[SurveyColumn, str | None]]:
    """Map each question to its columns, and each column to its item's text."""
    questions: dict[str, dict[SurveyColumn, str | None]] = defaultdict(dict)
    remaining = [column for column in columns if not _is_free_text(table[column.name])]
    for pattern, min_share in ((re.compile(re.escape(separator)), 0), (_INSTRUCTION_BOUNDARY, 0.5)):
        splits = {column: dict(_iter_splits(column.header, pattern)) for column in remaining}
        counts = Counter(part for parts in splits.values() for part in parts)
        min_count = max(2, min_share * len(remaining))
        for column, parts in splits.items():
            question = _select_question(parts, counts)
            if counts[question] >= min_count:
                questions[f"Answer.{' '.join(question.split())}"][column] = parts[question]
                remaining.remove(column)
    remaining = [column for column in remaining if not _RESPONDENT_FIELD.fullmatch(column.header)]
    if questions:  # The items have their own wording.
        remaining = [column for column in remaining if not _PROMPT.fullmatch(column.header)]
    for group in _group_by_values(table, remaining):
        if items := _exclude_prompts(table, group, options):
            questions[f"Answer.{_get_group_name(items)}"] |= {
                column: column.header for column in items
            }
    return dict(questions)


def _select_question(parts: Collection[str], counts: Counter[str]) -> str:
    """Return the part of a header that most columns share: all of it, and the shorter of two."""
    max_count = max(counts[part] for part in parts)
    shared = [part for part in parts if counts[part] == max_count]
    return min((part for part in shared if sum(part in other for other in shared) == 1), key=len)


def _iter_splits(header: str, boundary: re.Pattern[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each way to read `header` as a question and a text."""
    yield header, None
    for match in boundary.finditer(header):
        left, right = header[: match.start()].strip(), header[match.end() :].strip()
        if left and right:
            yield from ((left, right), (right, left))


def _group_by_values(table: Table, columns: Sequence[SurveyColumn]) -> list[list[SurveyColumn]]:
    """Group the columns that are connected by a shared answer. All numbers count as one answer."""
    groups: list[tuple[set[str], list[SurveyColumn]]] = []
    for column in columns:
        cells = table[column.name].unique().str.extract_all("[^,;]+").explode().drop_nulls()
        values = {"0" if is_number(cell) else cell.strip().casefold() for cell in cells}
        members = [column]
        for group in [group for group in groups if not values.isdisjoint(group[0])]:
            groups.remove(group)
            values, members = values | group[0], group[1] + members
        if values:
            groups.append((values, members))
    return [members for _, members in groups]


def _is_free_text(cells: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return filled.n_unique() > max(_MAX_CLASSES, len(filled) * 0.8) and is_prose(filled)


def _exclude_prompts(
    table: Table, group: list[SurveyColumn], options: ReadOptions
) -> list[SurveyColumn]:
    """Return the items of `group`, or stop if some of its headers may be questions instead."""
    prompts = [column for column in group if _PROMPT.fullmatch(column.header)]
    items = [column for column in group if column not in prompts]
    if not prompts or options.transpose:
        return group
    if options.question or len(group) == 1:
        return items
    raise table.build_error(
        f"has headers that could be items or questions: {format_names(c.header for c in prompts)}.",
        suggest_options("If they are items", transpose=True),
        *(suggest_options("To leave them out", question=_get_group_name([c])) for c in items[:1]),
        "If each row is a vote on one item, name the columns with --label and --item.",
    )


def _get_group_name(group: list[SurveyColumn]) -> str:
    return group[0].item_id or " ".join(group[0].header.split())
