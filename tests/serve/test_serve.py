import json
import os
import re
import socket
import subprocess
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from support import (
    build_vote_table,
    simulate_corpus,
    simulate_texts,
    start_cli_process,
    wait_until,
)

import dissensus
from dissensus.models.panel.model import PanelModel
from dissensus.models.panel.segments import MAX_CHARACTERS
from dissensus.serve import Limits, create_app

KEY = "a-secret-for-the-tests"
TEXTS = simulate_texts(64, seed=6)[0]


@pytest.fixture(scope="module")
def model(saved_model):
    return dissensus.load(saved_model)


@pytest.fixture
def start_server():
    """Start `dissensus serve` on a free port, and return the process and its address."""
    servers = []

    def start_process(model, *options, key=""):
        environment = {**os.environ, "DISSENSUS_API_KEY": key, "TTY_COMPATIBLE": "1"}
        arguments = "serve", model, "--port", 0, *options
        servers.append(
            server := start_cli_process(*arguments, env=environment, stdout=subprocess.PIPE)
        )
        return server, re.search(r"http://\S+", server.stderr.readline())[0]

    yield start_process
    for server in servers:
        server.kill()
        server.communicate()


def create_client(model, key=None, **limits):
    return TestClient(create_app(model, key, Limits(**limits)), base_url="http://localhost")


def test_concurrent_requests_match_predict(model):
    bodies = [
        {"texts": TEXTS[i : i + i % 5], **({"panel_size": 3} if i % 3 else {})} for i in range(60)
    ]
    with create_client(model) as client, ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda q: client.post("/predict", json=q).json(), bodies))
    for body, response in zip(bodies, responses, strict=True):
        expected = model.predict(**body).drop("in_training_set").to_dicts()
        assert response["predictions"] == [pytest.approx(row, abs=1e-9) for row in expected]


def test_empty_and_foreign_texts_are_flagged(model):
    with create_client(model) as client:
        response = client.post("/predict", json={"texts": ["", "Guten Morgen", TEXTS[0]]})
    flags = [row["out_of_distribution"] for row in response.json()["predictions"]]
    assert flags == [True, True, False]


def test_truncated_count_and_openapi_schema(model):
    with create_client(model) as client:
        texts = ["plan " * (MAX_CHARACTERS // 5 + extra) for extra in (1, 0)]
        assert client.post("/predict", json={"texts": texts}).json()["texts_cut"] == 1
        operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    assert {"200", "413", "422", "503"} <= set(operation["responses"])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"texts": ["a", "b", "c", "d"]}', 422, "at most 3"),
        ('{"texts": ["' + "secret " * 50 + '"]}', 413, "Too Large"),
        (iter([b'{"texts": ["', b"secret " * 50, b'"]}']), 413, "Too Large"),
        ('{"texts": "secret"}', 422, "body.texts"),
        ('{"texts": [NaN]}', 422, "body.texts.0"),
        ('{"texts": [["secret", "b"]]}', 422, "model's fields"),
        ('{"texts": [{"body": "secret"}]}', 422, "model's fields"),
        ('{"texts": ["a"], "panel": ["x"]}', 422, "annotators apart"),
        ('{"texts": ["a"], "panel_size": 0}', 422, "panel of 1"),
        ('{"texts": ["secret"', 422, "JSON"),
    ],
)
def test_invalid_request_is_rejected_without_echo(model, body, status, cause):
    with create_client(model, body=200, batch=3) as client:
        response = client.post(
            "/predict", content=body, headers={"Content-Type": "application/json"}
        )
        assert (response.status_code, cause in response.text) == (status, True)
        assert "secret" not in response.text
        assert client.post("/predict", json={"texts": ["a"]}).status_code == 200


def test_unknown_annotator_is_rejected(tiny_encoder):
    corpus = simulate_corpus(100, biases=(-3, 3))
    model = dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True)
    with create_client(model) as client:
        known, unknown = (
            client.post("/predict", json={"texts": ["plan"], "panel": [name]})
            for name in ("a1", "x")
        )
        assert "Content-Type" in client.post("/predict", content='{"texts": []}').text
    expected = model.predict(["plan"], panel="a1").drop("in_training_set")
    assert known.json()["predictions"] == expected.to_dicts()
    assert unknown.status_code == 422


def test_lone_surrogate_is_accepted(model):
    with create_client(model) as client:
        body, headers = r'{"texts": ["thanks \ud83d"]}', {"Content-Type": "application/json"}
        assert client.post("/predict", content=body, headers=headers).status_code == 200


def test_full_queue_returns_503_and_health_responds(model, monkeypatch):
    release, predict = threading.Event(), PanelModel.compute_prediction
    monkeypatch.setattr(
        PanelModel, "compute_prediction", lambda m, i: release.wait(60) and predict(m, i)
    )
    with create_client(model, batch=4, queue=6) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/predict", json={"texts": TEXTS[:4]})
        wait_until(lambda: client.get("/health").json()["waiting"] == 4)
        response = client.post("/predict", json={"texts": TEXTS[:3]})
        release.set()
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert first.result().status_code == 200
        assert client.post("/predict", json={"texts": TEXTS[:4]}).status_code == 200


@pytest.mark.parametrize(
    ("key", "headers", "status"),
    [
        (KEY, {}, 401),
        (KEY, {"Authorization": "Bearer wrong"}, 401),
        (KEY, {"Authorization": f"Bearer {KEY}", "Host": "models.example"}, 200),
        (KEY, {"X-API-Key": KEY}, 200),
        (None, {"Host": "[::1]:8000"}, 200),
        (None, {"Host": "localhost.example"}, 403),
    ],
)
def test_access_requires_key_or_loopback_host(model, key, headers, status):
    with create_client(model, key) as client:
        assert client.post("/predict", json={"texts": ["a"]}, headers=headers).status_code == status
        assert client.get("/model", headers=headers).status_code == status
        assert client.get("/health", headers=headers).status_code == 200


def test_mounted_app_requires_key_on_the_same_routes(model):
    parent = FastAPI()
    parent.mount("/tools", create_app(model, KEY))
    with TestClient(parent) as client:
        statuses = [client.get(f"/tools/{path}").status_code for path in ("", "health", "model")]
    assert statuses == [200, 200, 401]


@pytest.mark.parametrize(("host", "key"), [("0.0.0.0", ""), ("", ""), ("0.0.0.0", "short")])
def test_non_loopback_host_requires_valid_key(cli, saved_model, monkeypatch, host, key):
    monkeypatch.setenv("DISSENSUS_API_KEY", key)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it listened"))
    result = cli("serve", saved_model, "--host", host)
    assert (result.code, "DISSENSUS_API_KEY" in result.err) == (2, True)


def test_shutdown_finishes_requests_and_logs_no_text(start_server, saved_model):
    server, url = start_server(saved_model, "--max-batch", 10_000)
    assert url.startswith("http://127.0.0.1:")
    texts = [f"confidential {'plan ' * 40}{row}" for row in range(5000)]
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        client.get("/predict?text=confidential")
        with ThreadPoolExecutor() as pool:
            response = pool.submit(client.post, "/predict", json={"texts": texts})
            wait_until(lambda: client.get("/health").json()["waiting"])
            server.terminate()
            assert len(response.result().json()["predictions"]) == 5000
    assert server.communicate(timeout=60) == ("", "")


@pytest.mark.parametrize(
    "build_body",
    [
        lambda: {f"k{index}": 0 for index in range(600_000)},
        lambda: {"texts": [[]] * 1_000_000},
        lambda: {"texts": [[0] * 2_000_000]},
        lambda: {"texts": [{f"k{index}": 0 for index in range(500_000)}]},
        lambda: {"texts": ["a"], "panel": [0] * 2_000_000},
    ],
    ids=["unknown-keys", "texts", "inner-list", "inner-object", "panel"],
)
def test_body_with_too_many_values_is_rejected_before_parsing(model, build_body):
    body, headers = json.dumps(build_body()).encode(), {"Content-Type": "application/json"}
    with create_client(model) as client:
        tracemalloc.start()
        response = client.post("/predict", content=body, headers=headers)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (response.status_code, "too many JSON values" in response.text) == (422, True)
    assert peak_bytes < 4 * len(body)


def test_largest_valid_body_passes_token_limit(model):
    texts = [{"text": 'commas, "quotes" and [brackets], {too} \\' * 5}] * 1000
    body = {"texts": texts, "panel": ["a"] * 1000, "panel_size": 3, "metric": "manhattan"}
    with create_client(model) as client:
        assert "annotator" in client.post("/predict", json=body).text  # The model has none.
        assert client.post("/predict", json=body | {"panel": None}).status_code == 200


def test_stalled_upload_does_not_block_shutdown(start_server, saved_model):
    server, url = start_server(saved_model)
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
            b"Expect: 100-continue\r\n\r\n"
        )
        assert b"100 Continue" in connection.recv(100)  # The server now awaits the body.
        server.terminate()
        assert server.communicate(timeout=30) == ("", "")


def test_model_description_identifies_no_annotator(tiny_encoder):
    votes = build_vote_table(simulate_corpus(100, biases=(-3, -3, -3, 3, 3, 3)))
    votes = votes.with_columns(annotator=votes["annotator"] + "@example.org")
    attributes = {
        f"a{index}@example.org": {"team": "xy"[index // 3], "religion": religion}
        for index, religion in enumerate(["common"] * 5 + ["singular"])
    }
    corpus = dissensus.read(votes, annotators=attributes)
    model = dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True)
    with create_client(model) as client:
        response = client.get("/model")
        body = {"texts": ["plan"], "panel": response.json()["annotators"][:2]}
        assert client.post("/predict", json=body).status_code == 200
    assert response.json()["groups"] == {"team": ["x", "y"]}
    assert "example.org" not in response.text
