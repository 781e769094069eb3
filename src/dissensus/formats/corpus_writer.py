"""Writing a corpus in the format that `adapters.native` reads."""

import json

import polars as pl

from dissensus.core.files import PathLike
from dissensus.corpus import Corpus, Items
from dissensus.formats import column_names as names
from dissensus.formats.adapters import native
from dissensus.formats.parsing.merging import make_ids_unique
from dissensus.formats.writer import write_batches

_RESERVED_NAMES = ("id", "annotator", "label", native.SETTINGS_COLUMN)
_BATCH_VOTES = 2**17


def write_corpus(corpus: Corpus, path: PathLike, *, overwrite: bool = False) -> int:
    """Write a row per vote, without side questions and published targets.

    Returns:
        The number of votes written.
    """
    items, fields = _build_item_columns(make_ids_unique(corpus.items))
    named_votes = corpus.votes.drop_nulls("annotator").select("item", "annotator")
    task, hints = corpus.reading.task, corpus.reading.hints
    sources = {"label": hints.label, "counts": hints.counts}
    settings = {
        "scale": corpus.scale.kind,
        "classes": corpus.scale.classes,
        "text": fields,
        "repeats": named_votes.n_unique() < len(named_votes),
        "mapped": bool(task.map or task.is_premapped),
        "from": {key: columns for key, columns in sources.items() if columns},
    }
    first_cell = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(json.dumps(settings)))
    votes = _build_vote_columns(corpus).with_columns(first_cell.alias(native.SETTINGS_COLUMN))
    batches = (
        items[batch["item"]].hstack(batch.drop("item")) for batch in votes.iter_slices(_BATCH_VOTES)
    )
    return write_batches(batches, path, overwrite=overwrite)


def _build_item_columns(items: Items) -> tuple[pl.DataFrame, list[str]]:
    texts = [
        text.alias(f"text.{text.name}") if names.has_name(text.name, _RESERVED_NAMES) else text
        for text in items.texts
    ]
    columns = [items.ids.alias("id"), *texts]
    if items.split_groups is not None:
        columns.append(items.split_groups.alias(native.SPLIT_GROUP_COLUMN))
    taken = {*_RESERVED_NAMES, "item", *(column.name for column in columns)}
    attributes = () if items.attributes is None else items.attributes
    columns += [
        column
        for column in attributes
        if column.name not in taken and not column.name.startswith(native.ATTRIBUTE_PREFIX)
    ]
    return pl.DataFrame(columns), [text.name for text in texts]


def _build_vote_columns(corpus: Corpus) -> pl.DataFrame:
    classes = dict(enumerate(corpus.scale.classes))
    if corpus.scale.kind == "multilabel":
        label = pl.col("label").list.eval(pl.element().replace_strict(classes))
    else:
        label = pl.col("label").replace_strict(classes)
    votes = corpus.votes.sort("item", maintain_order=True).with_columns(label)
    votes = votes.rename({"is_swapped": native.SWAPPED_COLUMN}, strict=False)
    if not corpus.annotator_count:
        return votes.drop("annotator")
    if corpus.annotators is None:
        return votes
    attributes = corpus.annotators.select(
        "annotator", pl.exclude("annotator").name.prefix(native.ATTRIBUTE_PREFIX)
    )
    return votes.join(attributes, on="annotator", how="left", maintain_order="left")
