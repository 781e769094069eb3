"""Simulated panels in which we know who answers at random and who holds a view of their own."""

import numpy as np
import pytest
from panels import (
    MISSING,
    build_corpus,
    simulate_class_votes,
    simulate_threshold_votes,
    subsample_votes,
)

import dissensus

SEEDS = range(10)


def compute_verdicts(*tables, **options):
    result = dissensus.inspect(build_corpus(np.concatenate(tables), **options))
    return result.annotator_table.sort("annotator")["verdict"].to_numpy()


def run_seeds(simulate_panel):
    """`(seeds, annotators)` verdicts on the panels that a function draws."""
    return np.array([simulate_panel(np.random.default_rng(seed)) for seed in SEEDS])


def compute_rate(result, verdict):
    return (result == verdict).mean()


@pytest.mark.parametrize("rate", [0.5, 0.15])
@pytest.mark.parametrize("view", ["stricter", "opposite"])
def test_random_annotator_and_single_minority_view_are_distinguished(rate, view):
    def simulate_panel(rng):
        truth = rng.normal(size=400)
        views = {"stricter": (truth, rate + 0.35), "opposite": (-truth, rate)}
        seen, own_rate = views[view]
        return compute_verdicts(
            simulate_threshold_votes(rng, truth, 6, rates=[rate]),
            simulate_threshold_votes(rng, seen, 1, rates=[own_rate]),
            (rng.random((2, 400)) < [[0.5], [rate]]).astype(int),
        )

    result = run_seeds(simulate_panel)
    assert compute_rate(result[:, :6], "typical") >= 0.95
    assert compute_rate(result[:, 6], "minority view") >= 0.9
    assert compute_rate(result[:, 7:], "random") >= 0.8
    assert (
        compute_rate(result[:, :7], "random") == compute_rate(result[:, 7:], "minority view") == 0
    )


@pytest.mark.parametrize("overlap", [0.0, 0.5])
def test_two_who_share_an_unrelated_view_are_a_minority_among_many_random(overlap):
    def simulate_panel(rng):
        truth, other = rng.normal(size=(2, 400))
        view = overlap * truth + np.sqrt(1 - overlap**2) * other
        majority, minority = (
            simulate_threshold_votes(rng, truth, 14),
            simulate_threshold_votes(rng, view, 2, noise=0.4),
        )
        return compute_verdicts(majority, minority, rng.integers(2, size=(4, 400)))

    result = run_seeds(simulate_panel)
    assert compute_rate(result[:, 14:16], "minority view") >= 0.9
    assert compute_rate(result[:, 16:], "random") >= 0.9
    assert compute_rate(result[:, :16], "random") == 0


def test_annotator_who_swaps_two_classes_is_not_random():
    def simulate_panel(rng):
        truth = rng.integers(3, size=300)
        swapped = simulate_class_votes(rng, np.array([1, 0, 2])[truth], 1, 3)
        return compute_verdicts(
            simulate_class_votes(rng, truth, 5, 3), swapped, rng.integers(3, size=(1, 300))
        )

    result = run_seeds(simulate_panel)
    assert compute_rate(result[:, 5], "minority view") == 1
    assert compute_rate(result[:, 6], "random") >= 0.9


def test_on_an_ordinal_scale():
    def simulate_panel(rng):
        truth = rng.normal(size=300)
        usual = simulate_threshold_votes(rng, truth, 6, rates=[0.8, 0.6, 0.4, 0.2])
        harsh = simulate_threshold_votes(rng, truth, 1, rates=[0.97, 0.92, 0.8, 0.6])
        return compute_verdicts(usual, harsh, rng.integers(5, size=(1, 300)), kind="ordinal")

    result = run_seeds(simulate_panel)
    assert compute_rate(result[:, :6], "typical") == 1
    assert compute_rate(result[:, 6], "minority view") >= 0.9
    assert compute_rate(result[:, 7], "random") >= 0.9


def test_on_a_multi_label_scale():
    def simulate_panel(rng):
        labels = [
            simulate_threshold_votes(rng, truth, 5, rates=[0.3])
            for truth in rng.normal(size=(3, 300))
        ]
        return compute_verdicts(
            np.stack(labels, -1), rng.integers(2, size=(1, 300, 3)), kind="multilabel"
        )

    result = run_seeds(simulate_panel)
    assert compute_rate(result[:, :5], "typical") == 1
    assert compute_rate(result[:, 5], "random") >= 0.9


@pytest.mark.parametrize("rate", [0.5, 0.2])
def test_a_careless_annotator_is_noisy_and_no_minority(rate):
    def simulate_panel(rng):
        table = simulate_threshold_votes(rng, rng.normal(size=800), 8, noise=0.4, rates=[rate])
        table[6:] = np.where(rng.random((2, 800)) < 0.5, table[6:], rng.integers(2, size=(2, 800)))
        return compute_verdicts(table)

    assert compute_rate(run_seeds(simulate_panel)[:, 6:], "noisy") >= 0.9


@pytest.mark.parametrize("per_item", [2, 5])
def test_in_a_crowd_where_each_judges_a_few_of_the_items(per_item):
    rng = np.random.default_rng(0)
    items = 30_000 // per_item
    honest = simulate_threshold_votes(rng, rng.normal(size=items), 90, noise=0.4)
    result = compute_verdicts(
        subsample_votes(rng, np.vstack([honest, rng.integers(2, size=(10, items))]), per_item)
    )
    assert compute_rate(result[:90], "typical") >= 0.95
    assert compute_rate(result[:90], "random") == 0
    assert compute_rate(result[90:], "random") >= 0.8


@pytest.mark.parametrize("items", [5, 20, 100, 600])
@pytest.mark.parametrize("rate", [0.5, 0.03])
@pytest.mark.parametrize("noise", [0.3, 1.0, 3.0])
def test_attentive_annotators_are_rarely_classified_as_random(items, rate, noise):
    def simulate_panel(rng):
        truth = rng.normal(size=items)
        annotators = [
            simulate_threshold_votes(rng, truth, 1, noise=noise * skill, rates=[rate * rate_factor])
            for skill, rate_factor in zip(
                rng.uniform(0.6, 1.6, 10), rng.uniform(0.2, 1.6, 10), strict=True
            )
        ]
        return compute_verdicts(*annotators, classes="ny")

    assert compute_rate(run_seeds(simulate_panel), "random") <= 0.01


def test_a_coincidence_on_a_rare_class_is_not_following_the_panel():
    rng = np.random.default_rng(0)
    result = compute_verdicts(subsample_votes(rng, rng.integers(100, size=(200, 4000)), 5))
    assert compute_rate(result, "unclear") >= 0.99


def test_batch_without_agreement_gives_unclear_verdicts():
    rng = np.random.default_rng(0)
    table = np.full((12, 2000), MISSING)
    table[:6, :1500] = simulate_threshold_votes(rng, rng.normal(size=1500), 6, noise=0.3)
    table[6:10, 1500:] = rng.integers(2, size=(4, 500))
    # Of two who work only together, the votes can't say which one is at fault.
    pair = np.full((12, 500), MISSING)
    pair[10:] = rng.integers(2, size=(2, 500))
    assert set(compute_verdicts(np.hstack([table, pair]))[6:]) == {"unclear"}


def test_one_answer_throughout_is_notable_only_where_others_varied():
    rng = np.random.default_rng(0)
    always_no = np.zeros((1, 300), dtype=int)
    assert (
        compute_verdicts(simulate_threshold_votes(rng, rng.normal(size=300), 5), always_no)[5]
        == "constant"
    )
    assert (
        compute_verdicts(
            simulate_threshold_votes(rng, rng.normal(size=300), 5, rates=[0.01]), always_no
        )[5]
        == "unclear"
    )


def test_nobody_in_hs_brexit_is_random_and_its_two_groups_differ(data):
    result = dissensus.inspect(data / "lewidi2023/HS-Brexit_dataset/HS-Brexit_train.json")
    assert set(result.annotator_table["verdict"]) <= {"typical", "minority view"}
    groups = result.group_table
    assert groups["annotators"].to_list() == [3, 3]
    assert (groups["leniency"].abs() > 0.1).all()
    assert (groups["alpha"] > result.alpha).all()
    assert (groups["p_value"] < 0.05).all()


def test_a_random_annotator_added_to_hs_brexit_is_the_only_one_named(data):
    corpus = dissensus.read(data / "lewidi2023/HS-Brexit_dataset/HS-Brexit_train.json")
    table = corpus.votes.sort("annotator", "item")["label"].to_numpy().reshape(6, -1).astype(int)
    result = run_seeds(
        lambda rng: compute_verdicts(table, rng.permutation(table.ravel())[None, :784])
    )
    assert compute_rate(result[:, 6], "random") >= 0.9
    assert compute_rate(result[:, :6], "random") == 0


def test_team_with_a_more_balanced_batch_is_not_noisy_with_two_votes_per_item():
    rng, table = np.random.default_rng(0), np.full((16, 8000), MISSING)
    for team, rate in enumerate([0.4, 0.05]):
        votes = simulate_threshold_votes(rng, rng.normal(size=4000), 8, rates=[rate])
        table[8 * team : 8 * team + 8, team::2] = subsample_votes(rng, votes, 2)
    assert set(compute_verdicts(table)) == {"typical"}
    is_guess = (table[0] != MISSING) & (rng.random(8000) < 0.5)
    table[0, is_guess] = rng.random(is_guess.sum()) < 0.4
    assert compute_verdicts(table).tolist() == ["noisy"] + ["typical"] * 15
