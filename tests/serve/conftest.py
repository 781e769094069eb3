"""Small models of each kind of task, and servers for them on loopback."""

import socket
import threading
from dataclasses import replace

import httpx2
import numpy as np
import polars as pl
import pytest
import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from support import build_vote_table, simulate_corpus, simulate_texts, wait_until

import dissensus
from dissensus.models.thresholds import ActionThresholds
from dissensus.serve import create_app

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="package")
def fit_model(tiny_encoder):
    return lambda votes, **options: dissensus.fit(
        votes, encoders=tiny_encoder, preset="instant", **options
    )


@pytest.fixture(scope="package")
def rating_model(fit_model):
    """Ordinal, with thresholds, and annotators a0 to a5 in two groups, one named with markup."""
    corpus = simulate_corpus(100, "123", "ordinal", biases=(-2, -2, -2, 2, 2, 2))
    teams = pl.Series(["day"] * 3 + [MARKUP] * 3)
    annotators = pl.DataFrame({"annotator": [f"a{index}" for index in range(6)], "team": teams})
    model = fit_model(replace(corpus, annotators=annotators), annotator_effects=True)
    thresholds = ActionThresholds(("3",), flag_cut=0.5, review_cut=0.2, precision=0.5, recall=0.5)
    return replace(model, metadata=replace(model.metadata, thresholds=thresholds))


@pytest.fixture(scope="package")
def pair_model(fit_model):
    """The fields prompt, response_a and response_b, of which the last two are the candidates."""
    texts, harshness = simulate_texts(120)
    rows = [
        (f"question {row}", *texts[row : row + 2], name, "ab"[int(harshness[row] > level)])
        for row, level in zip(range(0, 120, 2), harshness[1::2], strict=True)
        for name in "xy"
    ]
    columns = ["prompt", "response_a", "response_b", "annotator", "label"]
    return fit_model(dissensus.read(pl.DataFrame(rows, columns, orient="row"), pair=columns[1:3]))


@pytest.fixture(scope="package")
def multilabel_model(fit_model):
    """Classes that are markup or special in JavaScript, and the judge `llm`."""
    corpus = simulate_corpus(60, (MARKUP, "__proto__", "مهذب"), "multilabel")
    shares = corpus.scale.to_flat(corpus.compute_shares())
    # Without noise, `fit` refuses the judge as a function of the votes.
    shares = 0.8 * shares + np.random.default_rng(0).uniform(0, 0.2, shares.shape)
    judges = pl.DataFrame(shares, [f"p_{name}" for name in corpus.scale.classes], orient="row")
    return fit_model(corpus, judges=judges.with_columns(id=corpus.items.ids, judge=pl.lit("llm")))


@pytest.fixture(scope="package")
def side_input_model(fit_model):
    """Votes that depend on the judge `llm`, the number `score` and the category `channel`."""
    rng = np.random.default_rng(0)
    judge, score, channel = rng.choice([-1, 1], 150), rng.normal(size=150), rng.choice([-1, 1], 150)
    items = pl.DataFrame({"item": range(150), "score": score.round(2)}).with_columns(
        channel=np.where(channel > 0, "private", "public")
    )
    votes = build_vote_table(simulate_corpus(150)).join(items, on="item")
    logits = (judge + 1.5 * score + channel)[votes["item"]] + rng.logistic(size=len(votes))
    votes = votes.with_columns(label=np.where(logits > 0, "yes", "no")).rename({"item": "id"})
    judges = pl.DataFrame({"id": range(150), "llm": np.where(judge > 0, "yes", "no")})
    return fit_model(votes, judges=judges, feature=["score", "channel"])


class LoopbackServer:
    """Runs an ASGI application in a thread, on a port that stays the same after a restart."""

    def __init__(self, app):
        self._port = 0
        self.start(app)
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self, app):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


def create_proxy(upstream_url, prefix):
    """Return a reverse proxy that strips `prefix`, and answers 502 if the upstream is stopped."""

    async def forward_request(scope, receive, send):
        request, response = Request(scope, receive), Response("Not found", 404)
        if scope["path"].startswith(prefix):
            url = upstream_url + scope["path"].removeprefix(prefix)
            try:
                async with httpx2.AsyncClient(trust_env=False) as client:
                    reply = await client.request(
                        request.method, url, headers=scope["headers"], content=await request.body()
                    )
                response = Response(reply.content, reply.status_code, reply.headers)
            except httpx2.ConnectError:
                response = Response("<h1>Bad Gateway</h1>", 502)
        await response(scope, receive, send)

    return forward_request


@pytest.fixture
def serve_model():
    """Start a server, behind a proxy if `prefix` is given. Return it and the page's address."""
    servers = []

    def start_servers(model, key=None, prefix=""):
        servers.append(server := LoopbackServer(create_app(model, key)))
        if prefix:
            servers.append(LoopbackServer(create_proxy(server.url, prefix)))
        return server, servers[-1].url + prefix

    yield start_servers
    for server in servers:
        server.stop()
