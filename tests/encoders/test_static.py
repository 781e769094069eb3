import numpy as np

from dissensus.encoders.loading import load_static_encoder, read_encoder
from dissensus.encoders.protocol import TokenProjection


def test_tables_match_direct_computation_on_token_states(tiny_encoder, tmp_path):
    rng, encoder = np.random.default_rng(0), load_static_encoder(tiny_encoder)
    projection = TokenProjection(0, rng.normal(size=(encoder.hidden_size, 7)), rng.normal(size=7))
    encoder.select_outputs([0], projection).write_files(tmp_path)
    texts = ["", *("".join(rng.choice(list("abc d"), length)) for length in range(70))]
    tokens = encoder.encode_tokens(texts, [0])
    states = np.split(tokens.states, tokens.offsets[1:-1])
    means = np.array([text.mean(axis=0) for text in states])
    maxima = np.array([(text @ projection.weights + projection.bias).max(0) for text in states])
    features = read_encoder(tmp_path).encode(texts).features
    assert np.allclose(features[:, :-7], means, atol=1e-5)
    assert np.allclose(features[:, -7:], maxima.clip(0), atol=0.05)
