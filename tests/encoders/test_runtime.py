import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import simulate_texts

from dissensus.encoders.loading import load_encoder
from dissensus.encoders.protocol import TokenProjection
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.settings import MAX_TEXT_TOKENS

LONG_TEXT = " ".join(simulate_texts(20)[0])  # 160 tokens, where a window has 62.
TEXTS = ["thanks", "", LONG_TEXT, ("the plan", LONG_TEXT), "thanks", *simulate_texts(40)[0]]
RNG = np.random.default_rng(0)
PROJECTION = TokenProjection(1, RNG.normal(size=(32, 5)), RNG.normal(size=5))


@pytest.fixture(scope="module")
def encoder(save_tiny_model):
    return load_encoder(save_tiny_model("bert")[0])


def test_result_does_not_depend_on_batch_or_thread_count(encoder, monkeypatch):
    monkeypatch.setattr("dissensus.core.parallel.count_usable_cores", lambda: 3)
    encoder = encoder.select_outputs([2, 0], PROJECTION)
    expected = np.vstack([encoder.encode([text]).features for text in TEXTS])
    assert np.array_equal(encoder.encode(TEXTS).features, expected)
    assert np.array_equal(encoder.encode_tokens(TEXTS[::-1], [1]).features, expected[::-1])


def test_no_texts_give_empty_arrays(encoder):
    assert encoder.encode([]).features.shape == (0, 96)
    assert [array.shape for array in encoder.encode_tokens([], [0, 1])] == [
        (0, 96),
        (0,),
        (0, 64),
        (1,),
    ]


def test_selected_outputs_are_means_and_maxima_of_token_states(encoder):
    tokens = encoder.encode_tokens(TEXTS, [2, 0, 1])
    expected = [
        [*states[:, :64].mean(0), *(states[:, 64:] @ PROJECTION.weights + PROJECTION.bias).max(0)]
        for states in np.split(tokens.states, tokens.offsets[1:-1])
    ]
    selected = encoder.select_outputs([2, 0], PROJECTION)
    assert selected.encode(TEXTS).features == pytest.approx(np.array(expected), abs=1e-4)
    assert (encoder.layer_count, selected.layer_count, selected.width) == (3, 2, 69)


def test_unused_blocks_are_removed_and_result_survives_saving(encoder, tmp_path):
    selected = encoder.select_outputs([2], PROJECTION).select_outputs([1])
    assert selected.digest == encoder.select_outputs([1]).digest != encoder.digest
    assert b"blocks.0." in selected.graph
    assert b"blocks.1." not in selected.graph
    selected.write_files(tmp_path)
    for copy in OnnxEncoder.read(tmp_path), pickle.loads(pickle.dumps(selected)):
        assert np.array_equal(copy.encode(TEXTS).features, selected.encode(TEXTS).features)
    with pytest.raises(ValueError, match=r"layers from 0 to 1, got \[2\]"):
        selected.select_outputs([2])


def test_long_text_is_encoded_as_equal_windows(encoder):
    words = LONG_TEXT.split()
    windows = [" ".join(words[start : start + 40]) for start in range(0, 160, 40)]
    encoder = encoder.select_outputs([3], PROJECTION, window_length=50)
    actual, parts = encoder.encode([LONG_TEXT]), encoder.encode(windows).features
    assert actual.features[0] == pytest.approx(
        [*parts[:, :32].mean(0), *parts[:, 32:].max(0)], abs=1e-5
    )
    assert not actual.truncated.any()


def test_text_is_truncated_only_beyond_limit_and_pair_beyond_one_window(encoder):
    longest = "plan " * (MAX_TEXT_TOKENS - 2)
    texts = [longest, longest + "stop", longest * 50, ("plan", "it " * 60), ("plan", "it " * 61)]
    features, truncated = encoder.select_outputs([0]).encode(texts)
    assert truncated.tolist() == [False, True, True, False, True]
    assert np.array_equal(features[[0, 0, 3]], features[[1, 2, 4]])


def test_digest_depends_on_tokenizer(encoder):
    assert replace(encoder, tokenizer_json=b"{}").digest != encoder.digest
