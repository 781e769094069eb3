"""No figure, interval or verdict depends on the order of the classes or of the rows."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import simulate_corpus

import dissensus
from dissensus.corpus import Scale


def flatten_json(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, child in entries for k, v in flatten_json(child, f"{path}/{key}").items()}


@pytest.fixture(params=["nominal", "ordinal", "multilabel"])
def corpora(request):
    """A corpus with many ties, and the same with its classes reversed and its rows shuffled."""
    corpus = simulate_corpus(80, classes="abcd", kind=request.param, biases=(0, 0))
    reordered = corpus.select_rows(np.random.default_rng(0).permutation(80))
    return corpus, reordered.convert_to_scale(Scale(request.param, tuple("dcba")))


def test_score(corpora):
    # Shares in quarters make the predicted labels tie too.
    shares = np.random.default_rng(1).multinomial(4, [0.25] * 4, size=(2, 80)) / 4
    first, second = (
        pl.DataFrame(system, [f"p_{name}" for name in "abcd"]).with_columns(id=corpora[0].items.ids)
        for system in shares
    )
    expected, actual = (dissensus.score(first, corpus, second).to_dict() for corpus in corpora)
    assert expected["tied_items"] >= 10
    assert flatten_json(actual) == pytest.approx(flatten_json(expected), abs=1e-8)


def test_inspect(corpora):
    expected, actual = map(dissensus.inspect, corpora)
    assert actual.alpha_interval == pytest.approx(expected.alpha_interval)
    assert actual.tied == expected.tied == expected.item_table["tied"].sum()
    # Leniency changes sign with the direction of an ordinal scale.
    assert_frame_equal(*(result.annotator_table.drop("leniency") for result in (expected, actual)))
    tables = [result.item_table.sort("id") for result in (expected, actual)]
    if expected.scale == "multilabel":
        tables = [
            table.with_columns(pl.col("label", "dawid_skene").list.sort()) for table in tables
        ]
    assert_frame_equal(*tables, check_column_order=False)
