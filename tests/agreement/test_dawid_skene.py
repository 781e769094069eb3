import numpy as np
import pytest
from panels import MISSING, count_votes, simulate_class_votes, subsample_votes

from dissensus.agreement import VoteIndex, dawid_skene


def estimate_posterior(table, classes, **options):
    annotator, item = np.nonzero(table != MISSING)
    vote_index = VoteIndex(item, annotator, len(table))
    return dawid_skene(vote_index, table[annotator, item], classes, **options)


def simulate_mixed_panel(items):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, items, p=[0.5, 0.3, 0.2])
    table = np.vstack(
        [
            simulate_class_votes(rng, truth, 3, 3, accuracy=0.9),
            simulate_class_votes(rng, truth, 6, 3, accuracy=0.1),
        ]
    )
    return truth, subsample_votes(rng, table, 6)


def test_it_matches_the_papers_equations_written_out():
    _, table = simulate_mixed_panel(80)
    indicators = table[..., None] == np.arange(3)
    posterior = indicators.sum(axis=0) / 6
    for _ in range(10):
        errors = np.einsum("ail,ik->alk", indicators, posterior)
        errors /= errors.sum(axis=1, keepdims=True)
        joint = posterior.mean(axis=0) * (errors[:, None] ** indicators[..., None]).prod(
            axis=(0, 2)
        )
        posterior = joint / joint.sum(axis=1, keepdims=True)
    ours = estimate_posterior(table, 3, prior_votes=0, iterations=10, tolerance=0)
    assert ours == pytest.approx(posterior, abs=1e-6)


def test_it_beats_the_majority_where_annotators_differ_in_skill():
    truth, table = simulate_mixed_panel(1000)
    majority = (count_votes(table, 3)[:, 0].argmax(axis=1) == truth).mean()
    assert (estimate_posterior(table, 3).argmax(axis=1) == truth).mean() > majority + 0.1


def test_votes_of_people_who_voted_once_still_count():
    rng = np.random.default_rng(0)
    regulars = simulate_class_votes(rng, (rng.random(200) < 0.2).astype(int), 3, 2, accuracy=0.9)
    table = np.full((6, 201), MISSING)
    table[:3, :200], table[3:, 200] = regulars, 1
    assert estimate_posterior(table, 2)[200, 1] > 0.9


def test_unused_class_has_negligible_posterior():
    posterior = estimate_posterior(np.array([[0, 2, 2], [0, 2, 0]]), 4)
    assert posterior.sum(axis=1) == pytest.approx(1)
    assert posterior[:, [1, 3]].max() < 1e-6
