import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

from dissensus import DissensusError, InputError
from dissensus.benchmark import data as data_module
from dissensus.benchmark.data import BenchmarkData, load_pinned_checksums
from dissensus.benchmark.editions import EDITIONS, LEWIDI_2023

ARMIS = LEWIDI_2023.datasets[1]


@pytest.fixture
def served(simulated, tmp_path, monkeypatch):
    """The simulated files on a loopback server: their directory, and the paths asked for."""
    directory = shutil.copytree(simulated / "lewidi2023", tmp_path / "site" / LEWIDI_2023.directory)
    files = directory.rglob("*.json")
    pins = {path.relative_to(directory).as_posix(): pooch.file_hash(path) for path in files}
    requested_paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *details):
            requested_paths.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory.parent)) as server:
        monkeypatch.setattr(data_module, "SOURCE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(data_module, "load_pinned_checksums", lambda edition: pins)
        monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield directory, requested_paths
        server.shutdown()


def test_only_the_set_that_is_needed_is_fetched_and_only_once(served):
    _, requested_paths = served
    for _ in range(2):
        assert len(BenchmarkData(LEWIDI_2023).load_corpus(ARMIS, "test")) == 24
    assert sorted(requested_paths) == [
        f"/LeWiDi_2-2023/ArMIS_dataset/ArMIS_{split}.json" for split in ("dev", "test", "train")
    ]


def test_corrupt_cached_file_is_downloaded_again(served, tmp_path):
    BenchmarkData(LEWIDI_2023).compute_checksums(ARMIS)
    next((tmp_path / "cache").rglob("ArMIS_test.json")).write_text("{}")
    assert len(BenchmarkData(LEWIDI_2023).load_corpus(ARMIS, "test")) == 24


@pytest.mark.parametrize(
    "corrupt_file", [lambda path: path.write_text("{}"), lambda path: path.unlink()]
)
def test_a_changed_or_missing_file_is_refused_and_not_kept(served, tmp_path, corrupt_file):
    corrupt_file(served[0] / "ArMIS_dataset" / "ArMIS_test.json")
    with pytest.raises(DissensusError, match=r"(?s)ArMIS_test\.json.*--data"):
        BenchmarkData(LEWIDI_2023).load_corpus(ARMIS, "test")
    assert not list((tmp_path / "cache").rglob("ArMIS_test.json"))


@pytest.mark.parametrize("edition", EDITIONS.values(), ids=EDITIONS)
def test_the_pinned_checksums_are_those_of_the_organisers_files(data, edition):
    pins = load_pinned_checksums(edition)
    assert len(pins) >= 12
    assert pins == {name: pooch.file_hash(data / edition.name / name) for name in pins}


def test_data_directory_can_be_edition_or_parent(simulated, tmp_path):
    above, own = (
        BenchmarkData(LEWIDI_2023, simulated),
        BenchmarkData(LEWIDI_2023, simulated / "lewidi2023"),
    )
    assert above.compute_checksums(ARMIS) == own.compute_checksums(ARMIS)
    with pytest.raises(InputError, match="holds none of the sets"):
        BenchmarkData(LEWIDI_2023, tmp_path)
