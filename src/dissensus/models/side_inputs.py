"""An item's inputs besides its text: judges' shares, and features.

They travel in `Items.side_inputs`, as a column `judge:NAME` of flat shares or a column
`feature:NAME` of strings. A null, or an absent column, is a missing input.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.core.arrays import Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Items, Scale
from dissensus.corpus.items import hash_text_rows
from dissensus.corpus.reading import Reading

JUDGE_PREFIX, FEATURE_PREFIX = "judge:", "feature:"


def get_side_input(items: Items, column: str) -> pl.Series:
    """Return a column of `items.side_inputs`, or nulls if it is absent."""
    if items.side_inputs is None or column not in items.side_inputs:
        return pl.repeat(None, len(items), dtype=pl.String, eager=True)
    return items.side_inputs[column]


def compute_checksum(judge: formats.Predictions) -> str:
    """Hash a judge's ids and shares, to recognize the file that a model was fitted with."""
    assert judge.ids is not None
    content = json.dumps(judge.ids.to_list()).encode() + judge.shares.astype("<f8").tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class SideInputs:
    """The inputs that a model takes besides the text.

    Attributes:
        judges: The judges' names.
        features: The names of the features, which are columns of `Items.attributes`.
        numeric_features: Those of `features` whose values must be numbers.
        predictions: The judges' predictions, by name, once they are read.
        pair_fields: The fields of a pair's candidates, whose order the judges' files can change.
        matched_texts: For each judge without texts, the hash of the text that each of its rows was
            matched with so far, or 0. A second text shows that the ids name different items.
        training_texts: `matched_texts` after the fit, by `compute_checksum`. It is saved.
    """

    judges: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    numeric_features: tuple[str, ...] = ()
    predictions: Mapping[str, formats.Predictions] = field(default_factory=dict)
    pair_fields: tuple[str, ...] = ()
    matched_texts: Mapping[str, Ints] = field(default_factory=dict)
    training_texts: Mapping[str, Ints] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        judges = [JUDGE_PREFIX + name for name in self.judges]
        return judges + [FEATURE_PREFIX + name for name in self.features]

    def read_judges(self, source: Any, scale: Scale, reading: Reading) -> SideInputs:
        """Return a copy with the predictions in `source`, which must have one of `judges`."""
        predictions = formats.read_judges(source, scale, reading, allow_unknown=True)
        if not self.judges:
            emit_warning("This model takes no judge's labels as input, so --judges has no effect.")
        elif not predictions.keys() & set(self.judges):
            raise InputError(
                f"The model takes the judges {list(self.judges)}, but got {list(predictions)}.\n"
                "Name them as in training, in a column `judge`."
            )
        return self.with_predictions(predictions, reading.task.pair_fields)

    def with_predictions(
        self, predictions: Mapping[str, formats.Predictions], pair_fields: tuple[str, ...]
    ) -> SideInputs:
        """Return a copy with the result of `formats.read_judges`."""
        matched = {
            name: np.array(
                self.training_texts.get(compute_checksum(judge), np.zeros(len(judge.shares))),
                np.uint64,
            )
            for name, judge in predictions.items()
            if judge.text_hashes is None
        }
        return replace(
            self, predictions=predictions, pair_fields=pair_fields, matched_texts=matched
        )

    def record_training_texts(self, training: SideInputs) -> SideInputs:
        """Return a copy that keeps which texts these judges were matched with in `training`."""
        names = [name for name in self.judges if name in training.matched_texts]
        texts = {
            compute_checksum(training.predictions[n]): training.matched_texts[n] for n in names
        }
        return replace(self, training_texts=texts)

    def _require_one_text_per_id(self, items: Items) -> None:
        if not (self.matched_texts and items.fields):
            return
        texts = items.texts.select(self.pair_fields or items.fields[-1])
        hashes = hash_text_rows(map(sorted, texts.iter_rows()))
        for name in self.matched_texts.keys() & set(self.judges):
            matched, rows = self.matched_texts[name], self.predictions[name].find_rows(items.ids)
            indices = np.flatnonzero(rows >= 0)
            new = indices[matched[rows[indices]] == 0]
            matched[rows[new]] = hashes[new]
            for index in indices[matched[rows[indices]] != hashes[indices]][:1]:
                raise InputError(
                    f"The id {items.ids[int(index)]!r} in --judges was matched with another text, "
                    "in training or in this run. A file without ids is numbered from 1.\nGive the "
                    "labels of these items, and give every item its own id across all the files."
                )

    def _align_shares(self, name: str, items: Items) -> pl.Series:
        judge, is_usable = formats.match_items(
            name, self.predictions[name], items, self.pair_fields
        )
        if not judge.has_shares and judge.labels is not None:
            is_usable &= (judge.labels >= 0).all(axis=1)  # A label outside the scale is -1.
        indices = pl.int_range(len(items), eager=True).scatter(np.flatnonzero(~is_usable), None)
        return pl.Series(judge.shares).gather(indices)

    def attach_to_items(self, items: Items) -> Items:
        """Fill `items.side_inputs`, by id and from the attributes, unless it is filled already."""
        if not self.columns or items.side_inputs is not None:
            return items
        self._require_one_text_per_id(items)
        columns = dict.fromkeys(self.columns, get_side_input(items, ""))
        for name in self.predictions.keys() & set(self.judges):
            columns[JUDGE_PREFIX + name] = self._align_shares(name, items)
        for name in self.features:
            if items.attributes is not None and name in items.attributes:
                values = items.attributes[name].cast(pl.String).str.strip_chars().replace("", None)
                if name in self.numeric_features:
                    values = parse_finite_numbers(values).cast(pl.String)
                columns[FEATURE_PREFIX + name] = values
        return replace(items, side_inputs=pl.DataFrame(columns))

    def count_missing(self, items: Items) -> Ints:
        """Return the number of these inputs that each item lacks."""
        masks = [get_side_input(items, column).is_null().to_numpy() for column in self.columns]
        return np.asarray(np.sum([np.zeros(len(items), int), *masks], axis=0))

    def track_absent(self, batches: Iterable[Items], absent: set[str]) -> Iterator[Items]:
        """Yield each batch with its inputs, and leave in `absent` those that no item has."""
        absent.update(self.columns)
        for items in map(self.attach_to_items, batches):
            absent.difference_update(c for c in self.columns if get_side_input(items, c).count())
            yield items

    def attach_to_batches(self, batches: Iterable[Items]) -> Iterator[Items]:
        """Yield each batch with its inputs. After the last, warn if any was missing."""
        counts, total = np.zeros(len(self.columns), int), 0
        for items in map(self.attach_to_items, batches):
            counts += np.array([get_side_input(items, c).null_count() for c in self.columns], int)
            total += len(items)
            yield items
        if counts.any():
            pairs = zip(self.columns, counts.tolist(), strict=True)
            emit_warning(
                f"Of {total:,} items, "
                + ", ".join(f"{count:,} lack {column!r}" for column, count in pairs if count)
                + ". Their predictions fall back on the text and any other inputs, so the "
                "model's held-out figures may not hold for them."
                + " Give the judges' labels with --judges."
                * bool(self.judges and not self.predictions)
            )


def parse_finite_numbers(values: pl.Series) -> pl.Series:
    """Parse strings as floats, with null for anything else."""
    numbers = values.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def list_names(columns: Sequence[str], prefix: str) -> tuple[str, ...]:
    """Return the distinct names in those of `columns` that start with `prefix`."""
    return tuple(dict.fromkeys(c.removeprefix(prefix) for c in columns if c.startswith(prefix)))
