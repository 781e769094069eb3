"""Classes that may be missing votes or misspellings, and scales that the votes contradict."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.corpus import Scale, normalize_class_name
from dissensus.formats.column_values import is_number
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.labels import EMPTY, LabelMapping, are_numbers, encode_labels

_MISSING_CODE = re.compile(r"-?(9+|9+[5-8]|66+|77+|88+)|-[78]")
_POSSIBLY_MISSING = ("n/a", "null", "?", "\\n")
_POLARITIES = {
    -2: "never terrible awful none",
    -1: "disagree bad poor low negative unlikely dissatisfied rarely seldom",
    0: "neutral neither undecided fair medium moderate average sometimes okay ok mixed",
    1: "agree good high positive likely satisfied often usually",
    2: "always excellent great",
}
_POLARITY_BY_WORD = {word: value for value, words in _POLARITIES.items() for word in words.split()}
_INTENSITIES = {"extremely": 1.8, "completely": 1.8, "strongly": 1.6, "very": 1.5, "quite": 0.9}
_INTENSITIES |= {"moderately": 0.7, "somewhat": 0.6, "slightly": 0.4, "mildly": 0.4}
_MAX_TESTED_VOTES = 50_000
_MAX_TESTED_CLASSES = 30
_MIN_DISAGREEING_ITEMS = 20
_MIN_KAPPA = 0.2
_MIN_Z_SCORE = 3.0
_ORDINAL_DISTANCE_RATIO = 0.8


def join_classes(classes: Sequence[str]) -> list[str]:
    """Return the values of `--classes`, which is repeated only if a name has a comma."""
    return list(classes) if any("," in name for name in classes) else [",".join(classes)]


def check_spellings(
    mapping: LabelMapping, known: Sequence[str], options: ReadOptions, source_name: str
) -> None:
    """Stop at a class that may be a missing vote or another class, unless it is `known`."""
    frame, known_keys = mapping.frame, set(map(normalize_class_name, known))
    dashes = frame.filter(pl.col("raw_label").str.strip_chars() == "-", drop_reason=EMPTY)
    if (dash_count := dashes["votes"].sum()) * 3 >= max(frame["votes"].sum(), 6):
        raise ReadError(
            f"{source_name} has '-' as {dash_count:,} of its {frame['votes'].sum():,} votes.",
            suggest_options("If that is a class", map="-=none"),
            suggest_options("If that is no vote", map="-="),
        )
    classes = mapping.classes
    new = [name for name in classes if normalize_class_name(name) not in known_keys]
    words = [name for name in classes if not is_number(name)]
    suspects = [name for name in new if name.casefold() in _POSSIBLY_MISSING]
    if (
        not suspects
        and len(words) * 2 <= len(classes) - len(words)
        and options.scale in (None, "ordinal")
    ):
        suspects = [name for name in new if name in words]
    if suspects and len(classes) > len(suspects):
        raise ReadError(
            f"{source_name} has votes for {format_names(suspects)} beside "
            f"{format_names(name for name in classes if name not in suspects)}.",
            suggest_options("If they are no votes", map=[f"{name}=" for name in suspects]),
            suggest_options("If they are classes", map=[f"{name}={name}" for name in suspects]),
        )
    totals = frame.drop_nulls("class_name").group_by("class_name").agg(pl.col("votes").sum())
    vote_counts, common = dict(totals.iter_rows()), dict[str, str]()
    for name in sorted(words, key=lambda name: (name in new, -vote_counts.get(name, 0))):
        other = common.setdefault(_remove_punctuation(name) or name, name)
        if other != name and name in new:
            raise ReadError(
                f"{source_name} has votes for both {other!r} and {name!r}.",
                suggest_options("If they are one class", map=f"{name}={other}"),
                suggest_options("If they are two", map=f"{name}={name}"),
            )


def _remove_punctuation(name: str) -> str:
    key = unicodedata.normalize("NFKC", name).casefold().strip(" .,;:!'\"`‘’“”。")
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])|[\u200b-\u200f\ufeff\ufe0f'’]", "", key)


def check_missing_codes(classes: Sequence[str], source_name: str) -> None:
    """Stop at numbers such as 99 and -9 far outside a short scale, as codes for no answer are."""
    values = {name: float(name) for name in classes}
    steps = sorted(values[name] for name in classes if not _MISSING_CODE.fullmatch(name))
    if len(steps) < 2 or (span := steps[-1] - steps[0]) > 10 or steps[-1] > 10:
        return
    low, high = steps[0] - (4 if steps[0] >= 0 else max(4, span)), steps[-1] + max(4, span)
    if steps[0] == -1 and steps[1] == 1 and steps[-1] >= 4:  # A scale from -1 would use its 0.
        low, high = 0, 11
    if codes := [name for name in classes if not low < values[name] < high]:
        raise ReadError(
            f"{source_name} has votes for {format_names(codes)} beside the ratings "
            f"{format_names(name for name in classes if name not in codes)}.",
            suggest_options("If that is a code for no answer", map=[f"{c}=" for c in codes]),
            suggest_options("If they are all ratings", classes=join_classes(classes)),
            suggest_options("If the numbers only name classes", scale="nominal"),
        )


def order_graded_words(classes: Sequence[str]) -> list[str]:
    """Order English words of degree, such as `Agree` and `Strongly agree`. Empty if unknown."""
    scores = {}
    for name in classes:
        words = re.findall(r"\w+", name.casefold())
        intensity = next((_INTENSITIES[word] for word in words if word in _INTENSITIES), 1.0)
        polarity = next((_POLARITY_BY_WORD[word] for word in words if word in _POLARITY_BY_WORD), 1)
        scores[name] = (-1 if "not" in words else 1) * polarity * intensity
    return sorted(scores, key=scores.__getitem__) if len({*scores.values()}) == len(classes) else []


def check_kind(
    votes: pl.DataFrame, scale: Scale, mapping: LabelMapping, is_rating: bool, source_name: str
) -> None:
    """Stop if the classes' names, or the pattern of disagreement, contradict the default kind."""
    classes = scale.classes
    if scale.kind == "multilabel" or not 2 < len(classes) <= _MAX_TESTED_CLASSES:
        return
    order: Sequence[str] = ()
    if not are_numbers(classes):
        is_graded = any(set(name.casefold().split()) & set(_INTENSITIES) for name in classes)
        is_numbered = all(re.match(r"\d+\b", name) for name in classes)
        order = classes if is_numbered else order_graded_words(classes)
        if scale.kind == "ordinal" or not (is_graded or (order and (is_rating or is_numbered))):
            return
        finding = "whose names suggest an order"
    else:
        is_ordinal = None if is_rating else _infer_ordinality(votes, scale, mapping)
        if is_ordinal in (None, scale.kind == "ordinal"):
            return
        pattern = "mostly" if is_ordinal else "no more often"
        finding = f"and annotators who disagree {pattern} choose neighbouring numbers"
    raise ReadError(
        f"{source_name} has the classes {format_names(classes)}, {finding}.",
        suggest_options(
            "If they are ordered", scale="ordinal", classes=join_classes(order) if order else ()
        ),
        suggest_options("If they are not", scale="nominal"),
    )


def _infer_ordinality(votes: pl.DataFrame, scale: Scale, mapping: LabelMapping) -> bool | None:
    """Compare the distance between disagreeing votes with that between independent ones.

    Returns:
        True if it is significantly below `_ORDINAL_DISTANCE_RATIO` times the independent distance
        or False if significantly above, with agreement beyond chance. Otherwise None.
    """
    step = 1 + len(votes) // _MAX_TESTED_VOTES
    sample = encode_labels(votes.filter(pl.col("item") % step == 0), scale, mapping)
    sample = sample.filter(pl.col("drop_reason").is_null())
    _, items = np.unique(sample["item"].to_numpy(), return_inverse=True)
    counts = np.zeros((len(items) and items.max() + 1, len(scale.classes)))
    np.add.at(counts, (items, sample["label"].to_numpy()), 1)
    sizes = counts.sum(axis=1)
    disagreeing_pairs = sizes**2 - (counts**2).sum(axis=1)
    if np.count_nonzero(disagreeing_pairs) < _MIN_DISAGREEING_ITEMS:
        return None
    shares = counts.sum(axis=0) / sizes.sum()
    expected_disagreement = 1 - shares @ shares
    kappa = 1 - disagreeing_pairs.sum() / (sizes * (sizes - 1)).sum() / expected_disagreement
    ranks = np.arange(len(shares))
    distances = np.abs(ranks[:, None] - ranks) - 1.0 + np.eye(len(ranks))  # 0 between neighbours.
    expected = shares @ distances @ shares / expected_disagreement
    is_split = disagreeing_pairs > 0
    observed = ((counts @ distances) * counts).sum(axis=1)[is_split] / disagreeing_pairs[is_split]
    margin = _MIN_Z_SCORE * observed.std() / np.sqrt(len(observed))
    if expected <= 0 or abs(observed.mean() - _ORDINAL_DISTANCE_RATIO * expected) < margin / 3:
        return None
    if observed.mean() + margin < expected and observed.mean() < _ORDINAL_DISTANCE_RATIO * expected:
        return True
    return (
        False
        if kappa > _MIN_KAPPA and observed.mean() > _ORDINAL_DISTANCE_RATIO * expected
        else None
    )
