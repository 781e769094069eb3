import statistics
from dataclasses import replace

import numpy as np
import pytest
from support import build_corpus

from dissensus.corpus import NO_LABEL, Scale, Targets, build_targets, concat

RATINGS = Scale("ordinal", tuple("01234"))


def test_ordinal_candidates_are_nearest_to_the_median_of_the_votes():
    rng = np.random.default_rng(0)
    for vote_count in rng.integers(1, 8, size=200):
        votes = rng.integers(5, size=vote_count)
        shares = np.bincount(votes, minlength=5) / vote_count
        weights = build_targets(shares[None, None], RATINGS).label_weights[0, 0]
        assert np.abs(np.flatnonzero(weights) - statistics.median(votes)).max() <= 0.5


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([1, 0, 0, 0, 1], [2]),
        ([2, 0, 1, 1, 1], [2]),
        ([0, 1, 1, 0, 0], [1, 2]),
        ([2, 1, 1, 0, 0], [0]),
    ],
)
def test_ordinal_label(counts, expected):
    targets = build_targets(np.array([[counts]]) / sum(counts), RATINGS)
    assert np.flatnonzero(targets.label_weights).tolist() == expected


@pytest.mark.parametrize("classes", ["ab", "ba"])
def test_tie_goes_to_the_more_frequent_class_and_then_to_the_first_name(classes):
    scale, is_b = Scale("nominal", tuple(classes)), np.array(list(classes)) == "b"
    shares = np.array([[[0.5, 0.5]], [is_b]])
    assert classes[build_targets(shares, scale).labels[0, 0]] == "b"
    assert classes[build_targets(shares[:1], scale).labels[0, 0]] == "a"


def test_given_labels_override_ties():
    given_labels = np.array([[1], [NO_LABEL]])
    targets = build_targets(np.full((2, 1, 2), 0.5), Scale("nominal", ("a", "b")), given_labels)
    assert targets.label_weights[:, 0].tolist() == [[0, 1], [0.5, 0.5]]
    assert targets.is_tied.tolist() == [False, True]


def test_ties_survive_concatenation_with_published_labels_and_reordering():
    scale = Scale("nominal", ("a", "b"))
    tied = build_corpus(["text"], [(0, "x", 0), (0, "y", 1)], scale)
    published = replace(tied, published=Targets(tied.compute_shares(), np.array([[1]])))
    combined = concat([published, tied]).convert_to_scale(Scale("nominal", ("b", "a")))
    assert combined.compute_targets().label_weights[:, 0].tolist() == [[1, 0], [0.5, 0.5]]
