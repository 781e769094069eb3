import pytest
from support import simulate_texts

from dissensus.encoders.loading import load_encoder
from dissensus.models.panel.search.costs import measure_text_cost


def test_token_count_includes_rare_long_texts(tiny_encoder):
    encoder, texts = load_encoder(tiny_encoder), simulate_texts(1000)[0]
    texts += [" ".join(texts[start : start + 500]) for start in range(5)]
    expected = len(encoder.encode_tokens(texts, [0]).states)
    assert measure_text_cost(encoder, texts).token_count == pytest.approx(expected, rel=0.2)
