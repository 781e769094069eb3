"""Applying the columns that a model remembers, where a later file has them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from dissensus.corpus import normalize_class_name
from dissensus.corpus.reading import ColumnHints, Reading
from dissensus.formats import column_names as names
from dissensus.formats.column_values import parse_label_key
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.layout import LayoutDetector
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.labels import MAX_CLASSES


def get_adapter_options(options: ReadOptions, hints: ColumnHints) -> ReadOptions:
    """Add the remembered answer columns of a tool, which can change how its adapter reshapes."""
    if options.selects_votes:
        return options
    label, counts = (
        tuple(column for column in columns if names.strip_tool_prefix(column) != column)
        for columns in (hints.label, hints.counts)
    )
    return replace(options, label=label, counts=counts)


def list_hinted_paths(options: ReadOptions, hints: ColumnHints) -> list[str]:
    votes = () if options.selects_votes or hints.is_inferred else (*hints.label, *hints.counts)
    annotator = () if options.annotator else filter(None, [hints.annotator])
    texts = options.text or hints.text
    return [*(options.item or hints.item), *texts, *annotator, *votes, *hints.features]


def _find_all(context: Context, hinted: tuple[str, ...]) -> tuple[str, ...]:
    columns = tuple(map(context.table.find_column, hinted))
    return tuple(filter(None, columns)) if all(columns) else ()


def apply_role_hints(context: Context, reading: Reading) -> None:
    options, hints, scale = context.options, reading.hints, reading.task.scale
    if features := [name for name in hints.features if context.table.find_column(name)]:
        attributes = tuple(dict.fromkeys([*options.attributes, *features]))
        context.options = options = replace(options, attributes=attributes)
    if context.table.schema.is_native:
        return
    annotator = _find_all(context, (hints.annotator,) if hints.annotator else ())
    # Classes that contain a separator are not lists of labels.
    has_separators = scale and any(re.search("[,;|#/+&]", name) for name in scale.classes)
    context.options = replace(
        options,
        item=options.item or _find_all(context, hints.item),
        text=options.text or (_find_all(context, hints.text) if options.texts is None else ()),
        annotator=options.annotator or next(iter(annotator), None),
        pair=options.pair or _find_all(context, hints.pair),
        scale=options.scale or (scale.kind if scale and has_separators else None),
    )


def apply_vote_hints(context: Context, reading: Reading, includes_inferred: bool = False) -> bool:
    """Apply the remembered vote columns, and return whether the table has them."""
    options, hints = context.options, reading.hints
    if options.selects_votes or context.table.schema.is_native:
        return False
    # A column that was read only because it is called `label` may be a majority in this file.
    if hints.is_inferred and names.find_columns(hints.label, names.LABEL) and not includes_inferred:
        return False
    label = _find_all(context, hints.resolve_label(context.table.columns))
    counts = _find_all(context, hints.counts)
    if not (label or counts):
        return False
    options = replace(options, label=label, counts=counts)
    for group in LayoutDetector(context).all_groups if len(label) > 1 else ():
        if group.is_numbered and set(label) < set(group.columns):  # It has more annotators.
            options = replace(options, label=group.columns)
    if reading.task.scale and reading.task.scale.kind == "multilabel":
        options = replace(options, scale=options.scale or "multilabel")
    context.options = options
    return True


def get_saved_map(
    labels: pl.Series, columns: tuple[str, ...], reading: Reading
) -> Mapping[str, str]:
    """Return the remembered map, unless these `labels`, read from `columns`, are already mapped."""
    task, hints = reading.task, reading.hints
    if not task.map or task.scale is None or labels.n_unique() > MAX_CLASSES:
        return task.map
    keys = set(map(parse_label_key, labels.drop_nulls().unique())) - {"", "nan"}
    if not keys <= set(map(normalize_class_name, task.scale.classes)):
        return task.map
    is_unmapped = not task.unmapped_classes or keys <= set(task.unmapped_classes)
    has_same_columns = columns == (hints.resolve_label(columns) or hints.counts)
    return task.map if is_unmapped and has_same_columns else {}
