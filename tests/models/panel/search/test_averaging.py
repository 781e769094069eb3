import numpy as np
import pytest

from dissensus.models.linear.head import LinearHead
from dissensus.models.panel.search.averaging import align_head

RNG = np.random.default_rng(0)
FEATURES, HEAD = RNG.normal(size=(100, 4)), LinearHead(RNG.normal(size=(4, 2)), np.ones(2))


def test_scale_and_shift_are_recovered():
    expected = 1.5 * FEATURES @ HEAD.weights + [2, -3]
    assert align_head(HEAD, FEATURES, expected).predict_scores(FEATURES) == pytest.approx(expected)


def test_unrelated_or_constant_scores_are_rejected():
    assert align_head(HEAD, FEATURES, np.random.default_rng(1).normal(size=(100, 2))) is None
    assert align_head(HEAD, FEATURES, np.zeros((100, 2))) is None
