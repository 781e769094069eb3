import json
import shutil

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, InputError, tune_thresholds
from dissensus.review import threshold_search
from dissensus.serve import create_app

TEXTS = ["awful wrong useless never stop", "thanks lovely welcome glad", "", "Доброе утро, друзья"]

pytestmark = pytest.mark.filterwarnings("ignore:1 of 4 texts were empty")


@pytest.fixture(scope="module")
def model(saved_model):
    return dissensus.load(saved_model)


@pytest.mark.parametrize(("successes", "failures", "target"), [(60, 0, 0.9), (400, 85, 0.8)])
def test_batch_risk_matches_sampling(successes, failures, target):
    rng = np.random.default_rng(0)
    rates = rng.gamma([[successes], [failures + 1]], size=(2, 200_000))
    new_successes, new_failures = rng.poisson(threshold_search.BATCH_RATIO * rates)
    expected = np.mean(new_successes < target * (new_successes + new_failures) - 1e-9)
    actual = threshold_search.compute_batch_risk(successes, failures, target)
    assert actual == pytest.approx(expected, abs=0.004)


def test_targets_hold_on_new_batches():
    rng, held, flagged_shares = np.random.default_rng(0), [], []
    for _ in range(100):
        scores = rng.beta(0.3, 0.9, 3750)
        is_positive, groups = rng.random(len(scores)) < scores, np.arange(3000)
        positives = scores[:3000][is_positive[:3000]]
        review_cut = threshold_search.find_review_threshold(
            positives, np.arange(len(positives)), 0.9
        )
        flag_cut = threshold_search.find_flag_threshold(
            scores[:3000], is_positive[:3000], groups, 0.75, review_cut
        )
        scores, is_positive = scores[3000:], is_positive[3000:]
        precision = is_positive[scores >= flag_cut].mean()
        held.append([precision >= 0.75, (scores[is_positive] >= review_cut).mean() >= 0.9])
        flagged_shares.append(np.mean(scores >= flag_cut))
    assert (np.mean(held, axis=0) >= 0.92).all()
    assert np.mean(flagged_shares) > 0.12  # With infinite data, 0.24.


def test_copies_of_one_item_do_not_support_a_target():
    scores, is_positive = np.linspace(0.5, 1, 300), np.ones(300, bool)
    assert threshold_search.find_flag_threshold(scores, is_positive, np.arange(300), 0.9, 0) == 0.5
    assert (
        threshold_search.find_flag_threshold(scores, is_positive, np.arange(300) % 5, 0.9, 0)
        is None
    )
    assert threshold_search.find_review_threshold(scores, np.arange(300) % 5, 0.9) is None


def test_equal_scores_are_flagged_together():
    is_positive = np.arange(400) < 200
    assert (
        threshold_search.find_flag_threshold(np.ones(400), is_positive, np.arange(400), 0.8, 0)
        is None
    )


def test_threshold_of_separable_items_is_near_their_boundary():
    scores = np.linspace(0, 1, 2000)
    cut = threshold_search.find_flag_threshold(
        scores, scores > 0.5, np.arange(2000), 0.7, review_cut=0.6
    )
    assert cut == pytest.approx(0.5, abs=0.01)


def test_saved_thresholds_give_actions_that_keep_the_promise(cli, saved_model, tmp_path):
    shutil.copytree(saved_model, path := tmp_path / "model")
    assert "action" not in dissensus.load(path).predict(TEXTS)
    options = "--class", "YES", "--precision", "85%", "--recall", "0.93", "--out", path, "--json"
    summary = json.loads(cli("tune-thresholds", path, *options).out)
    tuned, test = dissensus.load(path), simulate_corpus(2000, seed=9)
    assert (tuned.thresholds.flag_cut, summary["classes"]) == (summary["flag_cut"], ["yes"])
    actions, is_positive = tuned.predict(test)["action"], test.compute_targets().labels[:, 0] == 1
    assert is_positive[(actions == "flag").to_numpy()].mean() >= 0.85
    assert (actions.filter(is_positive) != "pass").mean() >= 0.93
    assert (actions == "review").mean() == pytest.approx(
        summary["action_shares"]["review"], abs=0.07
    )
    expected = ["flag", "pass", "review", "review"]
    assert tuned.predict(TEXTS)["action"].to_list() == expected
    with TestClient(create_app(tuned), base_url="http://127.0.0.1") as client:
        rows = client.post("/predict", json={"texts": TEXTS}).json()["predictions"]
    assert [row["action"] for row in rows] == expected


def test_unsupported_targets_flag_nothing_and_pass_nothing(model):
    with pytest.warns(DissensusWarning) as caught:
        tuning = tune_thresholds(model, class_name="yes", precision=0.999, recall=0.999)
    assert [
        "nothing is flagged" in str(caught[0].message),
        "nothing passes" in str(caught[1].message),
    ] == [True, True]
    assert set(tuning.model.predict(TEXTS)["action"]) == {"review"}
    assert "100.0% of such items go to people" in repr(tuning)


def test_training_items_in_a_file_are_scored_out_of_fold(model):
    options = {"class_name": "yes", "precision": 0.8, "recall": 0.8}
    from_file = tune_thresholds(model, build_vote_table(simulate_corpus(600)), **options)
    shares = model.training.out_of_fold[:, 0, 1]
    assert from_file.thresholds.flag_cut in shares.tolist()
    assert model.thresholds is None


def test_action_ignores_panel_and_metric(tiny_encoder):
    corpus = simulate_corpus(300, biases=(-3, 0, 0, 0, 3))
    model = dissensus.fit(corpus, encoders=tiny_encoder, preset="instant", annotator_effects=True)
    model = tune_thresholds(model, class_name="yes", precision=0.6, recall=0.7).model
    texts = simulate_texts(100, seed=4)[0]
    expected = model.predict(texts)
    for options in {"panel": "a4"}, {"metric": "manhattan"}:
        table = model.predict(texts, **options)
        assert table["action"].equals(expected["action"])
        assert not table["p_yes"].equals(expected["p_yes"])
    assert model.metadata.update_training(out_of_fold=None).thresholds is None


@pytest.mark.parametrize(("kind", "names"), [("ordinal", ["3", "4"]), ("multilabel", ["1"])])
def test_other_scales_keep_the_promise(tiny_encoder, kind, names):
    model = dissensus.fit(
        simulate_corpus(400, (*"1234",), kind), encoders=tiny_encoder, preset="instant"
    )
    model = tune_thresholds(model, class_name=names, precision=0.7, recall=0.8).model
    test = simulate_corpus(600, (*"1234",), kind, seed=3)
    labels = test.compute_targets().labels[:, 0]
    is_positive = pl.Series(labels >= 2 if kind == "ordinal" else labels == 1)
    actions = model.predict(test)["action"]
    assert is_positive.filter(actions == "flag").mean() >= 0.7
    assert (actions.filter(is_positive) != "pass").mean() >= 0.8
    assert (actions == "pass").mean() > 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_name": "maybe"}, "Use one of: no, yes"),
        ({"class_name": ["no", "yes"]}, "Every class"),
        ({"precision": 90}, "precision must be"),
        ({"recall": float("nan")}, "recall must be"),
        ({"label": "vote"}, "applies to a file"),
    ],
)
def test_invalid_options_name_their_cause(model, options, cause):
    with pytest.raises(InputError, match=cause):
        tune_thresholds(model, **{"class_name": "yes", "precision": 0.8, "recall": 0.8} | options)
