"""`read`: files and tables to a `Corpus`."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, Scale
from dissensus.corpus.reading import Reading
from dissensus.formats import column_names as names
from dissensus.formats import loaders
from dissensus.formats.assembly import assemble_corpus
from dissensus.formats.inference.file_role import derive_annotator_ids
from dissensus.formats.inference.tables import PlannedTable, build_vote_plan
from dissensus.formats.messages import format_names
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.votes import parse_source, parse_votes
from dissensus.formats.plan import ReadPlan
from dissensus.formats.suggestions import verify_suggestions
from dissensus.formats.table import Table

type Names = str | Sequence[str] | None

_EXCLUDED_REASON = "excluded by --where"
_MAX_TRIAL_CELLS = 200_000


def read(
    source: Any,
    *more: Any,
    item: Names = None,
    annotator: str | None = None,
    text: Names = None,
    label: Names = None,
    counts: Names = None,
    question: str | None = None,
    where: Mapping[str, Any] | Names = None,
    pair: Sequence[str] | None = None,
    transpose: bool = False,
    no_header: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    file_role: str | None = None,
    exclude_annotator: Names = None,
    split_group: str | None = None,
    attributes: Names = None,
    texts: Any = None,
    annotators: Any = None,
    scale: str | Scale | None = None,
    classes: str | Sequence[Any] | None = None,
    map: Mapping[Any, Any] | Names = None,
    remembered: Reading | None = None,
    need_texts: bool = False,
    **unknown: Any,
) -> Corpus:
    """Read votes from files, or from a pandas, Polars or Hugging Face table.

    The format and the layout are inferred from the content, and the options settle what is
    ambiguous. Any column can be a path, such as `example.premise` or `annotations[].value`.

    Args:
        source: A path or a table, or a list of them.
        more: Further paths or tables. No vote in them is counted twice.
        item: The column, or the columns together, that identify an item.
        annotator: The column of annotator ids.
        text: The text's column, or several in reading order with the judged one last.
        label: The column of votes, or one for each annotator.
        counts: A column for each class, or one of objects or lists, with counts or shares.
        question: Which of a file's questions to read.
        where: `COLUMN=VALUE` or `COLUMN!=VALUE` conditions on rows, or a dict of values to keep.
        pair: Two columns with candidates in no fixed order, whose votes are to be aligned.
        transpose: Whether a row is an annotator, and a column an item.
        no_header: Whether the first row is data. Columns are then `column_1` and so on.
        sheet: The sheet of a workbook, or the top-level list of a JSON file.
        encoding: The encoding of a text file.
        file_role: `annotator`, `snapshot` or `batch`: how several files relate.
        exclude_annotator: Annotators whose votes are dropped and counted.
        split_group: The column that fills `Items.split_groups`.
        attributes: Per-item columns that `Items.attributes` must have, under these names.
            `@file` is the source's file name.
        texts: A second file or table, with the items' ids and texts.
        annotators: A file or table with the annotators' ids and attributes.
        scale: `nominal`, `ordinal` or `multilabel`.
        classes: Every class, in order.
        map: Classes to merge or bin, as a dict or as `OLD=NEW`. `1..3=low` takes a range,
            ends included, and an empty `NEW` discards the votes.
        remembered: The `reading` of a corpus or model, which applies where it fits.
        need_texts: Refuse a file without texts, and drop the votes on items without one.
        unknown: Any other keyword is an error.

    Returns:
        The items that have votes, with the votes.

    Raises:
        InputError: If a source is ambiguous or malformed. Its `suggestions` are lists of
            command-line arguments, each of which resolves it.

    Example:
        >>> read({"text": ["Fine", "Fine"], "rater": ["ann", "bob"], "label": ["ok", "rude"]})
        <Corpus: 1 items, 2 votes, 2 annotators, nominal scale (ok, rude), 0 votes dropped>
    """
    keywords = dict(locals())
    for name in ("source", "more", "unknown"):
        del keywords[name]
    return read_with_plan(source, *more, **keywords, **unknown)[0]


def read_with_plan(
    source: Any,
    *more: Any,
    remembered: Reading | None = None,
    need_texts: bool = False,
    **keywords: Any,
) -> tuple[Corpus, ReadPlan]:
    """Read as `read` does, and also return the plan that was followed."""
    options, sources = ReadOptions.from_keywords(keywords), _list_sources(source, more)
    reading = remembered or Reading()
    samples: dict[tuple[Any, ...], list[Table]] = {}

    def load_tables(options: ReadOptions) -> list[Table]:
        tables = [table for part in sources for table in loaders.load_tables(part, options)]
        samples[options.loading_key] = [table.limit_cells(_MAX_TRIAL_CELLS) for table in tables]
        return tables

    def try_options(trial: ReadOptions) -> None:
        if trial.loading_key not in samples:
            load_tables(trial)
        _read_tables(list(samples[trial.loading_key]), trial, reading, need_texts)

    with verify_suggestions(options, try_options):
        corpus, plan = _read_tables(load_tables(options), options, reading, need_texts)
    title = names.format_source_names([table.name for table in plan.tables])
    line = f"Read {title}: {corpus.format_summary()}{_describe_columns(plan)}"
    log_info(re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", line))  # Classes can hold terminal escapes.
    return corpus, plan


def _list_sources(source: Any, more: Sequence[Any]) -> list[Any]:
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("There is nothing to read.\nGive a file or a table.")
        if not all(isinstance(row, Mapping) for row in source):
            return [*source, *more]
    return [source, *more]


def _read_tables(
    tables: list[Table], options: ReadOptions, reading: Reading, needs_texts: bool
) -> tuple[Corpus, ReadPlan]:
    """Plan, parse and merge `tables`, and empty that list to free their memory for the merge."""
    loaders.check_loading_options([table.spec for table in tables], options)
    annotators: Sequence[str | None] = [None] * len(tables)
    if options.file_role == "annotator":
        annotators = derive_annotator_ids([table.name for table in tables])

    def build_table_plan(index: int, options: ReadOptions) -> PlannedTable:
        return build_vote_plan(tables[index], options, reading, needs_texts, annotators[index])

    planned = _build_table_plans(build_table_plan, len(tables), options)
    excluded_count = sum(map(_count_excluded_votes, planned))
    sources = [
        parse_source(part.table, part.plan, part.options) for part in planned if len(part.table)
    ]
    if not sources:
        conditions = format_names(f"{column}={value}" for column, value in options.where)
        raise InputError(f"No row of {tables[0].name} matches --where {conditions}.")
    tables.clear()
    planned.clear()
    corpus, plan = assemble_corpus(sources, options, reading, needs_texts)
    if excluded_count:
        corpus = replace(corpus, dropped={**corpus.dropped, _EXCLUDED_REASON: excluded_count})
    return corpus, plan


def _build_table_plans(
    build_table_plan: Callable[[int, ReadOptions], PlannedTable],
    table_count: int,
    options: ReadOptions,
) -> list[PlannedTable]:
    """Plan each table. `--question` may be for some only, if the others have just a `label`."""
    planned, errors = [], []
    for index in range(table_count):
        try:
            planned.append(build_table_plan(index, options))
        except InputError as error:
            errors.append(error)
            if not options.question or len(errors) == table_count:
                raise errors[0] if options.question else error from None
            try:
                planned.append(build_table_plan(index, replace(options, question=None)))
            except InputError:
                raise error from None
            layout = planned[-1].plan.layout
            if layout and not names.find_columns(layout.columns, names.LABEL + names.LABEL_LIST):
                raise
    return planned


def _count_excluded_votes(planned: PlannedTable) -> int:
    """Count the votes in the rows that `--where` excluded, or the rows if those are malformed."""
    excluded, layout = planned.excluded, planned.plan.layout
    if excluded is None:
        return 0
    if layout and not layout.has_row_per_vote and len(excluded):
        with suppress(InputError):
            return parse_votes(excluded, planned.plan, planned.options).frame["label"].count()
    return len(excluded)


def _describe_columns(plan: ReadPlan) -> str:
    """Name the columns that were and were not read, for tables that no adapter vouches for."""
    tables = [table for table in plan.tables if table.tool is None and table.layout]
    votes = dict.fromkeys(c for table in tables if table.layout for c in table.layout.columns)
    unread = dict.fromkeys(column for table in tables for column in table.unread)
    parts = {"votes from": votes, "not read:": unread}
    return "".join(
        f"; {words} {format_names(columns, 5)}" for words, columns in parts.items() if columns
    )
