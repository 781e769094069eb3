"""Real files against the figures that their sources and the `krippendorff` package give."""

import json

import numpy as np
import pytest
from formats.corpus_views import compute_alpha, snapshot_corpus

from dissensus import InputError
from dissensus.formats import read, read_items, write_corpus

TURNS = ["prev_agent", "prev_user", "agent", "user"]
DAVIDSON = ["hate_speech", "offensive_language", "neither"]
SEVERITIES = [f"is_abuse.{step}" for step in (1, 0, -1, -2, -3)]
INSULTS = ["insult_1", "insult_2", "insult_3"]


def find_lewidi_file(data, name, split):
    return next(data.glob(f"lewidi*/{name}*/{name}_{split}.json"))


def count_corpus(corpus):
    return len(corpus), len(corpus.votes), corpus.annotator_count


@pytest.mark.parametrize(
    ("name", "expected", "expected_alpha"),
    [
        ("HS-Brexit", (784, 4704, 6), 0.3457),
        ("ArMIS", (657, 1971, 3), 0.5304),
        ("ConvAbuse", (2398, 7144, 8), 0.6462),
        ("MD-Agreement", (6592, 32960, 670), 0.3460),
    ],
)
def test_lewidi_2023_figures(data, name, expected, expected_alpha):
    corpus = read(find_lewidi_file(data, name, "train"))
    assert count_corpus(corpus) == expected
    assert compute_alpha(corpus) == pytest.approx(expected_alpha, abs=5e-5)


def test_lewidi_votes_match_published_shares(data):
    paths = [path for path in data.glob("lewidi*/*/*.json") if "meta" not in path.name]
    assert len(paths) >= 22
    for path in paths:
        corpus, records = read(path), json.loads(path.read_bytes())
        assert corpus.items.ids.to_list() == list(records)
        assert corpus.dropped == {}
        np.testing.assert_allclose(corpus.compute_shares(), corpus.published.shares, atol=0.011)
        if "2023" in str(path.relative_to(data)):
            hard = [int(record["hard_label"]) for record in records.values()]
            assert corpus.published.labels[:, 0].tolist() == hard


def test_lewidi_side_questions_and_attributes(data):
    brexit = read(find_lewidi_file(data, "HS-Brexit", "dev"))
    assert brexit.annotators["group"].to_list() == ["target group"] * 3 + ["control group"] * 3
    assert len(brexit.side_questions["offensive language detection"].votes) == 1008
    abuse = read(find_lewidi_file(data, "ConvAbuse", "dev"))
    assert list(abuse.items.fields) == TURNS
    assert abuse.side_questions["severity"].count_votes(812).sum((0, 1)).tolist() == [
        62,
        194,
        143,
        136,
        1879,
    ]
    irony = read(find_lewidi_file(data, "MP", "dev"))
    assert irony.annotators.row(0)[:3] == ("Ann0", "19", "Female")
    pairs = read(find_lewidi_file(data, "Paraphrase", "dev"))
    assert (pairs.scale.kind, pairs.scale.ratings.tolist()) == ("ordinal", list(range(-5, 6)))
    assert pairs.annotators["Nationality"].to_list() == ["Chinese", "Chinese", "German", "Chinese"]
    assert "explanations" not in pairs.items.attributes.columns
    assert read(find_lewidi_file(data, "VariErrNLI", "dev")).scale.kind == "multilabel"


@pytest.mark.parametrize(
    ("name", "options", "expected", "expected_alpha"),
    [
        ("davidson_counts.csv", {}, (24783, 80383, 0), 0.5428),
        ("davidson_counts.csv", {"counts": DAVIDSON, "text": "tweet"}, (24783, 80383, 0), 0.5428),
        ("toldbr_wide.csv", {"question": "insult"}, (21000, 63000, 0), 0.3600),
        ("toldbr_wide.csv", {"label": INSULTS}, (21000, 63000, 3), 0.3600),
        ("toloka_rudetox.tsv", {}, (800, 4000, 341), 0.2695),
        ("prodigy_presto.jsonl", {}, (593, 1776, 3), 0.6826),
        ("mturk_esnli.csv", {"label": "Answer.acceptable"}, (250, 750, 0), 0.1473),
        ("mturk_esnli.csv", {"question": "Answer.acceptable"}, (250, 750, 0), 0.1473),
        ("mturk_esnli.csv", {"question": "acceptable"}, (250, 750, 0), 0.1473),
    ],
)
def test_export_figures(data, name, options, expected, expected_alpha):
    corpus = read(data / "exports" / name, **options, need_texts=True)
    assert count_corpus(corpus) == expected
    assert compute_alpha(corpus) == pytest.approx(expected_alpha, abs=5e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"question": "is_abuse"},
        {"counts": SEVERITIES},
        {"counts": SEVERITIES, "item": ["conv_id", *TURNS], "text": TURNS},
    ],
)
def test_one_hot_rows_without_item_id(data, options):
    corpus = read(data / "exports/convabuse_one_hot.csv", **options)
    assert count_corpus(corpus) == (4185, 12411, 8)
    assert corpus.dropped == {"repeated": 357}
    assert (corpus.scale.kind, corpus.scale.ratings.tolist()) == ("ordinal", [-3, -2, -1, 0, 1])


def test_texts_from_a_second_file(data):
    directory = data / "exports"
    corpus = read(
        directory / "emobank_ratings.csv", label="V", texts=directory / "emobank_texts.csv"
    )
    assert count_corpus(corpus) == (10548, 53055, 0)
    assert compute_alpha(corpus, corpus.scale.kind) == pytest.approx(0.3432, abs=5e-5)
    assert corpus.items.judged.str.len_chars().min() > 0
    with pytest.raises(InputError, match="--texts FILE"):
        read(directory / "emobank_ratings.csv", label="V", need_texts=True)


def test_taxonomy_among_spans(data):
    corpus = read(data / "exports/label_studio_leoka.json")
    assert (len(corpus), corpus.annotator_count, corpus.scale.kind) == (130, 3, "multilabel")
    assert corpus.dropped.keys() >= {"cancelled"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("exports/convabuse_one_hot.csv", {"question": "is_abuse"}),
        ("exports/toloka_rudetox.tsv", {}),
        ("exports/prodigy_presto.jsonl", {}),
        ("exports/label_studio_leoka.json", {}),
        ("exports/davidson_counts.csv", {}),
        ("lewidi2023/MD-Agreement_dataset/MD-Agreement_test.json", {}),
        ("lewidi2025/VariErrNLI/VariErrNLI_dev.json", {}),
    ],
)
def test_read_items_and_written_file_match_read(data, tmp_path, name, options):
    corpus = read(data / name, **options)
    batches = list(read_items(data / name, fields=corpus.items.fields, remembered=corpus.reading))
    assert [item_id for batch in batches for item_id in batch.ids] == corpus.items.ids.to_list()
    assert [row for batch in batches for row in batch.texts.rows()] == corpus.items.texts.rows()
    write_corpus(corpus, tmp_path / "copy.csv")
    assert snapshot_corpus(read(tmp_path / "copy.csv")) == snapshot_corpus(corpus)
