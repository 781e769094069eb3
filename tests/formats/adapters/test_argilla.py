"""Argilla's statuses, rankings, ratings and metadata."""

import pytest
from formats.corpus_views import list_labels, list_votes

from dissensus import read


def build_records(**values_by_question):
    responses = {
        question: [{"value": value, "user_id": f"u{n}"} for n, value in enumerate(values)]
        for question, values in values_by_question.items()
    }
    return [{"id": "r1", "fields": {"text": "Lovely weather"}, "responses": responses}]


def test_export_without_status_says_that_drafts_count(write_file, cli):
    outcome = cli("inspect", write_file(build_records(tone=["warm", "cold"]), "records.json"))
    assert (outcome.code, "drafts" in outcome.err) == (0, True)


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_ranking_is_not_a_multi_label_question(write_file):
    records = build_records(order=[["a", "b"], ["b", "a"]], tags=[["a", "b"], ["b"]])
    assert list_labels(read(write_file(records, "records.json"))) == [("a", "b"), ("b",)]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_rating_from_zero_is_ordinal(write_file):
    assert read(write_file(build_records(q=[0, 1, 2]), "records.json")).scale.kind == "ordinal"


def test_flattened_metadata_is_not_a_text():
    record = {"id": "r1", "status": "completed", "note_text": "Lovely weather today"}
    record |= {"metadata.origin": "The morning paper", "q.responses": ["a", "b"]}
    record |= {"q.responses.users": ["u1", "u2"], "q.responses.status": ["submitted"] * 2}
    assert read([record]).items.fields == ("note_text",)


def test_version_1_responses():
    responses = [
        {"user_id": "u1", "value": "warm", "status": "submitted"},
        {"user_id": "u2", "value": "cold", "status": "discarded"},
    ]
    corpus = read([{"text": "Hi", "q": responses, "q-suggestion": "cold", "external_id": "e"}])
    assert (list_votes(corpus), corpus.dropped) == ([("e", "u1", "warm")], {"not submitted": 1})
