import subprocess

import numpy as np
import polars as pl
import pytest
from support import build_corpus, build_tiny_encoder, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, metrics
from dissensus.corpus import Scale
from dissensus.encoders import hub
from dissensus.encoders.torch.gpu_runtime import TorchEncoder
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.metadata import ModelMetadata
from dissensus.models.panel import presets
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.pool import EncoderCandidate
from dissensus.models.panel.search import frozen, heads, screening, tuning
from dissensus.models.panel.search import state as search_state
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.search.scheduler import run_search

BIASES = (-2, -2, -2, 2, 2, 2)
NEUTRAL = ["the plan is today with the report and"]
UNLIMITED = Deadline.from_timeout(1e7)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(heads, "_MAX_HEADS", 2)
    monkeypatch.setattr(tuning, "_REFERENCE_WIDTH", 32)
    monkeypatch.setattr(tuning, "_PLANS", {"last block": [(0, 2, 1)], "top blocks": [(1, 2, 1)]})


def create_builder(corpus):
    return PanelModelBuilder.from_targets(corpus.items, TrainingTargets.from_corpus(corpus, 0))


def search_encoder(corpus, name):
    return run_search(create_builder(corpus), [EncoderCandidate(name)], UNLIMITED, seed=0)


def test_best_tries_every_step_and_is_no_worse_than_fast(tiny_encoder, tmp_path, monkeypatch):
    other = str(build_tiny_encoder(tmp_path / "other", seed=1))
    monkeypatch.setattr(presets, "select_default_encoder", lambda _: EncoderCandidate(tiny_encoder))
    pool = [EncoderCandidate("/no/such", 100)]
    monkeypatch.setattr(presets, "select_encoder_pool", lambda *_: pool)
    corpus, test = simulate_corpus(100, biases=BIASES), simulate_corpus(300, biases=BIASES, seed=2)
    with pytest.warns(DissensusWarning, match="Continuing without /no/such"):
        best = dissensus.fit(corpus, preset="best", encoders=other, time_limit=np.inf)
    decisions = " ".join(best.training.details["decisions"])
    assert "a token head on layer 2 of other: " in decisions
    assert "fine-tuned other (the top 1 of 2 layers, in 2 folds)" in decisions
    assert "fine-tuned other (the top 2 of 2 layers, in 2 folds)" in decisions
    assert "Stopped before the time limit" in decisions
    assert best.uses_panels
    ablation = best.training.details["ablation"]
    assert ablation["after the search"] <= ablation["before the search"] + 0.002
    assert ablation["the mean shares"] == pytest.approx(np.log(2), abs=0.02)
    best_loss, fast_loss = (
        metrics.cross_entropy(
            model.predict_blocks(test, use_panels=False).shares, test.compute_shares()
        ).mean()
        for model in (best, dissensus.fit(corpus))
    )
    assert best_loss < fast_loss + 0.005


def test_saved_members_predict_what_their_folds_learned(tiny_encoder, tmp_path, monkeypatch):
    """Accepts every member, so that the averaged heads and the averaged network are both saved."""

    def accept_members(state, description, members, replaced=None):
        others = [member for member in state.builder.members if member is not replaced]
        state.builder = state.builder.replace_members([*others, *members])
        return 1.0

    monkeypatch.setattr(search_state.SearchState, "try_members", accept_members)
    monkeypatch.setattr("dissensus.models.panel.search.scheduler._MIN_ENCODER_GAIN", -np.inf)
    monkeypatch.setattr(heads, "_LAYER_FRACTIONS", (1 / 2, 1))
    monkeypatch.setattr(tuning, "_LEARNING_RATE", 5e-3)
    corpus = simulate_corpus(400)
    builder = search_encoder(corpus, tiny_encoder)
    builder.build_model(ModelMetadata.from_corpus("panel", corpus, {})).save(tmp_path / "model")
    model = dissensus.load(tmp_path / "model")
    assert model.encoders["1"].settings["projection_layers"] == [1, 2]
    assert sorted(model.encoders["1"].settings["branch_layers"]) == [0, 1]
    members, inputs = model.ensemble.members, MemberInputs(corpus.items, model.encoders)
    assert [member.tag for member in members] == ["embedding", "token_head", *["fine_tuned"] * 2]
    for member, result in zip(members, builder.members, strict=True):
        actual, expected = member.predict(inputs).ravel(), result.out_of_fold.ravel()
        assert np.corrcoef(actual, expected)[0, 1] > 0.8
        assert actual.std() == pytest.approx(expected.std(), rel=0.25)
    texts, harshness = simulate_texts(50, seed=8)
    assert np.corrcoef(model.predict_proba(texts)[:, 1], harshness)[0, 1] > 0.8
    encoder = model.encoders["1"]
    actual = TorchEncoder.from_encoder(encoder, "auto").encode(texts).features
    assert np.corrcoef(actual.ravel(), encoder.encode(texts).features.ravel())[0, 1] > 0.999


def test_context_is_read_together_with_the_judged_text(tiny_encoder):
    contexts, harshness = simulate_texts(300)
    texts = {"context": contexts, "reply": simulate_texts(300, seed=1)[0]}
    votes = [(item, name, int(level > 0)) for item, level in enumerate(harshness) for name in "ab"]
    corpus = build_corpus(texts, votes, Scale("nominal", ("no", "yes")))
    builder = search_encoder(corpus, tiny_encoder)
    model = builder.build_model(ModelMetadata.from_corpus("panel", corpus, {}))
    contexts, harshness = simulate_texts(100, seed=2)
    shares = model.predict_proba(pl.DataFrame({"context": contexts, "reply": NEUTRAL * 100}))
    assert np.corrcoef(shares[:, 1], harshness)[0, 1] > 0.6


def test_texts_that_only_a_rejected_pass_truncated_are_not_counted(tiny_encoder, monkeypatch):
    try_members = search_state.SearchState.try_members

    def reject_context(state, description, *arguments):
        return 0.0 if "context" in description else try_members(state, description, *arguments)

    monkeypatch.setattr(search_state.SearchState, "try_members", reject_context)
    monkeypatch.setattr(tuning, "_MIN_ITEMS", 1000)
    replies, harshness = simulate_texts(100)
    texts = {"context": [f"{text} " * 10 for text in simulate_texts(100, 1)[0]], "reply": replies}
    votes = [(item, name, int(level > 0)) for item, level in enumerate(harshness) for name in "ab"]
    corpus = build_corpus(texts, votes, Scale("nominal", ("no", "yes")))
    builder = search_encoder(corpus, tiny_encoder)
    assert len(builder.encoder_names) == 2
    assert builder.describe_training()["texts_cut"] == 0


def test_encoder_gets_only_pooled_members_if_its_states_exceed_memory(tiny_encoder, monkeypatch):
    monkeypatch.setattr(frozen, "_MAX_PASS_STATE_BYTES", 1000)
    builder = search_encoder(simulate_corpus(100), tiny_encoder)
    assert [result.member.tag for result in builder.members] == ["embedding"]
    assert not any("fine-tuned" in decision for decision in builder.decisions)


def test_slow_encoder_is_screened_and_truncated_to_fit(tiny_encoder, monkeypatch):
    monkeypatch.setattr(screening, "_MIN_ITEMS_TO_SCREEN", 100)
    monkeypatch.setattr(screening, "_SAMPLE_SIZE", 60)
    measure = frozen.measure_text_cost
    monkeypatch.setattr(frozen, "measure_text_cost", lambda *a: measure(*a)._replace(seconds=1.5e7))
    builder = create_builder(simulate_corpus(100))
    builder = builder.add_members(presets.create_ngram_members(builder.items))
    builder = run_search(builder, [EncoderCandidate(tiny_encoder)], UNLIMITED, seed=0)
    assert builder.decisions[0].startswith("Screened tiny")
    assert "the pooled states of tiny (1 of 2 layers)" in builder.decisions[1]


def test_diverged_network_is_left_out(tiny_encoder, monkeypatch):
    monkeypatch.setattr(tuning, "_LEARNING_RATE", 1e30)
    builder = search_encoder(simulate_corpus(60), tiny_encoder)
    assert any("could not be averaged" in decision for decision in builder.decisions)
    assert np.isfinite(builder.loss)


def test_best_equals_fast_when_time_limit_is_exceeded(tiny_encoder, monkeypatch):
    monkeypatch.setattr(presets, "_DEPTH_TOLERANCE", 0)
    corpus = simulate_corpus(60)
    with pytest.warns(DissensusWarning, match="over the time limit"):
        best = dissensus.fit(
            corpus, preset="best", encoders=tiny_encoder, pool=False, time_limit=1e-9
        )
    fast = dissensus.fit(corpus, encoders=tiny_encoder)
    assert np.array_equal(best.predict_proba(NEUTRAL), fast.predict_proba(NEUTRAL))


def test_annotator_effects_are_fitted_after_the_search_overruns(tiny_encoder, monkeypatch):
    monkeypatch.setattr(Deadline, "remaining_seconds", -1.0)
    corpus = simulate_corpus(60, biases=BIASES)
    with pytest.warns(DissensusWarning, match="over the time limit"):
        assert dissensus.fit(corpus, preset="best", encoders=tiny_encoder, pool=False).uses_panels


def test_candidate_is_skipped_when_download_times_out(monkeypatch):
    def raise_timeout(command, timeout, **options):
        assert timeout < 500
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr(hub, "_require_availability", lambda *_: None)
    monkeypatch.setattr(subprocess, "run", raise_timeout)
    builder, candidates = create_builder(simulate_corpus(60)), [EncoderCandidate("a/large", 100)]
    builder = run_search(builder, candidates, Deadline.from_timeout(1000), seed=0)
    assert builder.decisions[0] == "Left out a/large: no time to prepare it"
