"""From labels as they were typed to class indices."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Scale, normalize_class_name
from dissensus.formats.cells import map_distinct_cells, parse_numbers
from dissensus.formats.column_values import is_number, parse_label_key
from dissensus.formats.messages import ReadError, format_names, suggest_options

MAX_CLASSES = 1000
MAX_ORDINAL_CLASSES = 201
EMPTY, DISCARDED = "empty", "discarded by --map"

_MISSING = ("", "nan", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_MISSING_AMONG_NUMBERS = ("na", "n/a", "null", "?", ".", "inf", "-inf")
_RANGE = re.compile(r"([+-]?[\d.]*\d)?\s*\.\.\s*([+-]?\d[\d.]*)?")


@dataclass(frozen=True, eq=False)
class LabelMapping:
    """What each raw label means.

    Attributes:
        frame: `raw_label`, its number of `votes`, and its `class_name` or else its `drop_reason`.
        classes: The classes that got votes, sorted by `sort_classes`.
        unmapped_classes: The classes before any were merged or binned, if they are few.
    """

    frame: pl.DataFrame
    classes: tuple[str, ...]
    unmapped_classes: tuple[str, ...]


def flatten_labels(votes: pl.DataFrame) -> pl.Series:
    """Return every raw label of the votes that are not dropped."""
    labels = votes["label"]
    if votes["drop_reason"].count():
        labels = labels.filter(votes["drop_reason"].is_null())
    return labels if labels.dtype == pl.String else labels.explode()


def are_numbers(classes: Iterable[str]) -> bool:
    return all(is_number(name.strip()) for name in classes)


def sort_classes(classes: Iterable[str]) -> tuple[str, ...]:
    """Sort numbers by value, and words alphabetically with any numbers in them by value."""
    keys = {name: normalize_class_name(name) for name in classes}
    if are_numbers(keys):
        return tuple(sorted(keys, key=lambda name: float(keys[name])))
    return tuple(sorted(keys, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), keys[name])))


def _bin_numbers(rules: Mapping[str, str]) -> pl.Expr:
    """Select the class of the first range that holds each number without a rule of its own."""
    bins: list[pl.Expr] = []
    exact = pl.Series(list(rules), dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    number = parse_numbers("raw_label").fill_nan(None)
    for old, new in rules.items():
        if bounds := _RANGE.fullmatch(old):
            try:
                low, high = float(bounds[1] or "-inf"), float(bounds[2] or "inf")
            except ValueError as error:
                raise InputError(f"Can't parse the range {old!r}.\nWrite it as 1..2.5.") from error
            is_inside = number.is_between(low, high) & ~number.is_in(exact.implode())
            bins.append(pl.when(is_inside).then(pl.lit(new)))
    return pl.coalesce(*bins, pl.lit(None, pl.String))


def build_label_mapping(
    labels: pl.Series, rules: Mapping[str, str], declared: Sequence[str], source_name: str
) -> LabelMapping:
    """Assign each raw label a class. No rule is applied to another rule's result."""
    frame = labels.alias("raw_label").drop_nulls().value_counts(name="votes")
    frame = frame.with_columns(class_name=_bin_numbers(rules))
    unbinned = frame.filter(pl.col("class_name").is_null())["raw_label"]
    if len(unbinned) > 5 * MAX_CLASSES:
        raise build_class_limit_error(unbinned, source_name)
    is_small = len(frame) <= MAX_ORDINAL_CLASSES
    keys = {raw: parse_label_key(raw) for raw in (frame["raw_label"] if is_small else unbinned)}
    keys |= {name: normalize_class_name(name) for name in declared if name in keys}
    exact_rules = {parse_label_key(old): new for old, new in rules.items()}
    missing = _find_missing_keys(keys) - {*map(normalize_class_name, declared), *exact_rules}
    class_names = {
        raw: exact_rules.get(key, key if is_number(key) else " ".join(raw.split()))
        for raw in unbinned
        if (key := keys[raw]) not in missing
    }
    mapped = pl.col("raw_label").replace_strict(class_names, default=None, return_dtype=pl.String)
    name = pl.coalesce("class_name", mapped) if class_names else pl.col("class_name")
    reason = pl.when(name.is_null()).then(pl.lit(EMPTY)).when(name == "").then(pl.lit(DISCARDED))
    frame = frame.with_columns(class_name=name.replace("", None), drop_reason=reason)
    totals = frame.drop_nulls("class_name").group_by("class_name").agg(pl.col("votes").sum())
    vote_counts = Counter(dict(totals.iter_rows()))
    # The most frequent spelling names the class, in any row order.
    by_frequency = sorted(vote_counts, key=lambda name: (-vote_counts[name], name), reverse=True)
    spellings = {normalize_class_name(name): name for name in by_frequency}
    unmapped_classes = sort_classes(set(keys.values()) - missing) if is_small else ()
    return LabelMapping(frame, sort_classes(spellings.values()), unmapped_classes)


def _find_missing_keys(keys_by_label: Mapping[str, str]) -> set[str]:
    """Return the spellings of a missing vote. `None` is never one."""
    keys = set(keys_by_label.values())
    missing = set(_MISSING) if "+" in keys else {*_MISSING, "-"}
    others = keys - missing - set(_MISSING_AMONG_NUMBERS)
    if others and (are_numbers(others) or others <= {"true", "false"}):
        missing |= set(_MISSING_AMONG_NUMBERS)
    # R writes NA for a missing value, but beside EU and SA it is a code.
    if "NA" in keys_by_label and not all(len(key) == 2 for key in others):
        missing.add("na")
    return missing


def build_class_limit_error(labels: pl.Series, source_name: str) -> InputError:
    ratings = labels.alias("label").to_frame().select(parse_numbers("label").fill_nan(None))[:, 0]
    if ratings.count() * 2 < len(labels):
        return InputError(
            f"{source_name} has {len(labels):,} different votes, such as "
            f"{format_names(labels.head(3))}, and a scale can have {MAX_CLASSES:,} classes.\n"
            "Check that --label names the votes."
        )
    low, high = (f"{ratings.quantile(share):.3g}" for share in (1 / 3, 2 / 3))
    rules = [f"..{low}=low", f"{low}..{high}=middle", f"{high}..=high"]
    return ReadError(
        f"{source_name} has {len(labels):,} different ratings, and a scale can have "
        f"{MAX_ORDINAL_CLASSES} steps.",
        suggest_options("Bin them into ranges, for example", map=rules),
    )


def encode_labels(votes: pl.DataFrame, scale: Scale, mapping: LabelMapping) -> pl.DataFrame:
    """Replace `label` by indices into `scale`, and drop the votes that have none."""
    class_to_index = {normalize_class_name(name): i for i, name in enumerate(scale.classes)}
    raw_labels, class_names = mapping.frame["raw_label"], mapping.frame["class_name"]
    indices = map_distinct_cells(
        class_names, lambda name: class_to_index.get(normalize_class_name(name)), pl.UInt16
    )

    def encode(label: pl.Expr) -> pl.Expr:
        return label.replace_strict(raw_labels, indices, default=None, return_dtype=pl.UInt16)

    label = pl.col("label")
    first = label if votes["label"].dtype == pl.String else label.list.first()
    if scale.kind == "multilabel":
        encoded = pl.concat_list(label).list.eval(encode(pl.element()))
        votes = votes.with_columns(encoded=encoded.list.drop_nulls().list.unique().list.sort())
        # An empty list is a vote for no label, but a blank cell is not a vote.
        is_blank = first.is_in(raw_labels.filter(mapping.frame["drop_reason"] == EMPTY).implode())
        is_dropped = label.is_null() | (is_blank & (pl.col("encoded").list.len() == 0))
    else:
        votes = votes.with_columns(encoded=encode(first))
        is_dropped = pl.col("encoded").is_null()
    if votes.select(is_dropped.any()).item():
        discarded = raw_labels.filter(mapping.frame["drop_reason"] == DISCARDED)
        is_discarded = first.is_in(discarded.implode())
        cause = pl.when(is_discarded).then(pl.lit(DISCARDED)).otherwise(pl.lit(EMPTY))
        reason = pl.when(is_dropped).then(cause).cast(pl.Categorical)
        votes = votes.with_columns(drop_reason=pl.coalesce("drop_reason", reason))
    return votes.with_columns(label="encoded").drop("encoded")
