"""Held-out predictions for items, of which some may be in a model's training set."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dissensus import formats
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Corpus, Items
from dissensus.models import BatchPrediction, Model, TrainingRecord
from dissensus.models.prediction import PredictFunction
from dissensus.models.text_checks import check_items


def read_votes_for_model(model: Model, source: Any, reading: Mapping[str, Any]) -> Corpus:
    """Read a corpus, path or table with the model's reading options, scale and fields."""
    if not isinstance(source, Corpus):
        source = formats.read(source, remembered=model.reading, need_texts=True, **reading)
    corpus: Corpus = source.convert_to_scale(model.scale)
    items = formats.build_items(corpus.items, model.fields, model.reading)
    return replace(corpus, items=items)


@dataclass(frozen=True, eq=False)
class TrainingOverlap:
    """The overlap between some items and a model's training set.

    Attributes:
        record: The model's training record.
        items: The items, with the model's fields.
        rows: For each item, the row of its last exact duplicate in `record`, or -1.

    Example:
        >>> TrainingOverlap.from_model(model, ["a new text"]).is_held_out.tolist()
        [True]
    """

    record: TrainingRecord
    items: Items
    rows: Ints

    @classmethod
    def from_model(cls, model: Model, texts: Any) -> TrainingOverlap:
        """Look up `texts`, in any form that `predict` takes, in the training set of `model`."""
        items = formats.build_items(texts, model.fields, model.reading)
        return cls(model.training, items, model.training.find_rows(items))

    @property
    def in_training_set(self) -> Bools:
        """Whether each item has an exact duplicate in the training set."""
        return self.rows >= 0

    @cached_property
    def is_seen(self) -> Bools:
        """Whether each item has an exact duplicate or a near-duplicate in the training set."""
        return self.in_training_set | check_items(self.record, self.items).in_training_set

    @property
    def is_held_out(self) -> Bools:
        """Whether `predict_held_out` is independent of the votes on the item and its duplicates."""
        return ~self.is_seen | (self.in_training_set & (self.record.out_of_fold is not None))

    @property
    def counts(self) -> Floats:
        """The training votes on each item, or zeros."""
        return self.record.counts[self.rows] * self.in_training_set[:, None, None]

    def select_rows(self, rows: Ints) -> TrainingOverlap:
        """Return the overlap of the items at the indices `rows`."""
        return TrainingOverlap(self.record, self.items.select_rows(rows), self.rows[rows])

    def predict_with_model(self, model: Model) -> BatchPrediction:
        """Call `predict_held_out` with the predictions of `model` from the text alone."""
        return self.predict_held_out(partial(model.predict_blocks, use_panels=False))

    def predict_held_out(self, predict: PredictFunction) -> BatchPrediction:
        """Use any stored out-of-fold shares for training items, and `predict` for the rest."""
        record, new_rows = self.record, np.flatnonzero(~self.in_training_set)
        if record.out_of_fold is None or record.concentrations is None:
            return predict(self.items)
        shares, concentrations = record.out_of_fold[self.rows], record.concentrations[self.rows]
        prediction, truncated = (
            predict(self.items.select_rows(new_rows)),
            np.zeros(len(shares), bool),
        )
        shares[new_rows] = prediction.shares
        concentrations[new_rows] = prediction.concentrations
        truncated[new_rows] = prediction.truncated
        return BatchPrediction(shares, shares.argmax(axis=-1), truncated, concentrations)


def predict_held_out_batches(
    model: Model, batches: Iterable[Items]
) -> Iterator[tuple[Items, BatchPrediction]]:
    """Yield each batch with its prediction for the population, out of fold for a training item."""

    def execute_batches(
        predict: PredictFunction, batches: Iterable[Items]
    ) -> Iterator[tuple[Items, BatchPrediction]]:
        for items in batches:
            overlap = TrainingOverlap.from_model(model, items.drop_panels())
            yield items, overlap.predict_held_out(predict)

    return model.predict_block_batches(batches, forecaster=execute_batches)
