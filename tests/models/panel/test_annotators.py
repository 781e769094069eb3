from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, InputError, metrics
from dissensus.models.members import inputs

BIASES = (-2, -2, -2, 2, 2, 2)
NEUTRAL = ["the plan is today with the report and"]


@pytest.fixture(scope="module")
def model(tiny_encoder):
    attributes = pl.DataFrame({"annotator": [f"a{n}" for n in range(6)], "camp": [*"lll", *"sss"]})
    corpus = replace(simulate_corpus(300, biases=BIASES), annotators=attributes)
    return dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True)


def test_named_annotator_prediction_has_their_bias(model):
    texts, harshness = simulate_texts(100, seed=4)
    for name, bias in ("a0", -2), ("a5", 2):
        expected = 1 / (1 + np.exp(-harshness - bias))
        assert np.abs(model.predict_proba(texts, panel=name)[:, 1] - expected).mean() < 0.08


def test_group_prediction_is_mean_of_its_members(model):
    group = model.annotators({"Camp": "s"})
    assert group == sorted(map(model.find_pseudonym, ["a3", "a4", "a5"]))
    individual = [model.predict_proba(NEUTRAL, panel=name) for name in ("a3", "a4", "a5")]
    assert np.allclose(model.predict_proba(NEUTRAL, panel=group), np.mean(individual, axis=0))
    with pytest.raises(InputError, match="camp=l, camp=s"):
        model.annotators({"camp": "x"})


def test_unknown_annotator_falls_back_to_attributes_then_population(model):
    test = simulate_corpus(50, biases=(2,), seed=3)
    votes = test.votes.with_columns(annotator=pl.lit("new"))
    test = replace(test, question=replace(test.question, votes=votes))
    population = model.predict_proba(test.items.judged)
    assert np.allclose(model.predict_proba(test), population)
    strict = replace(test, annotators=pl.DataFrame({"annotator": ["new"], "camp": ["s"]}))
    assert (model.predict_proba(strict) - population)[:, 1].mean() > 0.1
    with pytest.warns(DissensusWarning, match="nobody"):
        model.predict(NEUTRAL, panel="nobody")


def test_annotator_votes_are_predicted_better_than_by_majority(model):
    test = simulate_corpus(200, biases=BIASES, seed=3)
    expected = test.question.get_outcomes()
    majority = model.predict_blocks(test).labels[test.votes["item"].to_numpy()]
    assert (model.predict_annotator_votes(test) != expected).mean() < (
        majority != expected
    ).mean() - 0.1


def test_evaluation_with_and_without_panels_encodes_each_text_once(model, monkeypatch):
    test, batch_sizes, count_ngrams = (
        simulate_corpus(50, biases=BIASES, seed=3),
        [],
        inputs.count_ngrams,
    )
    expected = metrics.cross_entropy(
        model.predict_blocks(test).shares, test.compute_shares()
    ).mean()
    monkeypatch.setattr(
        inputs, "count_ngrams", lambda t: batch_sizes.append(len(t)) or count_ngrams(t)
    )
    result = dissensus.evaluate(model, test)
    assert (batch_sizes, result.metrics["cross_entropy"]) == ([50], pytest.approx(expected))
    assert result.reference_estimates["text_only"]["cross_entropy"].value == pytest.approx(
        expected, abs=0.05
    )


def test_identical_annotators_get_no_effects(tiny_encoder):
    model = dissensus.fit(simulate_corpus(300), encoders=tiny_encoder, annotator_effects=True)
    assert not model.uses_panels
    with pytest.raises(InputError, match="tell annotators apart"):
        model.predict(NEUTRAL, panel="a0")


def test_biases_are_recovered_from_sparse_votes(tiny_encoder):
    biases = np.tile([-2.0, 2.0], 30)
    full, rng = simulate_corpus(500, biases=biases), np.random.default_rng(0)
    votes = full.votes.filter(rng.random(len(full.votes)) < 0.2)
    crowd = replace(full, question=replace(full.question, votes=votes))
    model = dissensus.fit(crowd, encoders=tiny_encoder, annotator_effects=True)
    positive_shares = [model.predict_proba(NEUTRAL, panel=f"a{n}")[0, 1] for n in range(60)]
    assert np.corrcoef(positive_shares, biases)[0, 1] > 0.95
