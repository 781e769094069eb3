import pytest
from support import simulate_corpus

import dissensus
from dissensus.core.cache import get_cache_directory, measure_cache


@pytest.fixture(autouse=True)
def _use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))


def test_clear_deletes_what_fit_cached(cli, tiny_encoder):
    dissensus.fit(simulate_corpus(60), encoders=tiny_encoder)
    size = measure_cache()["encoders"]
    assert cli("cache").code == 0
    assert measure_cache()["encoders"] == size > 0
    assert cli("cache", "--clear").code == 0
    assert measure_cache() == {}


def test_clear_keeps_user_files_and_lexicons(cli, tmp_path):
    kinds = "features", "checkpoints", "encoders", "benchmarks"
    kept_files = [tmp_path / kind / "mine.txt" for kind in kinds]
    kept_files.append(get_cache_directory("lexicons") / "words.parquet")
    cached_files = [get_cache_directory(kind) / "cached" for kind in kinds]
    for path in kept_files + cached_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("content")
    assert cli("cache", "--clear").code == 0
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == sorted(kept_files)
