import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from scipy.special import expit
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, InputError
from dissensus.metrics import cross_entropy
from dissensus.models.members.item_features import require_independent_of_votes
from dissensus.serve import create_app

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
FEATURES = ["score", "channel", "noise"]


def simulate_tables(count, seed):
    """Return votes and judges. The votes depend on the text, two features and the judge `llm`."""
    rng, (texts, harshness) = np.random.default_rng(seed), simulate_texts(count, seed)
    hidden, score, channel, noise = rng.normal(size=(4, count))
    items = pl.DataFrame({"id": [f"{seed}-{row}" for row in range(count)], "text": texts})
    items = items.with_columns(
        score=np.exp(score), channel=np.where(channel > 0, "private", "public"), noise=noise
    )
    logits = harshness + 2 * hidden + 1.5 * score + np.sign(channel)
    votes = pl.concat(
        items.with_columns(
            annotator=pl.lit(name), label=np.where(rng.random(count) < expit(logits), "yes", "no")
        )
        for name in "abcde"
    )
    labels = {"llm": np.where(hidden > 0, "yes", "no"), "constant": np.full(count, "no")}
    return votes, items.select("id", **labels)


@pytest.fixture(scope="module")
def directory(tmp_path_factory, tiny_encoder):
    directory = tmp_path_factory.mktemp("side_inputs")
    (train, train_judges), (test, test_judges) = simulate_tables(300, 0), simulate_tables(200, 1)
    test.write_csv(directory / "test.csv")
    pl.concat([train_judges[10:], test_judges]).write_csv(directory / "judges.csv")
    options = {"encoders": tiny_encoder, "preset": "instant"}
    model = dissensus.fit(train, judges=directory / "judges.csv", feature=FEATURES, **options)
    model.save(directory / "model")
    dissensus.fit(train, **options).save(directory / "text_model")
    return directory


def test_useful_inputs_are_kept_and_lower_held_out_loss(directory, cli):
    inputs = dissensus.load(directory / "model").side_inputs
    assert (inputs.judges, inputs.features[:2]) == (("llm",), ("score", "channel"))
    assert "private" not in (directory / "model" / "model.json").read_text()

    def evaluate_loss(name, *options):
        result = cli("evaluate", directory / name, directory / "test.csv", "--json", *options)
        return json.loads(result.out)["metrics"]["cross_entropy"], result.err

    full, messages = evaluate_loss("model", "--judges", directory / "judges.csv")
    assert "lack" not in messages
    without_judge, messages = evaluate_loss("model")
    assert "200 lack 'judge:llm'" in messages
    assert full + 0.03 < without_judge < evaluate_loss("text_model")[0] - 0.03


def test_item_without_inputs_gets_the_text_models_prediction(directory):
    model, texts = dissensus.load(directory / "model"), simulate_texts(20, seed=2)[0]
    with pytest.warns(DissensusWarning, match="fall back on the text"):
        table = model.predict(texts, panel_size=5)
    expected = dissensus.load(directory / "text_model").predict(texts, panel_size=5)
    assert table.drop("missing_inputs").equals(expected)
    assert set(table["missing_inputs"]) == {len(model.side_inputs.columns)}


def test_predict_triage_and_server_agree(directory, cli, tmp_path):
    model = dissensus.load(directory / "model")
    items = pl.read_csv(directory / "test.csv").drop("annotator", "label")[:4]
    items = items.with_columns(text=pl.lit("the plan"), score=pl.Series(["1.5", "NA", "9", "0.1"]))
    items.write_csv(tmp_path / "items.csv")
    labels = ["yes", "no", None, "unsure"]
    items.select("id", llm=pl.Series(labels)).write_csv(tmp_path / "judges.csv")
    options = [directory / "model", tmp_path / "items.csv", "--judges", tmp_path / "judges.csv"]
    predicted = pl.read_csv(cli("predict", *options).out.encode())
    assert predicted["missing_inputs"].to_list() == [0, 1, 1, 1]
    assert predicted["p_yes"].n_unique() == 4
    expected = pytest.approx(predicted["p_yes"].to_list())
    assert (
        pl.read_csv(cli("triage", *options).out.encode()).sort("id")["p_yes"].to_list() == expected
    )
    assert model.predict_proba(items, judges=tmp_path / "judges.csv")[:, 1].tolist() == expected

    client = TestClient(create_app(model), base_url="http://127.0.0.1")
    description = client.get("/model").json()
    assert description["judges"] == ["llm"]
    body = {"texts": ["the plan"] * 4}
    body["features"] = items[description["features"]].to_dict(as_series=False)
    for answers in labels, [{"no": 0, "yes": 1}, {"no": 1, "yes": 0}, None, None]:
        rows = client.post("/predict", json=body | {"judges": {"llm": answers}}).json()
        assert [row["p_yes"] for row in rows["predictions"]] == expected
    for judges in {"llm": ["yes"]}, {"other": labels}, {"llm": [{"no": 1, "yes": 1}] * 4}:
        assert client.post("/predict", json=body | {"judges": judges}).status_code == 422


def test_guarantees_are_refused_without_the_inputs(directory):
    model, texts = dissensus.load(directory / "model"), simulate_texts(20, seed=2)[0]
    test, judges = directory / "test.csv", directory / "judges.csv"
    assert dissensus.triage(model, test, target_error=0.3, judges=judges).expected_error <= 0.3
    with pytest.raises(InputError, match="judge:llm"):
        dissensus.triage(model, test, target_error=0.3)
    assert dissensus.estimate_prevalence(model, test, test, judges=judges).classes["no"].interval
    with pytest.raises(InputError, match="Only one of the pool and the sample"):
        dissensus.estimate_prevalence(model, texts, test, judges=judges)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_judge_shares_work_on_every_scale(kind, tiny_encoder):
    corpus = simulate_corpus(80, classes="123", kind=kind)
    true = corpus.compute_shares()
    shuffled = corpus.items.texts.sample(fraction=1, shuffle=True, seed=0)
    corpus = replace(corpus, items=replace(corpus.items, texts=shuffled))
    noisy = true + np.random.default_rng(0).uniform(0, 0.01, true.shape)
    noisy /= noisy.sum(axis=-1, keepdims=True)
    judges = pl.DataFrame(corpus.scale.to_flat(noisy), ["p_1", "p_2", "p_3"], orient="row")
    judges = judges.with_columns(id=corpus.items.ids)
    model = dissensus.fit(corpus, judges=judges, encoders=tiny_encoder, preset="instant")
    floor = cross_entropy(true, true).mean()
    assert cross_entropy(model.training.out_of_fold, true).mean() < floor + 0.1
    predicted = model.with_judges(judges).predict_blocks(corpus).shares
    assert cross_entropy(predicted, true).mean() < floor + 0.1
    labels = [["1", "3"], [], None] if kind == "multilabel" else ["1", "3", None]
    body = {"texts": ["the plan"] * 3, "judges": {"judge": labels}}
    client = TestClient(create_app(model), base_url="http://127.0.0.1")
    rows = client.post("/predict", json=body).json()["predictions"]
    assert [row["missing_inputs"] for row in rows] == [0, 0, 1]
    assert rows[0]["p_1"] > rows[1]["p_1"]


def test_functions_of_the_votes_are_refused():
    rng, counts = np.random.default_rng(0), simulate_corpus(150, "12345", "ordinal").count_votes()
    shares = counts[:, 0] / 5
    leaks = {
        "majority": (shares + rng.random(shares.shape) / 100).argmax(axis=1),
        "mean": (shares @ np.arange(5)).round(2),
        "agreement": shares.max(axis=1),
    }
    for name, values in leaks.items():
        with pytest.raises(InputError, match=f"'{name}' is a function of the votes"):
            require_independent_of_votes(name, pl.Series(values).cast(pl.String), counts)
    for values in leaks["mean"] + rng.normal(0, 0.2, 150), np.arange(150) == 7, np.ones(150):
        require_independent_of_votes("other", pl.Series(values).cast(pl.String), counts)


def test_fit_command_refuses_leak_and_unknown_column(cli, tmp_path):
    votes = build_vote_table(simulate_corpus())
    votes = votes.with_columns(rate=(pl.col("label") == "yes").mean().over("item"))
    votes.write_csv(tmp_path / "votes.csv")
    command = ["fit", tmp_path / "votes.csv", "--out", tmp_path / "model", "--feature"]
    assert "function of the votes" in cli(*command, "rate").err
    assert cli(*command, "label").code == 2
    assert "'absent'" in cli(*command, "absent").err


def test_judges_of_other_texts_are_refused_but_reformatted_texts_are_not(directory):
    model, (votes, judges) = dissensus.load(directory / "model"), simulate_tables(40, 3)
    items = votes.head(40).select("id", "text", *FEATURES)
    expected = model.predict(items, judges=judges)
    reformatted = judges.with_columns("'" + items["text"].str.to_uppercase().alias("Text"))
    reformatted = reformatted.rename({reformatted.columns[-1]: "Text"})
    assert model.predict(items, judges=reformatted).equals(expected)
    with pytest.raises(InputError, match="'llm' labelled another text"):
        model.predict(items, judges=judges.with_columns(items["text"].reverse()))


def test_thresholds_are_not_tuned_without_the_models_inputs(directory, cli):
    options = "--class", "yes", "--precision", "70%", "--recall", "80%", "--json"
    arguments = "tune-thresholds", directory / "model", directory / "test.csv", *options
    assert "No voted item has the model's inputs ['judge:llm']" in cli(*arguments).out
    assert cli(*arguments, "--judges", directory / "judges.csv").code == 0


def test_other_model_of_a_comparison_gets_its_own_inputs(directory):
    text_model, model = (dissensus.load(directory / name) for name in ("text_model", "model"))
    votes, judges = directory / "test.csv", directory / "judges.csv"
    expected = dissensus.evaluate(model, votes, judges=judges).to_dict()["metrics"]
    result = dissensus.evaluate(text_model, votes, against=model, judges=judges).to_dict()
    assert result["against"]["metrics"]["cross_entropy"] == pytest.approx(expected["cross_entropy"])
    with pytest.raises(InputError, match="other model's inputs"):
        dissensus.evaluate(text_model, votes, against=model)


@pytest.mark.parametrize("columns", [["label"], ["p_no", "p_yes"]])
def test_judge_that_is_the_votes_majority_or_shares_is_refused(columns):
    corpus = simulate_corpus(200)
    judges = dissensus.aggregate_votes(corpus).table.select("id", *columns)
    with pytest.raises(InputError, match="The judge 'judge' is a function of the votes"):
        dissensus.fit(corpus, judges=judges)


def test_aggregate_and_compare_methods_use_judges(tiny_encoder):
    votes, judges = simulate_tables(150, 4)
    options = {"encoders": tiny_encoder, "preset": "instant"}
    result = dissensus.compare_methods(
        votes, judges=judges, feature="score", folds=2, seeds=1, **options
    )
    losses = {m["name"]: m["metrics"]["cross_entropy"] for m in result.to_dict()["methods"]}
    assert losses["instant/soft+inputs"] < losses["instant/soft"] - 0.05
    first = votes.filter(annotator="a")
    further = votes.filter(pl.col("annotator") != "a").group_by("id", maintain_order=True)
    expected = further.agg((pl.col("label") == "yes").mean())["label"]
    plain, informed = (
        dissensus.aggregate_votes(first, method="model", judges=given, **options).table["p_yes"]
        for given in (None, judges)
    )
    assert (informed - expected).pow(2).mean() < (plain - expected).pow(2).mean()


def test_judges_without_texts_are_refused_for_a_second_text(directory):
    model, judges = dissensus.load(directory / "model"), directory / "judges.csv"
    train, test = simulate_tables(300, 0)[0], pl.read_csv(directory / "test.csv")
    assert model.predict(train[:300], judges=judges)["missing_inputs"].sum() == 10
    other_texts = pl.col("text") + " today"
    with pytest.raises(InputError, match="'0-10' in --judges was matched with another text"):
        model.predict(train.with_columns(other_texts), judges=judges)
    with pytest.raises(InputError, match="'1-0' in --judges was matched with another text"):
        dissensus.estimate_prevalence(model, test, test.with_columns(other_texts), judges=judges)


def test_triage_for_a_target_queues_items_that_lack_an_input(directory):
    model, votes = dissensus.load(directory / "model"), directory / "test.csv"
    options = {"target_error": 0.2, "per_class": False, "decided": True}
    queue = dissensus.triage(model, votes, judges=simulate_tables(200, 1)[1][50:], **options)
    assert queue.table["missing_inputs"].sum() == 50
    assert set(queue.decided["missing_inputs"]) == {0}


def test_student_needs_none_of_the_teachers_inputs(directory, tiny_encoder):
    options = {"preset": "instant", "encoder": tiny_encoder, "judges": directory / "judges.csv"}
    votes = directory / "test.csv"
    student = dissensus.distill(dissensus.load(directory / "model"), votes, **options).model
    columns = student.predict(pl.read_csv(votes).head()).columns
    assert not {"missing_inputs", *FEATURES} & set(columns)
