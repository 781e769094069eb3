import numpy as np
import pytest
from support import build_corpus, simulate_corpus, simulate_texts

import dissensus
from dissensus import Scale, metrics
from dissensus.encoders.loading import load_encoder
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.panel import depth, dispersion
from dissensus.models.panel.builder import PanelModelBuilder


@pytest.mark.parametrize(
    ("losses", "tolerance", "expected"),
    [
        ([0.404, 0.4], 0.04, 1),
        ([0.42, 0.4], 0.04, 2),
        ([0.604, 0.6], 0.04, 2),  # The same difference is a larger part of a smaller gain.
        ([0.404, 0.4], 0, 2),
        ([0.9, 0.95], 0.04, 1),
    ],
)
def test_least_depth_within_tolerance_is_kept(
    tiny_encoder, monkeypatch, losses, tolerance, expected
):
    monkeypatch.setattr(depth, "_compute_losses", lambda *_: losses)
    corpus = simulate_corpus(20)
    builder = PanelModelBuilder.from_targets(corpus.items, TrainingTargets.from_corpus(corpus, 0))
    builder = depth.add_frozen_encoder(builder, load_encoder(tiny_encoder), "x", tolerance, 0)
    assert [encoder.layer_count for encoder in builder.inputs.encoders.values()] == [expected]


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(depth, "_SELECTION_LIMITS", (100, np.inf))
    monkeypatch.setattr(depth, "_TRAINING_LIMITS", (200, np.inf))
    monkeypatch.setattr(dispersion, "_MAX_HEAD_ITEMS", 100)


@pytest.mark.usefixtures("small_limits")
def test_members_fitted_on_sample_score_every_item(tiny_encoder):
    model = dissensus.fit(simulate_corpus(400), encoders=tiny_encoder)
    assert "on 200 items" in model.training.details["decisions"][-1]
    probabilities = 1 / (1 + np.exp(-simulate_texts(400)[1]))
    assert np.abs(model.training.out_of_fold[:, 0, 1] - probabilities).mean() < 0.06


@pytest.mark.usefixtures("small_limits")
def test_duplicates_outside_sample_do_not_leak(tiny_encoder):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefgh "), 30)) for _ in range(100)] * 6
    votes = [(row, "x", row % 2) for row in range(600)]
    noise = build_corpus(texts, votes, Scale("nominal", ("no", "yes")))
    out_of_fold = dissensus.fit(noise, encoders=tiny_encoder).training.out_of_fold
    assert metrics.cross_entropy(out_of_fold, noise.compute_shares()).mean() > 0.65
