"""Concatenation of corpora."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.corpus.corpus import Corpus, Question
from dissensus.corpus.items import Items
from dissensus.corpus.scale import Scale, normalize_class_name
from dissensus.corpus.targets import NO_LABEL, Targets


def concat(corpora: Sequence[Corpus]) -> Corpus:
    """Concatenate corpora. Items are never merged, even if their ids are equal.

    Classes are matched by name. Text fields are aligned on the judged text, so a corpus with
    fewer fields gets empty context.

    Args:
        corpora: At least one corpus.

    Returns:
        A corpus with all the items in order, on the union of the scales.

    Example:
        >>> import dissensus
        >>> corpus = dissensus.read("examples/comments.csv")
        >>> len(concat([corpus, corpus])) == 2 * len(corpus)
        True
    """
    if len(corpora) == 1:
        return corpora[0]
    scale = _merge_scales([corpus.scale for corpus in corpora])
    corpora = [corpus.convert_to_scale(scale) for corpus in corpora]
    starts = np.cumsum([0, *map(len, corpora)]).tolist()
    side_names = dict.fromkeys(name for corpus in corpora for name in corpus.side_questions)
    attributes = [corpus.annotators for corpus in corpora if corpus.annotators is not None]
    published = None
    if any(corpus.published for corpus in corpora):
        targets = [
            corpus.published
            or Targets(
                corpus.compute_shares(), np.full((len(corpus), scale.block_shape[0]), NO_LABEL)
            )
            for corpus in corpora
        ]
        published = Targets(
            np.concatenate([part.shares for part in targets]),
            np.concatenate([part.labels for part in targets]),
        )
    return Corpus(
        items=concat_items([corpus.items for corpus in corpora]),
        question=_concat_questions([corpus.question for corpus in corpora], starts),
        annotators=(
            pl.concat(attributes, how="diagonal").unique(
                "annotator", keep="first", maintain_order=True
            )
            if attributes
            else None
        ),
        side_questions={
            name: _concat_questions([corpus.side_questions.get(name) for corpus in corpora], starts)
            for name in side_names
        },
        published=published,
        dropped=dict(sum((Counter(corpus.dropped) for corpus in corpora), Counter[str]())),
        reading=corpora[0].reading,
    )


def _merge_scales(scales: Sequence[Scale]) -> Scale:
    names: dict[str, str] = {}
    for scale in scales:
        for name in scale.classes:
            names.setdefault(normalize_class_name(name), name)
    multilabel = any(scale.kind == "multilabel" for scale in scales)
    union = Scale("multilabel" if multilabel else scales[0].kind, tuple(names.values()))
    if union.is_numeric and len(names) > len(scales[0].classes):
        return Scale(union.kind, tuple(union.classes[i] for i in np.argsort(union.ratings)))
    return union


def _concat_questions(questions: Sequence[Question | None], starts: Sequence[int]) -> Question:
    present = [(part, start) for part, start in zip(questions, starts, strict=False) if part]
    scale = _merge_scales([part.scale for part, _ in present])
    votes = [
        part.convert_to_scale(scale).votes.with_columns(pl.col("item") + start)
        for part, start in present
    ]
    return Question(scale, pl.concat(votes, how="diagonal"))


def concat_items(parts: Sequence[Items]) -> Items:
    """Concatenate the ids, texts, attributes and split groups of `parts`, without their panels."""
    fields = max((part.fields for part in parts), key=len)

    def align_fields(part: Items) -> pl.DataFrame:
        if set(part.fields) == set(fields):
            return part.texts.select(fields)
        empty_column = pl.repeat("", len(part), eager=True)
        columns = [empty_column] * (len(fields) - len(part.fields)) + part.texts.get_columns()
        return pl.DataFrame(dict(zip(fields, columns, strict=True)))

    attributes = [part.attributes for part in parts if part.attributes is not None]
    inputs = [part.side_inputs for part in parts if part.side_inputs is not None]
    split_groups = None
    if any(part.split_groups is not None for part in parts):
        split_groups = pl.concat(
            pl.repeat(None, len(part), dtype=pl.String, eager=True)
            if part.split_groups is None
            else part.split_groups
            for part in parts
        )
    return Items(
        ids=pl.concat([part.ids for part in parts]),
        split_groups=split_groups,
        side_inputs=pl.concat(inputs, how="diagonal_relaxed")
        if len(inputs) == len(parts)
        else None,
        texts=pl.concat([align_fields(part) for part in parts]),
        attributes=(
            pl.concat(attributes, how="diagonal_relaxed") if len(attributes) == len(parts) else None
        ),
    )
