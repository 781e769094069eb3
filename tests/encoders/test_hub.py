"""The real hub client, against a hub on loopback."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import httpx2
import huggingface_hub
import pytest
from huggingface_hub import constants

from dissensus.core.errors import EncoderError
from dissensus.encoders import hub
from dissensus.encoders.loading import load_encoder

NAME, MAIN_COMMIT, OLD_COMMIT = "team/encoder", "a" * 40, "b" * 40
REQUIRED_FILES = ["1_Pooling/config.json", "config.json", "model.safetensors", "modules.json"]
FILES = [*REQUIRED_FILES, "pytorch_model.bin", "onnx/config.json"]


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.paths.append(path)
        commit = OLD_COMMIT if OLD_COMMIT in path or "v1" in path else MAIN_COMMIT
        status, headers = self.server.get_failure(path) or (200, {})
        if status != 200:
            body = b"{}"
        elif path.endswith(f"{commit}/config.json"):
            body = self.server.config
        elif "/resolve/" in path:
            body = path.partition("/resolve/")[2].partition("/")[2].encode()
        elif "/tree/" in path:
            entries = [{"type": "file", "path": f, "size": len(f), "oid": "0"} for f in FILES]
            body = json.dumps(entries).encode()
        else:
            body = json.dumps({"id": NAME, "sha": commit}).encode()
        self.send_response(status)
        headers |= {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.paths, server.get_failure = [], lambda path: None
        server.config = b"{}"
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("HF_ENDPOINT", endpoint)  # For the subprocess of a timed download.
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setattr("huggingface_hub.utils._http.time", Mock(wraps=time, sleep=Mock()))
        send = httpx2.Client.send

        def send_to_server_only(client, request, **options):
            if not str(request.url).startswith(f"{endpoint}/"):
                pytest.fail(f"A request for {request.url} would leave the test's server")
            return send(client, request, **options)

        monkeypatch.setattr(httpx2.Client, "send", send_to_server_only)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def list_files(directory):
    return sorted(p.relative_to(directory).as_posix() for p in directory.rglob("*") if p.is_file())


def cache_partially():
    for file_name in "config.json", "model.safetensors":  # As Transformers does.
        huggingface_hub.hf_hub_download(NAME, file_name)


def test_partly_cached_encoder_is_completed_and_then_needs_no_request(server):
    cache_partially()
    assert hub.find_local_encoder(NAME) is None
    directory = hub.fetch_encoder(NAME)
    assert list_files(directory) == REQUIRED_FILES
    server.paths.clear()
    assert (hub.fetch_encoder(NAME), server.paths) == (directory, [])
    (directory / "modules.json").unlink()
    assert list_files(hub.fetch_encoder(NAME)) == REQUIRED_FILES


def test_partly_cached_encoder_is_refused_offline(server, monkeypatch):
    cache_partially()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EncoderError, match="HF_HUB_OFFLINE is set"):
        hub.fetch_encoder(NAME)


def test_pinned_revision_applies_unless_name_gives_one(server, monkeypatch):
    monkeypatch.setitem(hub.PINNED_REVISIONS, NAME, OLD_COMMIT)
    commits = [hub.fetch_encoder(NAME + suffix).name for suffix in ("", "@main", "@v1")]
    assert commits == [OLD_COMMIT, MAIN_COMMIT, OLD_COMMIT]


def test_rate_limit_is_retried(server):
    failures = [(429, {"Retry-After": "1"})] * 3
    server.get_failure = lambda path: failures.pop() if failures else None
    assert (list_files(hub.fetch_encoder(NAME)), failures) == (REQUIRED_FILES, [])


@pytest.mark.parametrize(
    ("path_part", "status", "error_code", "reason"),
    [
        ("/resolve/", 401, "GatedRepo", "it is gated"),
        ("/", 404, "RepoNotFound", "no public model of that name"),
        ("/", 404, "RevisionNotFound", "no such revision"),
        ("/", 429, "", "rate limit"),
        ("/resolve/", 429, "", "rate limit"),
        ("/", 503, "", "503"),
    ],
)
def test_error_keeps_its_reason(server, path_part, status, error_code, reason):
    failure = status, {"X-Error-Code": error_code}
    server.get_failure = lambda path: failure if path_part in path else None
    with pytest.raises(EncoderError, match=f"could not be downloaded: .*{reason}"):
        hub.fetch_encoder(NAME)


def test_unreachable_hub_is_reported(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(EncoderError, match="the hub is unreachable"):
        hub.fetch_encoder(NAME)


def test_timed_download_reports_failure_timeout_and_success(server):
    failure = 401, {"X-Error-Code": "GatedRepo"}
    server.get_failure = lambda path: failure if path.endswith(".safetensors") else None
    with pytest.raises(EncoderError, match="could not be downloaded: it is gated"):
        hub.download_with_timeout(NAME, 120)
    server.get_failure = lambda path: None
    assert not hub.download_with_timeout(NAME, 0.001)
    assert hub.download_with_timeout(NAME, 120)
    assert list_files(hub.find_local_encoder(NAME)) == REQUIRED_FILES


@pytest.mark.parametrize("status", [403, 404, 503])
def test_timed_download_does_not_retry_refusal(server, status):
    server.get_failure = lambda path: (status, {})
    with pytest.raises(EncoderError, match=f"could not be downloaded: .*{status}"):
        hub.download_with_timeout(NAME, 120)
    assert len(server.paths) == 1


def test_timed_download_does_not_retry_unreachable_hub(server, monkeypatch):
    send = Mock(side_effect=httpx2.ConnectError("refused"))
    monkeypatch.setattr(httpx2.Client, "send", send)
    with pytest.raises(EncoderError, match="the hub is unreachable"):
        hub.download_with_timeout(NAME, 120)
    assert send.call_count == 1


def test_oversized_encoder_is_refused_before_its_weights_are_requested(server):
    sizes = {"num_hidden_layers": 36, "hidden_size": 2560, "intermediate_size": 9728}
    server.config = json.dumps({"model_type": "qwen3", **sizes}).encode()
    with pytest.raises(EncoderError, match="The encoder 'team/encoder' is too large"):
        load_encoder(NAME)
    assert not [path for path in server.paths if path.endswith((".safetensors", ".bin"))]
