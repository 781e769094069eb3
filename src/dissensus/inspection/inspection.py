"""The `inspect` function and its result."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from dissensus.agreement.vote_arrays import VoteArrays
from dissensus.core.errors import InputError
from dissensus.corpus import Corpus
from dissensus.corpus.groups import assign_nested_groups
from dissensus.inspection.annotators import build_annotator_table, compute_annotator_biases
from dissensus.inspection.coefficients import AgreementFigures
from dissensus.inspection.groups import build_group_table
from dissensus.inspection.item_agreement import ItemAgreement, compute_whole_vote_agreement
from dissensus.inspection.items import build_item_table
from dissensus.inspection.position_bias import measure_position_bias
from dissensus.inspection.slices import slice_agreement
from dissensus.inspection.summary import format_summary
from dissensus.metrics.slices import Slicing


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(AgreementFigures):
    """How the annotators of a corpus agree. A figure that is undefined is None.

    Attributes:
        items, votes, annotators: How many there are.
        classes, scale: The classes in order, and the kind of scale.
        dropped: The votes left out on reading, for each reason.
        class_shares: Each class's share of all votes.
        alpha, alpha_interval: Krippendorff's alpha at the scale's level, and its 95% interval.
        alpha_by_label: Each label's alpha, on a multi-label scale.
        fleiss_kappa, gwet_ac1, raw_agreement: These count only exact matches on any scale.
        whole_vote_agreement: On a multi-label scale, how often two votes have the same labels.
        unanimous, split, tied, single_vote: Numbers of items, which add up to `items`.
        position_bias: For votes on pairs, see `measure_position_bias`.
        notes: Why any figure is missing.
        annotator_table: One row per annotator, most severe verdict first.
        group_table: A row for each group of annotators who share an attribute's value.
        slicing: With `slice_by`, the figures of each slice, and which slices differ.
    """

    annotators: int
    classes: list[str]
    scale: str
    dropped: dict[str, int]
    whole_vote_agreement: float | None
    position_bias: dict[str, Any] | None
    notes: list[str]
    annotator_table: pl.DataFrame
    group_table: pl.DataFrame
    slicing: Slicing[AgreementFigures] | None
    _arrays: VoteArrays

    @cached_property
    def item_table(self) -> pl.DataFrame:
        """One row per item: vote shares, majority label and Dawid-Skene estimate."""
        return build_item_table(self._arrays)

    @cached_property
    def item_agreement(self) -> ItemAgreement:
        """Which items are contested, and which votes dissent."""
        return ItemAgreement.from_arrays(self._arrays)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the items' rows, as JSON values."""
        return super().to_dict() | {
            "annotators": self.annotators,
            "classes": self.classes,
            "scale": self.scale,
            "dropped": self.dropped,
            "whole_vote_agreement": self.whole_vote_agreement,
            "position_bias": self.position_bias,
            "notes": self.notes,
            "annotator_table": self.annotator_table.to_dicts(),
            "group_table": self.group_table.to_dicts(),
            **(self.slicing.to_dict() if self.slicing else {}),
        }

    def __repr__(self) -> str:
        return format_summary(self.to_dict()) + (f"\n\n{self.slicing}" if self.slicing else "")


def inspect(source: Any, *, slice_by: str | None = None, **reading: Any) -> Inspection:
    """Measure how the annotators of a corpus agree.

    Args:
        source: A `Corpus`, or a path or table to read.
        slice_by: A per-item column, or `@file`, whose values divide the items into slices.
        **reading: Options of `read`, for a path or table.

    Returns:
        The coefficients, and tables of the annotators, groups and items.

    Example:
        >>> votes = {"item": [1, 1, 2, 2], "annotator": list("abab"), "label": list("xxyy")}
        >>> inspect(pl.DataFrame(votes)).alpha
        1.0
    """
    if not isinstance(source, Corpus):
        from dissensus.formats import read
        from dissensus.formats.options import request_attribute

        return inspect(read(source, **request_attribute(reading, slice_by)), slice_by=slice_by)
    if reading:
        raise InputError(
            f"A corpus is already read, so {', '.join(reading)} can't apply to it.\n"
            "Pass the options to dissensus.read, or give inspect the file or table."
        )
    arrays, scale = VoteArrays.from_corpus(source), source.scale
    compared = arrays.select_comparable_votes()
    biases = compute_annotator_biases(compared)
    duplicate_groups = groups = None
    # A text that every item has, such as the question about an image, identifies no item.
    has_texts = bool(source.items.fields) and source.items.texts.n_unique() > 1
    if has_texts or source.items.split_groups is not None:
        items = source.items if has_texts else replace(source.items, texts=pl.DataFrame())
        duplicate_groups, groups = assign_nested_groups(items)
    figures = AgreementFigures.from_counts(arrays.counts, scale, groups)
    return Inspection(
        **vars(figures),
        annotators=len(arrays.names),
        classes=list(scale.classes),
        scale=scale.kind,
        dropped=dict(source.dropped),
        whole_vote_agreement=compute_whole_vote_agreement(source.votes)
        if scale.kind == "multilabel"
        else None,
        position_bias=measure_position_bias(source),
        notes=_build_notes(figures, has_annotators=not arrays.names.is_empty()),
        slicing=slice_agreement(source.items, arrays.counts, scale, slice_by) if slice_by else None,
        annotator_table=build_annotator_table(
            compared, arrays.vote_index.annotator_vote_counts, biases, duplicate_groups
        ),
        group_table=build_group_table(arrays, source.annotators, biases),
        _arrays=arrays,
    )


def _build_notes(figures: AgreementFigures, *, has_annotators: bool) -> list[str]:
    notes = []
    if figures.single_vote == figures.items:
        notes.append("Agreement is undefined: no item has more than one vote.")
    elif figures.alpha is None:
        where = " on an item with two or more votes" if figures.single_vote else ""
        notes.append(
            f"Alpha and kappa are undefined: every vote{where} is the same, "
            "so there is no disagreement to expect by chance."
        )
    elif figures.alpha_interval is None:
        notes.append(
            "Alpha's interval is unknown: it requires 10 independent items with two or more votes."
        )
    undefined = [name for name, alpha in (figures.alpha_by_label or {}).items() if alpha is None]
    if undefined and figures.alpha is not None:
        labels = ", ".join(map(repr, undefined))
        notes.append(f"Alpha and kappa leave out the labels whose votes never vary: {labels}.")
    if not has_annotators:
        notes.append("The votes have no annotator ids, so annotators can't be compared.")
    return notes
