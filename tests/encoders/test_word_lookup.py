import json

import numpy as np
import pytest
from tokenizers import Tokenizer

from dissensus.encoders.hub import fetch_encoder
from dissensus.encoders.tokens import TextTokenizer, configure_tokenizer
from dissensus.encoders.word_lookup import WordLookup

FRAGMENTS = [
    *("the", "The", "THE", "un", "affable", "42", "[SEP]", "[sep]", "[MASK]", "##", "ΟΔΟΣ"),
    *"[]'._İßǅé中م😀≠’",
    *" \t\n\r\0\x0b\x1f\x85\xa0\u0301\u200d\u212a\ufffd",
    "a" * 101,
]


@pytest.fixture(scope="module")
def config():
    path = fetch_encoder("sentence-transformers/all-MiniLM-L6-v2") / "tokenizer.json"
    return json.loads(path.read_bytes()) | {"padding": None, "truncation": None}


@pytest.mark.parametrize("lowercase", [True, False])
def test_large_batch_has_ids_of_library(config, lowercase):
    source = json.dumps(config | {"normalizer": config["normalizer"] | {"lowercase": lowercase}})
    rng, reference = np.random.default_rng(0), Tokenizer.from_str(source)
    indices = [rng.integers(len(FRAGMENTS), size=size) for size in rng.integers(12, size=1500)]
    texts = ["".join(FRAGMENTS[index] for index in row) for row in indices]
    batch = TextTokenizer(configure_tokenizer(source.encode(), 512)).tokenize_batch(texts, 512)
    actual = [ids.tolist() for ids in np.split(batch.ids, batch.offsets[1:-1])]
    assert actual == [reference.encode(text).ids for text in texts]


def test_batch_without_words_has_only_special_tokens(config):
    tokenizer = TextTokenizer(configure_tokenizer(json.dumps(config).encode(), 512))
    assert tokenizer.tokenize_batch([" " * 5000] * 2, 512).ids.tolist() == [101, 102] * 2


def test_other_tokenizers_have_no_lookup(config):
    phrase = config["added_tokens"][0] | {"content": "new york"}
    assert WordLookup.from_config(config, list)
    assert WordLookup.from_config(config | {"added_tokens": [phrase]}, list) is None
    assert WordLookup.from_config(config | {"pre_tokenizer": None}, list) is None
