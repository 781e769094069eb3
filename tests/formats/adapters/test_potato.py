"""Potato's input types, and the exports of its versions 1 and 2."""

import pytest
from formats.corpus_views import list_labels, list_votes
from formats.error_suggestions import get_suggestions

from dissensus import read


def write_instances(write_file, inputs):
    records = [
        {
            "user_id": f"u{n}",
            "instance_id": "k",
            "displayed_text": "Hi",
            "label_annotations": labels,
        }
        for n, labels in enumerate(inputs)
    ]
    page = {"instance_id": "consent.html", "label_annotations": {"consent": {"Yes": "Yes"}}}
    return write_file([records[0] | page, *records], "annotated_instances.jsonl")


@pytest.mark.parametrize(
    ("inputs", "kind", "expected"),
    [
        ([{"warm": "1"}, {"cold": "2"}], "nominal", ["warm", "cold"]),
        ([{"a": "true", "b": "true"}, {"b": "true"}], "multilabel", [("a", "b"), ("b",)]),
        ([{"slider": "0"}, {"slider": "2"}, {"slider": "1"}], "ordinal", ["0", "2", "1"]),
        ([{"select-one": "a"}, {"select-one": "b"}], "nominal", ["a", "b"]),
        (
            [{"a": "a"}, {"b": "b", "free_response": "Why not"}, {"bad_text": "0"}],
            "nominal",
            [*"ab"],
        ),
    ],
)
def test_input_types(write_file, inputs, kind, expected):
    corpus = read(write_instances(write_file, [{"q": labels} for labels in inputs]))
    assert (corpus.scale.kind, list_labels(corpus)) == (kind, expected)


@pytest.mark.parametrize("ratings", ["23", "22"])
def test_each_row_of_a_multirate_is_a_question(write_file, ratings):
    path = write_instances(write_file, [{"q": {"clear": "1", "kind": n}} for n in ratings])
    assert get_suggestions(path)[:2] == [["--question", "q.clear"], ["--question", "q.kind"]]
    assert list_labels(read(path, question="q.kind")) == list(ratings)


def test_version_2_exports_agree(write_file):
    votes = [("k", "ann", "warm"), ("k", "bob", "cold")]
    table = write_file("instance_id,user_id,q.warm,q.cold\nk,ann,warm,\nk,bob,,cold\n")
    records = [
        {"instance_id": item, "user_id": user, "labels": {"q": {label: label}}, "spans": {}}
        for item, user, label in votes
    ]
    states = [
        write_file(
            {"user_id": user}
            | {"instance_id_to_label_to_value": {item: [[{"schema": "q", "name": label}, "true"]]}},
            f"{user}.json",
        )
        for item, user, label in votes
    ]
    for source in (table, write_file(records, "annotations.jsonl"), states):
        assert list_votes(read(source)) == votes
