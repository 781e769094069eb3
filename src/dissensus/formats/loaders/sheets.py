"""Which sheets of a workbook, or lists in a JSON document, are read."""

from collections.abc import Sequence
from dataclasses import replace

from dissensus.core.progress import log_info
from dissensus.formats import column_names as names
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import Table


def select_sheets(tables: Sequence[Table], options: ReadOptions) -> list[Table]:
    """Return the sheet that `options` names, or all that have the main sheet's columns."""
    sheets = {table.spec.sheet: table for table in tables if table.spec.sheet is not None}
    if not sheets:
        return list(tables)
    name = tables[0].name
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise ReadError(
                f"{name} has no sheet {options.sheet!r}. Its sheets are {format_names(sheets)}."
            )
        return [sheets[options.sheet]]
    stated = {*options.item, *options.text, *options.label, *options.counts}
    scores = {
        title: names.count_conventional_names(table.columns) + 10 * len(stated & {*table.columns})
        for title, table in sheets.items()
    }
    main = max(sheets, key=lambda title: (scores[title], len(sheets[title])))
    chosen = [title for title in sheets if _is_same_layout(sheets[title], sheets[main])]
    others = [title for title in sheets if title not in chosen]
    if competitors := [t for t in others if _can_contain_votes(sheets[t], scores[t], scores[main])]:
        raise ReadError(
            f"{name} has the sheets {format_names([*chosen, *competitors])}, whose columns differ.",
            "Pick one, or give them all the same columns:",
            *(suggest_options("", sheet=title) for title in (*chosen, *competitors)),
        )
    if others:
        log_info(f"Not reading {format_names(others)} in {name}.")
    if len(chosen) == 1:
        return [sheets[main]]
    return [replace(sheets[title], name=f"{name}/{title}") for title in chosen]


def _is_same_layout(first: Table, second: Table) -> bool:
    """Compare the names of the columns, apart from remarks that only one sheet has."""
    columns = [set(map(names.normalize_name, table.columns)) for table in (first, second)]
    shared, extra = columns[0] & columns[1], columns[0] ^ columns[1]
    has_votes = bool(names.find_columns(shared, names.LABEL + names.LABEL_LIST))
    return not extra or (
        has_votes and not names.count_conventional_names(extra) and len(shared) > 1
    )


def _can_contain_votes(table: Table, score: int, main_score: int) -> bool:
    if len(table) < 2 or len(table.columns) < 2:
        return False
    vote_words = {*names.LABEL, *names.LABEL_LIST, *names.PERSON}
    has_vote_column = any(vote_words & set(names.split_name(c)) for c in table.columns)
    return score == main_score or (has_vote_column and score >= max(2, main_score - 9))
