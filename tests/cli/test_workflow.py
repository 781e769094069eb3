import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import simulate_corpus, simulate_texts

import dissensus

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXTS = simulate_texts(12, seed=3)[0]


@pytest.fixture
def votes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = simulate_corpus(150, biases=(-2, 0, 2))
    text = corpus.items.judged.gather(corpus.votes["item"])
    corpus.votes.with_columns(text).write_csv("votes.csv")
    pl.DataFrame({"text": TEXTS, "source": "mail"}).write_csv("new.csv")
    return "votes.csv"


@pytest.fixture
def model(cli, votes, tiny_encoder):
    result = cli("fit", votes, "--out", "model", "--encoder", tiny_encoder, "--annotator-effects")
    assert result.code == 0, result.err
    assert "out of fold" in result.out
    return "model"


def test_example_model_beats_constant(cli, tmp_path):
    assert cli("split", EXAMPLES / "comments.csv", "--out", tmp_path).code == 0
    assert cli("fit", tmp_path / "train.csv", "--out", tmp_path / "model").code == 0
    assert "Beats a constant" in cli("evaluate", tmp_path / "model", tmp_path / "test.csv").out


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_predict_output_matches_python_api(cli, model, name):
    assert cli("predict", model, "new.csv", "--out", name, "--keep", "source").code == 0
    reader = {".csv": pl.read_csv, ".jsonl": pl.read_ndjson, ".parquet": pl.read_parquet}
    table = reader[Path(name).suffix](name)
    assert table.columns == [
        "id",
        "label",
        "p_0",
        "p_1",
        "disagreement",
        "out_of_distribution",
        "in_training_set",
        "source",
    ]
    assert np.allclose(table["p_0", "p_1"], dissensus.load(model).predict_proba(TEXTS), atol=1e-9)


def test_score_matches_evaluate(cli, model, votes):
    evaluated = json.loads(cli("evaluate", model, votes, "--json").out)["metrics"]
    for name, options in ("out.csv", ()), ("Set_results.tsv", ("--submission",)):
        assert cli("predict", model, votes, "--out", name, *options).code == 0
        scored = json.loads(cli("score", name, votes, "--json").out)["metrics"]
        for metric in "cross_entropy", "f1_micro":
            assert scored[metric] == pytest.approx(evaluated[metric])


def test_panel_can_be_named_or_ignored(cli, model):
    pl.DataFrame({"text": TEXTS, "annotators": "a2"}).write_csv("named.csv")

    def predict_mean_share(*arguments):
        return pl.read_csv(cli("predict", model, *arguments).out.encode())["p_1"].mean()

    assert predict_mean_share("named.csv") == pytest.approx(
        predict_mean_share("new.csv", "--panel", "a2")
    )
    assert predict_mean_share("named.csv", "--text-only") == pytest.approx(
        predict_mean_share("new.csv")
    )
    assert predict_mean_share("named.csv") > predict_mean_share("new.csv") + 0.15


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "votes.csv", "--out", "new.csv"), "not a Dissensus model"),
        (("fit", "absent.csv", "--out", "other"), "absent.csv"),
        (("predict", "absent", "new.csv"), "no Dissensus model"),
        (("predict", "model", "new.csv", "--out", "new.csv"), "new.csv"),
        (("predict", "model", "new.csv", "--metric", "cosine", "--out", "old.csv"), "cosine"),
        (("predict", "model", "new.csv", "--group", "age", "--out", "old.csv"), "ATTRIBUTE=VALUE"),
    ],
)
def test_invalid_input_names_cause_and_changes_no_file(cli, model, arguments, cause):
    assert cli("predict", model, "new.csv", "--out", "old.csv").code == 0
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert {path: path.read_bytes() for path in Path().glob("*.csv")} == before


def test_submission_lists_class_0_first(cli, votes, tiny_encoder):
    cli("fit", votes, "--out", "model", "--encoder", tiny_encoder, "--classes", "1,0")
    cli("predict", "model", votes, "--out", "Set_results.tsv", "--submission")
    assert "Beats a constant" in cli("score", "Set_results.tsv", votes).out


def test_unwritable_model_path_is_rejected_before_fit(cli, votes):
    result = cli("fit", votes, "--out", "new.csv/model")
    assert (result.code, "Read" in result.err, "Nothing can be" in result.err) == (2, False, True)
