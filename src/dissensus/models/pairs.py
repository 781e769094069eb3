"""Preferences between two candidates, predicted symmetrically.

A model is trained on every pair in both orders. It predicts the normalized geometric mean of

    shares(first, second)    and    exchange(shares(second, first))

where `exchange` swaps the classes "first wins" and "second wins". Swapping a pair therefore swaps
its shares exactly, whatever the method.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.corpus import Corpus, Items, assign_text_groups, concat
from dissensus.corpus.combine import concat_items
from dissensus.formats.column_names import find_column_pairs
from dissensus.models.metadata import ModelMetadata
from dissensus.models.prediction import BatchPrediction, PredictFunction
from dissensus.models.side_inputs import FEATURE_PREFIX, JUDGE_PREFIX

_TIE_TOLERANCE = 1e-9


def find_pair_fields(corpus: Corpus) -> tuple[str, ...]:
    """Return the two text fields that are the candidates, or none unless read with `pair`."""
    if "is_swapped" not in corpus.votes.columns:
        return ()
    return select_pair_fields(corpus.items.fields, corpus.reading.hints.pair)


def select_pair_fields(fields: tuple[str, ...], stated: tuple[str, ...]) -> tuple[str, ...]:
    """Return the candidates among `fields`, given the columns that `--pair` named."""
    if stated and set(stated) <= set(fields):
        return stated
    if len(fields) < 2:
        raise InputError(
            f"--pair needs the texts of both candidates, but the only text is {fields[0]!r}.\n"
            "Name any prompt and then both candidates with --text."
        )
    return next(iter(find_column_pairs(fields)), fields[-2:])


def swap_classes(shares: Floats) -> Floats:
    """Exchange the shares of "first wins" and "second wins"."""
    return shares[..., [1, 0, *range(2, shares.shape[-1])]]


def _swap_judge_classes(values: pl.Series) -> pl.Series:
    exchanged = pl.Series(values.name, swap_classes(values.to_numpy()))
    return exchanged.zip_with(values.is_not_null(), values)


def _swap_columns(table: pl.DataFrame, pairs: list[tuple[str, ...]]) -> pl.DataFrame:
    return table.with_columns(table[a].alias(b) for pair in pairs for a, b in (pair, pair[::-1]))


def swap_items(items: Items, pair_fields: tuple[str, ...]) -> Items:
    """Swap the candidates, features such as `length_a` and `length_b`, and the judges' shares."""
    inputs = items.side_inputs
    if inputs is not None:
        features = [name for name in inputs.columns if name.startswith(FEATURE_PREFIX)]
        inputs = _swap_columns(inputs, list(find_column_pairs(features))).with_columns(
            _swap_judge_classes(values)
            for values in inputs
            if values.name.startswith(JUDGE_PREFIX) and values.count()
        )
    return replace(items, texts=_swap_columns(items.texts, [pair_fields]), side_inputs=inputs)


def add_swapped_pairs(corpus: Corpus, pair_fields: tuple[str, ...]) -> Corpus:
    """Follow each item by its swapped copy, which is in the same split group."""
    groups = pl.Series(assign_text_groups(corpus.items)).cast(pl.String)
    items, label = replace(corpus.items, split_groups=groups), pl.col("label")
    corpus = replace(corpus, items=items, published=None, side_questions={})
    votes = corpus.votes.with_columns(pl.when(label < 2).then(label ^ 1).otherwise(label))
    swapped = replace(
        corpus, items=swap_items(items, pair_fields), question=replace(corpus.question, votes=votes)
    )
    return concat([corpus, swapped]).select_rows(
        np.arange(2 * len(corpus)).reshape(2, -1).T.ravel()
    )


def _average_shares(shares: Floats, swapped_shares: Floats) -> Floats:
    # The floor keeps the mean defined where a method predicts shares of exactly 0 and 1.
    mean = np.sqrt(shares.clip(1e-12) * swap_classes(swapped_shares).clip(1e-12))
    return np.asarray(mean / mean.sum(axis=-1, keepdims=True))


def remove_swapped_pairs(metadata: ModelMetadata, pair_fields: tuple[str, ...]) -> ModelMetadata:
    """Convert the metadata of a model of `add_swapped_pairs` to that of the original items.

    The duplicate index keeps both orders, so that a swapped training item counts as seen.
    """
    record = metadata.training
    shares, concentrations = record.out_of_fold, record.concentrations
    if concentrations is not None:
        concentrations = np.sqrt(concentrations[::2] * concentrations[1::2])
    metadata = metadata.update_training(
        fingerprints=record.fingerprints[::2],
        counts=record.counts[::2],
        judged=None if record.judged is None else record.judged[::2],
        groups=None if record.groups is None else record.groups[::2],
        out_of_fold=None if shares is None else _average_shares(shares[::2], shares[1::2]),
        concentrations=concentrations,
    )
    task = replace(metadata.reading.task, pair_fields=pair_fields)
    return replace(metadata, reading=replace(metadata.reading, task=task))


def choose_pair_labels(shares: Floats) -> Ints:
    """Return the likeliest outcomes. An exact draw is labelled as a tie, if there is that class."""
    labels = shares.argmax(axis=-1)
    if shares.shape[-1] > 2:
        is_draw = np.abs(shares[..., 0] - shares[..., 1]) < _TIE_TOLERANCE
        labels = np.where(is_draw, 2 + shares[..., 2:].argmax(axis=-1), labels)
    return np.asarray(labels)


def predict_symmetrically(
    predict: PredictFunction, items: Items, pair_fields: tuple[str, ...]
) -> BatchPrediction:
    """Predict both orders in one batch, and average them."""
    count, both = len(items), concat_items([items, swap_items(items, pair_fields)])
    repeated = items.select_rows(np.tile(np.arange(count), 2))
    result = predict(replace(repeated, texts=both.texts, side_inputs=both.side_inputs))
    shares = _average_shares(result.shares[:count], result.shares[count:])
    labels, concentrations = choose_pair_labels(shares), result.concentrations
    if concentrations is not None:
        concentrations = np.sqrt(concentrations[:count] * concentrations[count:])
    truncated = result.truncated[:count] | result.truncated[count:]
    return BatchPrediction(shares, labels, truncated, concentrations)
