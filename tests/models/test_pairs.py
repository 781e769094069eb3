import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support import simulate_texts

import dissensus
from dissensus.formats import write_corpus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
PAIR = ("response_a", "response_b")


def simulate_pairs(count, seed=0, position_bias=0.0):
    """Simulate four votes for the kinder response. Two annotators see the opposite order."""
    rng, (texts, harshness) = np.random.default_rng(seed), simulate_texts(2 * count, seed)
    rows = []
    for item in range(count):
        for annotator in range(4):
            first, second = (2 * item, 2 * item + 1)[:: 1 if annotator < 2 else -1]
            probability = expit(harshness[second] - harshness[first] + position_bias)
            label = "tie" if rng.random() < 0.1 else "a" if rng.random() < probability else "b"
            rows.append((item, f"question {item}", texts[first], texts[second], annotator, label))
    return pl.DataFrame(rows, ["id", "prompt", *PAIR, "annotator", "label"], orient="row")


def swap_responses(table):
    return table.with_columns(response_a="response_b", response_b="response_a")


@pytest.fixture(scope="module")
def model(tiny_encoder, tmp_path_factory):
    """A saved model of a written corpus, as `split` and then `fit` give."""
    directory = tmp_path_factory.mktemp("pairs")
    corpus = dissensus.read(simulate_pairs(150, position_bias=1), pair=PAIR)
    write_corpus(corpus, directory / "train.csv")
    options = {"encoders": tiny_encoder, "preset": "instant", "annotator_effects": True}
    dissensus.fit(directory / "train.csv", **options).save(directory / "model")
    return dissensus.load(directory / "model")


@pytest.mark.parametrize("metric", [None, "manhattan"])
def test_swapping_a_pair_swaps_its_shares(model, metric):
    items = simulate_pairs(50, seed=1).filter(annotator=0).select("prompt", *PAIR)
    shares = model.predict_proba(items, metric=metric)
    swapped = model.predict_proba(swap_responses(items), metric=metric)
    np.testing.assert_allclose(swapped[:, [1, 0, 2]], shares, atol=1e-6)


def test_commands_keep_the_order_of_each_row(tiny_encoder, cli, tmp_path):
    votes = simulate_pairs(60)
    votes.write_csv(tmp_path / "votes.csv")
    options = ["--pair", *PAIR, "--encoder", tiny_encoder, "--preset", "instant"]
    assert cli("fit", tmp_path / "votes.csv", *options, "--out", tmp_path / "model").code == 0
    items = votes.filter(annotator=0).select("prompt", *PAIR)
    pl.concat([items, swap_responses(items)]).write_csv(tmp_path / "items.csv")
    table = pl.read_csv(cli("predict", tmp_path / "model", tmp_path / "items.csv").out.encode())
    np.testing.assert_allclose(table["p_a"][:60], table["p_b"][60:], atol=1e-6)
    assert (table["p_a"] - table["p_b"]).abs().mean() > 0.1


def test_better_response_wins_and_identical_responses_tie(model):
    kind, harsh = "thanks lovely plan", "awful useless plan"
    table = model.predict([("why", kind, harsh), ("why", harsh, kind), ("why", kind, kind)])
    assert table["label"].to_list() == ["a", "b", "tie"]


def test_training_record_has_each_item_once_and_knows_both_orders(model):
    items = simulate_pairs(150).filter(annotator=0).select("prompt", *PAIR)
    assert len(model.training.counts) == len(model.training.out_of_fold) == 150
    assert model.predict(pl.concat([items, swap_responses(items)]))["in_training_set"].all()


def test_judges_and_paired_features_are_swapped_too(tiny_encoder):
    votes = simulate_pairs(100).filter(pl.col("annotator") < 2)
    harshness = simulate_texts(200)[1].reshape(100, 2)[votes["id"]]
    noisy = harshness + np.random.default_rng(0).normal(0, 1.5, (100, 2))[votes["id"]]
    votes = votes.with_columns(
        tone_a=noisy[:, 0], tone_b=noisy[:, 1], llm=np.where(np.diff(harshness)[:, 0] > 0, "a", "b")
    )
    items, features = votes.unique("id").drop("annotator", "label"), ["tone_a", "tone_b"]
    corpus = dissensus.read(votes.drop("llm"), pair=PAIR, attributes=features)
    judges = items.select("id", "llm")[5:]
    options = {"encoders": tiny_encoder, "preset": "instant"}
    model = dissensus.fit(corpus, judges=judges, feature=features, **options)
    assert model.side_inputs.judges == ("llm",)
    swapped = model.predict_proba(
        swap_responses(items).with_columns(tone_a="tone_b", tone_b="tone_a"),
        judges=judges.with_columns(pl.col("llm").replace({"a": "b", "b": "a"})),
    )
    np.testing.assert_allclose(swapped[:, [1, 0, 2]], model.predict_proba(items, judges=judges))


@pytest.mark.parametrize("position_bias", [0, 1])
def test_inspect_reports_position_bias(position_bias):
    result = dissensus.inspect(simulate_pairs(400, position_bias=position_bias), pair=PAIR)
    differences = np.diff(simulate_texts(800)[1].reshape(400, 2))
    expected = (expit(position_bias + differences) + expit(position_bias - differences)).mean() / 2
    bias = result.to_dict()["position_bias"]
    assert bias["bias"] == pytest.approx(expected - 0.5, abs=0.03)
    assert (bias["interval"][0] > 0) == bool(position_bias)
    assert "Position bias, on the" in repr(result)


def test_pair_is_the_first_suggestion_for_two_responses(cli, tmp_path):
    simulate_pairs(30).filter(pl.col("annotator") < 2).write_csv(tmp_path / "votes.csv")
    with pytest.raises(dissensus.InputError) as error:
        dissensus.read(tmp_path / "votes.csv", need_texts=True)
    assert error.value.suggestions[0] == ["--pair", *PAIR]
    result = cli("inspect", tmp_path / "votes.csv", "--json", *error.value.suggestions[0])
    assert json.loads(result.out)["position_bias"]["bias"] is None


def test_judge_that_saw_the_other_order_is_aligned_by_its_texts():
    votes = simulate_pairs(60)
    corpus = dissensus.read(votes, pair=PAIR)
    shown = votes.filter(annotator=0).select("id", *PAIR, llm="label")
    opposite = swap_responses(shown).with_columns(pl.col("llm").replace({"a": "b", "b": "a"}))
    first, second = (dissensus.evaluate_judges(corpus, table) for table in (shown, opposite))
    assert first.to_dict() == second.to_dict()
    assert first.judges[0].fidelity.agreement > 0.6
