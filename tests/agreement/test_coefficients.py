from itertools import permutations

import krippendorff
import numpy as np
import pytest
from panels import MISSING, count_votes, simulate_threshold_votes, subsample_votes

from dissensus import agreement

# Fleiss' kappa's usual worked example: 14 raters, 10 items, 5 classes.
FLEISS_EXAMPLE = np.array(
    [
        [0, 0, 0, 0, 14],
        [0, 2, 6, 4, 2],
        [0, 0, 3, 5, 6],
        [0, 3, 9, 2, 0],
        [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0],
        [3, 2, 6, 3, 0],
        [2, 5, 3, 2, 2],
        [6, 5, 2, 1, 0],
        [0, 2, 2, 3, 7],
    ],
    dtype=float,
)[:, None]


def sample_sparse_table(seed):
    rng = np.random.default_rng(seed)
    annotators, items, classes = rng.integers(2, 9), rng.integers(20, 80), rng.integers(2, 9)
    rates = np.sort(rng.uniform(0.1, 0.9, classes - 1))
    table = simulate_threshold_votes(
        rng, rng.normal(size=items), annotators, noise=rng.uniform(0.2, 3), rates=rates
    )
    return np.where(rng.random(table.shape) < rng.uniform(0, 0.6), MISSING, table), classes


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_alpha_matches_the_krippendorff_package_on_tables_with_gaps(level):
    for seed in range(60):
        table, classes = sample_sparse_table(seed)
        theirs = krippendorff.alpha(
            np.where(table == MISSING, np.nan, table), level_of_measurement=level
        )
        ours = agreement.compute_krippendorff_alpha(
            count_votes(table, classes), ordinal=level == "ordinal"
        )
        assert ours == pytest.approx([theirs], abs=1e-10)


def test_raw_agreement_is_the_share_of_matching_pairs():
    table, classes = sample_sparse_table(1)
    votes = [item[item != MISSING] for item in table.T]
    expected = [np.mean([a == b for a, b in permutations(v, 2)]) for v in votes if len(v) > 1]
    assert agreement.compute_raw_agreement(count_votes(table, classes)) == pytest.approx(
        [np.mean(expected)]
    )


def test_kappa_on_the_worked_example():
    assert agreement.compute_raw_agreement(FLEISS_EXAMPLE) == pytest.approx([0.378], abs=5e-4)
    assert agreement.compute_fleiss_kappa(FLEISS_EXAMPLE) == pytest.approx([0.210], abs=5e-4)


def test_ac1_stays_high_where_one_class_takes_nearly_every_vote():
    # Of 125 items, 118 get two yeses and 7 a yes and a no: p_a = 0.944 and π = 0.972.
    counts = np.array([[0, 2]] * 118 + [[1, 1]] * 7, dtype=float)[:, None]
    assert agreement.compute_fleiss_kappa(counts) == pytest.approx([-0.0288], abs=1e-4)
    assert agreement.compute_gwet_ac1(counts) == pytest.approx([0.9408], abs=1e-4)


@pytest.mark.parametrize("ordinal", [False, True])
def test_alpha_is_undefined_where_every_vote_is_the_same(ordinal):
    counts = count_votes(np.full((3, 7), 2), 5)
    assert np.isnan(agreement.compute_krippendorff_alpha(counts, ordinal=ordinal)).all()
    assert agreement.compute_alpha_interval(counts, ordinal=ordinal) is None


@pytest.mark.parametrize(
    ("items", "rates", "noise"),
    [(30, (0.5,), 0.6), (200, (0.1,), 1.0), (60, (0.5,), 0.15), (60, (0.8, 0.5, 0.3, 0.1), 0.8)],
)
def test_the_interval_covers_the_true_alpha_about_95_times_in_100(items, rates, noise):
    rng, ordinal = np.random.default_rng(0), len(rates) > 1

    def sample_counts(size):
        table = simulate_threshold_votes(rng, rng.normal(size=size), 5, noise=noise, rates=rates)
        return count_votes(subsample_votes(rng, table, rng.integers(1, 6, size)), len(rates) + 1)

    (truth,) = agreement.compute_krippendorff_alpha(sample_counts(50_000), ordinal=ordinal)
    intervals = [
        agreement.compute_alpha_interval(sample_counts(items), ordinal=ordinal) for _ in range(300)
    ]
    # A missing interval counts as a miss, so that withholding intervals cannot pass.
    covered = [
        interval is not None and interval[0] <= truth <= interval[1] for interval in intervals
    ]
    assert 0.91 <= np.mean(covered) <= 0.99
