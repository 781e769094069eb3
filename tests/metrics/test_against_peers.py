"""Each metric against scikit-learn, SciPy or a worked example."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance
from sklearn.metrics import accuracy_score, f1_score

from dissensus import metrics
from dissensus.corpus import Scale, Targets


def compute_metrics(predicted, true, scale):
    result = metrics.estimate_metrics(predicted, true, scale, metrics.Bootstrap(len(true.shares)))
    return {name: estimate.value for name, estimate in result.items()}


def build_targets(shares):
    blocks = np.array(shares, dtype=float)
    blocks = blocks[:, None] if blocks.ndim == 2 else blocks
    return Targets(blocks, blocks.argmax(axis=-1))


def sample_targets(seed, items, questions, outcomes):
    random = np.random.default_rng(seed)
    predicted = random.dirichlet(np.ones(outcomes), size=(items, questions))
    return build_targets(predicted), build_targets(random.multinomial(5, predicted) / 5)


def compute_peer_metrics(predicted, true, predicted_labels, true_labels):
    """The figures for one question, computed item by item."""
    steps, pairs = np.arange(true.shape[1]), list(zip(predicted, true, strict=True))
    entropies = stats.entropy(predicted, axis=1), stats.entropy(true, axis=1)
    return {
        "cross_entropy": np.mean([stats.entropy(t) + stats.entropy(t, p) for p, t in pairs]),
        "jensen_shannon": np.mean([distance.jensenshannon(p, t, base=2) ** 2 for p, t in pairs]),
        "manhattan": np.mean([distance.cityblock(p, t) for p, t in pairs]),
        "wasserstein": np.mean([stats.wasserstein_distance(steps, steps, p, t) for p, t in pairs]),
        "entropy_similarity": 1 - distance.cosine(*entropies),
        "entropy_correlation": stats.pearsonr(*entropies).statistic,
        "accuracy": accuracy_score(true_labels, predicted_labels),
        **{
            f"f1_{average}": f1_score(
                true_labels, predicted_labels, average=average, zero_division=0
            )
            for average in ("micro", "macro", "weighted")
        },
    }


@pytest.mark.parametrize(("items", "classes"), [(40, 2), (60, 5), (6, 9)])
@pytest.mark.parametrize("seed", range(3))
def test_one_question(seed, items, classes):
    predicted, true = sample_targets(seed, items, 1, classes)
    result = compute_metrics(predicted, true, Scale("ordinal", tuple(range(classes))))
    expected = compute_peer_metrics(
        predicted.shares[:, 0], true.shares[:, 0], predicted.labels[:, 0], true.labels[:, 0]
    )
    assert {name: result[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_multilabel_figures_are_means_over_the_labels():
    predicted, true = sample_targets(0, 50, 3, 2)
    result = compute_metrics(predicted, true, Scale("multilabel", tuple("abc")))
    each = [
        compute_peer_metrics(
            predicted.shares[:, q], true.shares[:, q], predicted.labels[:, q], true.labels[:, q]
        )
        for q in range(3)
    ]
    for name in each[0]:
        assert result[name] == pytest.approx(np.mean([entry[name] for entry in each]), abs=1e-6)
    assert result["f1_ticks"] == pytest.approx(
        f1_score(true.labels, predicted.labels, average="micro")
    )


def test_cross_entropy_on_the_example_in_the_mind_paper():
    predicted, true = build_targets([[0.95, 0.05], [0.6, 0.4]]), build_targets([[0.8, 0.2]] * 2)
    result = metrics.cross_entropy(predicted.shares, true.shares)
    assert result == pytest.approx([0.640, 0.592], abs=5e-4)


def test_cross_entropy_of_zero_probability_matches_lewidi_in_float32():
    result = metrics.cross_entropy(np.float32([[[1, 0]]]), np.array([[[0.0, 1.0]]]))
    assert result == pytest.approx(-np.log(1e-12 + 1e-9), abs=1e-9)


def test_crowdtruth_f1_on_a_worked_example():
    # Cosines with the votes are (1, 0), (0.8, 0.6) and (0.6, 0.8). The second item is missed.
    true = build_targets([[1, 0], [4 / 7, 3 / 7], [3 / 7, 4 / 7]])
    result = compute_metrics(
        build_targets([[1, 0], [0, 1], [0, 1]]), true, Scale("nominal", ("a", "b"))
    )
    first, second = 2 * 1 / (2 * 1 + 0.8), 2 * 0.8 / (2 * 0.8 + (1 - 0.6))
    assert result["f1_crowdtruth"] == pytest.approx((2 * first + second) / 3)


def test_crowdtruth_f1_is_weighted_f1_when_every_panel_is_unanimous():
    predicted, true = sample_targets(1, 50, 1, 3)
    result = compute_metrics(
        predicted, build_targets(np.eye(3)[true.labels]), Scale("nominal", tuple("abc"))
    )
    assert result["f1_crowdtruth"] == pytest.approx(result["f1_weighted"])


def test_rating_error_is_in_the_units_of_the_ratings():
    scale = Scale("ordinal", ("0", "10", "50"))
    result = compute_metrics(build_targets([[0.5, 0.5, 0]]), build_targets([[0, 0.5, 0.5]]), scale)
    assert result["rating_error"] == pytest.approx(25)
    assert result["wasserstein"] == pytest.approx(1)


def test_rounded_shares_are_rescaled_as_scipy_does():
    predicted, true = np.array([0.2, 0.5, 0.3]), np.array([0.67, 0.17, 0.17])
    expected = stats.wasserstein_distance(range(3), range(3), predicted, true)
    assert metrics.wasserstein(predicted[None, None], true[None, None]) == pytest.approx(expected)


def test_undefined_metrics_give_a_reason():
    predicted, true = (
        build_targets([[0.2, 0.3, 0.5]] * 30),
        build_targets(np.eye(3)[np.arange(30) % 3]),
    )
    result = metrics.estimate_metrics(
        predicted, true, Scale("nominal", tuple("abc")), metrics.Bootstrap(30)
    )
    undefined = {name: entry for name, entry in result.items() if entry.value is None}
    assert set(undefined) == {"wasserstein", "entropy_similarity", "entropy_correlation"}
    assert all(entry.undefined_reason and entry.interval is None for entry in undefined.values())


@pytest.mark.parametrize("kind", ["ordinal", "multilabel"])
def test_true_shares_are_optimal_in_each_metrics_direction(kind):
    scale = Scale(kind, tuple("abc"))
    predicted, true = sample_targets(2, 80, *scale.block_shape)
    perfect = compute_metrics(true, true, scale)
    for name, value in compute_metrics(predicted, true, scale).items():
        assert (perfect[name] > value) == metrics.METRICS[name].higher_is_better, name


def test_annotator_error_is_a_mean_over_each_items_own_votes():
    predicted, true, items = np.uint8([[0], [0], [5]]), np.uint8([[3], [0], [4]]), [0, 0, 1]
    assert metrics.compute_annotator_error(predicted, true, items).tolist() == [0.5, 1]
    assert metrics.compute_annotator_error(predicted, true, items, 6) == pytest.approx(
        [0.25, 1 / 6]
    )
