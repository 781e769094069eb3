"""doccano's files of one annotator."""

import pytest
from formats.corpus_views import list_labels, list_votes

from dissensus import InputError, read


def test_unfinished_item_is_no_vote(write_file):
    paths = [
        write_file([{"id": 1, "text": "Hi", "label": labels, "Comments": []}], f"{name}.jsonl")
        for name, labels in [("ann", ["a", "b"]), ("bob", ["b"]), ("cy", [])]
    ]
    corpus = read(paths, file_role="annotator")
    assert list_votes(corpus) == [("1", "ann", ("a", "b")), ("1", "bob", ("b",))]
    assert corpus.dropped == {"empty": 1}


def test_label_can_end_with_the_separator(write_file):
    assert list_labels(read(write_file("id,text,label,Comments\n1,a,C#,\n2,b,Go,\n"))) == [
        "C#",
        "Go",
    ]


def test_table_with_annotators_is_not_taken_for_doccano(write_file):
    path = write_file("id,text,annotator,label,Comments\n1,a,ann,x,\n1,a,bob,y,\n")
    assert read(path).annotator_count == 2


def test_spans_are_refused(write_file):
    record = {"id": 1, "text": "Hi Bob", "label": [[3, 6, "PERSON"]], "Comments": []}
    with pytest.raises(InputError, match=r"(?i)span"):
        read(write_file([record], "ann.jsonl"))
