import os
import stat

import numpy as np
import polars as pl
import pytest

from dissensus.core.errors import InputError, OutputError
from dissensus.core.files import write_directory_atomically, write_file_atomically
from dissensus.core.outputs import OutputFile, open_output
from dissensus.formats import write_table


@pytest.fixture(params=["linked", "copied"])
def _select_temporary_file_kind(request, monkeypatch):
    if request.param == "copied":  # As on macOS and Windows.
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)


@pytest.mark.usefixtures("_select_temporary_file_kind")
def test_new_file_has_default_mode_and_replaced_file_keeps_mode(tmp_path):
    path, reference = tmp_path / "out.parquet", tmp_path / "reference"
    reference.touch()
    write_table(pl.DataFrame({"id": [1]}), path)
    assert path.stat().st_mode == reference.stat().st_mode
    path.chmod(0o640)
    write_table(pl.DataFrame({"id": [2]}), path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert pl.read_parquet(path).item() == 2
    assert sorted(tmp_path.iterdir()) == [path, reference]


@pytest.mark.parametrize("write", [write_file_atomically, write_directory_atomically])
def test_temporary_directory_has_default_mode(tmp_path, write):
    # On Windows, a file keeps the permissions of the directory that it was created in.
    (tmp_path / "reference").mkdir()
    with write(tmp_path / "out") as temporary_path:
        temporary_path.touch()
        assert temporary_path.parent.stat().st_mode == (tmp_path / "reference").stat().st_mode


def test_file_created_during_run_is_kept(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(InputError, match="--overwrite"), open_output(path, "predict"):
        path.write_text("votes")
    assert path.read_text() == "votes"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(("row_count", "max_bytes"), [(100_000, 4096), (1, 8)])
def test_failed_write_names_path_and_keeps_file(tmp_path, suffix, row_count, max_bytes):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    table = pl.DataFrame({"share": np.random.default_rng(0).random(row_count)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        with pytest.raises(OutputError, match=rf"Can't write .*out\.{suffix}: .*too large"):
            write_table(table, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_error_from_parquet_sink_is_converted(tmp_path):
    with open("/dev/full", "wb", buffering=0) as stream:  # noqa: PTH123
        output = OutputFile(tmp_path / "out.parquet", stream)
        with pytest.raises(OutputError, match="No space left"):
            write_table(pl.DataFrame({"id": [1]}), output)
