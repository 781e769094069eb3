"""The conventional column names for each role, in order of precedence."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath

ITEM = (
    *("item", "item_id", "text_id", "task_id", "comment_id", "tweet_id", "post_id", "doc_id"),
    *("document_id", "sentence_id", "message_id", "example_id", "instance_id", "sample_id"),
    *("pair_id", "unit_id", "rev_id", "record_id", "subject_id"),
    *("subject_ids", "id", "uid", "unit", "task", "idx"),
)
# One of these that is unique on every row of votes identifies the votes, not the items.
GENERIC_ID = ("id", "uid", "idx")
CONVERSATION = ("conv_id", "conversation_id", "dialogue_id", "dialog_id", "thread_id")

_ROLES = ("annotator", "worker", "rater", "coder", "judge", "labeler", "labeller", "reviewer")
ANNOTATOR = (
    *(f"{role}{suffix}" for role in _ROLES for suffix in ("_id", "", "_name")),
    *("completed_by", "annotated_by", "participant", "participant_id", "performer", "moderator"),
)
USER = ("user_id", "user", "username")  # An annotator or the text's author.
ANNOTATOR_LIST = (*(f"{role}{suffix}" for role in _ROLES for suffix in ("s", "_ids")), "users")
PERSON = (*_ROLES, "ann", "anno", "annot", "expert", "turk", "turker")

TEXT = (
    *("text", "comment_text", "tweet_text", "full_text", "sentence", "tweet", "post", "content"),
    *("body", "message", "review", "utterance", "document", "headline", "texts", "comment"),
)
# Fields that belong together, in reading order.
TEXT_SEQUENCES = (
    ("prev_agent", "prev_user", "agent", "user"),
    *((first, "hypothesis") for first in ("premise", "text")),
    *((f"{stem}_1", f"{stem}_2") for stem in ("sentence", "question", "text")),
    *((f"{stem}_a", f"{stem}_b") for stem in ("sentence", "question", "text")),
    *(("context", judged) for judged in ("response", "statement", "reply", "text")),
    ("prompt", "response"),
    ("post", "reply"),
)
# Pairs of names that also have other meanings, so they apply only to a file's only two texts.
EXCLUSIVE_TEXT_PAIRS = (("question", "answer"), ("source", "target"), ("title", "body"))
PAIRED_TEXT = tuple(name for sequence in TEXT_SEQUENCES for name in sequence if name != "text")
ANY_TEXT = TEXT + PAIRED_TEXT

LABEL = ("label", "vote", "annotation", "rating", "answer", "judgment", "judgement", "choice")
LABEL_LIST = tuple(f"{name}s" for name in LABEL)
VOTE_PREFIX = ("label", "vote", "rating", "annotation", "judgment", "judgement")
WEAK_LABEL = ("class", "category", "score", "value")
RATING = ("rating", "score", "stars", "severity", "grade", "likert")
COUNT_AFFIX = ("count", "counts", "n", "num", "votes")
SHARE_AFFIX = ("p", "prob", "share", "pct", "percent", "frac")
TOTAL = (
    *("count", "total", "n", "votes", "n_votes", "num_votes", "total_votes", "n_annotators"),
    *("n_total", "total_count", "num_annotators", "n_raters", "num_raters"),
    *("n_annotations", "num_annotations", "annotation_num", "annotation_count", "panel_size"),
    *("annotator_count", "rater_count", "vote_count", "n_ratings", "num_ratings"),
)
QUESTION = (
    *("question", "question_name", "question_id", "criterion", "aspect", "dimension", "metric"),
)
PARTITION = ("batch", "batch_id", "split", "dataset", "subset", "source", "file", "project")
SYSTEM = ("system", "system_id", "system_name", "model", "model_id", "model_name", "variant")
PAIR_MARKERS = (("a", "b"), ("left", "right"), ("first", "second"), ("1", "2"))
TIMESTAMP = (
    *("updated_at", "modified_at", "submitted_at", "annotated_at", "completed_at", "created_at"),
    *("timestamp", "submit_time", "datetime", "time", "date"),
)

_MODEL_OUTPUT_WORDS = {"model", "pred", "predicted", "prediction", "logits", "llm"}
_MEASURE = re.compile(
    r"(like|retweet|repost|reply|replie|quote|share|view|comment|favou?rite|follower|following"
    r"|friend|impression|bookmark|upvote|downvote|click|word|char|character|token|sentence|line"
    r"|hashtag|mention|url|link|emoji)s?"
)
_VOTE_SUMMARY = re.compile(
    r"(majority|maj|mean|avg|average|median|mode|std|sd|var|variance|sum|total|entropy|final|gold"
    r"|truth|expected|consensus|agg|aggregated?|adjudicated|agreement|confidence|conf|certainty"
    r"|pred|predicted|prediction|comment|note|reason|rationale|explanation|time|date|duration"
    r"|seconds|ms)s?"
)
_VOTE_DESCRIPTION = re.compile(r"(count|prob|probability|id|name|text|str|code|source|type)s?")
_PERSON_ATTRIBUTE = re.compile(
    r"age|gender|sex|race|ethnicity|country|nationality|education|religion|politics|income"
    r"|language|group|team|role|experience|expertise|email|trust"
)
_METADATA = re.compile(
    r"(^|_)(id|ids|idx|index|unnamed|time|timestamp|date|duration|seconds|url|email|gold|majority)"
    r"(_|$)|_(no|at)$|^(split|source|lang|language|batch|status|agreement|notes?|dissensus|)$"
)
_PRIVATE = re.compile(r"(^|_)(e_?mail|ip|ipaddress|address|phone|latitude|longitude)(_|$)")
_TOOL_PREFIX = re.compile(r"^(Input\.|Answer\.|INPUT:|OUTPUT:|text\.)(?=.)")


@lru_cache(2**15)
def normalize_name(name: str) -> str:
    """Return one spelling for `Item ID`, `itemId` and `item_id`, and for `text1` and `text_1`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d_])(?=\d)", "_", name.strip())
    return re.sub(r"[\s_]+|(?<=[^\W\d_])-(?=[^\W\d_])", "_", spaced).strip("_").casefold()


def strip_tool_prefix(column: str) -> str:
    return _TOOL_PREFIX.sub("", column)


@lru_cache(2**15)
def split_name(column: str) -> tuple[str, ...]:
    """Return the lowercase words of a name, without a tool's prefix and punctuation."""
    return tuple(re.findall(r"[^\W_]+", normalize_name(strip_tool_prefix(column)))) or ("",)


def simplify_name(column: str) -> str:
    return normalize_name(strip_tool_prefix(column).replace("[]", ""))


def get_depth(column: str) -> int:
    """Return the number of lists that a column's path enters."""
    return column.count("[]") + column.count("[#]")


@lru_cache(2**15)
def _get_lookup_keys(column: str) -> tuple[str, ...]:
    """Return the whole name, and the last two segments and the last one of a path."""
    segments = column.split(".")[-2:] if " " not in column else [column]
    keys = [column, ".".join(segments)]
    # The `id` of an object, as in `user.id`, is not the row's id.
    if segments[0].endswith("[]") or normalize_name(segments[-1]) not in (*GENERIC_ID, "name"):
        keys.append(segments[-1])
    return tuple("".join(split_name(key)) for key in keys)


@lru_cache(2**8)
def _rank_names(names: tuple[str, ...]) -> dict[str, int]:
    return {name.replace("_", ""): rank for rank, name in reversed(list(enumerate(names)))}


def find_columns(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """Return the columns that have one of `names`, in the order of `names`."""
    ranks = _rank_names(tuple(names))
    matches = {
        column: (ranks[key], position)
        for column in columns
        if not ranks.keys().isdisjoint(_get_lookup_keys(column))
        for position, key in reversed(list(enumerate(_get_lookup_keys(column))))
        if key in ranks
    }
    return sorted(matches, key=matches.__getitem__)


def has_name(column: str, names: Iterable[str]) -> bool:
    return bool(find_columns([column], names))


@lru_cache(2**15)
def is_metadata(column: str) -> bool:
    """Return whether the name marks a column that holds neither a text nor a vote."""
    return bool(_METADATA.search("_".join(split_name(column.rpartition("].")[2])))) or is_private(
        column
    )


@lru_cache(2**15)
def is_private(column: str) -> bool:
    """Return whether the name marks a person's address, which must reach no output."""
    return bool(_PRIVATE.search("_".join(split_name(column))))


def is_measure(column: str) -> bool:
    """Return whether the name counts something other than votes, as `like_count` does."""
    return has_count_affix(column) and any(map(_MEASURE.fullmatch, split_name(column)))


def has_count_affix(column: str) -> bool:
    words = split_name(column)
    return words[0] in COUNT_AFFIX or words[-1] in COUNT_AFFIX


def find_total_columns(columns: Iterable[str], vote_column: str = "") -> list[str]:
    """Find the numbers of votes: `n_annotators`, or `toxic_annotator_count` for `toxic`."""
    prefixed = (f"{''.join(split_name(vote_column))}_{name}" for name in TOTAL if "_" in name)
    return find_columns(columns, (*prefixed, *TOTAL))


def is_total(column: str) -> bool:
    """Return whether the name marks a number of votes, on any question."""
    return has_name(column, TOTAL) or "_".join(split_name(column)[-2:]) in TOTAL


def is_model_output(column: str) -> bool:
    return bool(_MODEL_OUTPUT_WORDS.intersection(split_name(column)))


def is_annotator_id(column: str) -> bool:
    """Return whether the name ends in a role and `id`, as `HashedWorkerId` does."""
    words = split_name(column)
    return len(words) > 1 and words[-1] == "id" and words[-2] in _ROLES


def find_parallel_annotators(columns: Iterable[str], labels: Iterable[str]) -> tuple[str, ...]:
    """Return `rater, second_rater` for `label, second_label`, or nothing if one has no match."""
    by_words = {split_name(column): column for column in columns}
    labels = list(labels)
    for role in map(split_name, ANNOTATOR):
        matches = tuple(
            by_words.get(tuple(w for word in words for w in (role if word in LABEL else [word])))
            for words in map(split_name, labels)
        )
        if all(matches) and not set(matches) & set(labels):
            return tuple(filter(None, matches))
    return ()


@lru_cache(2**15)
def is_person_attribute(column: str) -> bool:
    return any(map(_PERSON_ATTRIBUTE.fullmatch, split_name(column)))


def is_vote_metadata(column: str) -> bool:
    """Return whether the name describes votes or voters, as `label_mean` and `rater_age` do."""
    words = split_name(column)
    describes_person = words[0] in PERSON and is_person_attribute(column)
    return (
        describes_person or is_vote_summary(column) or any(map(_VOTE_DESCRIPTION.fullmatch, words))
    )


def count_conventional_names(cells: Iterable[str]) -> int:
    keys = {"".join(split_name(cell)) for cell in cells if len(cell) < 40}
    return len(find_columns(keys, ITEM + ANNOTATOR + ANY_TEXT + LABEL + LABEL_LIST))


def get_file_stem(source_name: str) -> str:
    suffixes = r"(?i)(\.(csv|tsv|tab|txt|jsonl?|ndjson|parquet|xlsx?|ods|gz|bz2|xz|zst|zip))+$"
    return re.sub(suffixes, "", get_file_name(source_name))


def find_column_pairs(columns: Iterable[str]) -> list[tuple[str, str]]:
    """Return the columns whose names differ only in a position, such as `model_a`, `model_b`."""
    by_words = {split_name(column): column for column in columns}
    return [
        (column, by_words[other])
        for words, column in by_words.items()
        for first, second in PAIR_MARKERS
        if first in words
        and (other := tuple(second if w == first else w for w in words)) in by_words
    ]


def strip_person_words(column: str) -> str:
    """Return `age` for `annotator_age`, `age_annotators` and `votes[].age`."""
    leaf = column.rpartition("].")[2]
    words = [word for word in split_name(leaf) if word.removesuffix("s") not in PERSON]
    return "_".join(words) if 0 < len(words) < len(split_name(leaf)) else leaf


def get_file_name(source_name: str) -> str:
    return PurePath(source_name).name


@lru_cache(2**15)
def is_vote_summary(column: str) -> bool:
    """Return whether the name marks a figure derived from votes, or a remark on them."""
    return any(map(_VOTE_SUMMARY.fullmatch, split_name(column))) or has_name(column, TOTAL)


def format_source_names(source_names: list[str]) -> str:
    shown = list(map(get_file_name, source_names))
    return ", ".join(shown) if len(shown) <= 3 else f"{shown[0]} and {len(shown) - 1} more files"
