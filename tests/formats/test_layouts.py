import json

import pandas as pd
import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes, snapshot_corpus

from dissensus import DissensusWarning, InputError
from dissensus.corpus.reading import Reading
from dissensus.formats import read, write_corpus

COUNTS = [[1, 2], [3, 0]]


@pytest.mark.parametrize(
    "content",
    [
        "Text,Label\na,no\na,yes\nb,no\na,yes\nb,no\nb,no\n",
        "id,text,workerId,vote\n1,a,p,no\n2,a,q,yes\n3,a,r,yes\n4,b,p,no\n5,b,q,no\n6,b,r,no\n",
        "item,rater,text,rude\n1,p,a,no\n1,q,,yes\n1,r,,yes\n2,p,,no\n2,q,b,no\n2,r,b,no\n",
        "text,Annotator 1,Annotator 2,Annotator 3,label\na,no,yes,yes,yes\nb,no,no,no,no\n",
        "text,rude_1,rude_2,rude_3\na,no,yes,yes\nb,no,no,no\n",
        "text,labels\na,\"['no', 'yes', 'yes']\"\nb,\"['no', 'no', 'no']\"\n",
        "text,votes,label\na,no|yes|yes,yes\nb,no;no;no,no\n",
        "text,no_count,yes_count\na,1,2\nb,3,\n",
        "text,total,no,yes,class\na,3,1,2,1\nb,3,3,0,0\n",
        "text,rater,rude.no,rude.yes\na,p,1,0\na,q,0,1\na,r,0,1\nb,p,1,0\nb,q,1,0\nb,r,1,0\n",
    ],
)
def test_conventional_layouts_need_no_options(write_file, content):
    corpus = read(write_file(content), need_texts=True)
    assert corpus.items.judged.to_list() == ["a", "b"]
    assert (corpus.scale.classes, corpus.count_votes()[:, 0].tolist()) == (("no", "yes"), COUNTS)


@pytest.mark.parametrize(
    "record",
    [
        {"labels": [0, 1], "annotators": ["p", "q"]},
        {"labels": "0,1", "annotators": "p,q"},
        {"annotations": {"p": 0, "q": 1}},
        {"annotations": [{"worker": "p", "label": 0}, {"worker": "q", "label": 1}]},
        {"annotations": {"annotator_id": ["p", "q"], "label": [0, 1]}},
    ],
)
def test_votes_in_a_cell_keep_annotator_ids(write_file, record):
    corpus = read(write_file([{"id": 7, "text": "a"} | record], "votes.jsonl"))
    assert list_votes(corpus) == [("7", "p", "0"), ("7", "q", "1")]


def test_parallel_lists_of_unequal_length_are_refused(write_file):
    with pytest.raises(InputError, match=r"2 votes .* 1 names .* row 1"):
        read(write_file([{"text": "a", "labels": [0, 1], "annotators": ["p"]}], "votes.jsonl"))


def test_counts_in_one_cell(write_file):
    rows = [{"text": "a", "tally": {"no": 1, "yes": 2}}, {"text": "b", "tally": {"no": 3}}]
    assert (
        read(write_file(rows, "votes.jsonl"), counts="tally").count_votes()[:, 0].tolist() == COUNTS
    )


@pytest.mark.parametrize(("cell", "message"), [("0.4", "row 2"), ("-1", "row 2"), ("9e9", "most")])
def test_invalid_counts_are_refused(write_file, cell, message):
    with pytest.raises(InputError, match=message):
        read(write_file(f"text,a,b\nfirst,1,{cell}\n"), counts=["a", "b"])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('text,rater,label\na,p,"[""x"",""y""]"\na,q,[]\na,r,y\n', {}),
        ("text,rater,label\na,p,x;y\na,q,[]\na,r,y\n", {"scale": "multilabel"}),
        ("text,rater,x,y\na,p,1,1\na,q,0,0\na,r,0,1\n", {"counts": ["x", "y"]}),
        ("text,rater,x,y\na,p,1,1\na,q,0,0\na,r,0,1\n", {"label": "x,y", "scale": "multilabel"}),
        ('text,labels\na,"[[""x"",""y""],[],[""y""]]"\n', {}),
        ("text,rater_1,rater_2,rater_3\na,x|y,[],y\n", {"scale": "multi-label"}),
    ],
)
def test_multilabel_layouts(write_file, content, options):
    corpus = read(write_file(content), **options)
    assert (corpus.scale.kind, list_labels(corpus)) == ("multilabel", [("x", "y"), (), ("y",)])


def test_several_questions_are_suggested(write_file):
    path = write_file("text,rater,rude,funny\na,p,no,yes\na,q,no,no\n")
    with pytest.raises(InputError, match=r"--question rude\n  --question funny"):
        read(path)
    assert list_labels(read(path, question="Funny")) == ["yes", "no"]
    with pytest.raises(InputError, match="no question 'sad'"):
        read(path, question="sad")


def test_text_pairs_are_ordered_and_other_texts_need_options(write_file):
    pair = read(write_file("hypothesis,premise,label\nb,a,x\n"))
    assert pair.items.texts.to_dicts() == [{"premise": "a", "hypothesis": "b"}]
    path = write_file("claim,reason,label\nIt is so,Because I say,x\n")
    with pytest.raises(InputError, match="--text claim --text reason"):
        read(path)
    assert read(path, text=["reason", "claim"]).items.judged.item() == "It is so"


def test_texts_from_a_second_file(write_file):
    votes, texts = (
        write_file("id,label\n1,x\n1,y\n2,x\n"),
        write_file("id,text\n1,a\n3,c\n", "texts.csv"),
    )
    assert read(votes).items.fields == ()
    assert len(read(votes, texts=texts)) == 2
    corpus = read(votes, texts=texts, need_texts=True)
    assert (len(corpus), corpus.dropped) == (1, {"on items without a text": 1})
    assert read(write_file("id,label\n1,x\n,y\n")).dropped == {"without an item id": 1}


def test_annotator_attributes_from_a_second_file(write_file):
    votes = write_file("text,rater,label\na,p,x\na,q,y\n")
    corpus = read(votes, annotators=write_file("rater,team\nq,B\np,A\nabsent,C\n", "people.csv"))
    assert dict(corpus.annotators.rows()) == {"p": "A", "q": "B"}
    assert read(votes, annotators={"p": {"age": 30}}).annotators.rows() == [("p", "30")]
    with pytest.raises(InputError, match="same ids"):
        read(votes, annotators={"z": {"age": 30}})


@pytest.mark.parametrize(
    ("column", "labels", "kind"),
    [
        ("label", "1 2 3", "ordinal"),
        ("label", "-1 0 1", "ordinal"),
        ("label", "0 1 2", "nominal"),
        ("rating", "0 1 2", "ordinal"),
        ("rating", "1 2", "nominal"),
        ("label", "low mid high", "nominal"),
    ],
)
def test_default_scale_kind(column, labels, kind):
    assert read(pl.DataFrame({"text": "a", column: labels.split()})).scale.kind == kind


def test_ordinal_words_need_declared_order():
    frame = pl.DataFrame({"text": "a", "label": ["low", "mid", "high"]})
    with pytest.raises(InputError, match="--classes"):
        read(frame, scale="ordinal")
    assert read(frame, scale="ordinal", classes="low,mid,high").votes["label"].to_list() == [
        0,
        1,
        2,
    ]
    with pytest.raises(InputError, match="'mid'"):
        read(frame, classes=["low", "high"])


def test_map_merges_bins_and_discards():
    frame = pl.DataFrame({"text": "a", "label": [1, 2, 3, 4, 5]})
    assert list_labels(read(frame, map={1: 2, 2: 3})) == ["2", "3", "3", "4", "5"]
    binned = read(frame, map=["4..=good", "..2=bad", "3=fair"])
    assert (binned.scale.kind, binned.scale.classes) == ("ordinal", ("bad", "fair", "good"))
    assert read(frame, map="1..2=no,3=,4..5=yes").dropped == {"discarded by --map": 1}
    with pytest.warns(DissensusWarning, match="'7'"):
        read(frame, map="7=5,1=2")
    with pytest.raises(InputError, match="OLD=NEW"):
        read(frame, map="7")


def test_remembered_map_is_applied_once(write_file, tmp_path):
    path = write_file("words,who,stars\nsecret text,p,1\nsecret text,q,2\nsecret text,r,3\n")
    first = read(path, text="words", annotator="who", label="stars", map={1: 2, 2: 1, 3: 1})
    saved = json.dumps(first.reading.to_json())
    assert "secret" not in saved
    assert tmp_path.name not in saved
    reading = Reading.from_json(json.loads(saved))
    assert reading == first.reading
    assert snapshot_corpus(read(path, remembered=reading)) == snapshot_corpus(first)
    write_corpus(first, tmp_path / "written.csv")
    assert snapshot_corpus(read(tmp_path / "written.csv", remembered=reading)) == snapshot_corpus(
        first
    )
    assert list_labels(
        read(write_file("text,label\na,1\na,2\n", "mapped.csv"), remembered=reading)
    ) == [
        "1",
        "2",
    ]
    assert list_labels(read(path, map="3=2", remembered=reading)) == ["1", "2", "2"]


def test_later_file_keeps_remembered_scale_and_adds_annotators(write_file):
    first = read(write_file("text,r_1,r_2\na,low,high\n"), scale="ordinal", classes="low,mid,high")
    later = read(write_file("text,r_1,r_2,r_3\nb,high,high,mid\n"), remembered=first.reading)
    assert (later.scale, len(later.votes)) == (first.scale, 3)


def test_in_memory_tables_match_csv(write_file):
    columns = {"id": [1, 1, 2], "text": ["a", "a", "b"], "label": [1, "1", 0.0]}
    expected = snapshot_corpus(read(write_file("id,text,label\n1,a,1\n1,a,1\n2,b,0\n")))
    frame = pd.DataFrame(columns)
    polars = pl.DataFrame(columns | {"label": [1.0, 1.0, 0.0]})
    tables = [
        columns,
        frame,
        frame.set_index("id"),
        frame.to_dict("records"),
        polars,
        polars.lazy(),
    ]
    for table in tables:
        assert snapshot_corpus(read(table)) == expected


def test_hugging_face_table_keeps_class_names():
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"text": ["a", "a", "b"], "label": [1, 0, -1]})
    table = table.cast_column("label", datasets.ClassLabel(names=["calm", "rude"]))
    assert list_labels(read(table.select([2, 1, 0]))) == ["calm", "rude"]


def test_user_column_is_annotator_only_if_items_are_shared(write_file):
    authors = read(write_file("text,user,label\na,p,x\na,p,y\nb,q,x\nb,q,x\n"))
    assert (len(authors.votes), authors.annotator_count) == (4, 0)
    assert read(write_file("text,user,label\na,p,x\na,q,y\nb,p,x\nb,q,x\n")).annotator_count == 2


def test_counts_are_not_indicators_if_any_row_exceeds_one(write_file):
    rows = "".join(f"t{i},1,0\n" for i in range(1200))
    assert len(read(write_file(f"text,n_yes,n_no\n{rows}last,4,3\n")).votes) == 1207


def test_object_keys_that_look_like_column_patterns_are_read():
    corpus = read([{"text": "a", "labels": {"*": "x", "^b$": "y"}}])
    assert list_labels(corpus) == ["x", "y"]
