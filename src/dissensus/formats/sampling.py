"""The first rows of a source, from which its plan is inferred."""

from typing import Any

from dissensus.corpus import normalize_class_name
from dissensus.corpus.reading import Reading
from dissensus.formats import adapters, loaders
from dissensus.formats.inference import tables
from dissensus.formats.item_plan import find_evident_layout, has_values
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.counts import extract_class_names
from dissensus.formats.table import Table

_SAMPLE_ROWS = 2**15
_SAMPLE_BYTES = 2**24


def load_sample(source: loaders.Source, options: ReadOptions) -> tuple[Table, bool]:
    """Load the rows to infer a plan from, and return whether they are the whole table."""
    batches = source.iter_batches()
    parts = [next(batches)]
    adapter = adapters.find_adapter(parts[0])
    is_whole_needed = options.transpose or (adapter is not None and not adapter.SUPPORTS_BATCHES)
    for batch in batches:
        is_full = (
            sum(map(len, parts)) >= _SAMPLE_ROWS
            or sum(p.frame.estimated_size() for p in parts) > _SAMPLE_BYTES
        )
        if is_full and not is_whole_needed:
            return loaders.concat_batches(iter(parts), keeps_types=True), False
        parts.append(batch)
    return loaders.concat_batches(iter(parts), keeps_types=True), True


def has_vote_columns(source: Any, remembered: Reading, **keywords: Any) -> bool:
    """Return whether a path or table evidently has votes, and not only texts and other columns."""
    options = ReadOptions.from_keywords(keywords)
    if options.selects_votes:
        return True
    with loaders.open_sources(source, options) as parts:
        sample = load_sample(parts[0], options)[0]
    context = tables.start_context(sample, options, remembered.hints, needs_votes=False)
    if answers := context.table.schema.answers:
        return any(has_values(context.table[column]) for column in answers)
    tables.assign_roles(context, remembered)
    layout = find_evident_layout(context)
    if layout is None or layout.kind != "counts" or context.options.counts or options.map:
        return layout is not None
    # Columns that only look like counts of votes must count the model's classes.
    task = remembered.task
    known = set(
        map(
            normalize_class_name,
            (*(task.scale.classes if task.scale else ()), *task.unmapped_classes),
        )
    )
    counted = set(map(normalize_class_name, extract_class_names(layout.columns)))
    return not known or len(layout.columns) == 1 or bool(counted & known)
