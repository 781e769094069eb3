import io
import tempfile
from contextlib import ExitStack

from dissensus.formats.loaders import spooling


def test_named_copy_of_killed_run_is_deleted_and_live_copy_is_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(spooling, "_DESCRIPTOR_DIRECTORY", tmp_path / "absent")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned = tmp_path / "dissensus-spool-killed"
    abandoned.mkdir()
    (abandoned / "input").write_text("a private text")
    with ExitStack() as stack:
        paths = [spooling.spool_stream(io.BytesIO(text), stack) for text in (b"a", b"b")]
        assert [path.read_bytes() for path in paths] == [b"a", b"b"]
        assert not abandoned.exists()
    assert not list(tmp_path.iterdir())
