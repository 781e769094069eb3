import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_ind
from support import build_vote_table, simulate_corpus

import dissensus
from dissensus.inspection.slices import build_agreement_measures
from dissensus.metrics.slice_differences import Measure, find_slice_differences


@pytest.fixture(scope="module")
def votes():
    """Six weeks of 100 items. The votes of w10 are random."""
    table = build_vote_table(simulate_corpus(600))
    random_labels = pl.Series(np.random.default_rng(0).choice(["no", "yes"], len(table)))
    table = table.with_columns(week=pl.format("w{}", pl.col("item") % 6 + 7))
    return table.with_columns(
        label=pl.when(pl.col("week") == "w10").then(random_labels).otherwise("label")
    )


def test_only_the_planted_week_differs(votes, cli, tmp_path):
    votes.write_csv(tmp_path / "votes.csv")
    result = cli("inspect", tmp_path / "votes.csv", "--slice-by", "week", "--json")
    slices = json.loads(result.out)["slices"]
    assert [(s["value"], s["items"], s["differs"]) for s in slices] == [
        (f"w{week}", 100, week == 10) for week in range(7, 13)
    ]
    expected = dissensus.inspect(votes.filter(week="w10"))
    assert slices[3]["alpha"] == pytest.approx(expected.alpha)
    assert slices[3]["alpha_interval"] == pytest.approx(expected.alpha_interval)
    (difference,) = slices[3]["differences"]
    rest = dissensus.inspect(votes.filter(pl.col("week") != "w10"))
    assert difference["value"] == pytest.approx(expected.raw_agreement)
    assert difference["rest"] == pytest.approx(rest.raw_agreement)
    assert "week w10 differs" in cli("inspect", tmp_path / "votes.csv", "--slice-by", "week").out


def test_slicing_by_file(votes, tmp_path):
    for (week,), part in votes.partition_by("week", as_dict=True, include_key=False).items():
        part.write_csv(tmp_path / f"{week}.csv")
    slices = dissensus.inspect(list(tmp_path.iterdir()), slice_by="@file").slicing.slices
    assert [part.value[:3] for part in slices if part.differs] == ["w10"]


def test_column_that_varies_within_an_item_is_refused(votes):
    varying = votes.with_columns(week=pl.col("annotator").is_in(["a0", "a1"]).cast(pl.Int8))
    with pytest.raises(dissensus.InputError, match="two values in 'week'"):
        dissensus.inspect(varying, slice_by="week")
    parts = varying.partition_by("week")
    with pytest.raises(dissensus.InputError, match="two values in 'week'"):
        dissensus.inspect(parts, slice_by="week")
    with pytest.raises(dissensus.InputError, match="no per-item column 'week'"):
        dissensus.inspect(dissensus.read(parts), slice_by="week")
    slices = dissensus.inspect(varying, slice_by="week", item=["item", "week"]).slicing.slices
    assert [part.figures.votes for part in slices] == [1800, 1200]


def test_small_and_blank_slices_are_listed_but_untested(votes):
    table = votes.with_columns(week=pl.when(pl.col("item") >= 3).then("week"))
    slicing = dissensus.inspect(table, slice_by="week").slicing
    last = slicing.slices[-1]
    assert (last.value, last.figures.items, last.differs) == (None, 3, None)
    assert "1 of 7 slices are untested" in slicing.verdict
    with pytest.raises(dissensus.InputError, match="600 values"):
        dissensus.inspect(votes, slice_by="item")


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_measures_equal_the_reported_figures(kind):
    corpus = simulate_corpus(40, ("1", "2", "3"), kind)
    measures = build_agreement_measures(corpus.count_votes(), corpus.scale)
    means = {name: np.average(m.values, weights=m.weights) for name, m in measures.items()}
    result = dissensus.inspect(corpus)
    assert means["raw_agreement"] == pytest.approx(result.raw_agreement)
    assert means["p_2"] == pytest.approx(result.class_shares["2"])
    if kind == "ordinal":
        ratings = corpus.votes["label"].to_numpy().astype(int).reshape(40, 5)
        steps = np.abs(ratings[:, :, None] - ratings[:, None]).sum() / (40 * 20)
        assert means["steps_between_votes"] == pytest.approx(steps)


def test_p_value_is_welchs_where_the_smaller_slice_varies_more():
    rng, slices = np.random.default_rng(0), np.repeat([0, 1], [30, 300])
    values = np.where(slices, rng.normal(0, 1, 330), rng.normal(2, 3, 330))
    measures = {"loss": Measure(values, np.ones(330))}
    (first,), (second,) = find_slice_differences(measures, slices, np.arange(330))
    expected = ttest_ind(values[:30], values[30:], equal_var=False).pvalue
    assert first.p_value == second.p_value == pytest.approx(expected)


def test_duplicates_add_no_evidence():
    rng, slices = np.random.default_rng(1), np.arange(60) % 3
    measure = Measure(np.tile(rng.normal(size=60), 100), np.ones(6000))
    slices, groups = np.tile(slices, 100), np.tile(np.arange(60), 100)
    assert find_slice_differences({"loss": measure}, slices, groups) == [[], [], []]
    assert any(find_slice_differences({"loss": measure}, slices, np.arange(6000)))
