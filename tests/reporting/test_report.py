"""What the report says, and what it leaves out."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import build_corpus, build_vote_table, simulate_corpus

import dissensus
from dissensus import Scale

BINARY = Scale("nominal", ("no", "yes"))


def test_training_items_are_not_reported_as_held_out(render_text, saved_model):
    model = dissensus.load(saved_model)
    model.metadata = model.metadata.update_training(out_of_fold=None)
    assert "NOT HELD OUT" in render_text(simulate_corpus(60), model=model)
    both = dissensus.concat([simulate_corpus(30), simulate_corpus(40, seed=3)])
    assert "Everything below is for the 40 unseen items" in render_text(both, model=model)


def test_shared_texts_warning_is_shown(render_text, tiny_encoder):
    def add_context(corpus, seed):
        context = simulate_corpus(len(corpus), seed=seed).items.judged.alias("context")
        texts = pl.DataFrame([context, corpus.items.judged])
        return replace(corpus, items=replace(corpus.items, texts=texts))

    model = dissensus.fit(add_context(simulate_corpus(80), 1), encoders=tiny_encoder)
    text = render_text(add_context(simulate_corpus(80), 2), model=model)
    assert "judged text in another context" in text


def test_distant_ratings_rank_as_more_contested(render_text):
    votes = [(0, None, 0), (0, None, 1), (1, None, 0), (1, None, 2), (2, None, 1), (2, None, 1)]
    corpus = build_corpus(["near", "far", "same"], votes, Scale("ordinal", ("1", "2", "3")))
    assert re.findall(r"(\w+) Item \d", render_text(corpus)) == ["far", "near"]


def test_ties_for_most_contested_are_counted(render_text):
    votes = [(item, None, label) for item in range(8) for label in (0, 1)]
    text = render_text(build_corpus([f"text {item}" for item in range(8)], votes, BINARY))
    assert "the first 5 of 8 items with the same score" in text


def test_multilabel_annotator_agreement_is_named_as_a_mean(render_text):
    assert "agreement is a mean over the labels" in render_text(
        simulate_corpus(30, "abc", "multilabel")
    )


def test_single_votes_are_reported_without_agreement(render_text):
    corpus = build_corpus(["a", "b"], [(0, "x", 0), (1, "y", 1)], BINARY)
    assert "no item has more than one vote" in render_text(corpus)


def test_file_size_is_bounded(tmp_path):
    rng, size = np.random.default_rng(0), 100_000
    columns = {"item": np.arange(size) // 5, "annotator": rng.integers(3000, size=size)}
    votes = pl.DataFrame({**columns, "label": rng.integers(2, size=size)})
    dissensus.report(votes, tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1_000_000


def test_hide_texts_leaves_no_text_or_name(cli, render_source, saved_model, tmp_path):
    table = build_vote_table(simulate_corpus(40, seed=3)).with_columns(
        item=pl.format("zebra-id-{}", "item"),
        annotator="zebra-person-" + pl.col("annotator"),
        text="zebra-text " + pl.col("text"),
        source=pl.format("zebra-slice-{}", pl.col("item") % 2),
    )
    votes, judges = tmp_path / "zebra-file.csv", tmp_path / "zebra-judge.csv"
    table.write_csv(votes)
    table.select(id=pl.col("item").unique(), label=pl.lit("no")).write_csv(judges)
    options = {"model": dissensus.load(saved_model), "slice_by": "source", "judges": judges}
    kinds = set(re.findall(r"zebra-([a-z]+)", render_source(votes, **options)))
    assert kinds == {"id", "person", "text", "slice", "file", "judge"}
    assert "zebra" not in render_source(votes, with_texts=False, **options)
    arguments = "--model", saved_model, "--slice-by", "source", "--judges", judges, "--hide-texts"
    assert cli("report", votes, "--out", tmp_path / "cli.html", *arguments).code == 0
    assert (tmp_path / "cli.html").read_bytes() == (tmp_path / "report.html").read_bytes()


def test_hide_texts_keeps_annotator_figures(render_text):
    votes = build_vote_table(simulate_corpus(60, biases=(0, 0, 0, 2, 2, 2)))
    teams = {f"a{index}": {"team": "xy"[index // 3]} for index in range(6)}
    private, shared = (
        render_text(votes, annotators=teams, with_texts=with_texts).partition("Verdict Votes")[2]
        for with_texts in (True, False)
    )
    renamed = re.sub(r"\ba(\d)", lambda match: f"annotator {int(match[1]) + 1}", private)
    assert "team : x 3" in shared
    assert renamed.partition("Browse the items")[0] == shared.partition("Browse the items")[0]


@pytest.mark.parametrize("with_texts", [True, False])
def test_identifying_and_rare_attributes_are_omitted(render_source, saved_model, with_texts):
    corpus = simulate_corpus(60, biases=(0,) * 6, seed=3)
    annotators = pl.DataFrame(
        {
            "annotator": [f"a{index}" for index in range(6)],
            "email": [f"person{index}@example.org" for index in range(6)],
            "religion": ["common"] * 5 + ["singular"],
            "team": ["morning"] * 3 + ["evening"] * 3,
        }
    )
    authors = {"author": ["ann@example.org", "bob@example.org"] * 30, "source": ["fax", "sms"] * 30}
    items = replace(corpus.items, attributes=pl.DataFrame(authors))
    source = render_source(
        replace(corpus, annotators=annotators, items=items),
        model=dissensus.load(saved_model),
        slice_by="author",
        with_texts=with_texts,
    )
    assert "<bdi>team</bdi>: <bdi>morning</bdi>" in source
    # Nothing in a report for sharing says who is in a group, or which items they voted on.
    assert ('"groups":[]' not in source) == ('"team: morning"' in source) == with_texts
    assert ("source: fax" in source) == with_texts
    assert "example.org" not in source
    assert "singular" not in source
