import numpy as np
import pytest
from scipy import stats

from dissensus.models import vote_distribution


def test_beta_binomial_pmf_matches_scipy():
    actual = vote_distribution.compute_beta_binomial_pmf(np.array([0.3]), np.array([2.5]), 7)[0]
    assert np.allclose(actual, stats.betabinom.pmf(np.arange(8), 7, 0.75, 1.75))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("metric", ["manhattan", "wasserstein"])
def test_bayes_optimal_shares_match_exhaustive_search(metric, seed):
    rng = np.random.default_rng(seed)
    shares, concentration = rng.dirichlet([2, 2, 2]), rng.uniform(0.3, 8)
    panels = np.array([(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)])
    probabilities = stats.dirichlet_multinomial.pmf(panels, concentration * shares, 4)
    differences = panels[:, None] - panels[None]
    costs = (
        np.abs(differences if metric == "manhattan" else differences.cumsum(axis=-1)).sum(axis=-1)
        @ probabilities
    )
    concentrations = np.full((1, 1, 2), concentration)
    actual = vote_distribution.compute_bayes_optimal_shares(
        metric, shares[None, None], concentrations, np.array([4])
    )
    assert np.allclose(actual[0, 0] * 4, panels[costs.argmin()])
