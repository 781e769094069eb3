import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import build_corpus, build_vote_table, simulate_corpus

import dissensus
from dissensus import DissensusWarning, InputError, Scale, aggregate_votes
from dissensus.aggregation.posterior import compute_overturn_probability

KINDS = ["nominal", "ordinal", "multilabel"]


def build_votes(labels_by_item):
    rows = [
        (item, f"a{annotator}", label)
        for item, labels in labels_by_item.items()
        for annotator, label in enumerate(labels)
    ]
    return pl.DataFrame(rows, ["id", "annotator", "label"], orient="row")


def simulate_crowd(item_count, accuracies, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=item_count)
    answers = truth[:, None] ^ (rng.random((item_count, len(accuracies))) > accuracies)
    classes = np.array(["no", "yes"])
    return build_votes(dict(enumerate(classes[answers].tolist()))), classes[truth]


@pytest.mark.parametrize("kind", KINDS)
def test_overturn_probability_matches_sampling(kind):
    rng, scale = np.random.default_rng(0), Scale(kind, (*"1234",))
    pseudocounts = rng.gamma(0.7, 3, (12, *scale.block_shape)) + 0.02
    labels = rng.integers(scale.block_shape[1], size=pseudocounts.shape[:2])
    labels[:8] = pseudocounts[:8].argmax(axis=-1)
    draws = rng.gamma(pseudocounts, size=(20_000, *pseudocounts.shape))
    below_half = draws.cumsum(axis=-1) < draws.sum(axis=-1, keepdims=True) / 2
    winners = below_half.sum(axis=-1) if kind == "ordinal" else draws.argmax(axis=-1)
    expected = (winners != labels).any(axis=-1).mean(axis=0)
    actual = compute_overturn_probability(pseudocounts, labels, scale)
    assert actual == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("concentration", [0.5, 8])
def test_overturn_probability_is_calibrated(concentration):
    rng = np.random.default_rng(1)
    shares = rng.dirichlet(concentration * np.array([0.6, 0.3, 0.1]), 6000)
    counts = rng.multinomial(rng.integers(1, 5, len(shares)), shares)
    votes = [
        (i, None, k) for i, row in enumerate(counts) for k in np.repeat(range(3), row).tolist()
    ]
    corpus = build_corpus([""] * len(shares), votes, Scale("nominal", (*"012",)))
    table = aggregate_votes(corpus).table
    is_overturned = table["label"].cast(int).to_numpy() != shares.argmax(axis=1)
    probabilities = table["chance_overturn"].to_numpy()
    for rows in probabilities < 0.2, probabilities >= 0.2:
        assert probabilities[rows].mean() == pytest.approx(is_overturned[rows].mean(), abs=0.05)


@pytest.mark.parametrize("method", ["majority", "dawid-skene"])
def test_ties_are_marked_whatever_the_order(method):
    votes = build_votes({1: "xxy", 2: "xy", 3: "yy", 4: "yx", 5: "yyy"})
    table = aggregate_votes(votes, method=method, classes="x,y").table
    assert table["tied"].to_list() == [False, True, False, True, False]
    reordered = aggregate_votes(votes.reverse(), method=method, classes="y,x").table.reverse()
    assert reordered["label"].equals(table["label"])
    assert np.allclose(reordered["chance_overturn"], table["chance_overturn"])


def test_ordinal_label_is_median():
    table = aggregate_votes(build_votes({1: [1, 1, 3, 4, 5], 2: [2, 2]}), scale="ordinal").table
    assert table["label", "p_1", "votes"].rows() == [("3", 0.4, 5), ("2", 0, 2)]


def test_single_class_is_never_overturned():
    corpus = build_corpus(["a"], [(0, None, 0), (0, None, 0)], Scale("nominal", ("x",)))
    assert aggregate_votes(corpus).table["label", "chance_overturn"].rows() == [("x", 0)]


def test_dawid_skene_outweighs_random_annotators():
    votes, truth = simulate_crowd(1500, [0.95, 0.9, 0.5, 0.5, 0.5, 0.8, 0.5])
    majority, weighted = (aggregate_votes(votes, method=m) for m in ("majority", "dawid-skene"))
    errors = [(result.table["label"].to_numpy() != truth).mean() for result in (majority, weighted)]
    assert errors[1] < errors[0] / 2
    assert weighted.changed_count == (majority.table["label"] != weighted.table["label"]).sum()


def test_known_answers_correct_dawid_skene_when_most_annotators_are_wrong():
    votes, truth = simulate_crowd(400, [0.9, 0.3, 0.3])
    known = dict(enumerate(truth[:100].tolist()))
    labels = aggregate_votes(votes, method="dawid-skene", known=known).table["label"].to_numpy()
    assert (labels[100:] == truth[100:]).mean() > 0.8


def test_known_answers_score_annotators(cli, tmp_path):
    votes, truth = simulate_crowd(200, [0.9, 0.5, 0.8])
    known = pl.DataFrame({"id": range(60), "answer": truth[:60]})
    votes.write_csv(tmp_path / "votes.csv")
    known.write_csv(tmp_path / "known.csv")
    joined = votes.join(known.rename({"answer": "gold"}), "id", "left", maintain_order="left")
    joined.write_csv(tmp_path / "joined.csv")
    options = "--out", tmp_path / "labels.csv", "--json"
    result = cli("aggregate", tmp_path / "votes.csv", "--known", tmp_path / "known.csv", *options)
    summary = json.loads(result.out)
    correct_count = len(joined.filter(annotator="a1", label=pl.col("gold")))
    worst = summary["annotators"][0]
    assert (worst["annotator"], worst["correct_votes"]) == ("a1", correct_count)
    expected = stats.binomtest(correct_count, 60).proportion_ci(method="wilson")
    assert (worst["accuracy_low"], worst["accuracy_high"]) == pytest.approx(tuple(expected))
    table = pl.read_csv(tmp_path / "labels.csv").filter("known")
    assert (table["label"].to_list(), table["chance_overturn"].max()) == (truth[:60].tolist(), 0)
    result = cli("aggregate", tmp_path / "joined.csv", "--known-column", "gold", *options)
    assert json.loads(result.out) == summary


def test_multilabel_vote_is_correct_only_with_every_known_label():
    votes = build_votes({1: [["x", "y"], ["x"]], 2: [["y"], ["y"]]})
    result = aggregate_votes(votes, known={1: ["x", "y"], 2: ["y"]})
    assert result.annotators["annotator", "accuracy"].rows() == [("a1", 0.5), ("a0", 1)]
    assert result.label_counts == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mace"}, "Unknown method"),
        ({"preset": "best"}, "need --method model"),
        ({"method": "model"}, "no texts"),
        ({"known": pl.DataFrame({"id": [1], "gold": ["x"]})}, "--known-column"),
        ({"known": {7: "x"}}, "No known answer's id"),
        ({"known": {1: "z"}}, "'z'"),
        ({"known": build_votes({1: "xy"})}, "more than one known answer"),
    ],
)
def test_invalid_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        aggregate_votes(build_votes({1: "xxy", 2: "xy"}), **options)


def test_known_answers_with_other_texts_are_refused():
    votes = build_votes({1: "xxy", 2: "xy"}).with_columns(text=pl.format("text {}", "id"))
    with pytest.raises(InputError, match="another text"):
        aggregate_votes(votes, known=pl.DataFrame({"id": [1], "text": ["text 2"], "label": ["x"]}))


def test_output_never_replaces_votes(cli, tmp_path):
    build_votes({1: "xxy", 2: "xy"}).write_csv(path := tmp_path / "votes.csv")
    assert cli("aggregate", path, "--out", path, "--overwrite").code == 2
    with pytest.raises(InputError, match="also an input"):
        aggregate_votes(path).save(path, overwrite=True)


@pytest.mark.parametrize("kind", KINDS)
def test_model_method_beats_majority_of_two(tiny_encoder, kind):
    full_corpus = simulate_corpus(300, (*"123",), kind, biases=(0,) * 25)
    votes = full_corpus.votes.filter(pl.col("annotator").is_in(["a0", "a1"]))
    corpus = replace(full_corpus, question=replace(full_corpus.question, votes=votes))
    expected = aggregate_votes(full_corpus).table["label"]
    majority = aggregate_votes(corpus).table
    table = aggregate_votes(corpus, method="model", encoders=tiny_encoder, preset="instant").table
    assert (table["label"] == expected).mean() > (majority["label"] == expected).mean() + 0.04
    assert table["tied"].equals(majority["tied"])


def test_given_model_is_used_out_of_fold_and_not_on_empty_texts(saved_model):
    model, corpus = dissensus.load(saved_model), simulate_corpus(600)
    record = model.training
    expected = record.out_of_fold * record.concentrations[..., :1] + record.counts
    table = aggregate_votes(corpus, model=model).table
    assert np.allclose(table["p_yes"], expected[:, 0, 1] / expected[:, 0].sum(axis=1), atol=1e-5)
    votes = build_vote_table(corpus).with_columns(
        text=pl.when(pl.col("item") > 0).then("text").otherwise(pl.lit(""))
    )
    with pytest.warns(DissensusWarning, match="1 of 600 items are labelled from their votes"):
        assert len(aggregate_votes(votes, model=model).table) == 600
