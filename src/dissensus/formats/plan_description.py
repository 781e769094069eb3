"""A `ReadPlan` as JSON values and as text, for `inspect`."""

from typing import Any

import polars as pl

from dissensus.corpus import Corpus
from dissensus.formats.messages import format_names
from dissensus.formats.plan import Filter, ReadPlan, TablePlan, Transpose

_PREVIEW_ITEMS = 3
_PREVIEW_VOTES = 8
_MAX_PRINTED_TABLES = 3
_LAYOUT_DESCRIPTIONS = {
    "long": "one row per vote",
    "lists": "an item's votes in a cell",
    "wide": "one column per annotator",
    "counts": "a count for each class",
    "indicators": "one row per vote, with one column per class",
}


def describe_plan(plan: ReadPlan, corpus: Corpus) -> dict[str, Any]:
    """Return each source's format and column roles, and the first items as they were read."""
    return {
        "sources": list(map(_describe_table, plan.tables)),
        "file_role": plan.file_role,
        "map": dict(plan.map),
        "first_items": [_describe_item(corpus, i) for i in range(min(len(corpus), _PREVIEW_ITEMS))],
    }


def _describe_table(plan: TablePlan) -> dict[str, Any]:
    layout, spec = plan.layout, plan.spec
    assert layout is not None
    roles = {
        "item": plan.item.columns,
        "text": plan.texts,
        "annotator": layout.annotator_columns or [plan.annotator],
        "votes": layout.columns,
        "total": [layout.total],
        "pair": plan.pair,
        "timestamp": [plan.timestamp],
        "split_group": [plan.split_group],
        "annotator_attributes": plan.annotator_attributes,
        "filter": [step.column for step in plan.steps if isinstance(step, Filter)],
    }
    visible = {role: [c for c in columns if c and c[0] != "\0"] for role, columns in roles.items()}
    return {
        "name": plan.name,
        "format": spec.format,
        "encoding": spec.encoding and spec.encoding.removesuffix("-sig"),
        "separator": spec.separator,
        "sheet": spec.sheet,
        "header_row": spec.header_row,
        "tool": plan.tool,
        "layout": layout.kind,
        "transposed": any(isinstance(step, Transpose) for step in plan.steps),
        "columns_are_positions": layout.is_anonymous,
        "question": plan.question,
        "roles": {role: columns for role, columns in visible.items() if columns},
        "reasons": {role: reason for role, reason in plan.reasons.items() if visible[role]},
        "unread": list(plan.unread),
    }


def _describe_item(corpus: Corpus, index: int) -> dict[str, Any]:
    """Return the id, texts and votes of the item at `index`, as JSON values for a preview."""
    classes, votes = corpus.scale.classes, corpus.votes.filter(pl.col("item") == index)
    return {
        "id": corpus.items.ids[index],
        "texts": {text.name: text[index] for text in corpus.items.texts},
        "vote_count": len(votes),
        "votes": [
            {
                "annotator": annotator,
                "label": [classes[i] for i in label] if isinstance(label, list) else classes[label],
            }
            for annotator, label in votes.head(_PREVIEW_VOTES).select("annotator", "label").rows()
        ],
    }


def format_plan(description: dict[str, Any]) -> str:
    """Format the result of `describe_plan`."""
    lines, sources = [], description["sources"]
    for source in sources[:_MAX_PRINTED_TABLES]:
        layout = _LAYOUT_DESCRIPTIONS[source["layout"]]
        if source["transposed"] or source["columns_are_positions"]:
            layout = (
                "one row per annotator" if source["transposed"] else "one column per anonymous vote"
            )
        lines.append(f"{source['name']!r}: {source['tool'] or source['format']}, {layout}")
        for role, columns in [*source["roles"].items(), ("not read", source["unread"])]:
            reason = f" ({source['reasons'][role]})" if role in source["reasons"] else ""
            lines += [f"  {role.replace('_', ' '):<11} {format_names(columns, 12)}{reason}"] * bool(
                columns
            )
    if sources[_MAX_PRINTED_TABLES:]:
        lines.append(f"and {len(sources) - _MAX_PRINTED_TABLES:,} more sources, which --json lists")
    lines.append("First items")
    for item in description["first_items"]:
        votes = [
            (f"{vote['annotator']!r}: " if vote["annotator"] else "") + repr(vote["label"])
            for vote in item["votes"]
        ]
        votes += ["..."] * (item["vote_count"] > len(votes))
        lines.append(
            f"  {format_names([item['id']])} {format_names(item['texts'].values())}".rstrip()
        )
        lines.append(f"    {', '.join(votes)}")
    return "\n".join(lines)
