"""Fixtures that both tests/ and the doctests in src/ use."""

import shutil

import pytest
from support import build_tiny_encoder, simulate_corpus

import dissensus


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISSENSUS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The directory of a two-layer BERT with random weights."""
    return str(build_tiny_encoder(tmp_path_factory.mktemp("encoders") / "tiny"))


@pytest.fixture(scope="session")
def saved_model(tiny_encoder, tmp_path_factory):
    """The directory of a model of `simulate_corpus`, whose classes are no and yes."""
    directory = tmp_path_factory.mktemp("saved") / "model"
    dissensus.fit(simulate_corpus(600), encoders=tiny_encoder).save(directory)
    return directory


@pytest.fixture(autouse=True)
def _prepare_doctest(request):
    """Run each doctest in a temporary directory with `examples/`, and define the names it uses."""
    if not isinstance(request.node, pytest.DoctestItem):
        return
    get_fixture, doctest = request.getfixturevalue, request.node.dtest
    get_fixture("monkeypatch").chdir(get_fixture("tmp_path"))
    shutil.copytree(request.config.rootpath / "examples", "examples")
    factories = {
        "dissensus": lambda: dissensus,
        "corpus": simulate_corpus,
        "tiny_encoder": lambda: get_fixture("tiny_encoder"),
        "model": lambda: dissensus.load(get_fixture("saved_model")),
    }
    source = "".join(example.source for example in doctest.examples)
    for name, create in factories.items():
        if name in source:
            doctest.globs[name] = create()
