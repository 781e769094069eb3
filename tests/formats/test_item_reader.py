import io
import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dissensus import InputError
from dissensus.formats import build_items, read, read_items, sampling
from dissensus.formats.loaders import delimited
from dissensus.formats.parsing import item_index

TURNS = ["first", "second", "third"]


def read_item_rows(source, fields=("text",), **options):
    batches = read_items(source, fields=fields, **options)
    return [(i, *row) for b in batches for i, row in zip(b.ids, b.texts.rows(), strict=True)]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Well, hello\n\nWell, hello\n", "texts.txt"),
        ("Well, hello\r\n\r\nWell, hello", "texts.txt"),
        ('text\n"Well, hello"\n""\n"Well, hello"\n', "texts.csv"),
        ("text\nWell, hello\n\nWell, hello\n", "texts.csv"),
        ('utterance,user,label\n"Well, hello",p,\n,p,\n"Well, hello",p,\n', "texts.csv"),
        ([{"body": "Well, hello"}, {}, {"body": "Well, hello"}], "texts.jsonl"),
    ],
)
def test_every_row_keeps_its_position(write_file, monkeypatch, content, name):
    path = write_file(content, name)
    expected = [("1", "Well, hello"), ("2", ""), ("3", "Well, hello")]
    assert read_item_rows(path, batch_size=2) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert read_item_rows("-") == expected


@pytest.mark.parametrize(
    "header", ["id,rater,text,label", "x,rater,text,label", "x,date,text,label"]
)
def test_row_per_vote_file_gives_the_items_of_read(write_file, monkeypatch, header):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 40)
    path = write_file(
        header + "\n" + "".join(f"0{i % 7},p{i % 5},t{i % 7},x\n" for i in range(0, 60, 2))
    )
    corpus = read(path)
    assert read_item_rows(path) == list(zip(corpus.items.ids, corpus.items.judged, strict=True))
    sizes = np.concatenate([items.panel_sizes for items in read_items(path, fields=["text"])])
    assert sizes.tolist() == corpus.count_votes_per_item().tolist()


def test_panels_and_kept_columns(tmp_path):
    frame = pl.DataFrame({"text": ["a", "b"], "annotators": [["p", "q"], None], "likes": [3, 4]})
    frame.write_parquet(tmp_path / "texts.parquet")
    (items,) = read_items(tmp_path / "texts.parquet", fields=["tweet"], keep=["likes"])
    assert (items.panels.to_list(), items.panel_sizes.tolist()) == ([["p", "q"], []], [2, 0])
    assert (items.fields, items.attributes.to_dicts()) == (("tweet",), [{"likes": 3}, {"likes": 4}])
    with pytest.raises(InputError, match="'shares' for --keep"):
        read_item_rows(frame, keep=["shares"])


def test_dialogue_can_lack_context_but_pair_cannot(write_file):
    path = write_file("id,text\n007,hello\n")
    assert read_item_rows(path, TURNS) == [("007", "", "", "hello")]
    with pytest.raises(InputError, match="reads 2 texts"):
        read_item_rows(path, ["premise", "hypothesis"])
    assert read_item_rows(write_file("b,a\nx,y\n"), ["a", "b"]) == [("1", "y", "x")]


def test_header_only_file_gives_one_empty_batch(write_file):
    assert [len(items) for items in read_items(write_file("id,text\n"), fields=["text"])] == [0]


@pytest.mark.parametrize(
    "texts",
    [
        ["é", None],
        ("é", float("nan")),
        np.array(["é", ""]),
        iter(["é", ""]),
        pd.Series(["é", pd.NA], dtype="string"),
        pl.Series(["é", None]),
        [("é",), (None,)],
        [{"comment": "é"}, {"comment": None}],
        {"text": ["é", None]},
        pd.DataFrame({"anything": ["é", np.nan]}),
        pl.DataFrame({"text": ["é", None], "label": [1, 1]}),
    ],
)
def test_in_memory_texts(texts):
    items = build_items(texts, ["words"])
    assert items.texts.to_dict(as_series=False) == {"words": ["é", ""]}
    assert items.ids.to_list() == ["1", "2"]


def test_in_memory_fields():
    assert build_items("one text", ["text"]).judged.to_list() == ["one text"]
    assert len(build_items([], ["a", "b"])) == 0
    assert build_items([("x", "y"), ("x", "y", "z")], TURNS).texts.rows()[0] == ("", "x", "y")
    assert build_items([{"b": "y", "a": "x"}], ["a", "b"]).texts.rows() == [("x", "y")]
    with pytest.raises(InputError, match="reads 2 texts"):
        build_items(["alone"], ["a", "b"])
    corpus = read({"text": ["a", "a"], "rater": ["p", "q"], "label": [0, 1]})
    items = build_items(corpus, TURNS)
    assert (items.texts.rows(), items.panels.to_list()) == ([("", "", "a")], [["p", "q"]])


@pytest.mark.parametrize(
    ("content", "name"),
    [("Good, post\nYes, it is\n", "a.txt"), ("words\nGood, post\nYes, it is\n", "a.csv")],
)
def test_comma_in_text_does_not_make_a_table(write_file, content, name):
    assert read_item_rows(write_file(content, name)) == [("1", "Good, post"), ("2", "Yes, it is")]


def test_label_column_is_never_the_text(write_file):
    with pytest.raises(InputError, match="--text"):
        read_item_rows(write_file("id,label,stars\n1,rude,3\n"))


def test_equal_texts_with_different_ids_stay_apart(write_file):
    assert read_item_rows(write_file("id,text,label\na,same,x\nb,same,y\n")) == [
        ("a", "same"),
        ("b", "same"),
    ]


def test_new_annotator_attributes_are_attached_to_items():
    table = pl.DataFrame({"text": ["a text"], "annotators": [["new"]]})
    attributes = pl.DataFrame({"annotator": ["new"], "camp": ["strict"]})
    (items,) = read_items(table, fields=["text"], annotators=attributes)
    assert items.annotators.equals(attributes)


def test_lewidi_panel_size_without_annotator_ids(tmp_path):
    blank = dict.fromkeys(("annotators", "annotations", "hard_label", "soft_label"), "")
    record = {"text": "a text", "annotation task": "x", "number of annotations": 4, **blank}
    (tmp_path / "Set_test.json").write_text(json.dumps({"1": record}))
    (items,) = read_items(tmp_path / "Set_test.json", fields=["text"])
    assert items.panel_sizes.tolist() == [4]


@pytest.mark.parametrize("header", ["id,rater,text,label", "x,rater,text,label"])
def test_partitioned_index_matches_read(write_file, monkeypatch, header):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 300)
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 50)
    for name in ("_BUFFERED_ROWS", "_RANGE_ROWS"):
        monkeypatch.setattr(item_index, name, 64)
    rows = np.random.default_rng(0).integers(0, [70, 5], (300, 2))
    path = write_file(header + "\n" + "".join(f"{i},p{p},t{i},x\n" for i, p in rows))
    expected, batches = read(path).get_items_with_panels(), list(read_items(path, fields=["text"]))
    assert read_item_rows(path) == list(zip(expected.ids, expected.judged, strict=True))
    panels = pl.concat(items.panels for items in batches)
    assert panels.list.sort().to_list() == expected.panels.list.sort().to_list()


def test_totals_row_is_dropped_from_a_file_of_several_batches(write_file, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 100)
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 10)
    path = write_file("text,n_yes,n_no\n" + "a,1,2\n" * 99 + "Total,99,198\n")
    assert len(read_item_rows(path)) == 99
