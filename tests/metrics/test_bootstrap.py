import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from dissensus.corpus import Scale, Targets
from dissensus.metrics import Bootstrap, Estimate, estimate_metrics
from dissensus.metrics.bootstrap import MAX_GROUPS


def estimate_mean(values, bootstrap):
    return Estimate(bootstrap.compute_means(values.__getitem__), higher_is_better=False)


def test_the_interval_of_f1_is_that_of_resampling_the_items():
    random = np.random.default_rng(0)
    true_labels = random.integers(2, size=200)
    predicted_labels = np.where(random.random(200) < 0.6, true_labels, 0)
    predicted, true = (
        Targets(np.eye(2)[entry][:, None], entry[:, None])
        for entry in (predicted_labels, true_labels)
    )
    result = estimate_metrics(
        predicted, true, Scale("nominal", ("a", "b")), Bootstrap(200), ["f1_macro"]
    )
    samples = random.integers(200, size=(400, 200))
    expected = [
        f1_score(true_labels[rows], predicted_labels[rows], average="macro") for rows in samples
    ]
    assert result["f1_macro"].interval == pytest.approx(
        np.quantile(expected, [0.025, 0.975]), abs=0.015
    )


@pytest.mark.parametrize("items", [500, MAX_GROUPS + 700, 200_000])
def test_the_interval_of_a_mean_is_right_even_if_the_items_are_sorted(items):
    values = np.sort(np.random.default_rng(1).normal(size=items))
    result = estimate_mean(values, Bootstrap(items))
    assert result.value == pytest.approx(values.mean(), abs=1e-12)
    assert np.diff(result.interval)[0] == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)


def test_statistics_are_computed_once_per_item_in_bounded_batches():
    requested = []
    Bootstrap(20_000).compute_means(lambda rows: requested.append(rows) or np.zeros(len(rows)))
    assert max(map(len, requested)) == MAX_GROUPS
    assert sorted(np.concatenate(requested)) == list(range(20_000))


def test_the_seed_decides_the_interval():
    values = np.random.default_rng(2).random(50)
    first, again, other = (
        estimate_mean(values, Bootstrap(50, seed)).interval for seed in (0, 0, 1)
    )
    assert first == again != other


def test_paired_difference_is_significant_despite_overlapping_intervals():
    random, bootstrap = np.random.default_rng(3), Bootstrap(200)
    losses = random.exponential(size=200)
    ours, theirs = (
        estimate_mean(losses, bootstrap),
        estimate_mean(losses + random.normal(0.02, 0.02, 200), bootstrap),
    )
    assert ours.interval[0] < theirs.value < ours.interval[1]
    assert (ours.compare_with(theirs).outcome, theirs.compare_with(ours).outcome) == (
        "better",
        "worse",
    )
    assert ours.compare_with(theirs).p_value < 0.01
    assert (ours.compare_with(ours).outcome, ours.compare_with(ours).p_value) == ("unclear", 1)


def test_equal_systems_are_told_apart_about_one_time_in_twenty():
    bootstrap, losses = Bootstrap(100), np.random.default_rng(4).random((300, 2, 100))
    differences = [
        estimate_mean(ours, bootstrap).compare_with(estimate_mean(theirs, bootstrap))
        for ours, theirs in losses
    ]
    assert 0.02 < np.mean([gap.outcome != "unclear" for gap in differences]) < 0.1


def test_a_few_items_get_no_interval_and_no_winner():
    bootstrap = Bootstrap(3)
    ours, theirs = estimate_mean(np.zeros(3), bootstrap), estimate_mean(np.ones(3), bootstrap)
    assert (ours.value, ours.interval, ours.compare_with(theirs).outcome) == (0, None, "unclear")
