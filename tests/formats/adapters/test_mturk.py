"""Mechanical Turk's crowd forms."""

import json

import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes
from formats.error_suggestions import get_suggestions

from dissensus import read


def write_batch(write_file, forms, **inputs):
    rows = [
        {"HITId": "H", "WorkerId": f"W{index}", "Answer.taskAnswers": json.dumps([form])}
        | {f"Input.{name}": text for name, text in (inputs or {"text": "Nice day"}).items()}
        for index, form in enumerate(forms)
    ]
    return write_file(pl.DataFrame(rows).write_csv())


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ([{"q": {"label": "a"}}, {"q": {"label": "b"}}], ["a", "b"]),
        ([{"q": {"labels": ["a", "b"]}}, {"q": {"labels": ["b"]}}], [("a", "b"), ("b",)]),
        ([{"q": {"a": True, "b": True}}, {"q": {"a": False, "b": False}}], [("a", "b"), ()]),
        ([{"a": {"on": on}, "b": {"on": not on}} for on in (True, False)], ["a", "b"]),
    ],
)
def test_form_elements(write_file, forms, expected):
    assert list_labels(read(write_batch(write_file, forms))) == expected


def test_form_with_two_questions_suggests_each(write_file):
    path = write_batch(write_file, [{"tone": {"label": name}, "stars": 4} for name in "ab"])
    assert sorted(get_suggestions(path)) == [["--question", "stars"], ["--question", "tone"]]
    assert list_labels(read(path, question="tone")) == ["a", "b"]


def test_form_with_slots(write_file):
    form = {"tone1": {"a": True, "b": False}, "tone2": {"a": False, "b": True}}
    corpus = read(write_batch(write_file, [form], text1="Nice day", text2="Go away"))
    assert list_votes(corpus) == [("H-1", "W0", "a"), ("H-2", "W0", "b")]


def test_two_unnamed_radio_groups_are_not_one_multi_label_question(write_file):
    header = "HITId,WorkerId,Input.text,Answer.a.on,Answer.b.on,Answer.x.on,Answer.y.on\n"
    path = write_file(header + "H,W1,Hi,true,false,true,false\nH,W2,Hi,false,true,true,false\n")
    assert get_suggestions(path)
    assert len(read(path, counts=["Answer.a.on", "Answer.b.on"]).scale.classes) == 2


def test_blank_input_is_an_empty_vote_and_the_latest_submission_counts(write_file):
    path = write_file(
        "HITId,WorkerId,SubmitTime,Input.id,Input.text,Answer.q\n"
        "H2,W1,Mon Jan 07 09:00:00 PST 2019,k,Hi,new\n"
        "H1,W1,Wed Dec 19 16:10:21 PST 2018,k,Hi,old\n"
        "H1,W2,Wed Dec 19 16:10:21 PST 2018,k,Hi,{}\n"
    )
    corpus = read(path, item="Input.id")
    assert (list_labels(corpus), corpus.dropped) == (["new"], {"empty": 1, "repeated": 1})


def test_inputs_identify_the_item_if_the_hit_id_was_removed(write_file):
    path = write_file("Input.story_id,Input.text,Answer.q\n1,Hi,a\n1,Hi,b\n2,Hi,a\n2,Bye,a\n")
    assert read(path).count_votes_per_item().tolist() == [2, 1, 1]


def test_slots_can_be_lettered_and_a_comment_is_no_question(write_file):
    path = write_file(
        "HITId,WorkerId,Input.text_a,Input.text_b,Answer.toxic_a,Answer.toxic_b,Answer.comment\n"
        "H,W,Go away,Nice day,1,0,Thanks\n"
    )
    assert list_votes(read(path)) == [("H-a", "W", "1"), ("H-b", "W", "0")]
