"""A model's results on the votes of each group of annotators, and on each group of items."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Corpus, Question
from dissensus.corpus.annotator_groups import iterate_annotator_groups
from dissensus.evaluation.item_predictions import ItemPredictions
from dissensus.metrics import cross_entropy

_MIN_ITEMS, _MAX_ITEM_GROUPS, _MAX_VALUE_LENGTH = 10, 12, 30


@dataclass(frozen=True, eq=False)
class GroupResult:
    """The predictions from the text alone, scored on one group's votes.

    Attributes:
        kind: `Annotators` or `Items`.
        rows: The items that have votes of the group.
        constant: The cross-entropy of the training mean.
        error_rate: The mean share of an item's votes that are against the predicted label.
        has_highest_error: Whether `error_rate` is above that of the attribute's other groups.
    """

    kind: str
    attribute: str
    group: str
    rows: Ints
    cross_entropy: float
    constant: float
    error_rate: float
    has_highest_error: bool = False


def score_groups(corpus: Corpus, predictions: ItemPredictions, mean: Floats) -> list[GroupResult]:
    """Score each group that has 10 of the predicted items. `mean` holds the training shares."""
    results, predicted = [], predictions.text_only
    for kind, attribute, group, is_selected in _iterate_group_votes(corpus):
        question = Question(corpus.scale, corpus.votes.filter(is_selected))
        counts = question.count_votes(len(corpus))[predictions.rows]
        rows = np.flatnonzero(counts.any(axis=(1, 2)))
        if len(rows) < _MIN_ITEMS:
            continue
        true = counts[rows] / counts[rows].sum(axis=-1, keepdims=True)
        results.append(
            GroupResult(
                kind,
                attribute,
                group,
                predictions.rows[rows],
                float(cross_entropy(predicted.shares[rows], true).mean()),
                float(cross_entropy(mean[None], true).mean()),
                float(1 - np.take_along_axis(true, predicted.labels[rows, :, None], -1).mean()),
            )
        )
    return [replace(r, has_highest_error=_has_highest_error(r, results)) for r in results]


def _has_highest_error(result: GroupResult, results: list[GroupResult]) -> bool:
    key = result.kind, result.attribute
    others = [r.error_rate for r in results if r is not result and (r.kind, r.attribute) == key]
    return bool(others) and result.error_rate > max(others)


def _iterate_group_votes(corpus: Corpus) -> Iterator[tuple[str, str, str, Bools]]:
    """Yield the kind, attribute, name and mask of the votes of each group."""
    voters = corpus.votes["annotator"]
    names = voters.drop_nulls().unique()
    for attribute, group, is_member in iterate_annotator_groups(names, corpus.annotators):
        is_selected = voters.is_in(names.filter(is_member).implode()).fill_null(False)
        yield "Annotators", attribute, group, is_selected.to_numpy()
    row_ids = pl.int_range(len(corpus), eager=True).cast(pl.String)
    for column in pl.DataFrame(corpus.items.attributes).iter_columns():
        values = column.cast(pl.String).drop_nulls().unique()
        is_short = (values.str.len_chars() <= _MAX_VALUE_LENGTH).all()
        if 1 < len(values) <= _MAX_ITEM_GROUPS and is_short:
            # Items are grouped as annotators are, since a column can identify their authors.
            table = pl.DataFrame({column.name: column, "annotator": row_ids})
            for attribute, group, is_member in iterate_annotator_groups(row_ids, table):
                yield "Items", attribute, group, is_member[corpus.votes["item"].to_numpy()]
