import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, Scale
from dissensus.review.class_errors import find_class_members, find_risk_limit


@pytest.fixture(scope="module")
def rare_class_model(tiny_encoder):
    return dissensus.fit(
        simulate_corpus(900, biases=(-2.5,) * 3), encoders=tiny_encoder, preset="instant"
    )


def test_default_target_protects_rare_class(rare_class_model):
    test, rates = simulate_corpus(3000, biases=(-2.5,) * 3, seed=5), {}
    is_rare = test.compute_targets().labels[:, 0] == 1
    for per_class in True, False:
        queue = dissensus.triage(
            rare_class_model, test, target_error=0.12, per_class=per_class, decided=True
        )
        accepted_as_common = queue.decided.filter(label="no")["id"].implode()
        rates[per_class] = test.items.ids.filter(is_rare).is_in(accepted_as_common).mean()
        low, high = queue.to_dict()["classes"]["yes"]["interval"]
        assert low - 0.03 <= rates[per_class] <= high + 0.03
    assert rates[True] <= 0.12 < 0.2 < rates[False]


def test_class_with_too_few_items_is_named(rare_class_model):
    votes = simulate_corpus(1500, biases=(-2.5,) * 3, seed=6)
    common_rows = np.flatnonzero(votes.compute_targets().labels[:, 0] == 0)
    with pytest.warns(DissensusWarning, match="the class 'yes', with 0 items"):
        queue = dissensus.triage(
            rare_class_model,
            ["thanks lovely"],
            target_error=0.1,
            calibrate=votes.select_rows(common_rows),
        )
    assert (len(queue.table), queue.cut) == (1, None)


@pytest.mark.parametrize("item_count", [40, 59, 200, 1000])
def test_risk_limit_matches_exact_interval(item_count):
    risks = np.arange(40.0)
    supported = [
        k
        for k in range(40)
        if stats.binomtest(k, item_count, alternative="less").proportion_ci(0.95).high <= 0.05
    ]
    assert find_risk_limit(risks, item_count, 0.05) == max(supported, default=-np.inf)


def test_tie_with_the_label_is_no_miss():
    counts, labels = np.array([[[2, 2, 0]], [[2, 2, 0]]]), np.array([[0], [2]])
    members, missed = find_class_members(labels, counts, Scale("nominal", (*"abc",)))
    assert (members.tolist(), missed.tolist()) == ([[1, 0, 0], [1, 1, 0]], [[0, 0, 0], [1, 1, 0]])
    counts, labels = np.array([[[1, 2], [2, 1], [0, 3]]]), np.array([[0, 1, 1]])
    members, missed = find_class_members(labels, counts, Scale("multilabel", (*"abc",)))
    assert (members.tolist(), missed.tolist()) == ([[1, 0, 1]], [[1, 0, 0]])


@pytest.mark.parametrize("option", [("--target-error", "10%"), ("--budget", "30")])
def test_threshold_divides_queued_and_decided_items(cli, saved_model, tmp_path, option):
    pl.DataFrame({"text": simulate_texts(200, seed=2)[0]}).write_csv(tmp_path / "in.csv")
    outputs = "--out", tmp_path / "queue.csv", "--decided", tmp_path / "decided.csv", "--json"
    summary = json.loads(cli("triage", saved_model, tmp_path / "in.csv", *option, *outputs).out)
    queue, decided = (pl.read_csv(tmp_path / f"{name}.csv") for name in ("queue", "decided"))
    assert sorted([*queue["id"], *decided["id"]]) == list(range(1, 201))
    assert decided["id"].is_sorted()
    column, cut = summary["cut_column"], summary["cut"]
    assert decided[column].max() <= cut <= queue.remove("out_of_distribution")[column].min() + 1e-7


def test_out_of_distribution_items_beyond_budget_get_no_label(saved_model):
    texts = ["", "thanks lovely welcome glad", " "]
    with pytest.warns(DissensusWarning):
        queue = dissensus.triage(dissensus.load(saved_model), texts, budget=1, decided=True)
    assert sorted(queue.decided["label"].to_list(), key=str) == [None, "no"]


def test_voted_queue_names_the_models_label(saved_model):
    corpus = simulate_corpus(40, biases=(0,) * 4, seed=7)
    inverted = corpus.votes.with_columns(label=1 - pl.col("label"))
    corpus = replace(corpus, question=replace(corpus.question, votes=inverted))
    model = dissensus.load(saved_model)
    table = dissensus.triage(model, build_vote_table(corpus)).table.sort(pl.col("id").cast(int))
    assert "label" not in table
    assert table["model_label"].equals(model.predict(corpus)["label"])
    expected = [{0: "no", 1: "no", 2: None}.get(count, "yes") for count in table["votes_yes"]]
    assert table["majority_label"].to_list() == expected
