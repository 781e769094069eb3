import numpy as np
import pytest
from support import build_corpus

import dissensus
from dissensus import Scale
from dissensus.metrics.share_bins import bin_shares


def test_whole_vote_agreement_requires_every_label_to_match():
    votes = [(0, "x", [0, 1]), (0, "y", [1, 0]), (0, "z", [0]), (1, "x", []), (1, "y", [])]
    corpus = build_corpus([*"abc"], [*votes, (2, "x", [2])], Scale("multilabel", tuple("pqr")))
    result = dissensus.inspect(corpus)
    assert result.whole_vote_agreement == pytest.approx((1 / 3 + 1) / 2)
    assert np.flatnonzero(result.item_agreement.is_dissenting).tolist() == [2]


def test_share_bins_name_the_range_of_their_shares():
    shares = np.array([0, 0.05, 0.3, 2 / 3, 0.7, 0.75, 1, *np.linspace(0.41, 0.49, 9)])
    assert {name: int(mask.sum()) for name, mask in bin_shares(shares).items()} == {
        "0%": 1,
        "under 10%": 1,
        "30–39%": 1,
        "40–49%": 9,
        "60–69%": 1,
        "70–79%": 2,
        "100%": 1,
    }
