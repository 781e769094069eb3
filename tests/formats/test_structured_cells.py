"""Several items in a row, several texts in a cell, and numbers or types that say more."""

import json

import pandas as pd
import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes

from dissensus.core.errors import InputError
from dissensus.formats import build_items, read, read_items

HITS = (
    "HITId,WorkerId,AssignmentStatus,Input.text1,Input.text2,Answer.toxic1,Answer.toxic2\n"
    "h,p,Approved,go away,nice day,1,0\nh,q,Approved,go away,nice day,1,1\n"
    "h,r,Rejected,go away,nice day,0,0\nk,p,Approved,last one,,0,\n"
)
TURNS = [{"role": "user", "content": words} for words in ("Hi there", "Hello", "Go away")]
FIELDS = {"earlier_turns": "Hi there\nHello", "last_turn": "Go away"}
LEVELS = ("low", "mid", "high", "top")


def build_rating_rows(*labels):
    return [{"id": index, "annotator": "p", "label": label} for index, label in enumerate(labels)]


def test_each_hit_slot_is_an_item(write_file):
    corpus = read(write_file(HITS))
    assert sorted(list_votes(corpus)) == [
        *(("h-1", "p", "1"), ("h-1", "q", "1"), ("h-2", "p", "0"), ("h-2", "q", "1")),
        ("k-1", "p", "0"),
    ]
    assert corpus.dropped == {"rejected": 2}
    assert list_votes(read(write_file(HITS), remembered=corpus.reading)) == list_votes(corpus)
    for items in (corpus.items, next(read_items(write_file(HITS), fields=["text"]))):
        assert items.ids.to_list() == ["h-1", "h-2", "k-1"]
        assert items.texts["text"].to_list() == ["go away", "nice day", "last one"]


def test_numbered_questions_on_a_pair_are_not_slots(write_file):
    path = write_file(HITS.replace("toxic", "q"))
    with pytest.raises(InputError, match=r"(?s)--question q --text Input.text\n.*--label Answer"):
        read(path)
    assert len(read(path, question="q", text="Input.text")) == 3
    pairs = read(path, label="Answer.q1")
    assert (pairs.items.fields, list_labels(pairs)) == (("text1", "text2"), ["1", "1", "0"])
    assert list_votes(read(path, remembered=pairs.reading)) == list_votes(pairs)


@pytest.mark.parametrize("code", [99, 999, 9, -9, -1])
def test_missing_value_code_is_not_a_rating(code):
    rows = build_rating_rows(1, 2, 3, 4, 5, code)
    with pytest.raises(InputError, match=rf"(?s)--map.{code}=.*--classes"):
        read(rows)
    assert read(rows, map=f"{code}=").scale.classes == tuple("12345")
    assert len(read(rows, classes=sorted([1, 2, 3, 4, 5, code])).scale.classes) == 6


@pytest.mark.parametrize(
    ("ratings", "steps"),
    [((0, 50, 100), 3), ((0, 1, 2, 40, 99), 100), ((1, 2, 6, 9), 9), ((-9, -2, 0, 6, 9), 19)],
)
def test_sliders_and_long_scales_are_ratings(ratings, steps):
    scale = read(build_rating_rows(*ratings)).scale
    assert (scale.kind, len(scale.classes)) == ("ordinal", steps)


def test_ordered_categorical_is_ordinal():
    labels = pd.Categorical(["high", "low", "mid"], LEVELS, ordered=True)
    corpus = read(pd.DataFrame({"id": [1, 2, 3], "label": labels}))
    assert (corpus.scale.kind, corpus.scale.classes) == ("ordinal", LEVELS)
    assert list_labels(corpus) == ["high", "low", "mid"]


def test_enum_keeps_class_order(tmp_path):
    frame = pl.DataFrame(build_rating_rows("high", "low")).cast({"label": pl.Enum(LEVELS)})
    frame = frame.with_columns(text=pl.Series(["a", "A"], dtype=pl.Enum(["a", "A", ""])))
    frame.write_parquet(tmp_path / "votes.parquet")
    for source in (frame, tmp_path / "votes.parquet"):
        assert (read(source).scale.kind, read(source).scale.classes) == ("nominal", LEVELS)
        assert read(source, scale="ordinal").scale.classes == LEVELS


def test_class_label_keeps_class_order():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list(build_rating_rows(2, 0, -1))
    corpus = read(data.cast_column("label", datasets.ClassLabel(names=list(LEVELS))))
    assert (corpus.scale.classes, list_labels(corpus)) == (LEVELS, ["high", "low"])


@pytest.mark.parametrize("last", ["3", "1,2,3"])
@pytest.mark.parametrize("columns", [("id", "label"), ("id", "annotator", "label")])
def test_comma_joined_codes_are_not_decimals(last, columns):
    rows = pl.DataFrame(build_rating_rows("1", "2", "1,2", last)).select(columns)
    with pytest.raises(InputError, match="--scale multilabel"):
        read(rows)
    expected = [("1",), ("2",), ("1", "2"), tuple(last.split(","))]
    assert list_labels(read(rows, scale="multilabel")) == expected


@pytest.mark.parametrize("ratings", [("1", "1,5", "2", "5"), ("1", "1,2", "2", "3,3")])
def test_decimal_commas_are_parsed(ratings):
    assert list_labels(read(build_rating_rows(*ratings))) == [
        rating.replace(",", ".") for rating in ratings
    ]


@pytest.mark.parametrize("column", ["text", "messages"])
@pytest.mark.parametrize("write", [json.dumps, str])
def test_dialogue_cell_gives_context_and_last_turn(column, write):
    rows = [{"id": 1, column: write(TURNS), "label": "x"}]
    corpus = read(rows, need_texts=True)
    for items in (
        corpus.items,
        read(rows, text=column).items,
        next(read_items(rows, fields=list(FIELDS), remembered=corpus.reading)),
        build_items(rows, list(FIELDS)),
    ):
        assert items.texts.to_dicts() == [FIELDS]
    last = next(read_items(rows, fields=["text"], text="last_turn"))
    assert last.texts.rows() == [("Go away",)]


def test_label_studio_paragraphs_are_a_dialogue(write_file):
    turns = [{"author": "a", "text": turn["content"]} for turn in TURNS]
    answer = {"completed_by": 1, "result": [{"from_name": "tone", "value": {"choices": ["x"]}}]}
    path = write_file(
        [{"id": 1, "data": {"dialogue": turns}, "annotations": [answer]}], "tasks.json"
    )
    assert read(path).items.texts.to_dicts() == [FIELDS]
    assert next(read_items(path, fields=list(FIELDS))).texts.to_dicts() == [FIELDS]


def test_dialogues_are_split_in_every_batch(write_file):
    path = write_file([{"messages": TURNS}] * 8200 + [{"messages": TURNS[:1]}, {}], "chats.jsonl")
    *_, items = read_items(path, fields=list(FIELDS))
    assert items.texts.rows()[-3:] == [tuple(FIELDS.values()), ("", "Hi there"), ("", "")]


def test_one_of_two_dialogues_must_be_selected():
    rows = [{"id": 1, "chosen": TURNS, "other": TURNS[:1], "label": "x"}]
    with pytest.raises(InputError, match="--text chosen"):
        read(rows, need_texts=True)
    assert read(rows, text="chosen").items.texts.to_dicts() == [FIELDS]


def test_votes_with_authors_are_not_a_dialogue():
    corpus = read([{"id": 1, "votes": [{"author": "p", "value": "x"}]}])
    assert (corpus.items.fields, list_labels(corpus)) == ((), ["x"])


@pytest.mark.parametrize("other", ["Zoé", "zoe\u0301", "zoé."])
def test_similar_annotator_ids_stay_apart_with_warning(other, monkeypatch):
    warnings = []
    monkeypatch.setattr("dissensus.formats.assembly.emit_warning", warnings.append)
    corpus = read([{"id": 1, "annotator": who, "label": "x"} for who in ("zoé", other)])
    assert len(corpus.votes) == 2
    assert "spell their id one way" in warnings[0]


def test_exact_rule_takes_precedence_over_range():
    corpus = read({"text": [*"abcd"], "rating": [1, 5, 4, 99]}, map="..3=low,4..=high,99=")
    assert (corpus.count_votes().sum(axis=(0, 1)).tolist(), sum(corpus.dropped.values())) == (
        [1, 2],
        1,
    )
