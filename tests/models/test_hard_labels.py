import numpy as np
import pytest
from support import build_corpus, simulate_corpus

import dissensus
from dissensus.evaluation import evaluate_out_of_fold
from dissensus.metrics import cross_entropy
from dissensus.models.hard_labels import compute_label_counts


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_majority_model_is_sharper_and_is_scored_against_the_votes(kind, tiny_encoder):
    corpus = simulate_corpus(100, ("1", "2", "3"), kind)
    soft, hard = (
        dissensus.fit(corpus, preset="instant", target=target, encoders=tiny_encoder)
        for target in ("soft", "majority")
    )
    assert hard.predict(corpus)["disagreement"].mean() < soft.predict(corpus)["disagreement"].mean()
    expected = cross_entropy(hard.training.out_of_fold, corpus.compute_shares()).mean()
    assert evaluate_out_of_fold(hard).metrics["cross_entropy"] == pytest.approx(expected, 1e-5)
    assert hard.training.details["target"] == "majority"


def test_dawid_skene_labels_are_those_of_aggregate():
    corpus = simulate_corpus(200, biases=(0, 0, 4, 4, 0))
    labels = compute_label_counts(corpus, "dawid-skene")[:, 0].argmax(axis=1)
    expected = dissensus.aggregate_votes(corpus, method="dawid-skene").table["label"]
    assert np.array(corpus.scale.classes)[labels].tolist() == expected.to_list()
    assert (labels != compute_label_counts(corpus, "majority")[:, 0].argmax(axis=1)).any()


def test_ties_are_divided_and_unusable_labels_are_refused():
    scale = dissensus.Scale("nominal", ("a", "b"))
    votes = [(0, None, 0), (0, None, 1), (1, None, 0), (1, None, 0), (1, None, 1)]
    corpus = build_corpus(["one", "two"], votes, scale)
    assert compute_label_counts(corpus, "majority")[:, 0].tolist() == [[1, 1], [3, 0]]
    with pytest.raises(dissensus.InputError, match="no annotator ids"):
        compute_label_counts(corpus, "dawid-skene")
    with pytest.raises(dissensus.InputError, match="same majority label"):
        compute_label_counts(corpus.select_rows(np.array([1])), "majority")


def test_model_of_hard_labels_is_not_used_for_vote_shares(tiny_encoder):
    corpus = simulate_corpus()
    model = dissensus.fit(corpus, target="majority", preset="instant", encoders=tiny_encoder)
    with pytest.raises(dissensus.InputError, match="fitted with --target majority"):
        dissensus.aggregate_votes(corpus, model=model)
    with pytest.raises(dissensus.InputError, match="fitted with --target majority"):
        dissensus.estimate_prevalence(model, corpus)
    assert dissensus.estimate_prevalence(model, corpus, corpus).classes["yes"].interval
