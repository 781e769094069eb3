import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import build_tiny_encoder, simulate_texts

from dissensus.core.cache import get_cache_directory
from dissensus.encoders import feature_cache
from dissensus.encoders.export_cache import get_cached_export
from dissensus.encoders.feature_cache import encode_cached
from dissensus.encoders.loading import load_encoder
from dissensus.encoders.runtime import OnnxEncoder

TEXTS = ["", ("a", "it " * 99), "a b", ("a", "b"), *simulate_texts(6)[0]]


@pytest.fixture
def encoder(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))
    return load_encoder(tiny_encoder)


def list_cache_misses(encoder, texts):
    """Call `encode_cached`, check its result, and return the texts that it had to encode."""
    expected, encode, misses = encoder.encode(texts), OnnxEncoder.encode, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OnnxEncoder, "encode", lambda e, t, d: misses.extend(t) or encode(e, t))
        actual = encode_cached(encoder, texts, "")
    assert all(map(np.array_equal, actual, expected, strict=True))
    return set(misses)


def test_only_new_texts_and_new_encoders_are_computed(encoder):
    assert list_cache_misses(encoder, TEXTS[:3]) == set(TEXTS[:3])
    assert list_cache_misses(encoder, TEXTS) == set(TEXTS[3:])
    assert list_cache_misses(encoder.select_outputs([0, 1, 2]), TEXTS) == set(TEXTS)


def test_oldest_rows_are_evicted_beyond_size_limit(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_cache, "MAX_BYTES", 200_000)
    old_texts, new_texts = simulate_texts(600)[0], TEXTS[:4]
    for texts in old_texts, new_texts:
        encode_cached(encoder, texts, "")
    assert (get_cache_directory("features") / "cache.db").stat().st_size <= 200_000
    assert not list_cache_misses(encoder, new_texts)
    assert 100 < len(list_cache_misses(encoder, old_texts)) < 500


def test_entry_marked_as_pickle_is_recomputed_without_unpickling(encoder, tmp_path):
    encode_cached(encoder, TEXTS, "")
    with (
        closing(sqlite3.connect(get_cache_directory("features") / "cache.db")) as database,
        database,
    ):
        # Unpickled, this would have an entry's size, and be returned as features.
        value = pickle.dumps(bytes(4 * encoder.width + 1))
        database.execute("UPDATE Cache SET mode = 4, value = ?", (value,))
    assert list_cache_misses(encoder, TEXTS) == set(TEXTS)


def test_corrupt_database_is_replaced(encoder, tmp_path):
    encode_cached(encoder, TEXTS, "")
    (get_cache_directory("features") / "cache.db").write_bytes(b"not a database" * 100)
    assert [len(list_cache_misses(encoder, TEXTS)) for _ in range(3)] == [10, 10, 0]


def test_export_is_reused_until_encoder_changes(tmp_path):
    directory, graphs = str(build_tiny_encoder(tmp_path / "encoder")), iter([b"first", b"second"])

    def get_graph():
        return get_cached_export(directory, "x", lambda: OnnxEncoder(next(graphs), b"{}")).graph

    assert get_graph() == get_graph() == b"first"
    build_tiny_encoder(directory, seed=1)
    assert get_graph() == b"second"
