"""Prodigy's sessions, options, reviews and span tasks."""

import pytest
from formats.corpus_views import list_labels, list_votes

from dissensus import InputError, read


def build_record(annotator_id, item=1, **fields):
    record = {"text": f"Text number {item}", "_input_hash": item, "answer": "accept"}
    return record | {"_annotator_id": annotator_id} | fields


@pytest.mark.parametrize(
    ("ids", "items", "expected"),
    [
        (["week1-ann", "my-week-2-ann"], [1, 2], ["ann", "ann"]),
        (["notes-mary-ann", "notes-jo-ann"], [1, 1], ["notes-mary-ann", "notes-jo-ann"]),
        (["ann-default", "bob-default"], [1, 2], ["ann-default", "bob-default"]),
    ],
)
def test_annotator_is_the_session_in_any_dataset(write_file, ids, items, expected):
    corpus = read(write_file(list(map(build_record, ids, items, strict=False)), "answers.jsonl"))
    assert corpus.votes["annotator"].to_list() == expected


@pytest.mark.parametrize(("second_texts", "expected"), [("xy", ["x", "y"]), ("vw", ["0", "1"])])
def test_numbered_options_are_named_by_fixed_texts(write_file, second_texts, expected):
    records = [
        build_record(
            "a", n, accept=[n], options=[{"id": i, "text": t} for i, t in enumerate(texts)]
        )
        for n, texts in enumerate(["xy", second_texts])
    ]
    assert list_labels(read(write_file(records, "answers.jsonl"))) == expected


def test_review_gives_the_sessions_votes(write_file):
    versions = [
        {"answer": "accept", "sessions": ["notes-ann", "notes-bob"]},
        {"answer": "reject", "sessions": ["notes-cy"]},
    ]
    record = build_record("final-lead", label="RUDE", _view_id="review", versions=versions)
    corpus = read(write_file([record], "review.jsonl"))
    assert [vote[1:] for vote in list_votes(corpus)] == [
        ("ann", "accept"),
        ("bob", "accept"),
        ("cy", "reject"),
    ]
    assert corpus.dropped == {"decided in review": 1}


def test_span_tasks_are_refused(write_file):
    spans = [{"start": 0, "end": 4, "label": "ORG"}]
    records = [build_record(name, _view_id="ner_manual", spans=spans) for name in "ab"]
    with pytest.raises(InputError, match=r"(?i)span"):
        read(write_file(records, "spans.jsonl"))
