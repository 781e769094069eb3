"""The scale of the votes: its kind, and its classes in order."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Scale, ScaleKind, normalize_class_name
from dissensus.formats import column_names as names
from dissensus.formats.cells import parse_numbers
from dissensus.formats.inference import class_checks
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing import labels as labeling
from dissensus.formats.parsing.labels import LabelMapping, are_numbers, sort_classes


@dataclass(frozen=True)
class ScaleEvidence:
    """What is known of the scale, apart from the options and the votes.

    Attributes:
        declared: What the sources declare, before any map.
        expected: The scale of the model that the votes are read for.
        is_rating: Whether the column's name says that it holds ratings.
        is_exact: Whether `declared` is complete, as in a file that Dissensus wrote.
    """

    source_name: str
    declared: Scale | None = None
    expected: Scale | None = None
    is_rating: bool = False
    is_exact: bool = False


def infer_scale(
    votes: pl.DataFrame, options: ReadOptions, evidence: ScaleEvidence
) -> tuple[Scale, LabelMapping]:
    name, expected = evidence.source_name, evidence.expected
    offered = evidence.declared.classes if evidence.declared else ()
    declared = (*options.classes, *offered, *(expected.classes if expected else ()))
    mapping = labeling.build_label_mapping(
        labeling.flatten_labels(votes), options.map, declared, name
    )
    offered = _apply_map(offered, options.map, name)
    kind = _infer_kind(
        votes,
        options,
        evidence,
        _extend_classes(options.classes or offered, mapping.classes),
        mapping,
    )
    if options.classes:
        _check_declared(mapping.classes, options.classes, name)
        return _build_scale(kind, options.classes, name), mapping
    known = expected.classes if expected else offered
    if not evidence.is_exact:
        class_checks.check_spellings(
            mapping, (*known, *options.map, *options.map.values()), options, name
        )
    if options.map and not known and not are_numbers(mapping.classes):
        known = _order_by_map(options.map, mapping, kind)
    classes = _extend_classes(known, mapping.classes)
    is_numbered = all(label[0].isdigit() for label in classes)  # As in "1 - poor", "2 - fair".
    if kind == "ordinal" and are_numbers(classes):
        if not evidence.is_exact and set(classes) != set(known):
            class_checks.check_missing_codes(classes, name)
        if not (evidence.is_exact or expected):
            classes = _fill_unused_steps(sort_classes(classes))
    elif kind == "ordinal" and not known and len(classes) > 2 and not is_numbered:
        order = class_checks.order_graded_words(classes)
        raise ReadError(
            f"{name} has the classes {format_names(classes)}, whose order is unknown.",
            "Give them from lowest to highest with --classes.",
            *[suggest_options("For example", classes=class_checks.join_classes(order))]
            * bool(order),
        )
    scale = _build_scale(kind, classes, name)
    is_declared = (
        evidence.declared
        and (evidence.declared.kind != "nominal" or not are_numbers(classes))
        and evidence.declared.classes
    )
    if not (options.scale or options.map or expected or evidence.is_exact or is_declared):
        is_rating = evidence.is_rating or (
            evidence.declared is not None and evidence.declared.kind == "ordinal"
        )
        class_checks.check_kind(votes, scale, mapping, is_rating, name)
    return scale, mapping


def _build_scale(kind: ScaleKind, classes: tuple[str, ...], source_name: str) -> Scale:
    if len(classes) > (labeling.MAX_ORDINAL_CLASSES if kind == "ordinal" else labeling.MAX_CLASSES):
        raise labeling.build_class_limit_error(pl.Series(classes), source_name)
    return Scale(kind, classes)


def _check_declared(classes: Sequence[str], declared: Sequence[str], source_name: str) -> None:
    keys = set(map(normalize_class_name, declared))
    if unknown := [name for name in classes if normalize_class_name(name) not in keys]:
        raise InputError(
            f"{source_name} has votes for {format_names(unknown)}, but the declared classes are "
            f"{format_names(declared)}.\nAdd it to --classes, merge it with --map OLD=NEW, "
            "or discard those votes with --map OLD=."
        )


def _extend_classes(known: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Return the `known` classes in their order and spelling, followed by the other `classes`."""
    keys = set(map(normalize_class_name, known))
    extra = [name for name in classes if normalize_class_name(name) not in keys]
    combined = (*known, *extra)
    return sort_classes(combined) if extra and are_numbers(combined) else combined


def _apply_map(classes: Sequence[str], rules: Mapping[str, str], name: str) -> tuple[str, ...]:
    """Map declared classes, keeping each result at the position of its first source."""
    if not (classes and rules):
        return tuple(classes)
    frame = labeling.build_label_mapping(pl.Series(classes), rules, classes, name).frame
    mapped = filter(None, map(dict(frame.select("raw_label", "class_name").rows()).get, classes))
    distinct = tuple({normalize_class_name(name): name for name in mapped}.values())
    return sort_classes(distinct) if are_numbers(distinct) else distinct


def _order_by_map(
    rules: Mapping[str, str], mapping: LabelMapping, kind: ScaleKind
) -> tuple[str, ...]:
    """Order bins by the numbers in them, and other ordinal classes by the rules' order."""
    values = mapping.frame.drop_nulls("class_name").select(
        "class_name", value=parse_numbers("raw_label")
    )
    targets = tuple({normalize_class_name(new): new for new in rules.values() if new}.values())
    if values["value"].has_nulls():
        return targets if kind == "ordinal" else ()
    ordered = values.sort("value", "class_name")["class_name"].unique(maintain_order=True)
    by_value = tuple({normalize_class_name(name): name for name in ordered}.values())
    return targets if len(_extend_classes(by_value, targets)) > len(by_value) else by_value


def _infer_kind(
    votes: pl.DataFrame,
    options: ReadOptions,
    evidence: ScaleEvidence,
    classes: Sequence[str],
    mapping: LabelMapping,
) -> ScaleKind:
    if votes["label"].dtype != pl.String:
        several = votes.filter(pl.col("drop_reason").is_null(), pl.col("label").list.len() > 1)
        if len(several) and options.scale not in (None, "multilabel"):
            raise InputError(
                f"{evidence.source_name} has votes for several labels, such as "
                f"{format_names(several['label'][0])}.\nUse --scale multilabel."
            )
        if len(several):
            return "multilabel"
    if options.scale:
        return options.scale
    known = evidence.expected or evidence.declared
    if known and (evidence.expected or evidence.is_exact or known.kind == "multilabel"):
        return known.kind
    if len(classes) < 3:
        return "nominal"
    is_binned = any(".." in old for old in options.map)
    is_merged = bool(options.map) and _are_ratings(mapping.unmapped_classes, evidence.is_rating)
    if (known and known.kind == "ordinal") or is_binned or is_merged:
        return "ordinal"
    return "ordinal" if _are_ratings(classes, evidence.is_rating) else "nominal"


def _are_ratings(classes: Sequence[str], is_rating: bool) -> bool:
    """Three or more numbers are ratings, unless they count from 0 as class codes do."""
    if len(classes) < 3 or not are_numbers(classes):
        return False
    return is_rating or sorted(map(float, classes)) != list(range(len(classes)))


def _fill_unused_steps(classes: tuple[str, ...]) -> tuple[str, ...]:
    """Add the steps between whole-number ratings that nobody chose."""
    keys = [normalize_class_name(name) for name in classes]
    if not keys or not all(re.fullmatch(r"-?\d+", key) for key in keys):
        return classes
    values = sorted(map(int, keys))
    step = math.gcd(*(value - values[0] for value in values))
    steps = range(values[0], values[-1] + 1, step if step >= 5 else 1)
    return tuple(map(str, steps)) if len(steps) <= labeling.MAX_ORDINAL_CLASSES else classes


def find_pair_classes(classes: Sequence[str], pair: Sequence[str], name: str) -> tuple[str, ...]:
    """Order the classes of `--pair` as first wins, second wins, and then any tie."""
    words = {label: set(names.split_name(label)) for label in classes}
    for markers in names.PAIR_MARKERS:
        first, second = (
            [label for label in classes if marker in words[label]] for marker in markers
        )
        if len(first) == len(second) == 1 and first != second:
            return (*first, *second, *(label for label in classes if label not in first + second))
    if set(pair) & set(classes):
        return (*pair, *(label for label in classes if label not in pair))
    raise InputError(
        f"{name} has the classes {format_names(classes)}.\nFor --pair, list them with --classes: "
        "first wins, second wins, then any tie."
    )
