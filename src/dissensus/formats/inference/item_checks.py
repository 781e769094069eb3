"""Checks that rows are grouped into items, questions and annotators as the data bear out."""

import polars as pl

from dissensus.formats import column_names as names
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.roles import list_prose_columns
from dissensus.formats.messages import ReadError, Suggestion, format_names, suggest_options
from dissensus.formats.parsing.steps import filter_rows
from dissensus.formats.plan import ItemKey, Layout
from dissensus.formats.table import DROP_REASON, RECORD_NUMBER, Table

_MAX_LEVELS = 40
_MIN_ITEMS = 3
_MIN_CONFLICTS = 5


def check_gaps(context: Context, layout: Layout) -> None:
    """Stop if the inferred annotator or item column has gaps that another column fills."""
    table = context.table
    roles = {"annotator": context.annotator, "item": next(iter(context.item), None)}
    for option, column in roles.items():
        if not column or getattr(context.options, option) or not table[column].has_nulls():
            continue
        is_gap = table[column].is_null() & table[layout.columns[0]].is_not_null()
        if not (is_gap.any() and layout.has_row_per_vote and context.is_plain):
            continue
        others = [c for c in context.list_free_columns() if c not in layout.columns]
        others += context.texts[-1:] if option == "item" else ()
        filled, gaps = filter_rows(table, ~table[column].is_null()), filter_rows(table, is_gap)
        others = [c for c in others if not gaps[c].has_nulls() and not names.is_private(c)]
        id_count = filled.count_distinct(column)
        for other, count in filled.count_distinct_with((column,), others).items():
            # A second id matches the first where both are filled, and has new values elsewhere.
            is_alias = count == id_count == filled[other].n_unique() and len(filled) > id_count
            is_alias = is_alias and not gaps[other].is_in(filled[other].implode()).all()
            person_names = names.ANNOTATOR + names.USER
            if is_alias or (option == "annotator" and names.has_name(other, person_names)):
                raise table.build_error(
                    f"has no {column!r} on {len(gaps):,} rows that have {other!r}.",
                    suggest_options(f"If {other!r} names the {option}", **{option: other}),
                    suggest_options("To leave those rows unnamed", **{option: column}),
                )


def check_pairs(context: Context, key: ItemKey, layout: Layout) -> None:
    """Stop if an item's two candidates come in both orders, since the votes then mean opposites."""
    table = context.table
    if context.pair or not key.columns or not layout.has_row_per_vote:
        return
    columns = [column for column in context.list_leaf_columns() if column not in layout.columns]
    for first, second in names.find_column_pairs(columns)[:_MAX_LEVELS]:
        others = [column for column in key.columns if column not in (first, second)]
        if table.get_profile(first).is_numeric or table.get_profile(first).is_indicator:
            continue
        a, b = (table.hash_rows(column).fill_null(0) for column in (first, second))
        rows = pl.DataFrame({"key": table.hash_rows(*others) if others else a * 0, "a": a, "b": b})
        rows = rows.filter(a != b).unique()
        if len(rows.join(rows, left_on=["key", "a", "b"], right_on=["key", "b", "a"], how="semi")):
            classes = set(names.split_name(" ".join(table.get_profile(layout.columns[0]).classes)))
            if others or classes & {marker for pair in names.PAIR_MARKERS for marker in pair}:
                raise table.build_error(
                    f"shows the same {first!r} and {second!r} in both orders.",
                    suggest_options("To align the votes", pair=(first, second)),
                    suggest_options(
                        "If each order is an item of its own",
                        item=[*_list_new_key(context, key), first, second],
                    ),
                )


def _list_new_key(context: Context, key: ItemKey) -> list[str]:
    """List the key's columns that a suggestion has to repeat, since no option names them."""
    if context.options.item:
        return []
    # No option names the record's number, so its texts stand for it.
    return [c for c in key.columns if c != RECORD_NUMBER] or list(context.texts)


def check_item_key(context: Context, key: ItemKey, layout: Layout | None) -> None:
    """Stop if an item's rows differ in a column that could name an item, question or annotator."""
    table, options = context.table, context.options
    if not (key.columns and context.is_plain) or key.fills_down:
        return
    if table.has_columns(DROP_REASON):
        table = filter_rows(table, table[DROP_REASON].is_null())
    if table.hash_rows(*key.columns).has_nulls():
        table = filter_rows(table, table.hash_rows(*key.columns).is_not_null())
    if (item_count := table.count_distinct(*key.columns)) == len(table):
        return
    votes = layout.columns if layout else ()
    columns = [
        column
        for column in (*context.list_free_columns(), *context.item)
        if column not in (*votes, *key.columns)
        and not (names.is_private(column) or names.is_vote_summary(column))
        and not (names.has_name(column, names.TIMESTAMP) or names.is_person_attribute(column))
    ]
    counts = table.count_distinct_with(key.columns, columns)
    counts = {column: count for column, count in counts.items() if count > item_count}
    has_annotators = context.annotator is not None and table[context.annotator].count() > 0
    factor_names = names.QUESTION + (() if options.item and has_annotators else names.SYSTEM)
    for column in names.find_columns(counts, factor_names):
        if table.count_distinct(column) > max(_MAX_LEVELS, len(table) / 2):
            continue  # It is free text, such as a question that each annotator wrote.
        # One text can occur under two questions by chance, but one id can't.
        if counts[column] > item_count * (1 if key.has_source_ids else 1.25):
            raise _build_factor_error(context, key, column, "has items whose rows differ")
    if not (options.item or context.texts):  # No text confirms that equal ids are one item.
        for column in names.find_columns(counts, names.PARTITION):
            if counts[column] >= 1.5 * item_count:
                raise table.build_error(
                    f"has the same ids under several values of {column!r}, and no texts.",
                    suggest_options("If those are different items", item=[*key.columns, column]),
                    suggest_options("If they are the same items", item=key.columns),
                )
    if has_annotators or (layout and not layout.has_row_per_vote):
        _check_duplicates(context, table, key, layout, counts)
        if has_annotators and layout and item_count >= _MIN_ITEMS and not options.item:
            _check_subpanels(context, table, key, counts)
    elif item_count >= _MIN_ITEMS:
        _check_anonymous_rows(context, table, key, counts, layout is not None)


def _check_duplicates(
    context: Context, table: Table, key: ItemKey, layout: Layout | None, counts: dict[str, int]
) -> None:
    options, item_count = context.options, table.count_distinct(*key.columns)
    unit = key.columns
    if context.annotator and table[context.annotator].count():
        unit += (context.annotator,)
        if table[context.annotator].has_nulls():
            table = filter_rows(table, table[context.annotator].is_not_null())
    duplicate_count = len(table) - table.count_distinct(*unit)
    is_frequent = duplicate_count * 4 >= len(table)
    if not duplicate_count or options.file_role == "snapshot" or (options.item and not is_frequent):
        return
    suspects = []
    for column, count in table.count_distinct_with(unit, list(counts)).items():
        if len(table) - count > 0.1 * duplicate_count:
            continue
        level_count = table.count_distinct(column)
        is_shared = level_count < len(table) or unit == key.columns
        is_item_level = counts[column] - item_count <= duplicate_count
        is_recoding = layout and level_count == table.count_distinct(
            column, *layout.columns
        ) == table.count_distinct(*layout.columns)
        if is_shared and (is_item_level or (is_frequent and level_count * 2 <= len(table))):
            suspects += [column] * (not is_recoding or names.is_metadata(column))
    if suspects:
        # The column that adds the fewest groups explains the duplicates best.
        suspects.sort(key=lambda c: (not names.has_name(c, ("name", "task")), counts[c]))
        finding = f"has {duplicate_count:,} rows that repeat an item and annotator but differ"
        if unit == key.columns:
            finding = f"has {duplicate_count:,} rows that repeat an item but differ"
        raise _build_factor_error(context, key, suspects[0], finding, suspects[1:3], True)
    if (
        layout
        and layout.kind == "long"
        and not options.scale
        and duplicate_count >= max(_MIN_CONFLICTS, 0.1 * len(table))
    ):
        has_timestamps = names.find_columns(table.columns, names.TIMESTAMP)
        if not has_timestamps and table.count_distinct(*unit, *layout.columns) == len(table):
            raise table.build_error(
                f"has {duplicate_count:,} rows on which an annotator gives an item another class.",
                *(
                    suggest_options("If only those rows are votes", where=f"{column}={value}")
                    for column in counts
                    if table.get_profile(column).is_indicator
                    for value in sorted(table.get_profile(column).classes & {"1", "true", "yes"})
                ),
                suggest_options("If each row is one label of a vote", scale="multilabel"),
                suggest_options("If the last row replaces the others", file_role="snapshot"),
            )


def _check_subpanels(context: Context, table: Table, key: ItemKey, counts: dict[str, int]) -> None:
    """Stop if a column divides each item's annotators into panels, as a `segment_id` does."""
    if RECORD_NUMBER in key.columns:
        return  # The nesting states which votes are on one item.
    item_count = table.count_distinct(*key.columns)
    columns = [c for c, count in counts.items() if 1.5 * item_count <= count <= len(table) / 2]
    annotator_columns = context.find_annotator_columns(columns)
    for column in columns:
        if context.texts and names.has_name(column, (*names.PARTITION, "round", "wave")):
            continue
        is_id = names.split_name(column)[-1] == "id" and not context.texts
        if is_id or (column not in annotator_columns and _has_equal_groups(table, key, column)):
            raise table.build_error(
                f"has items whose votes are divided into panels by {column!r}.",
                suggest_options(f"If {column!r} tells items apart", item=[*key.columns, column]),
                suggest_options("If the panels judged one item", item=key.columns),
            )


def _has_equal_groups(table: Table, key: ItemKey, column: str) -> bool:
    """Equal numbers of rows for each item and value are the mark of a design, not of opinions."""
    sizes = table.hash_rows(*key.columns, column).unique_counts()
    return len(sizes) >= 2 * _MIN_ITEMS and max(sizes.unique_counts()) >= 0.95 * len(sizes)


def _check_anonymous_rows(
    context: Context, table: Table, key: ItemKey, counts: dict[str, int], knows_votes: bool
) -> None:
    item_count, row_count = table.count_distinct(*key.columns), len(table)
    if row_count < 1.5 * item_count or context.panel:
        return
    for column, count in counts.items():
        profile = table.get_profile(column)
        if count < 1.5 * item_count or profile.nested_values:
            continue
        if count >= 0.98 * row_count:  # It never repeats within an item, as an annotator does not.
            is_reused = table.count_distinct(column) * 2 <= row_count
            is_measured = profile.is_numeric and not profile.is_count
            if (
                is_reused
                and not is_measured
                and (knows_votes or not names.has_name(column, names.LABEL))
            ):
                others = [c for c in counts if c != column and counts[c] >= 0.98 * row_count]
                others = [c for c in others if table.count_distinct(c) * 2 <= row_count][:2]
                finding = "has items whose rows all differ"
                raise _build_factor_error(context, key, column, finding, others)
        elif (
            count * 2 <= row_count
            and len(profile.values) <= max(_MAX_LEVELS, count)
            and _has_equal_groups(table, key, column)
        ):
            raise _build_factor_error(context, key, column, "has items whose rows differ")


def _build_factor_error(
    context: Context,
    key: ItemKey,
    column: str,
    finding: str,
    other_columns: list[str] | None = None,
    has_duplicates: bool = False,
) -> ReadError:
    table, options = context.table, context.options
    suggestions: list[Suggestion] = []
    values = table[column].drop_nulls().str.strip_chars().unique(maintain_order=True)
    is_question = names.has_name(
        column, (*names.QUESTION, "name", "task")
    ) or "task" in names.split_name(column)
    if not (context.annotator or has_duplicates or names.has_name(column, names.QUESTION)):
        for name in (column, *(other_columns or ())):
            suggestions.append(suggest_options(f"If {name!r} is the annotator", annotator=name))
    for name in (column, *(other_columns or ())):
        columns = [*_list_new_key(context, key), name]
        if not options.item and table.count_distinct(name) == table.count_distinct(
            *key.columns, name
        ):
            columns = [name]
        elif columns == [name] and not options.item:
            # Alone, `name` would merge different records. Their texts identify the items instead.
            if prose := list_prose_columns(context):
                suggestions.append(suggest_options("If the texts tell items apart", text=prose[:4]))
            continue
        suggestions.append(suggest_options(f"If {name!r} tells items apart", item=columns))
    if has_duplicates:
        suggestions.append(
            suggest_options("If the latest row replaces the others", file_role="snapshot")
        )
    questions = [
        suggest_options("If it names the question", where=f"{column}={value}")
        if options.question or context.question or not is_question
        else suggest_options("If it names the question", question=value)
        for value in (values if len(values) <= _MAX_LEVELS else ())
    ]
    ordered = [*questions, *suggestions] if is_question else [*suggestions, *questions[:8]]
    return table.build_error(
        f"{finding} in {column!r}, such as {format_names(values, 3)}.", *ordered
    )
