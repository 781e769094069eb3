import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from support import wait_until

from dissensus.models.panel.model import PanelModel
from dissensus.serve import Limits, create_app

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
TEXTS = ["the plan is awful", "thanks and welcome"]


def create_client(model, **limits):
    return TestClient(create_app(model, limits=Limits(**limits)), base_url="http://localhost")


@pytest.mark.parametrize("name", ["rating", "pair", "multilabel", "side_input"])
def test_example_request_is_accepted(request, name):
    with create_client(request.getfixturevalue(f"{name}_model")) as client:
        example = client.get("/model").json()["example_request"]
        assert client.post("/predict", json=example).status_code == 200
        operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    (documented,) = operation["requestBody"]["content"]["application/json"]["schema"]["examples"]
    assert documented == example


def test_group_and_explain_match_the_library(rating_model):
    body = {"texts": TEXTS, "group": {"team": "day"}, "explain": True}
    with create_client(rating_model) as client:
        rows = client.post("/predict", json=body).json()["predictions"]
    expected = rating_model.predict(TEXTS, panel=["a0", "a1", "a2"], explain=True)
    assert rows[0]["explanation"][0]["word"] == "awful"
    assert [row["explanation"] for row in rows] == expected["explanation"].to_list()
    assert [row["p_3"] for row in rows] == pytest.approx(expected["p_3"].to_list())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"texts": ["plan"] * 11, "explain": True}, "got 11 and 44"),
        ({"texts": ["a" * 2500, "b" * 2501], "explain": True}, "got 2 and 5,001"),
        ({"group": {"team": "other"}}, "No group has"),
        ({"group": {}}, "body.group"),
        ({"group": {"team": "day"}, "panel": ["a0"]}, "not both"),
        ({"panel": ["a0", "x", "a1", "y"]}, "number 2, 4 in the list"),
    ],
)
def test_invalid_option_is_rejected(rating_model, body, cause):
    with create_client(rating_model) as client:
        response = client.post("/predict", json={"texts": TEXTS} | body)
    assert (response.status_code, cause in response.text) == (422, True)


@pytest.mark.parametrize("text", ["Hello", ["Hello"], {"response_b": "Hello"}])
def test_pair_without_a_candidate_is_rejected(pair_model, text):
    with create_client(pair_model) as client:
        response = client.post("/predict", json={"texts": [text]})
    assert response.status_code == 422
    assert (
        '{"prompt": "...", "response_a": "...", "response_b": "..."}' in response.json()["detail"]
    )


def test_explained_text_counts_as_100_in_the_queue(rating_model, monkeypatch):
    release, predict = threading.Event(), PanelModel.compute_prediction
    monkeypatch.setattr(
        PanelModel, "compute_prediction", lambda m, i: release.wait(60) and predict(m, i)
    )
    body = {"texts": TEXTS[:1], "explain": True}
    with create_client(rating_model, batch=10, queue=150) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/predict", json=body)
        wait_until(lambda: client.get("/health").json()["waiting"] == 100)
        second = client.post("/predict", json=body)
        release.set()
        assert (first.result().status_code, second.status_code) == (200, 503)
        assert client.post("/predict", json=body | {"texts": TEXTS}).status_code == 200
