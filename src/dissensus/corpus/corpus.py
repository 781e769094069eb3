"""Items with their votes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.corpus.items import Items
from dissensus.corpus.reading import Reading
from dissensus.corpus.scale import Scale
from dissensus.corpus.targets import Targets, build_targets


@dataclass(frozen=True, eq=False)
class Question:
    """The votes on one question, as a long table.

    Attributes:
        scale: The classes.
        votes: One row per vote: `item` (UInt32, a row index of the items), `annotator` (String,
            null if unknown) and `label` (UInt16, an index into `scale.classes`, or a list of
            indices on a multi-label scale).
    """

    scale: Scale
    votes: pl.DataFrame

    def get_outcomes(self) -> Ints:
        """Return each vote's outcome index for each question, with shape `(votes, questions)`."""
        labels = self.votes["label"]
        if self.scale.kind != "multilabel":
            return labels.to_numpy().astype(np.int32)[:, None]
        is_selected = np.zeros((len(labels), len(self.scale.classes)), dtype=np.int8)
        rows = np.repeat(np.arange(len(labels)), labels.list.len().to_numpy())
        is_selected[rows, labels.filter(labels.list.len() > 0).explode().to_numpy()] = 1
        return is_selected

    def count_votes(self, item_count: int) -> Floats:
        """Count the votes for each outcome, with shape `(item_count, questions, outcomes)`."""
        outcome_count = self.scale.block_shape[1]
        starts = self.votes["item"].to_numpy().astype(np.int64) * outcome_count
        counts = np.empty((item_count, *self.scale.block_shape))
        for question, outcomes in enumerate(self.get_outcomes().T):
            flat_counts = np.bincount(starts + outcomes, minlength=item_count * outcome_count)
            counts[:, question] = flat_counts.reshape(item_count, outcome_count)
        return counts

    def reindex_items(self, new_rows: Ints) -> Question:
        """Map item index `i` to `new_rows[i]`, and drop the votes for which that is -1."""
        new_indices = new_rows[self.votes["item"].to_numpy()]
        votes = self.votes.with_columns(item=pl.Series(new_indices)).filter(pl.col("item") >= 0)
        return Question(self.scale, votes.cast({"item": pl.UInt32}))

    def convert_to_scale(self, scale: Scale) -> Question:
        """Convert the votes to `scale`, matching classes by name."""
        class_indices, label = self.scale.find_class_indices(scale), pl.col("label")
        labels = self.votes["label"]
        used_classes = labels.explode() if self.scale.kind == "multilabel" else labels
        if unknown := [
            self.scale.classes[i]
            for i in used_classes.drop_nulls().unique()
            if class_indices[i] < 0
        ]:
            raise InputError(
                f"Found votes for {', '.join(map(repr, sorted(unknown)))}, but the known classes "
                f"are {', '.join(map(repr, scale.classes))}.\n"
                "Merge it into a known class with --map OLD=NEW, or fit with it in --classes."
            )
        index_map = {old: int(new) for old, new in enumerate(class_indices) if new >= 0}
        if self.scale.kind != "multilabel":
            converted = label.replace_strict(index_map, return_dtype=pl.UInt16)
            converted = pl.concat_list(converted) if scale.kind == "multilabel" else converted
        elif scale.kind == "multilabel":
            converted = label.list.eval(
                pl.element().replace_strict(index_map, return_dtype=pl.UInt16)
            )
        else:
            raise InputError(f"Found multi-label votes where {scale.kind} ones are needed.")
        return Question(scale, self.votes.with_columns(converted))


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Items and their votes. Every item has at least one vote.

    Attributes:
        items: The texts.
        question: The scale and the votes that a model learns to predict.
        annotators: A string column `annotator`, and a string column for each attribute.
        side_questions: Other questions on the same items: extra targets, never inputs.
        published: The source's own targets, which may be rounded or break ties at random.
        dropped: The number of votes that were dropped on reading, by reason.
        reading: What `read` needs to read another file in the same way.
    """

    items: Items
    question: Question
    annotators: pl.DataFrame | None = None
    side_questions: Mapping[str, Question] = field(default_factory=dict)
    published: Targets | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"<Corpus: {self.format_summary()}>"

    @property
    def scale(self) -> Scale:
        return self.question.scale

    @property
    def votes(self) -> pl.DataFrame:
        return self.question.votes

    @property
    def annotator_count(self) -> int:
        return self.votes["annotator"].drop_nulls().n_unique()

    def format_summary(self) -> str:
        """Format one line with the counts of items, votes, annotators and dropped votes."""
        annotators = f"{self.annotator_count:,} annotators" if self.annotator_count else ""
        classes = self.scale.classes
        listed_classes = (
            classes if len(classes) <= 12 else (*classes[:11], f"and {len(classes) - 11} more")
        )
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        dropped = f"{sum(self.dropped.values()):,} votes dropped"
        return (
            f"{len(self):,} items, {len(self.votes):,} votes, {annotators or 'no annotator ids'}, "
            f"{self.scale.kind} scale ({', '.join(listed_classes)}), {dropped}"
            + (f" ({reasons})" if reasons else "")
        )

    def count_votes(self) -> Floats:
        """Count the votes for each outcome.

        Returns:
            Counts with shape `(items, questions, outcomes)`.

        Example:
            >>> import dissensus
            >>> dissensus.read("examples/comments.csv").count_votes().shape[1:]
            (1, 2)
        """
        return self.question.count_votes(len(self))

    def count_votes_per_item(self) -> Ints:
        """Return the panel size of each item."""
        return np.bincount(self.votes["item"].to_numpy(), minlength=len(self))

    def compute_shares(self) -> Floats:
        """Return each outcome's share of the votes, with shape `(items, questions, outcomes)`."""
        return self.count_votes() / self.count_votes_per_item()[:, None, None]

    def compute_targets(self) -> Targets:
        """Return the published shares and labels, or else those of the votes."""
        if self.published is None:
            return build_targets(self.compute_shares(), self.scale)
        return build_targets(self.published.shares, self.scale, self.published.labels)

    def get_items_with_panels(self) -> Items:
        """Return the items with their annotator ids and panel sizes, but without labels."""
        panels = None
        if self.annotator_count:
            panels = self.votes.group_by("item").agg("annotator").sort("item")["annotator"]
        return replace(
            self.items,
            panels=panels,
            panel_sizes=self.count_votes_per_item(),
            annotators=self.annotators,
        )

    def select_rows(self, rows: Ints) -> Corpus:
        """Return the corpus of the items at the distinct indices `rows`, in that order."""
        new_rows = np.full(len(self), -1)
        new_rows[rows] = np.arange(len(rows))
        published = self.published
        return replace(
            self,
            items=self.items.select_rows(rows),
            question=self.question.reindex_items(new_rows),
            side_questions={
                name: side.reindex_items(new_rows) for name, side in self.side_questions.items()
            },
            published=published and published.select_rows(rows),
            dropped={},
        )

    def convert_to_scale(self, scale: Scale) -> Corpus:
        """Convert the corpus to `scale`, such as a model's, matching classes by name."""
        if scale == self.scale:
            return self
        question, published = self.question.convert_to_scale(scale), None
        same_shape = scale.block_shape == self.scale.block_shape
        order = scale.find_class_indices(self.scale)
        if self.published is not None and same_shape and (order >= 0).all():
            published = self.published.reorder_classes(order, scale)
        return replace(self, question=question, published=published)
