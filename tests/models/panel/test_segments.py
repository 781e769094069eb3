import numpy as np
import pytest
from support import PLAIN, build_corpus

import dissensus
from dissensus import Scale
from dissensus.models.panel.segments import split_text

YES_NO = Scale("nominal", ("no", "yes"))


def simulate_plain_text(word_count, seed=0):
    return " ".join(np.random.default_rng(seed).choice(PLAIN, word_count))


@pytest.mark.parametrize("seed", range(5))
def test_segments_cover_text_within_max_length(seed):
    rng = np.random.default_rng(seed)
    text = "".join(rng.choice(list("a" * 10**seed + " .\n。"), 2000))
    segments = list(split_text(text, 40))
    assert "".join(segments) == text
    assert 10 < min(map(len, segments[:-1])) <= max(map(len, segments)) <= 40


@pytest.mark.parametrize("preset", ["instant", "fast"])
def test_one_sentence_decides_long_text_at_any_position(tiny_encoder, preset):
    harsh = "wrong useless awful"
    texts = [f"{simulate_plain_text(10 + row % 30, row)} {harsh * (row % 2)}" for row in range(200)]
    corpus = build_corpus(texts, [(row, None, row % 2) for row in range(200)], YES_NO)
    model = dissensus.fit(corpus, encoders=tiny_encoder, preset=preset)
    plain = simulate_plain_text(3000)
    texts = [f"{plain}. {harsh}", f"{harsh}. {plain}", plain, "the plan"]
    shares = model.predict_proba(texts)[:, 1]
    assert shares[2] < 0.2 < 0.8 < shares[:2].min()
    assert np.allclose(shares, [model.predict_proba([text])[0, 1] for text in texts], atol=1e-6)


def test_long_training_texts_are_read_past_ngram_limit(tiny_encoder):
    texts = [f"{simulate_plain_text(2100, row)} {('glad', 'awful')[row % 2]}" for row in range(64)]
    assert min(map(len, texts)) > 10_000
    votes = [(row, None, row % 2) for row in range(60)]
    corpus = build_corpus(texts[:60], votes, YES_NO)
    model = dissensus.fit(corpus, encoders=tiny_encoder, preset="instant")
    assert model.predict(texts[60:])["label"].to_list() == ["no", "yes", "no", "yes"]
