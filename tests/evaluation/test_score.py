import json

import numpy as np
import polars as pl
import pytest
from support import build_corpus, simulate_corpus

import dissensus
from dissensus.corpus import concat
from dissensus.evaluation import score

CORPUS = simulate_corpus(40)
SHARES = 0.1 + 0.8 * CORPUS.compute_shares()[:, 0]
TABLE = pl.DataFrame({"id": CORPUS.items.ids, "p_yes": SHARES[:, 1], "p_no": SHARES[:, 0]})


@pytest.fixture
def votes(tmp_path):
    """The corpus as a file of votes without texts."""
    label = pl.col("label").replace_strict({0: "no", 1: "yes"})
    CORPUS.votes.select(pl.col("item") + 1, "annotator", label).write_csv(tmp_path / "votes.csv")
    return tmp_path / "votes.csv"


@pytest.mark.parametrize(
    ("name", "cross_entropy", "micro", "weighted", "floor"),
    [
        ("HS-Brexit", 2.715, 0.893, 0.842, 0.181),
        ("ArMIS", 8.908, 0.572, 0.417, 0.232),
        ("ConvAbuse", 3.484, 0.821, 0.741, 0.086),
        ("MD-Agreement", 7.385, 0.667, 0.534, 0.337),
    ],
)
def test_always_class_0_gives_the_organisers_figures(
    cli, data, tmp_path, name, cross_entropy, micro, weighted, floor
):
    test = data / "lewidi2023" / f"{name}_dataset" / f"{name}_test.json"
    submission = tmp_path / f"{name}_results.tsv"
    submission.write_text("0\t1\t0\n" * len(json.loads(test.read_bytes())))
    printed = json.loads(cli("score", submission, test, "--json").out)
    result = [printed["metrics"][metric] for metric in ("cross_entropy", "f1_micro", "f1_weighted")]
    assert result == pytest.approx([cross_entropy, micro, weighted], abs=5e-4)
    assert printed["true_shares"]["metrics"]["cross_entropy"] == pytest.approx(floor, abs=5e-4)


def test_an_array_a_shuffled_table_and_a_file_agree(votes, tmp_path):
    expected = score(SHARES, CORPUS).metrics
    assert expected["manhattan"] == pytest.approx(
        np.abs(SHARES - CORPUS.compute_shares()[:, 0]).mean() * 2
    )
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_csv(tmp_path / "predictions.csv")
    for given in (SHARES.tolist(), TABLE.drop("id"), shuffled, tmp_path / "predictions.csv"):
        assert score(given, CORPUS).metrics == pytest.approx(expected)
    assert score(shuffled, votes).metrics == pytest.approx(expected)


def test_given_labels_count_even_where_they_are_not_the_largest_share():
    result = score(TABLE.with_columns(label=pl.lit("yes")).reverse(), CORPUS)
    assert result.metrics["accuracy"] == pytest.approx(CORPUS.compute_targets().labels.mean())


def test_predictions_for_items_without_votes_are_counted_and_left_out():
    more = pl.concat([TABLE[:2].with_columns(id="x" + pl.col("id")), TABLE])
    with pytest.warns(dissensus.DissensusWarning, match="2 ids are not among"):
        assert score(more, CORPUS).metrics == pytest.approx(score(TABLE, CORPUS).metrics)


def test_a_class_that_nobody_chose_can_still_be_predicted():
    wider = TABLE.with_columns(pl.col("p_no", "p_yes") / 2, p_unsure=0.5)
    expected = score(TABLE, CORPUS).metrics["cross_entropy"] + np.log(2)
    assert score(wider, CORPUS).metrics["cross_entropy"] == pytest.approx(expected)


def test_multilabel_shares_need_not_sum_to_one():
    corpus = simulate_corpus(30, classes=("a", "b", "c"), kind="multilabel")
    result = score(corpus.scale.to_flat(corpus.compute_shares()), corpus)
    assert result.metrics["manhattan"] == pytest.approx(0)
    assert result.metrics["f1_ticks"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (TABLE[1:], r"1 items have no prediction \(such as '1'\)"),
        (pl.concat([TABLE[1:], TABLE[:1].with_columns(id=pl.lit("01"))]), "not among.*'01'"),
        (pl.concat([TABLE, TABLE[2]]), "more than once.*'3'"),
        (SHARES[1:], "39 rows for 40 items"),
        (SHARES[:, 0], r"shape \(40,\)"),
        ([["a", "b"]] * 40, "not an array of numbers"),
        (SHARES * 0.5, "add up to 0.5"),
        ([[0.5, 0.5], [-1, 2]] * 20, "'-1' in 'p_no' on row 2"),
        (SHARES * np.nan, "probability from 0 to 1"),
    ],
)
def test_unusable_predictions_are_refused(given, message):
    with pytest.raises(dissensus.InputError, match=message):
        score(given, CORPUS)


def test_the_command_compares_two_systems(cli, votes, tmp_path):
    ours, theirs = tmp_path / "ours.csv", tmp_path / "theirs.csv"
    TABLE.write_csv(ours)
    TABLE.with_columns(p_yes=0.5, p_no=0.5).write_csv(theirs)
    printed = cli("score", ours, votes, "--against", theirs).out
    assert "Beats the other system" in printed
    assert "The constant is the file's own mean" in printed
    result = json.loads(cli("score", theirs, votes, "--against", ours, "--json").out)
    difference = result["against"]["differences"]["cross_entropy"]
    expected = np.log(2) - score(SHARES, CORPUS).metrics["cross_entropy"]
    assert (difference["outcome"], difference["difference"]) == ("worse", pytest.approx(expected))


def test_the_command_names_the_file_at_fault(cli, votes, tmp_path):
    TABLE[5:].write_csv(tmp_path / "short.csv")
    outcome = cli("score", tmp_path / "short.csv", votes)
    assert (outcome.code, outcome.out) == (2, "")
    assert "short.csv: 5 items have no prediction" in outcome.err


def test_tied_item_counts_half_for_each_of_its_two_classes():
    votes = [(0, "x", 0), (0, "y", 1), (1, "x", 1), (1, "y", 1)]
    result = score([[0.1, 0.9]] * 2, build_corpus(["a", "b"], votes, CORPUS.scale))
    assert (result.metrics["accuracy"], result.tied_items) == (0.75, 1)
    assert result.metrics["f1_macro"] == pytest.approx((0 + 2 * 1.5 / (2 * 1.5 + 0.5)) / 2)
    assert "1 items have a tied label" in repr(result)
    assert "Intervals are unknown" in repr(result)


def test_hard_labels_are_compared_by_accuracy():
    is_yes = CORPUS.compute_targets().labels[:, 0] == 1
    perfect, inverted = (
        pl.DataFrame({"label": np.where(x, "yes", "no")}) for x in (is_yes, ~is_yes)
    )
    assert score(perfect, CORPUS).verdict.startswith("Beats a constant prediction: accuracy 1.000")
    assert score(inverted, CORPUS).verdict.startswith("Worse than a constant prediction: accuracy")
    result = score(SHARES, CORPUS, against=perfect)
    assert result.verdict_metrics == {"constant": "cross_entropy", "against": "accuracy"}
    assert "No clear difference from the other system: accuracy" in result.verdict


def test_hard_labels_with_an_abstention_are_compared_by_accuracy():
    shares = np.eye(2)[CORPUS.compute_targets().labels[:, 0]]
    shares[0] = 0.5
    assert score(shares, CORPUS).verdict.startswith("Beats a constant prediction: accuracy")


def test_duplicate_texts_do_not_narrow_the_interval():
    original, repeated = score(SHARES, CORPUS), score(np.tile(SHARES, (9, 1)), concat([CORPUS] * 9))
    assert repeated.effective_items == original.effective_items
    assert repeated.intervals["manhattan"] == pytest.approx(original.intervals["manhattan"])
