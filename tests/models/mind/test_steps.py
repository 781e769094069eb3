import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve

from dissensus.encoders.torch.mind_network import build_network, get_parameters, train_network
from dissensus.models.mind.classifier import NEGATIVE_SLOPE, Classifier
from dissensus.models.mind.fitting import fit_input_scaling
from dissensus.models.mind.levels import AgreementLevels, find_youden_threshold


@pytest.mark.parametrize("seed", range(20))
def test_youden_threshold_matches_scikit_learns_roc_curve(seed):
    random = np.random.default_rng(seed)
    labels = np.r_[0, 1, random.random(random.integers(10, 200)) < 0.25].astype(int)
    probabilities = (0.3 * labels + 0.7 * random.random(len(labels))).round(1 + seed % 3)
    false_positives, true_positives, thresholds = roc_curve(labels, probabilities)
    best = np.argmax((true_positives - false_positives).round(12))
    assert find_youden_threshold(probabilities, labels) == thresholds[best]


def test_mapping_on_a_worked_example():
    # The middle level's mean is the highest, as happens with a level that few items have.
    levels = AgreementLevels.fit(np.array([0.1, 0.3, 0.9, 0.5, 0.7]), np.array([0, 0, 0.5, 1, 1]))
    assert levels.means == pytest.approx([0.2, 0.9, 0.6])
    actual = levels.find_nearest_shares(np.array([0, 0.39, 0.41, 0.74, 0.76, 1]))
    assert actual.tolist() == [0, 0, 1, 1, 0.5, 0.5]


def test_mapping_matches_exhaustive_search():
    random = np.random.default_rng(0)
    levels, probabilities = (
        AgreementLevels(np.linspace(0, 1, 12), random.random(12)),
        random.random(500),
    )
    nearest_indices = np.abs(probabilities[:, None] - levels.means).argmin(axis=1)
    assert (
        levels.find_nearest_shares(probabilities).tolist()
        == levels.shares[nearest_indices].tolist()
    )


def test_numpy_classifier_matches_pytorch_at_any_batch_size():
    random = np.random.default_rng(0)
    network, inputs = build_network(40, NEGATIVE_SLOPE).eval(), random.normal(size=(300, 40))
    for weights in network.parameters():
        weights.data = torch.tensor(random.normal(0, 0.1, weights.shape), dtype=torch.float32)
    classifier = Classifier(np.full(40, 0.5), np.full(40, 2.0), *get_parameters(network))
    expected = network(torch.tensor((inputs - 0.5) / 2).float()).sigmoid().detach()[:, 0]
    batched = classifier.predict_probabilities(inputs)
    assert batched == pytest.approx(expected.numpy(), abs=1e-6)
    assert batched.tolist() == [classifier.predict_probabilities(row[None])[0] for row in inputs]


def test_training_follows_the_papers_schedule_and_learns(monkeypatch):
    batches, loss = [], torch.nn.functional.binary_cross_entropy_with_logits

    def record_batch_size(logits, targets):
        batches.append(len(targets))
        return loss(logits, targets)

    monkeypatch.setattr(torch.nn.functional, "binary_cross_entropy_with_logits", record_batch_size)
    inputs = np.random.default_rng(0).normal(size=(410, 4))
    labels = (inputs[:, 0] > 0).astype(int)
    parameters = train_network(inputs[:210], labels[:210], NEGATIVE_SLOPE, seed=0)
    classifier = Classifier(np.zeros(4), np.ones(4), *parameters)
    assert batches == ([20] * 10 + [10]) * 10
    assert classifier.hidden_weights.shape == (256, 4)
    assert ((classifier.predict_probabilities(inputs[210:]) > 0.5) == labels[210:]).mean() > 0.9


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("none", [[1, 10, 7], [5, 30, 7]]),
        ("range", [[1, 0, 0], [5, 1, 0]]),
        ("standard", [[1, -1, 0], [5, 1, 0]]),
        ("standard-all", [[-1, -1, 0], [1, 1, 0]]),
    ],
)
def test_input_scaling_modes(scaling, expected):
    inputs = np.array([[1.0, 10, 7], [5, 30, 7]])
    offsets, divisors = fit_input_scaling(inputs, 1, scaling)
    assert ((inputs - offsets) / divisors).tolist() == expected
