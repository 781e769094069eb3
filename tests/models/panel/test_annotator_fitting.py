from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from support import build_corpus, simulate_corpus, simulate_texts

import dissensus
from dissensus.corpus import Scale
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.panel import annotator_fitting
from dissensus.models.panel.annotator_batches import assign_batch_folds
from dissensus.models.panel.annotator_fitting import fit_annotator_model

BINARY = Scale("nominal", ("no", "yes"))
BATCHES = np.arange(900) % 3


def draw_panels(crossing_probability):
    """Draw 5 of 60 annotators per item. Each works mostly in batch `annotator % 3`."""
    rng = np.random.default_rng(0)
    weights = np.where(np.arange(60) % 3 == BATCHES[:, None], 1, crossing_probability)
    return np.array([rng.choice(60, 5, replace=False, p=row / row.sum()) for row in weights])


def assign_panel_folds(panels):
    counts = (panels[..., None] == np.arange(60)).sum(axis=1)
    return assign_batch_folds(sparse.csr_array(counts.astype(float)), 5)


def fit_on_constant_logits(corpus):
    targets = TrainingTargets.from_corpus(corpus, 0)
    logits = np.broadcast_to(targets.base_logits, targets.counts.shape)
    return fit_annotator_model(corpus, logits, targets)[0], logits


def test_batch_folds_are_the_planted_batches():
    folds = assign_panel_folds(draw_panels(0.015))
    assert sum(np.bincount(folds[batch == BATCHES]).max() for batch in range(3)) > 0.99 * 900
    assert np.bincount(folds) == pytest.approx([300] * 3, abs=9)


@pytest.mark.parametrize("crossing_probability", [0, 1])
def test_disjoint_or_uniformly_mixed_annotators_have_no_batch_folds(crossing_probability):
    assert assign_panel_folds(draw_panels(crossing_probability)) is None


@pytest.mark.parametrize(("is_batch_specific", "expected"), [(True, 0.25), (False, 1)])
def test_panel_share_is_shrunk_unless_effects_transfer(is_batch_specific, expected):
    rng, panels = np.random.default_rng(1), draw_panels(0.015 if is_batch_specific else 1)
    biases = rng.normal(size=(3, 60)) * 2
    probabilities = expit(biases[BATCHES[:, None] * is_batch_specific, panels])
    labels = rng.random(panels.shape) < probabilities
    votes = [(i, f"a{panels[i, k]}", int(label)) for (i, k), label in np.ndenumerate(labels)]
    corpus = build_corpus(simulate_texts(900)[0], votes, BINARY)
    model, logits = fit_on_constant_logits(corpus)
    assert model.panel_weight == expected

    items = replace(corpus.items.select_rows(np.arange(3)), panels=pl.Series([["a0"], ["a3"], []]))
    first, second, population = model.predict_panel_shares(items, logits[:3])[:, 0, 1]
    assert [first, second] == pytest.approx(expit(biases[0, [0, 3]]), abs=0.15)
    items = replace(items, panels=pl.Series([["a0", "a3"]] * 3))
    assert model.predict_panel_shares(items, logits[:3])[0, 0, 1] == pytest.approx(
        population + expected * ((first + second) / 2 - population)
    )


def test_annotator_who_exchanges_two_classes_is_predicted():
    """No bias or slope can express this."""
    true_classes = np.arange(300) % 3
    mappings = {"a": [0, 1, 2], "b": [0, 1, 2], "c": [0, 1, 2], "d": [1, 0, 2]}
    votes = [(i, name, m[k]) for i, k in enumerate(true_classes) for name, m in mappings.items()]
    corpus = build_corpus(simulate_texts(300)[0], votes, Scale("nominal", ("x", "y", "z")))
    targets = TrainingTargets.from_corpus(corpus, 0)
    logits = np.log(0.9 * targets.shares + 0.1 / 3)
    model, _ = fit_annotator_model(corpus, logits, targets)
    model = type(model).from_state(model.to_state())
    shares = model.predict_vote_shares(
        corpus.items, logits, np.arange(4), pl.Series(["d", "d", "d", "unknown"])
    )
    assert shares[:3, 0, :][np.arange(3), mappings["d"]].min() > 0.9
    assert np.allclose(shares[3], convert_logits_to_shares(logits[3]))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_context_effect_is_not_counted_twice(tiny_encoder, seed):
    """The annotators are identical, and the stack can learn each context from its random word."""
    rng = np.random.default_rng(seed)
    texts, harshness = simulate_texts(100, seed + 50)
    contexts = [f"{text} {''.join(rng.choice([*'abcdefghijklmnop'], 8))}" for text in texts]
    effects = rng.normal(0, 1.2, 100) + harshness / 2

    def simulate_replies(repeat_count, text_seed):
        replies, levels = simulate_texts(100 * repeat_count, text_seed)
        logits = levels / 2 + np.tile(effects, repeat_count)
        labels = logits[:, None] + rng.logistic(size=(len(logits), 5)) > 0
        votes = [(i, f"a{k}", int(label)) for (i, k), label in np.ndenumerate(labels)]
        return build_corpus({"context": contexts * repeat_count, "reply": replies}, votes, BINARY)

    train, test = simulate_replies(6, seed + 10), simulate_replies(10, seed + 20)
    model = dissensus.fit(train, encoders=tiny_encoder, annotator_effects=True)
    text_loss, panel_loss = (
        dissensus.metrics.cross_entropy(
            model.predict_blocks(test, use_panels=use_panels).shares, test.compute_shares()
        ).mean()
        for use_panels in (False, True)
    )
    assert panel_loss < text_loss + 0.002


def test_earlier_votes_on_a_context_inform_a_known_annotator(tiny_encoder, tmp_path):
    rng = np.random.default_rng(0)
    contexts = ["".join(rng.choice([*"abcdefghijklmnopqrstuvwxyz"], 12)) for _ in range(31)]
    effects = np.tile([-2.0, 2.0], 15)
    labels = rng.random((300, 3)) < expit(np.tile(effects, 10))[:, None]
    votes = [(i, f"a{k}", int(label)) for (i, k), label in np.ndenumerate(labels)]
    texts = {"context": contexts[:30] * 10, "reply": simulate_texts(300)[0]}
    options = {"encoders": tiny_encoder, "preset": "instant", "annotator_effects": True}
    dissensus.fit(build_corpus(texts, votes, BINARY), **options).save(tmp_path / "model")
    model, pairs = dissensus.load(tmp_path / "model"), [(text, "today") for text in contexts]
    named, population = (model.predict_proba(pairs, panel=p)[:, 1] for p in ("a0", None))
    assert np.abs(named[:30] - expit(effects)).mean() < 0.2
    assert named[30] == pytest.approx(population[30], abs=0.05)
    with pytest.warns(dissensus.DissensusWarning, match="Not seen in training"):
        assert np.allclose(model.predict_proba(pairs, panel="unknown")[:, 1], population)
    content = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(text.encode() in content for text in contexts)


def test_biases_are_recovered_from_a_subsample(monkeypatch):
    monkeypatch.setattr(annotator_fitting, "_MAX_LOGITS", 1000)
    corpus = simulate_corpus(400, biases=(-2, 0, 2))
    model, logits = fit_on_constant_logits(corpus)
    names = pl.Series(["a0", "a1", "a2"])
    actual = model.predict_vote_shares(corpus.items, logits, np.zeros(3, int), names)[:, 0, 1]
    expected = corpus.votes["label"].to_numpy().reshape(-1, 3).mean(axis=0)
    assert actual == pytest.approx(expected, abs=0.08)
