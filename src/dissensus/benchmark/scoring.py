"""The figures of one split of one set: for stored predictions, and for the baselines."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.benchmark.cells import SplitPredictions
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import Dataset
from dissensus.core.arrays import Ints
from dissensus.corpus import Corpus, Scale, Targets, concat
from dissensus.corpus.groups import assign_text_groups
from dissensus.evaluation.references import build_constant_prediction
from dissensus.metrics import Bootstrap, Estimate, estimate_annotator_error, estimate_metrics

Figures = dict[str, Estimate]


class Scorer:
    """Scores everything on one split with the same resamples."""

    def __init__(self, data: BenchmarkData, dataset: Dataset, split: str) -> None:
        self._data, self._dataset = data, dataset
        self._corpus = data.load_corpus(dataset, split)
        # Each set has its own seed, so that the resamples of a mean over sets are independent.
        self._bootstrap = Bootstrap(
            assign_text_groups(self._corpus.items), data.edition.datasets.index(dataset)
        )

    def score_split(self, answers: SplitPredictions, classes: Sequence[str]) -> Figures:
        """Estimate every metric for stored predictions, whose columns are `classes`."""
        scale = Scale(self._corpus.scale.kind, tuple(classes))
        predicted = Targets(np.array(answers.shares), np.array(answers.labels))
        votes = None if answers.votes is None else np.array(answers.votes)
        return self._score_predictions(scale, predicted, votes)

    def score_baselines(self) -> dict[str, Figures]:
        """Estimate every metric for each baseline, by baseline name."""
        corpus = self._corpus
        train = self._data.load_corpus(self._dataset, self._data.get_training_split(self._dataset))
        scale = corpus.scale if train.scale == corpus.scale else concat([train, corpus]).scale
        train = train.convert_to_scale(scale)
        mean = build_constant_prediction(
            train.compute_targets().shares.mean(axis=0), scale, len(corpus)
        )
        baselines = {"Constant (training mean)": self._score_predictions(scale, mean)}
        if self._data.edition.scores_annotators:
            overall, per_annotator = _compute_modal_votes(train, corpus)
            baselines["Commonest training vote"] = self._score_votes(scale, overall)
            baselines["Each annotator's commonest training vote"] = self._score_votes(
                scale, per_annotator
            )
        else:
            first = build_constant_prediction(np.eye(1, len(scale.classes)), scale, len(corpus))
            baselines["Organisers' baseline (always class 0)"] = self._score_predictions(
                scale, first
            )
        return baselines | {
            "True shares": self._score_predictions(corpus.scale, corpus.compute_targets())
        }

    def _score_predictions(
        self, scale: Scale, predicted: Targets, votes: Ints | None = None
    ) -> Figures:
        true = self._corpus.convert_to_scale(scale).compute_targets()
        figures = estimate_metrics(predicted, true, scale, self._bootstrap)
        if self._dataset.distance:
            figures["distance"] = figures[self._dataset.distance]
        return figures if votes is None else figures | self._score_votes(scale, votes)

    def _score_votes(self, scale: Scale, votes: Ints) -> Figures:
        # The organisers divide by the split's own points, even if training had a stray rating.
        points = len(self._corpus.scale.classes)
        error = estimate_annotator_error(
            votes, self._corpus.convert_to_scale(scale), self._bootstrap, points
        )
        return {"annotator_error": error}


def _compute_modal_votes(train: Corpus, corpus: Corpus) -> tuple[Ints, Ints]:
    """For each vote of `corpus`, return the modal training vote overall and of its annotator."""
    overall = train.count_votes().sum(axis=0).argmax(axis=-1)
    per_annotator = []
    for answers, overall_mode in zip(train.question.get_outcomes().T, overall, strict=True):
        votes = train.votes.select("annotator", answer=answers)
        modes = votes.group_by("annotator").agg(pl.col("answer").mode().min())
        joined = corpus.votes.join(modes, on="annotator", how="left", maintain_order="left")
        per_annotator.append(joined["answer"].fill_null(int(overall_mode)).to_numpy())
    return np.tile(overall, (len(corpus.votes), 1)), np.stack(per_annotator, axis=1)
