"""Which columns hold the annotators, the texts and the items' ids."""

from dataclasses import replace

from dissensus.formats import column_names as names
from dissensus.formats.inference.context import Context
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.parsing.steps import DIALOGUE_FIELDS
from dissensus.formats.plan import FlattenText, ItemKey
from dissensus.formats.table import RECORD_NUMBER

_MIN_DISTINCT_TEXTS = 5
_NON_TEXT_NAMES = (*names.ANNOTATOR, *names.ANNOTATOR_LIST, *names.LABEL, *names.LABEL_LIST)


def find_annotator(context: Context) -> None:
    """Set `annotator` or `panel` from the options, the format or a conventional name."""
    table, options = context.table, context.options
    if options.annotator:
        column: str | None = table.require_columns("annotator", [options.annotator])[0]
    elif (
        context.is_plain
        and len(labels := context.find_stated_vote_columns()) > 1
        and names.find_parallel_annotators(table.columns, labels)
    ):
        column = None  # Each column of votes has its own column of annotators.
    elif table.schema.annotator or not context.is_plain:
        column = table.schema.annotator
    else:
        stated = (*options.text, *options.item, *options.label, *options.counts)
        taken = set(map(table.find_column, stated))
        free = [name for name in context.list_free_columns() if name not in taken]
        candidates = names.find_columns(free, names.ANNOTATOR)
        candidates += [  # A single number is a count of annotators.
            name
            for name in names.find_columns(free, names.ANNOTATOR_LIST)
            if not all(map(str.isdecimal, table.get_profile(name).values))
        ]
        scope = [name for name in free if context.scope and name.startswith(context.scope)]
        candidates += names.find_columns(scope, (*names.USER, "author"))
        keyed = [c for c in context.exploded_columns if table.get_profile(c).objects]
        candidates += [
            f"{c}[#]"
            for c in keyed
            if f"{c}[" == context.scope or (options.label and options.label[0].startswith(f"{c}["))
        ]
        filled = [name for name in candidates if table[name].count()]
        column = next(iter(filled or candidates), None)
    is_list = (
        column
        and context.is_plain
        and bool(
            table.get_profile(column).elements
            or (names.has_name(column, names.ANNOTATOR_LIST) and not options.annotator)
        )
    )
    if column and options.annotator and names.has_name(column, names.ANNOTATOR_LIST):
        is_list = is_list or bool(table[column].str.contains("[,;|]").any())
    context.panel, context.annotator = (column, None) if is_list else (None, column)


def find_user_annotator(context: Context) -> None:
    """Take a column of users for the annotators if they share items, as authors don't."""
    table, subject = context.table, context.texts or context.item
    if context.annotator or context.panel or not subject or not context.is_plain:
        return
    stated = context.find_stated_vote_columns()
    free = [column for column in context.list_free_columns() if column not in stated]
    users = [*filter(names.is_annotator_id, free), *names.find_columns(free, names.USER)]
    for column in sorted(users, key=lambda name: table[name].has_nulls()):
        if table.count_distinct(*subject) <= 0.75 * table.count_distinct(*subject, column):
            context.annotator = column
            return


def _list_text_candidates(context: Context) -> list[str]:
    inputs, free = context.table.schema.inputs, context.list_free_columns()
    if inputs is not None:
        prefixes = tuple(column + mark for column in inputs for mark in ".[")
        return [column for column in free if column in inputs or column.startswith(prefixes)]
    taken = {*context.find_stated_vote_columns(), *names.find_columns(free, _NON_TEXT_NAMES)}
    if len(taken) > 1:  # Beside another column of votes, an `answer` of sentences is judged.
        answers = set(names.find_columns(taken, ("answer",))) - {
            *context.find_stated_vote_columns()
        }
        taken -= {column for column in answers if _has_sentences(context, column)}
    prefixes = (*names.PERSON, *names.VOTE_PREFIX)
    columns = [c for c in free if c not in taken and names.split_name(c)[0] not in prefixes]
    columns = [column for column in columns if not _is_annotator_remark(context, column)]
    if context.annotator and (depth := names.get_depth(context.annotator)):
        # Beside the annotator inside a list, a text is their remark, unless there is no other.
        return [column for column in columns if names.get_depth(column) < depth]
    return columns


def _has_sentences(context: Context, column: str) -> bool:
    profile = context.table.get_profile(column)
    word_count = sum(len(value.split()) for value in profile.values)
    return profile.is_prose and word_count > 4 * len(profile.values) > 4 * _MIN_DISTINCT_TEXTS


def _is_annotator_remark(context: Context, column: str) -> bool:
    """Return whether a column such as `comment` or `reason` differs between an item's votes."""
    table, annotator = context.table, context.annotator
    if not (annotator and names.is_vote_summary(column)):
        return False
    stated = filter(None, map(table.find_column, context.options.item))
    key = tuple(stated) or tuple(names.find_columns(table.columns, names.ITEM)[:1])
    if not key or table.count_distinct(*key, annotator) < 0.95 * len(table):
        return False
    if table[column].n_unique() - 1 < 0.75 * table[column].count():  # Annotators share a text.
        return False
    return table.count_distinct(*key, column) >= 1.1 * table.count_distinct(*key) and not (
        table[column].has_nulls() and table[column].count() == table.count_distinct(*key)
    )


def _is_text_column(context: Context, column: str) -> bool:
    profile = context.table.get_profile(column)
    if profile.nested_values:
        return profile.is_dialogue or names.split_name(column)[-1] in ("tokens", "words")
    return profile.is_prose


def list_prose_columns(context: Context) -> list[str]:
    columns = _list_text_candidates(context)
    return [
        c
        for c in columns
        if _is_text_column(context, c)
        and (
            not names.is_metadata(c)
            or (names.has_name(c, ("source",)) and _has_sentences(context, c))
        )
    ]


def list_alphabetic_columns(context: Context) -> list[str]:
    """List the columns that could hold texts, however short."""
    columns, table = _list_text_candidates(context), context.table
    if len(table.columns) == 1:
        return columns
    return [c for c in columns if any(map(str.isalpha, "".join(table.get_profile(c).values)))]


def find_texts(context: Context) -> tuple[str, ...]:
    """Return the evident text columns in reading order, or none if that is unclear."""
    table, options, schema = context.table, context.options, context.table.schema
    if options.text:
        return table.require_columns("text", options.text, schema.inputs)
    if schema.texts:
        return schema.texts
    columns, prose = _list_text_candidates(context), list_prose_columns(context)
    are_all_shown = bool(schema.inputs) and not schema.inputs_include_metadata
    pair = tuple(c for c in context.pair if _is_text_column(context, c))
    if context.pair and not pair:  # The pair names systems, whose outputs are in other columns.
        pair = next(iter(names.find_column_pairs(prose)), ())
    if pair:
        shown = (*names.ANY_TEXT, "question", "query", "instruction")
        return (*names.find_columns([c for c in prose if c not in pair], shown), *pair)
    for sequence in names.TEXT_SEQUENCES:
        matches = [names.find_columns(columns, [name])[:1] for name in sequence]
        if all(matches):
            paired = [match[0] for match in matches]
            # Whatever else annotators were shown is about the pair, so it comes after it.
            return (*paired, *(c for c in prose if c not in paired and are_all_shown))
    for text_pair in names.EXCLUSIVE_TEXT_PAIRS:
        if len(paired := names.find_columns(prose, text_pair)) == len(prose) == 2:
            return tuple(paired)
    named = names.find_columns(columns, names.TEXT)
    named = [column for column in named if table[column].count()] or named
    named.sort(key=names.get_depth, reverse=True)
    if named and not _has_competing_text(context, named, prose):
        return (named[0],)
    return tuple(prose) if len(prose) == 1 or are_all_shown else ()


def _has_competing_text(context: Context, named: list[str], prose: list[str]) -> bool:
    """Return whether another column is as likely to be judged, as a `comment` on a `post` is."""
    first, others = named[0], [column for column in prose if column != named[0]]
    if names.get_depth(first):
        return False
    if names.has_name(first, ("comment",)):  # Beside another text, it may be a remark.
        return bool(others)
    if _has_distinguishing_text(context, first, others):
        return True
    is_main = "text" in names.split_name(first)
    competitors = names.find_columns(others, names.PAIRED_TEXT + (() if is_main else names.TEXT))
    counts = context.table.count_distinct_with((first,), competitors)
    is_repeated = context.table.count_distinct(first) < len(context.table)
    return any(not is_repeated or counts[c] <= 0.75 * len(context.table) for c in competitors)


def _has_distinguishing_text(context: Context, text: str, others: list[str]) -> bool:
    """Return whether items share `text` and differ in one of `others`, as claims on it do."""
    table = context.table
    key = tuple(names.find_columns(table.columns, names.ITEM)[:1])
    if not (key and others) or table.count_distinct(text) > 0.75 * table.count_distinct(*key):
        return False
    if context.annotator and table.count_distinct(*key) == len(table):
        return False  # The ids are those of votes, so the other column may be a remark.
    varying = context.find_varying_columns(key, others)
    others = [c for c in others if c not in varying and not names.is_vote_summary(c)]
    counts = table.count_distinct_with((text,), others)
    return any(count >= 0.95 * table.count_distinct(*key) for count in counts.values())


def flatten_texts(context: Context, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Convert lists of tokens or turns among `texts` to strings, and return the text columns."""
    profiles = {column: context.table.get_profile(column) for column in texts}
    dialogues = [column for column, profile in profiles.items() if profile.is_dialogue]
    fields: list[str] = []
    for column, profile in profiles.items():
        strings = [element for element in profile.elements if isinstance(element, str)]
        if context.table.schema.is_native:
            pass
        elif dialogues == [column]:
            context.apply_step(FlattenText(column, "dialogue"))
            fields += DIALOGUE_FIELDS
            continue
        elif column in dialogues or (strings and len(strings) == len(profile.elements)):
            has_sentences = not strings or any(" " in element.strip() for element in strings)
            context.apply_step(FlattenText(column, "turns" if has_sentences else "tokens"))
        elif profile.objects or profile.element_keys:
            raise context.table.build_error(
                f"has objects in {column!r}, which can't be read as a text.",
                f"Name the key with a path, such as --text {column}.KEY",
            )
        fields.append(column)
    return tuple(fields)


def split_named_dialogue(context: Context, fields: tuple[str, ...]) -> None:
    """Split the only column of dialogues, if `fields` has `last_turn` and the table does not."""
    if DIALOGUE_FIELDS[-1] in fields and not context.table.has_columns(DIALOGUE_FIELDS[-1]):
        columns = _list_text_candidates(context)
        dialogues = [column for column in columns if context.table.get_profile(column).is_dialogue]
        if len(dialogues) == 1:
            context.apply_step(FlattenText(dialogues[0], "dialogue"))


def build_text_error(context: Context, *advice: str) -> ReadError:
    if prose := list_prose_columns(context):
        return context.table.build_error(
            f"has several columns that could be the text: {format_names(prose)}.",
            *advice,
            *(
                suggest_options("If they are two candidates in no fixed order", pair=pair)
                for pair in names.find_column_pairs(prose)[:1]
            ),
            suggest_options("To read them together, with the judged one last", text=prose[:4]),
            *(suggest_options("To read one", text=column) for column in prose[:8]),
        )
    return context.table.build_error(
        f"has no column that is clearly the text. {context.table.describe_columns()}",
        *advice,
        "Name it with --text COLUMN, or give a file of ids and texts with --texts FILE.",
    )


def find_item(context: Context) -> tuple[str, ...]:
    """Return the columns that appear to hold the items' ids."""
    table = context.table
    if context.options.item:
        return table.require_columns("item", context.options.item)
    if table.schema.item:
        return table.schema.item
    stated = context.find_stated_vote_columns()
    columns = context.list_free_columns() if table.schema.inputs is None else table.schema.inputs
    candidates = [
        column
        for column in names.find_columns((c for c in columns if c not in stated), names.ITEM)
        if table[column].count() and not table.get_profile(column).nested_values
        if not names.has_name(column, ("task", "unit")) or _is_item_level(context, column)
    ]
    depth = _get_item_depth(context)
    return tuple([column for column in candidates if names.get_depth(column) == depth][:1])


def _is_item_level(context: Context, column: str) -> bool:
    """Return False for a column such as `task` that names a kind of task, and not an item."""
    table = context.table
    text_count = table.count_distinct(*context.texts) if context.texts else min(len(table), 3)
    return table.count_distinct(column) * 2 > text_count


def _get_item_depth(context: Context) -> int:
    """Return how many lists enclose an item: as many as its text, or one fewer than its votes."""
    if context.texts:
        return max(map(names.get_depth, context.texts))
    depth = max(map(names.get_depth, context.table.columns), default=0)
    if context.annotator and names.get_depth(context.annotator) < depth:
        inner = [column for column in context.table.columns if names.get_depth(column) == depth]
        if names.find_columns(inner, set(names.ITEM) - {"task"}):
            return depth  # A record per annotator, with a list of the items that they judged.
    return max(depth - 1, 0)


def infer_item_key(context: Context, has_row_per_vote: bool) -> ItemKey:
    table, item, texts = context.table, context.item, context.texts
    is_stated = bool(context.options.item or table.schema.item)
    if item and (is_stated or not (has_row_per_vote and _is_vote_id(context))):
        is_named = not set(item) & set(texts)
        ids = table.schema.item_ids if item == table.schema.item else ()
        key = ItemKey(item, ids or (item if is_named else ()), has_source_ids=is_named)
        if not is_stated and (depth := names.get_depth(item[0])):
            key = _build_nested_key(context, key, depth)
    elif context.exploded_columns and not _is_annotator_outermost(context):
        key = _build_nested_key(context, ItemKey(), _get_item_depth(context))
    elif has_row_per_vote and (texts or context.pair):
        key = ItemKey((*names.find_columns(table.columns, names.CONVERSATION), *texts))
    else:
        return ItemKey()
    key = replace(key, columns=tuple(dict.fromkeys((*key.columns, *context.pair))))
    return replace(key, fills_down=has_row_per_vote and _has_merged_cells(context, key.columns))


def _is_annotator_outermost(context: Context) -> bool:
    return context.annotator is not None and not names.get_depth(context.annotator)


def _build_nested_key(context: Context, key: ItemKey, depth: int) -> ItemKey:
    """Identify an item inside a list by its position, unless its own id is unique."""
    if key.columns and (_is_annotator_outermost(context) or not context.texts):
        return key
    table = context.table
    positions = [f"{c}[#]" for c in context.exploded_columns if names.get_depth(c) < depth]
    columns = (RECORD_NUMBER, *positions)
    if key.columns and table.count_distinct(*key.columns) >= table.count_distinct(*context.texts):
        return key
    return ItemKey(columns, columns)


def _is_vote_id(context: Context) -> bool:
    """Return whether a generic `id` is unique on every row, while annotators share the texts."""
    table, column = context.table, context.item[0]
    if not (context.annotator and context.texts and names.has_name(column, names.GENERIC_ID)):
        return False
    is_unique = table.count_distinct(column) == len(table)
    return is_unique and table.count_distinct(*context.texts) <= 0.75 * len(table)


def _has_merged_cells(context: Context, columns: tuple[str, ...]) -> bool:
    """Return whether each item is named once, on its first row, with blank cells below."""
    hashes = context.table.hash_rows(*columns)
    if not hashes.has_nulls() or hashes[0] is None or hashes.n_unique() - 1 < hashes.count():
        return False
    is_continued = hashes.is_null()
    for text in map(context.table.hash_rows, context.texts):
        if (is_continued & text.is_not_null() & text.ne_missing(text.forward_fill().shift())).any():
            return False
    starts = ~is_continued & is_continued.shift(-1, fill_value=False)
    return starts.sum() >= max(2, hashes.count() / 2)
