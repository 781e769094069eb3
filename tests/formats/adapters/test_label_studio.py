"""Label Studio's reviews, pairs, repeated annotations and returned queues."""

import json

import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes

from dissensus import read
from dissensus.formats import read_items


def build_annotation(user, value, **fields):
    return {"completed_by": user, "result": [{"from_name": "q", "value": value}]} | fields


def write_task(write_file, *annotations, key="annotations"):
    return write_file(
        [{"id": 1, "data": {"text": "Lovely weather"}, key: annotations}], "tasks.json"
    )


@pytest.mark.parametrize(
    ("fields", "is_vote"),
    [
        ({"last_action": "rejected"}, False),
        ({"reviews": [{"accepted": True}, {"accepted": False}]}, False),
        ({"reviews": [{"accepted": False}, {"accepted": True}]}, True),
        ({"reviews": [{"accepted": False}], "last_action": "updated"}, True),
    ],
)
def test_latest_review_decides(write_file, fields, is_vote):
    first = build_annotation(1, {"choices": ["warm"]})
    corpus = read(
        write_task(write_file, first, build_annotation(2, {"choices": ["cold"]}, **fields))
    )
    assert list_labels(corpus) == ["warm", "cold"][: 1 + is_vote]
    assert corpus.dropped == ({} if is_vote else {"rejected": 1})


@pytest.mark.parametrize("key", ["annotations", "completions"])
def test_pairwise_answers(write_file, key):
    annotations = [build_annotation(n, {"selected": s}) for n, s in enumerate(["left", "right"])]
    assert list_labels(read(write_task(write_file, *annotations, key=key))) == ["left", "right"]


def test_cloud_storage_annotation(write_file):
    task = {"id": 4, "data": {"text": "Lovely weather"}}
    records = [build_annotation({"id": n}, {"rating": n}, task=task) for n in (1, 2, 3)]
    assert list_votes(read(write_file(records, "all.jsonl"))) == [("4", n, n) for n in "123"]


@pytest.mark.parametrize("name", ["export.csv", "export.json"])
def test_newest_row_counts_without_timestamps_and_history_is_no_question(write_file, name):
    rows = [
        {"id": 1, "annotator": user, "annotation_id": number, "text": "Hi there", "tone": tone}
        | {"history": json.dumps([{"result": [{"value": {"choices": [tone]}}]}])}
        for number, user, tone in [(10, 7, "warm"), (9, 8, "cold"), (8, 7, "cold")]
    ]
    corpus = read(
        write_file(pl.DataFrame(rows).write_csv() if name.endswith("csv") else rows, name)
    )
    assert sorted(list_votes(corpus)) == [("1", "7", "warm"), ("1", "8", "cold")]
    assert corpus.dropped == {"repeated": 1}


def test_queues_that_reuse_an_id_give_the_same_items_to_read_items(write_file):
    path = write_file(
        "annotation_id,annotator,dissensus_id,id,label,text\n"
        "1,7,a,1,warm,First week\n2,7,a,2,cold,Second week\n3,8,a,3,cold,First week\n"
    )
    corpus = read(path)
    assert corpus.count_votes()[:, 0].tolist() == [[1, 1], [1, 0]]
    assert next(read_items(path, fields=["text"])).ids.equals(corpus.items.ids)
