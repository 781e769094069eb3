import numpy as np
import polars as pl
import pytest
from support import build_corpus, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, InputError, Scale, metrics

KIND_AND_HARSH = ["thanks lovely welcome the plan", "wrong useless awful the plan"]
YES_NO = Scale("nominal", ("no", "yes"))


@pytest.fixture(scope="module")
def fit(tiny_encoder):
    return lambda corpus, **options: dissensus.fit(corpus, encoders=tiny_encoder, **options)


@pytest.fixture(scope="module")
def model(fit):
    return fit(simulate_corpus(400))


def test_predictions_approach_true_probabilities(model):
    texts, harshness = simulate_texts(300, seed=9)
    errors = model.predict_proba(texts)[:, 1] - 1 / (1 + np.exp(-harshness))
    assert np.abs(errors).mean() < 0.05


def test_duplicate_texts_do_not_leak_across_folds(fit):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefgh "), 30)) for _ in range(150)] * 2
    noise = build_corpus(texts, [(row, "x", row % 150 % 2) for row in range(300)], YES_NO)
    loss = metrics.cross_entropy(fit(noise).training.out_of_fold, noise.compute_shares()).mean()
    assert loss > 0.67


def test_prediction_table_has_documented_columns(model):
    table = model.predict(KIND_AND_HARSH)
    assert table.columns == [
        "id",
        "label",
        "p_no",
        "p_yes",
        "disagreement",
        "out_of_distribution",
        "in_training_set",
    ]
    assert table["label"].to_list() == ["no", "yes"]
    p = table["p_yes"].to_numpy()
    assert np.allclose(table["disagreement"], -p * np.log2(p) - (1 - p) * np.log2(1 - p))
    assert model.predict([]).columns == table.columns


def test_no_probability_is_0_or_1(fit):
    texts, harshness = simulate_texts(200)
    votes = [(row, None, int(level > 0)) for row, level in enumerate(harshness) for _ in range(9)]
    model = fit(build_corpus(texts, votes, Scale("nominal", ("no", "yes", "unused"))))
    shares = model.predict_proba(["awful " * 40, "thanks " * 40, "?"])
    assert shares.min() > 0
    assert shares.max() < 1
    assert np.allclose(shares.sum(axis=1), 1)


def test_prediction_is_independent_of_batch(model):
    texts = [*simulate_texts(40, seed=3)[0], "x", "stop " * 30] * 2
    individually = np.concatenate([model.predict_proba([text]) for text in texts])
    assert np.abs(model.predict_proba(texts) - individually).max() < 1e-6


def test_same_data_and_seed_give_same_model(fit):
    corpus = simulate_corpus(80)
    first, again, other = (fit(corpus, seed=s).predict_proba(KIND_AND_HARSH) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_truncated_and_empty_texts_are_counted(model):
    with pytest.warns(DissensusWarning) as warnings:
        table = model.predict(["plan " * 20_001, "", "plan"])
    assert len(table) == 3
    assert [str(warning.message)[:23] for warning in warnings] == [
        "1 of 3 texts were longe",
        "1 of 3 texts were empty",
    ]


def test_ordinal_model_has_lower_wasserstein_distance_than_nominal(fit):
    classes, distances = tuple(map(str, range(1, 10))), {}
    test = simulate_corpus(300, classes, "ordinal", seed=5)
    for kind in "nominal", "ordinal":
        model = fit(simulate_corpus(100, classes, kind))
        distances[kind] = metrics.wasserstein(
            model.predict_blocks(test).shares, test.compute_shares()
        ).mean()
    assert distances["ordinal"] < distances["nominal"]
    table = model.predict(KIND_AND_HARSH)
    assert table["expected_rating"][0] < 4 < 6 < table["expected_rating"][1]
    assert np.allclose(table["expected_rating"], table.select("^p_.*$").to_numpy() @ range(1, 10))


def test_multilabel_model_predicts_each_label_independently(fit):
    model = fit(simulate_corpus(200, ("harsh", "kind", "very harsh"), "multilabel"))
    assert model.predict(KIND_AND_HARSH)["label"].to_list() == [["kind"], ["harsh", "very harsh"]]


def test_pair_model_learns_relation_between_texts(fit):
    firsts, others = simulate_texts(160)[0], simulate_texts(160, seed=1)[0]
    seconds = [firsts[row] if row % 2 else others[row] for row in range(160)]
    votes = [(row, None, row % 2) for row in range(160)]
    model = fit(build_corpus({"first": firsts, "second": seconds}, votes, YES_NO))
    first, second = simulate_texts(2, seed=7)[0]
    assert model.predict([(first, first), (first, second)])["label"].to_list() == ["yes", "no"]
    with pytest.raises(InputError, match="reads 2 texts per item"):
        model.predict([first])


def test_dispersion_distinguishes_disagreement_from_uncertainty(fit):
    rng, texts, votes = np.random.default_rng(0), [], []
    for row in range(300):
        divisive = row % 2
        texts.append(f"{'meeting meeting' if divisive else 'report report'} {row}")
        answers = rng.integers(2, size=5) if divisive else [rng.integers(2)] * 5
        votes += [(row, None, int(answer)) for answer in answers]
    model = fit(build_corpus(texts, votes, YES_NO))
    new = ["meeting meeting 100", "report report 101"]
    table = model.predict(new, panel_size=5)
    assert table["p_yes"].to_list() == pytest.approx([0.5, 0.5], abs=0.12)
    assert table["chance_unanimous"].to_list() == pytest.approx([2 / 32, 1], abs=0.1)
    pmf = model.predict_votes(new, 5)
    assert np.allclose(pmf @ np.arange(6) / 5, model.predict_proba(new))
    assert model.predict_proba(new, metric="manhattan")[0, 0] in (0.4, 0.6)


@pytest.mark.filterwarnings("ignore:.*few to learn from")
@pytest.mark.parametrize("size", [2, 3, 7])
def test_tiny_corpus_can_be_fitted(fit, size):
    texts = [chr(ord("a") + row) for row in range(size)]
    model = fit(build_corpus(texts, [(row, None, row % 2) for row in range(size)], YES_NO))
    assert model.predict(["z"]).select(pl.col("p_yes").is_between(0.05, 0.95)).item()


@pytest.mark.parametrize(
    ("texts", "labels", "reason"),
    [(["a", "b"], [1, 1], r"the same \(yes\)"), (["a", "A"], [0, 1], "same text")],
)
def test_untrainable_corpus_is_rejected(fit, texts, labels, reason):
    with pytest.raises(InputError, match=reason):
        fit(build_corpus(texts, [(row, None, label) for row, label in enumerate(labels)], YES_NO))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "slow"}, "preset is 'slow'"),
        ({"method": "x"}, "no method 'x'"),
        ({"epochs": 3}, "panel has no option epochs"),
        ({"time_limit": 0}, "time_limit must be above 0 seconds, got 0"),
        ({"seed": -1}, "seed must be from 0 to 4294967295, got -1"),
    ],
)
def test_invalid_option_is_named_in_error(fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(simulate_corpus(10), **options)


def test_pretrained_encoder_generalizes_to_unseen_words():
    kind = ["lovely", "wonderful", "great", "kind", "brilliant", "helpful", "pleasant", "superb"]
    harsh = ["awful", "terrible", "stupid", "rude", "dreadful", "useless", "nasty", "horrid"]
    templates = ["that was {}", "you are {}", "what a {} thing to do", "this is just {}"]
    texts = [template.format(word) for word in kind + harsh for template in templates]
    votes = [(row, None, int(row >= 32)) for row in range(64)]
    model = dissensus.fit(build_corpus(texts, votes, YES_NO))
    new = ["how delightful", "how disgusting"]
    assert model.predict(new)["label"].to_list() == ["no", "yes"]
    assert np.abs(model.predict_proba(new)[0] - model.predict_proba(new[:1])).max() < 1e-6


def test_string_options_are_converted_to_declared_types(fit):
    assert not fit(simulate_corpus(100, biases=(-3, 3)), annotator_effects="False").uses_panels
    with pytest.raises(InputError, match="slope is '0,05'"):
        fit(simulate_corpus(10), method="lonea-ssf", slope="0,05")


def test_training_texts_in_new_context_are_counted(fit):
    replies, votes = simulate_texts(60)[0], [(row, None, row % 2) for row in range(60)]
    train, test = (
        build_corpus({"asked": simulate_texts(60, seed)[0], "reply": replies}, votes, YES_NO)
        for seed in (1, 2)
    )
    assert "But 60 repeat" in dissensus.evaluate(fit(train), test).heading


def test_parallel_chunks_give_same_shares(saved_model, monkeypatch):
    model, texts = dissensus.load(saved_model), simulate_texts(200)[0]
    monkeypatch.setattr("dissensus.models.chunking._CHARACTERS_PER_PARALLEL_CHUNK", 200)
    monkeypatch.setattr("dissensus.models.chunking.count_usable_cores", lambda: 3)
    monkeypatch.setattr("dissensus.core.parallel.count_usable_cores", lambda: 3)
    expected = np.vstack([model.predict_proba([text]) for text in texts[:20]])
    assert model.predict_proba(texts)[:20] == pytest.approx(expected, abs=1e-9)
