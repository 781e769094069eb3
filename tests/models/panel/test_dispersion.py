import numpy as np
import pytest
from scipy import special
from targets import simulate_binary_targets

from dissensus.models.panel.dispersion import DispersionModel


def test_dispersion_model_recovers_known_concentration():
    rng = np.random.default_rng(0)
    means = rng.uniform(0.1, 0.9, 4000)
    targets = simulate_binary_targets(special.logit(rng.beta(3 * means, 3 * (1 - means))), rng)
    shares, scores = np.stack([1 - means, means], axis=1)[:, None], np.zeros(4000)
    actual = DispersionModel.fit(shares, scores, targets).predict_concentrations(shares, scores)
    assert actual.mean() == pytest.approx(3, rel=0.15)
