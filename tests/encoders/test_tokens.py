import math
from pathlib import Path

import numpy as np
import pytest
from support import simulate_texts
from transformers import AutoTokenizer

from dissensus.encoders.tokens import TextTokenizer, configure_tokenizer
from dissensus.encoders.windows import tokenize_windows

WORDS = " ".join(simulate_texts(10)[0]).split()
TEXTS = [" ".join(WORDS[:count]) for count in range(30)] + ["Zürich 😀 [SEP]"]


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return TextTokenizer(configure_tokenizer(Path(tiny_encoder, "tokenizer.json").read_bytes(), 16))


def test_texts_and_pairs_are_truncated_as_in_transformers(tiny_encoder, tokenizer):
    reference = AutoTokenizer.from_pretrained(tiny_encoder)
    inputs = [*TEXTS, *((first, second) for first in TEXTS[::3] for second in TEXTS[1::4])]
    for text, actual in zip(inputs, tokenizer.tokenize_texts(inputs), strict=True):
        parts = [text] if isinstance(text, str) else text
        expected = reference(*parts, truncation=True, max_length=16)
        assert actual.ids.tolist() == expected.input_ids
        assert actual.segments.tolist() == expected.token_type_ids
        assert actual.truncated == (len(reference(*parts).input_ids) > 16)


@pytest.mark.parametrize("texts", [[], [*TEXTS, "it" + " " * 999 + "stop"] * 70], ids=len)
def test_flat_batch_equals_separate_sequences(tokenizer, texts):
    batch, sequences = tokenizer.tokenize_batch(texts, 10), tokenizer.tokenize_texts(texts, 10)
    assert batch.ids.tolist() == [token for tokens in sequences for token in tokens.ids]
    assert np.diff(batch.offsets).tolist() == [len(tokens.ids) for tokens in sequences]
    assert batch.truncated.tolist() == [tokens.truncated for tokens in sequences]


@pytest.mark.parametrize("window_length", [3, 7, 16])
def test_windows_are_balanced_and_cover_each_token_once(tokenizer, window_length):
    batch = tokenize_windows(tokenizer, TEXTS, 100, window_length)
    all_windows = [ids.tolist() for ids in np.split(batch.ids, batch.offsets[1:-1])]
    for row, tokens in enumerate(tokenizer.tokenize_texts(TEXTS, 100)):
        windows = all_windows[batch.text_offsets[row] : batch.text_offsets[row + 1]]
        assert len(windows) == max(math.ceil((len(tokens.ids) - 2) / (window_length - 2)), 1)
        assert [token for ids in windows for token in ids[1:-1]] == tokens.ids[1:-1].tolist()
        assert {(ids[0], ids[-1]) for ids in windows} == {(tokens.ids[0], tokens.ids[-1])}
        lengths = list(map(len, windows))
        assert max(lengths) <= min(window_length, min(lengths) + 1)
