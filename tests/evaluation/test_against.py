import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import build_vote_table, simulate_corpus

import dissensus


@pytest.fixture(scope="module")
def directory(tmp_path_factory, tiny_encoder):
    """A model `good`, a model `bad` of inverted votes with reversed classes, and `test.csv`."""
    path = tmp_path_factory.mktemp("against")
    tables = [build_vote_table(simulate_corpus(100, seed=seed)) for seed in range(4)]
    inverted = tables[1].with_columns(pl.col("label").replace({"no": "yes", "yes": "no"}))
    for name, table, classes in ("good", tables[0], "no,yes"), ("bad", inverted, "yes,no"):
        corpus = dissensus.read(table, classes=classes)
        dissensus.fit(corpus, preset="instant", encoders=tiny_encoder).save(path / name)
    parts = [
        table.with_columns(item=pl.col("item") + 100 * week, week=week)
        for week, table in enumerate([tables[0], inverted, *tables[2:]])
    ]
    pl.concat(parts).write_csv(path / "test.csv")
    return path


def test_comparison_uses_only_items_that_neither_model_has_seen(directory):
    good, bad = (dissensus.load(directory / name) for name in ("good", "bad"))
    corpus = dissensus.read(directory / "test.csv")
    result = dissensus.evaluate(good, corpus, against=bad)
    tables = [model.predict(corpus) for model in (good, bad)]
    is_unseen = ~(tables[0]["in_training_set"] | tables[1]["in_training_set"])
    assert 150 < result.items == is_unseen.sum() == 400 - result.excluded_items <= 200
    unseen = corpus.select_rows(np.flatnonzero(is_unseen))
    assert result.to_dict()["against"]["metrics"] == pytest.approx(
        dissensus.evaluate(bad, unseen).metrics
    )
    flipped = tables[0].filter(is_unseen & (tables[0]["label"] != tables[1]["label"]))
    assert sorted(result.flips.select("id", "new_label").rows()) == sorted(
        flipped.select("id", "label").rows()
    )
    is_right = result.flips["new_label"] == result.flips["true_label"]
    assert (is_right == (result.flips["outcome"] == "better")).all()


@pytest.mark.parametrize(
    ("new", "old", "code", "outcome"),
    [("good", "bad", 0, "better"), ("bad", "good", 1, "worse"), ("good", "good", 0, "unclear")],
)
def test_fail_if_worse(directory, cli, new, old, code, outcome):
    arguments = [directory / new, directory / "test.csv", "--against", directory / old]
    result = cli("evaluate", *arguments, "--fail-if-worse", "--json")
    assert (result.code, json.loads(result.out)["against_outcome"]) == (code, outcome)
    result = cli("evaluate", *arguments, "--slice-by", "week")
    assert result.code == 0
    assert "labels flipped" in result.out


def test_undecidable_comparisons_are_refused(directory, cli):
    arguments = [directory / "good", directory / "test.csv", "--against", directory / "bad"]
    assert "Hold items out" in cli("evaluate", *arguments, "--where", "week=0").err
    result = cli("evaluate", *arguments, "--where", "item=300", "--fail-if-worse")
    assert (result.code, "10 independent items" in result.err) == (2, True)
    model = dissensus.load(directory / "good")
    metadata = replace(model.metadata, scale=dissensus.Scale("nominal", ("no", "maybe")))
    with pytest.raises(dissensus.InputError, match="different scales"):
        dissensus.evaluate(model, directory / "test.csv", against=replace(model, metadata=metadata))


@pytest.mark.filterwarnings("ignore:The model was trained on")
def test_slices_are_held_out_and_name_the_inverted_week(directory):
    model = dissensus.load(directory / "good")
    slices = dissensus.evaluate(model, directory / "test.csv", slice_by="week").to_dict()["slices"]
    assert [(s["value"], s["differs"]) for s in slices] == [("1", True), ("2", False), ("3", False)]
    expected = dissensus.evaluate(model, directory / "test.csv", where="week=1")
    assert slices[0]["metrics"] == pytest.approx((expected.unseen or expected).metrics)
    training = dissensus.evaluate(model, directory / "test.csv", where="week=0", slice_by="week")
    assert training.slicing.slices[0].figures.metrics == training.out_of_fold.metrics


@pytest.mark.parametrize("kind", ["ordinal", "multilabel"])
def test_comparison_and_slices_on_other_scales(kind, tiny_encoder):
    train, test = (simulate_corpus(80, ("1", "2", "3"), kind, seed=seed) for seed in (0, 1))
    test = replace(test, items=replace(test.items, attributes=pl.DataFrame({"week": [1, 2] * 40})))
    reordered = train.convert_to_scale(dissensus.Scale(kind, ("3", "2", "1")))
    new, old = (
        dissensus.fit(corpus, preset="instant", target=target, encoders=tiny_encoder)
        for corpus, target in ((train, "soft"), (reordered, "majority"))
    )
    result = dissensus.evaluate(new, test, against=old, slice_by="week")
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    expected = dissensus.evaluate(old, test)
    assert content["against"]["metrics"] == pytest.approx((expected.unseen or expected).metrics)
    assert sum(part["items"] for part in content["slices"]) == result.items
    assert all(flip["old_label"] != flip["new_label"] for flip in content["flips"])
