"""The whole command on simulated sets, with real methods and a tiny encoder."""

import json
import shutil
import zipfile

import numpy as np
import pytest

import dissensus
from dissensus import __version__, models
from dissensus.models.mind.model import MindModel


@pytest.fixture
def run(cli, simulated, tmp_path, tiny_encoder):
    def run(*arguments, edition="lewidi2023", data=simulated):
        common = ("--data", data, "--out", tmp_path, "--encoder", tiny_encoder, "--json")
        result = cli("benchmark", edition, *common, *arguments)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


def get_measured_rows(output, split="test"):
    return [row for row in output[split] if row["source"] == "measured"]


def read_split(simulated, name, split):
    return dissensus.read(simulated / "lewidi2023" / f"{name}_dataset" / f"{name}_{split}.json")


def extract_submission(tmp_path, edition):
    (path,) = (tmp_path / edition / "submissions").iterdir()
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "unzipped")
    return tmp_path / "unzipped"


def test_the_table_the_model_and_the_submission_give_one_figure(run, fits, simulated, tmp_path):
    output = run("--dataset", "armis")
    figure = get_measured_rows(output)[0]["sets"]["ArMIS"]["cross_entropy"]["value"]
    test = read_split(simulated, "ArMIS", "test")
    assert figure == pytest.approx(dissensus.evaluate(fits[0], test).metrics["cross_entropy"])
    submitted = dissensus.score(
        extract_submission(tmp_path, "lewidi2023") / "ArMIS_results.tsv", test
    )
    assert figure == pytest.approx(submitted.metrics["cross_entropy"], abs=1e-5)
    assert json.loads((tmp_path / "lewidi2023" / "results.json").read_bytes()) == output
    assert f" {figure:.3f} [" in (tmp_path / "lewidi2023" / "results.md").read_text("utf-8")
    assert all(row["source"] != "published" for row in output["test"])


def test_the_dev_figure_of_a_model_that_learnt_from_dev_is_out_of_fold(run, fits, simulated):
    (row,) = get_measured_rows(run("--dataset", "ArMIS"), "dev")
    dev, record = read_split(simulated, "ArMIS", "dev"), fits[0].training
    assert len(record.fingerprints) == 80
    expected = dissensus.score(record.out_of_fold[60:, 0], dev).metrics["cross_entropy"]
    assert row["sets"]["ArMIS"]["cross_entropy"]["value"] == pytest.approx(expected)
    assert row["name"].endswith("out of fold")


def test_a_model_that_uses_panels_gets_a_row_with_them_and_one_without(run, monkeypatch):
    def predict_items(model, items):
        result = np.full((len(items), 1), int(items.panels is not None))
        return models.BatchPrediction(np.eye(2)[result], result, np.zeros(len(items), bool))

    monkeypatch.setattr(MindModel, "uses_panels", True)
    monkeypatch.setattr(MindModel, "compute_prediction", predict_items)
    output = run("--method", "mind-m1", "--dataset", "ArMIS")
    entries = {
        row["name"].rpartition(", ")[2]: row["sets"]["ArMIS"]["f1_micro"]["value"]
        for row in output["test"]
    }
    always_0 = entries["Organisers' baseline (always class 0)"]
    assert (entries["text only"], entries["panel named"]) == pytest.approx((always_0, 1 - always_0))


def test_an_interrupted_run_resumes_and_seeds_are_averaged(run, fits, monkeypatch, tmp_path):
    arguments, fit = ("--method", "mind-m1", "--dataset", "ArMIS", "--seeds", 2), models.fit

    def fit_or_raise(*corpora, seed, **options):
        if seed:
            raise OSError("No space left on device")
        return fit(*corpora, seed=seed, **options)

    with monkeypatch.context() as patch:
        patch.setattr(models, "fit", fit_or_raise)
        with pytest.raises(AssertionError, match="No space left"):
            run(*arguments)
    output = run(*arguments)
    assert run(*arguments) == output
    assert len(fits) == 2
    figure = get_measured_rows(output)[0]["sets"]["ArMIS"]["manhattan"]
    assert len(figure["seeds"]) == 2
    assert figure["value"] == pytest.approx(np.mean(figure["seeds"]))
    run(*arguments, "--rerun")
    assert len(fits) == 4


def test_the_pooled_method_is_fitted_once_on_the_four_training_splits(run, fits):
    (row,) = get_measured_rows(run("--method", "mind-m4"))
    assert [len(model.training.fingerprints) for model in fits] == [4 * 60]
    *values, mean = (entries["f1_micro"]["value"] for entries in row["sets"].values())
    assert (len(values), mean) == (4, pytest.approx(np.mean(values)))


def test_train_on_dev_adds_every_dev_split_and_marks_the_dev_row(run, fits):
    (row,) = get_measured_rows(run("--method", "mind-m4", "--option", "train_on_dev=true"), "dev")
    assert [len(model.training.fingerprints) for model in fits] == [4 * 80]
    assert row["name"].endswith("trained on")


def test_the_step_shares_the_sigmoids_training_and_refuses_a_varying_panel(run, fits, tmp_path):
    run("--method", "lonea-sigmoid", "--dataset", "ArMIS", "--epochs", 2)
    both = ("--method", "lonea-step", "--method", "lonea-ssf")
    run(*both, "--dataset", "ConvAbuse", "--epochs", 1)
    run("--method", "lonea-step", "--dataset", "ArMIS", "--epochs", 2)
    assert [model.method for model in fits] == ["lonea-sigmoid"] * 2
    sigmoid, step = get_measured_rows(run("--show"), "dev")
    assert (list(sigmoid["sets"]), list(step["sets"])) == (["ArMIS", "ConvAbuse"], ["ArMIS"])
    assert sigmoid["name"].endswith("chose the checkpoint")
    page = (tmp_path / "lewidi2023" / "results.md").read_text("utf-8")
    assert all(f"lonea-{name} can't take ConvAbuse" in page for name in ("step", "ssf"))
    assert all(f"epochs={count}" in page for count in (1, 2))


def test_cell_key_ignores_inapplicable_options(run, fits):
    arguments = ("--method", "mind-m1", "--dataset", "ArMIS")
    run(*arguments)
    run(*arguments, "--preset", "best", "--patience", 3)
    assert len(fits) == 1
    run(*arguments, "--option", "mapping=false")
    names = [row["name"] for row in get_measured_rows(run("--show"))]
    assert ["mapping=false" in name for name in names] == [False, True]


def test_a_result_from_other_data_is_neither_shown_nor_reused(run, fits, simulated, tmp_path):
    arguments = ("--method", "mind-m1", "--dataset", "ArMIS")
    run(*arguments)
    changed = shutil.copytree(simulated / "lewidi2023", tmp_path / "changed") / "ArMIS_dataset"
    shutil.copy(changed / "ArMIS_dev.json", changed / "ArMIS_test.json")
    assert not get_measured_rows(run(*arguments, "--show", data=changed.parent))
    run(*arguments, data=changed.parent)
    assert len(fits) == 2


@pytest.mark.parametrize("version", ["0.1.0", f"{__version__}+0123456789"])
def test_a_result_from_other_code_is_marked_and_not_reused(run, fits, tmp_path, version):
    arguments = ("--method", "mind-m1", "--dataset", "ArMIS")
    run(*arguments)
    (path,) = tmp_path.rglob("cells/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": version}))
    assert f"another version of Dissensus ({version})" in run(*arguments, "--show")["notes"][-1]
    assert "another version" not in " ".join(run(*arguments)["notes"])
    assert len(fits) == 2


def test_2025_submission_matches_table(run, simulated, tmp_path):
    output = run(edition="lewidi2025")
    trained = {cell["key"]["dataset"]: cell["trained_on"] for cell in output["cells"]}
    assert (trained["MP"], trained["Paraphrase"]) == (["dev"], ["train", "dev"])
    directory, sets = (
        extract_submission(tmp_path, "lewidi2025"),
        get_measured_rows(output)[0]["sets"],
    )

    def read(name, task):
        records = json.loads((simulated / "lewidi2025" / name / f"{name}_test.json").read_bytes())
        lines = (directory / f"{name}_test_{task}.tsv").read_text().splitlines()
        ids, lists = zip(*(line.split("\t") for line in lines), strict=True)
        assert list(ids) == list(records)
        return np.array([json.loads(record) for record in lists]), list(records.values())

    for name, points in {"MP": 1, "CSC": 6, "Paraphrase": 11}.items():
        predicted, records = read(name, "pe")
        true = np.array([list(map(int, record["annotations"].values())) for record in records])
        error = np.abs(predicted - true).mean() / points
        assert sets[name]["annotator_error"]["value"] == pytest.approx(error)
    shares, _ = read("CSC", "soft")
    assert (shares.shape, shares[:, 0].max()) == ((24, 7), 0)
    assert shares.sum(axis=1) == pytest.approx(1)
    shares, records = read("VariErrNLI", "soft")
    true = [[list(pair.values()) for pair in record["soft_label"].values()] for record in records]
    distance = np.abs(shares - true).sum(axis=-1).mean()
    assert sets["VariErrNLI"]["distance"]["value"] == pytest.approx(distance)
    predicted, _ = read("VariErrNLI", "pe")
    true = [
        [
            [label in vote for vote in record["annotations"].values()]
            for label in record["soft_label"]
        ]
        for record in records
    ]
    assert sets["VariErrNLI"]["annotator_error"]["value"] == pytest.approx(
        (predicted != true).mean()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lewidi2024"], "lewidi2023 or lewidi2025"),
        (["lewidi2023", "--dataset", "MP"], "HS-Brexit, ArMIS"),
        (["lewidi2023", "--method", "bert"], "mind-m1"),
        (["lewidi2023", "--option", "colour=red"], "the option colour"),
        (["lewidi2023", "--option", "colour"], "NAME=VALUE"),
    ],
)
def test_invalid_options_fail_before_fitting(cli, fits, simulated, tmp_path, arguments, message):
    result = cli("benchmark", *arguments, "--data", simulated, "--out", tmp_path)
    assert (result.code, fits) == (2, [])
    assert message in result.err


def test_corrupt_cell_error_names_file(cli, simulated, tmp_path):
    cell = tmp_path / "lewidi2023" / "cells" / "ArMIS.json"
    cell.parent.mkdir(parents=True)
    cell.write_text("{")
    result = cli("benchmark", "lewidi2023", "--data", simulated, "--out", tmp_path, "--show")
    assert result.code == 2
    assert f"{cell} is corrupt" in result.err
