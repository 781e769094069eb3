import json
from dataclasses import replace

import krippendorff
import numpy as np
import polars as pl
import pytest
from panels import (
    MISSING,
    build_corpus,
    simulate_class_votes,
    simulate_threshold_votes,
    subsample_votes,
)
from polars.testing import assert_frame_equal

import dissensus

_ = MISSING


def inspect_table(table, **options):
    result = dissensus.inspect(build_corpus(table, **options))
    # Whatever the votes, every view of the result must work.
    json.dumps(result.to_dict(), allow_nan=False)
    assert "Raw agreement" in repr(result)
    assert len(result.item_table) == result.items
    return result


def test_one_class_throughout_leaves_alpha_undefined_with_the_reason():
    result = inspect_table(np.zeros((3, 4), dtype=int))
    assert (result.alpha, result.fleiss_kappa, result.raw_agreement) == (None, None, 1)
    assert "undefined: every vote is the same" in repr(result)


def test_a_second_class_only_on_an_item_with_one_vote():
    result = inspect_table([[0, 0, 1], [0, 0, _]])
    assert (result.alpha, result.fleiss_kappa, result.raw_agreement) == (None, None, 1)
    assert "every vote on an item with two or more votes is the same" in result.notes[0]


def test_no_item_with_two_votes():
    result = inspect_table([[0, _, 1], [_, 1, _]])
    assert (result.alpha, result.raw_agreement, result.single_vote) == (None, None, 3)
    assert "no item has more than one vote" in result.notes[0]
    assert result.annotator_table["agreement"].to_list() == [None, None]
    assert result.item_table["dawid_skene"].to_list() == ["0", "1", "1"]


@pytest.mark.parametrize("kind", ["nominal", "ordinal"])
def test_single_deviating_vote_gives_zero_alpha_and_high_raw_agreement(kind):
    table = np.ones((2, 11), dtype=int)
    table[0, 0] = 0
    result = inspect_table(table, kind=kind, classes=["1", "3"])
    assert result.alpha == pytest.approx(0, abs=1e-12)
    assert result.raw_agreement == pytest.approx(10 / 11)
    assert result.gwet_ac1 == pytest.approx(0.9005, abs=1e-4)
    assert result.alpha_interval[0] < 0 < 0.9 < result.alpha_interval[1]


def test_negative_alpha_is_not_clamped():
    assert inspect_table([[0, 1], [1, 0]]).alpha == pytest.approx(-0.5)


def test_missing_votes_are_not_disagreement():
    assert inspect_table([[0, 0, 1], [0, 0, _], [_, 0, 1]]).alpha == 1


def test_items_are_unanimous_split_tied_or_have_one_vote():
    result = inspect_table([[0, 0, 0, 1, 2], [0, 0, 1, _, 2], [0, 1, _, _, _]], classes="abc")
    assert (result.unanimous, result.split, result.tied, result.single_vote) == (2, 1, 1, 1)
    items = result.item_table
    assert items["label"].to_list() == ["a", "a", "a", "b", "c"]
    assert items["tied"].to_list() == [False, False, True, False, False]
    assert items["p_a"].to_list() == pytest.approx([1, 2 / 3, 0.5, 0, 0])


def test_the_order_of_the_votes_changes_nothing():
    rng = np.random.default_rng(0)
    corpus = build_corpus(
        subsample_votes(
            rng, simulate_class_votes(rng, rng.integers(3, size=60), 9, 3, accuracy=0.4), 2
        )
    )
    votes = corpus.votes.sample(fraction=1, shuffle=True, seed=1)
    shuffled = replace(corpus, question=replace(corpus.question, votes=votes))
    first, second = map(dissensus.inspect, (corpus, shuffled.select_rows(rng.permutation(60))))
    assert first.tied > 10
    assert repr(first) == repr(second)
    assert_frame_equal(first.item_table, second.item_table, check_row_order=False)


def test_multi_label_figures_are_means_over_the_labels_that_vary():
    rng = np.random.default_rng(0)
    labels = [
        simulate_threshold_votes(rng, rng.normal(size=50), 4, noise=noise) for noise in (0.3, 1.5)
    ]
    result = inspect_table(np.stack([*labels, 0 * labels[0]], -1), kind="multilabel", classes="xyz")
    alphas = [krippendorff.alpha(label, level_of_measurement="nominal") for label in labels]
    assert result.alpha == pytest.approx(np.mean(alphas))
    assert result.alpha_by_label == pytest.approx({"x": alphas[0], "y": alphas[1], "z": None})
    assert result.alpha_interval[0] < result.alpha < result.alpha_interval[1]
    assert "'z'" in result.notes[0]


def test_multi_label_items_list_the_labels_above_a_half():
    table = [[[1, 1], [0, 0], [1, 0]], [[1, 1], [0, 0], [1, 1]]]
    items = inspect_table(table, kind="multilabel", classes="xy").item_table
    assert items["label"].to_list() == [["x", "y"], [], ["x"]]
    assert items["p_y"].to_list() == [1, 0, 0.5]


def test_votes_without_annotator_ids(caplog):
    caplog.set_level("INFO", "dissensus")
    result = inspect_table([[0, 1], [1, 0]], names=[None, None])
    assert (result.annotators, result.alpha) == (0, pytest.approx(-0.5))
    assert result.annotator_table.is_empty()
    assert "dawid_skene" not in result.item_table.columns
    assert "no annotator ids" in caplog.text


def test_votes_without_an_id_are_still_others_to_compare_with():
    result = inspect_table([[0, 1, 1], [0, 1, 0], [0, 1, 0]], names=["kim", None, None])
    assert result.annotator_table.select("annotator", "compared").rows() == [("kim", 3)]


def test_agreement_and_leniency_are_on_the_same_items_and_shrunk():
    # "high" sees only items rated 30, and rates them as the others do. "up" adds a step, twice.
    base = [0] * 10 + [2] * 10
    table = [base, base, [_] * 10 + [2] * 10, [1, 1] + [_] * 18]
    result = inspect_table(
        table, kind="ordinal", classes=[10, 20, 30], names=["a", "b", "high", "up"]
    )
    rows = result.annotator_table.rows_by_key("annotator", named=True, unique=True)
    assert rows["high"]["leniency"] == 0
    assert rows["up"]["leniency"] == pytest.approx(10 * 2 / 12)
    assert rows["up"]["agreement"] == pytest.approx(48 / 52 * 10 / 12)


def test_without_an_order_leniency_names_the_favoured_class():
    rng = np.random.default_rng(0)
    table = simulate_class_votes(rng, rng.integers(3, size=300), 5, 3)
    table[0, :150] = 1
    row = inspect_table(table, classes="abc").annotator_table.row(0, named=True)
    assert (row["annotator"], row["favours"]) == ("a000", "b")
    assert row["leniency"] == pytest.approx(1 / 3, abs=0.06)


def inspect_two_groups(rng, attributes):
    truth = rng.normal(size=300)
    table = np.vstack(
        [simulate_threshold_votes(rng, truth, 8, rates=[rate]) for rate in (0.5, 0.3)]
    )
    return inspect_table(subsample_votes(rng, table, 8), attributes=attributes).group_table


def test_groups_differ_on_the_attribute_that_matters_and_not_on_others():
    attributes = {"site": ["north"] * 8 + ["south"] * 8, "shift": ["day", "night"] * 8}
    north, south, day, _night = inspect_two_groups(np.random.default_rng(0), attributes).to_dicts()
    assert north["leniency"] == pytest.approx(0.2, abs=0.04) == -south["leniency"]
    assert north["p_value"] < 0.001 < 0.05 < day["p_value"]
    assert north["agreement_within"] > north["agreement_with_rest"]


def test_ages_are_grouped_in_quarters():
    ages = [*map(str, range(20, 35)), None]
    groups = inspect_two_groups(np.random.default_rng(0), {"age": ages, "team": ["same"] * 16})
    assert groups["group"].to_list() == ["23 or less", "24 to 27", "28 to 30", "31 or more"]


def test_identifying_attributes_form_no_groups():
    attributes = {
        "email": [f"user{index}@example.org" for index in range(16)],
        "religion": ["x"] * 8 + ["y"] * 7 + ["unique"],
    }
    groups = inspect_two_groups(np.random.default_rng(0), attributes)
    assert set(groups["attribute"]) == {"religion"}
    assert "unique" not in groups["group"]


def test_summary_of_many_annotators_is_short_and_escaped():
    rng = np.random.default_rng(0)
    table = rng.integers(2, size=(10_000, 3))
    result = inspect_table(table, names=[f"\x1b[2J{'x' * 60}\n{n}" for n in range(10_000)])
    lines = repr(result).split("\n")
    assert len(lines) < 50
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert len(result.to_dict()["annotator_table"]) == 10_000


def test_reading_options_on_a_corpus_are_refused():
    with pytest.raises(dissensus.InputError, match="scale"):
        dissensus.inspect(build_corpus([[0, 1]]), scale="ordinal")


def test_a_table_is_read_with_the_options():
    votes = pl.DataFrame({"doc": [1, 1, 2, 2], "who": list("abab"), "said": list("xyyx")})
    result = dissensus.inspect(votes, item="doc", annotator="who", label="said")
    assert result.alpha == pytest.approx(-0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_any_small_table_gives_consistent_figures(kind):
    rng = np.random.default_rng(0)
    for _attempt in range(60):
        annotators, items, classes = rng.integers(1, [6, 8, 5])
        if kind == "multilabel":
            table = rng.integers(2, size=(annotators, items, classes))
        else:
            table = rng.integers(classes, size=(annotators, items))
        table[1:][rng.random((annotators - 1, items)) < 0.4] = MISSING
        sites = rng.choice(["north", "south"], annotators).tolist()
        result = inspect_table(table, kind=kind, classes=range(classes), attributes={"site": sites})
        assert result.unanimous + result.split + result.tied + result.single_vote == items
        assert result.annotator_table["votes"].sum() == result.votes
        assert "random" not in result.annotator_table["verdict"]
        assert result.alpha is not None or result.notes
