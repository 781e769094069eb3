"""Repeating each item as near-duplicates adds no evidence to an interval or a verdict."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import simulate_corpus

import dissensus
from dissensus.metrics.binomial import compute_design_effects


def repeat_items(corpus, copy_count, prefix=""):
    copies = []
    for index in range(copy_count):
        texts = corpus.items.texts.select(text=prefix.format(index) + pl.col("text"))
        items = replace(corpus.items, ids=corpus.items.ids + f"-{index}", texts=texts)
        copies.append(replace(corpus, items=items))
    return dissensus.concat(copies)


def test_inspect_is_unchanged_by_copies():
    corpus = simulate_corpus(60, biases=(0, 0, 0, 0, 1))
    original, repeated = map(dissensus.inspect, (corpus, repeat_items(corpus, 10, "RT @user{}: ")))
    assert repeated.items == 600
    assert repeated.alpha_interval == pytest.approx(original.alpha_interval, abs=0.01)
    verdicts = [r.annotator_table.sort("annotator")["verdict"] for r in (original, repeated)]
    assert verdicts[0].to_list() == verdicts[1].to_list()


def test_inspect_ignores_a_text_that_every_item_has():
    corpus = simulate_corpus(60)
    texts = pl.DataFrame({"text": ["Is this image offensive?"] * 60})
    result = dissensus.inspect(replace(corpus, items=replace(corpus.items, texts=texts)))
    assert result.alpha_interval[0] < result.alpha < result.alpha_interval[1]
    assert "typical" in result.annotator_table["verdict"]


def test_triage_interval_is_not_narrowed_by_copies(saved_model):
    model, votes = dissensus.load(saved_model), simulate_corpus(300, seed=4)
    original, repeated = (
        dissensus.triage(model, corpus.items.judged, target_error=0.5, calibrate=corpus).to_dict()
        for corpus in (votes, repeat_items(votes, 5))
    )
    assert repeated["interval"] == pytest.approx(original["interval"], abs=0.01)
    for name, figures in original["classes"].items():
        assert repeated["classes"][name]["interval"] == pytest.approx(figures["interval"], abs=0.01)


@pytest.mark.parametrize("correlation", [0.0, 0.5, 1.0])
def test_design_effect_matches_known_correlation(correlation):
    rng, groups = np.random.default_rng(0), np.arange(20_000) % 4000
    shared, own = rng.random(4000)[groups] < 0.2, rng.random(20_000) < 0.2
    outcomes = np.where(rng.random(20_000) < np.sqrt(correlation), shared, own)
    effects = compute_design_effects(outcomes, groups)
    assert (effects[:4000] == 1).all()
    assert effects[-1] == pytest.approx(1 + 4 * correlation, abs=0.15)
