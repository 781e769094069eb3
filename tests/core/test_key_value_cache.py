import pytest

from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import OutputError
from dissensus.core.key_value_cache import open_key_value_cache


def test_corrupt_database_is_reported_and_deleted(monkeypatch, tmp_path):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))
    (get_cache_directory("answers") / "cache.db").write_bytes(b"x" * 5000)
    with pytest.raises(OutputError, match="has been deleted"), open_key_value_cache("answers"):
        pass
    with open_key_value_cache("answers") as cache:
        cache["key"] = "value"
        assert cache["key"] == "value"
