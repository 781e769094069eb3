"""Columns that belong together by their names: a panel's votes, or the counts of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.parsing.counts import parse_count_column
from dissensus.formats.table import Table

_DOTTED = re.compile(r"([^ ]*[^ .:\]])(?:\.|:+)([^.:\]]+|-?\d+\.\d+)")
_MAX_SUMMED_COLUMNS = 20
_MIN_COMPARED_ROWS = 8
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class ColumnGroup:
    """Columns whose names differ in one part.

    Attributes:
        words: The words that the names share.
        is_numbered: Whether the part that differs is a number or a single letter.
        is_sequence: Whether those count up from 0, 1 or `a`, as positions do and ids do not.
    """

    words: tuple[str, ...]
    columns: tuple[str, ...]
    is_numbered: bool
    is_sequence: bool

    @property
    def has_person_word(self) -> bool:
        return any(word in names.PERSON for word in self.words)

    @property
    def question_words(self) -> tuple[str, ...]:
        return tuple(word for word in self.words if word not in names.PERSON) or self.words

    @property
    def name(self) -> str:
        return "_".join(self.question_words)


def _parse_name(column: str, columns: set[str]) -> tuple[tuple[str, ...], str] | None:
    """Split a name into the words of its group, and the part that differs within the group."""
    words = names.split_name(column)
    if f"{column}.1" in columns:  # The first of several columns with the same header.
        return words, "0"
    dotted = _DOTTED.fullmatch(names.strip_tool_prefix(column))
    if dotted and not re.fullmatch(r".*[^\W\d][ _]?\d+", dotted[2]):  # Not `votes.rater_1`.
        return names.split_name(dotted[1]), dotted[2]
    numbers = [i for i, word in enumerate(words) if i and (word.isdigit() or len(word) == 1)]
    after_person = [i + 1 for i, word in enumerate(words[:-1]) if word in names.PERSON]
    if words[0] in (*names.COUNT_AFFIX, *names.SHARE_AFFIX) and words[1:]:
        return words[:1], "_".join(words[1:])
    if words[-1] in names.COUNT_AFFIX and words[1:]:
        return words[-1:], "_".join(words[:-1])
    if indices := [i for i in after_person if i in numbers] or numbers[-1:]:
        return (*words[: indices[0]], *words[indices[0] + 1 :]), words[indices[0]]
    if words[0] in (*names.PERSON, *names.VOTE_PREFIX) and words[1:]:
        return words[:1], "_".join(words[1:])
    return None


def find_groups(table: Table, columns: Sequence[str]) -> list[ColumnGroup]:
    members: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    column_set = set(columns)
    for column in columns:
        if parsed := _parse_name(column, column_set):
            members[parsed[0]][column] = parsed[1]
    for words in [words for words in members if words[0] in names.PERSON and not words[1:]]:
        members |= _split_question_grid(words, members.pop(words))
    groups = []
    for words, parts in members.items():
        numbered = {c: part for c, part in parts.items() if part.isdigit() or len(part) == 1}
        if len(numbered) > 1 and words[0] in (*names.PERSON, *names.VOTE_PREFIX):
            parts = numbered  # A sibling such as `rating_mean` or `label_boss` is judged apart.
        elif words[0] in names.COUNT_AFFIX or words[0] in names.SHARE_AFFIX:
            parts = {c: part for c, part in parts.items() if not names.has_name(c, names.TOTAL)}
        elif words[0] in names.PERSON:
            parts = {c: part for c, part in parts.items() if not names.is_vote_metadata(c)}
        if len(parts) > 1:
            sequences = ([str(start + i) for i in range(len(parts))] for start in (0, 1))
            positions = {part.lstrip("0") or "0" for part in parts.values()}
            is_sequence = any(
                positions == set(s) for s in (*sequences, ascii_lowercase[: len(parts)])
            )
            groups.append(
                ColumnGroup(words, tuple(parts), len(numbered) == len(parts), is_sequence)
            )
    return [group for group in groups if not _has_disjoint_classes(table, group)]


def _has_disjoint_classes(table: Table, group: ColumnGroup) -> bool:
    """Annotators choose among the same classes, whereas `level_1` and `level_2` do not."""
    if group.has_person_word or not group.is_numbered or len(table) < _MIN_COMPARED_ROWS:
        return False
    profiles = [table.get_profile(column) for column in group.columns[:_MAX_SUMMED_COLUMNS]]
    classes = [p.classes for p in profiles if len(p.classes) > 1 and not p.is_numeric]
    return len(classes) > 1 and sum(map(len, classes)) == len(set().union(*classes))


def _split_question_grid(
    words: tuple[str, ...], parts: dict[str, str]
) -> dict[tuple[str, ...], dict[str, str]]:
    """Group `rater_ann_tone` with `rater_bob_tone`, if each rater answered each question."""
    cells = {column: part.partition("_")[::2] for column, part in parts.items()}
    people, questions = (Counter(cell[index] for cell in cells.values()) for index in (0, 1))
    if min(len(people), len(questions)) < 2 or len(people) * len(questions) != len(cells):
        return {words: parts}
    return {
        (*words, question): {c: person for c, (person, q) in cells.items() if q == question}
        for question in questions
    }


def sample_numbers(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    return table.frame.select(columns).head(_SAMPLE_ROWS).select(map(parse_count_column, columns))


def are_counts(table: Table, columns: Sequence[str]) -> bool:
    return all(table.get_profile(column).is_count for column in columns)


def are_indicators(table: Table, columns: Sequence[str]) -> bool:
    return all(table.get_profile(column).is_indicator for column in columns)


def has_constant_total(numbers: pl.DataFrame) -> bool:
    """Return whether differing rows add up to the same total, as a fixed panel's counts do."""
    return numbers.n_unique() > 2 and numbers.sum_horizontal().round(1).n_unique() == 1


def has_count_distribution(numbers: pl.DataFrame) -> bool:
    """Counts include zeros, and unlike binary votes they exceed 1 or always add up to it."""
    low, high, total = numbers.min_horizontal(), numbers.max_horizontal(), numbers.sum_horizontal()
    return bool((low == 0).any() and ((high > 1).any() or (total == 1).all()))


def find_summed_columns(table: Table, candidates: Sequence[str]) -> tuple[str, ...]:
    """Find adjacent columns that add up to a column such as `total` on every row."""
    for total in names.find_columns(table.columns, names.TOTAL):
        parts = [c for c in candidates if c != total and table.get_profile(c).is_count]
        parts = parts[:_MAX_SUMMED_COLUMNS]
        values = sample_numbers(table, [total, *parts]).fill_null(0).to_numpy()
        for start in range(len(parts)):
            for end in range(len(parts), start + 1, -1):
                sums = values[:, start + 1 : end + 1].sum(axis=1)
                if sums.any() and (sums == values[:, 0]).all():
                    return tuple(parts[start:end])
    return ()


def is_annotator_id_group(table: Table, group: ColumnGroup, votes: ColumnGroup) -> bool:
    """Return whether `annotator_1`, `annotator_2` say who cast the votes in a parallel group."""
    is_named = group.has_person_word and set(group.question_words) <= {*names.PERSON, "id", "name"}
    if group == votes or not is_named or len(group.columns) != len(votes.columns):
        return False
    ids = pl.concat_list(group.columns).list.drop_nulls()
    is_distinct = table.frame.select((ids.list.n_unique() == ids.list.len()).all()).item()
    return bool(is_distinct and group.is_numbered and votes.is_numbered)
