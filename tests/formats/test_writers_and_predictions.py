import csv

import numpy as np
import polars as pl
import pytest
from formats.corpus_views import snapshot_corpus

from dissensus import InputError, Scale
from dissensus.formats import (
    PredictionTable,
    read,
    read_items,
    write_batches,
    write_corpus,
    write_submission,
    write_table,
)

SUFFIXES = ["csv", "tsv", "jsonl", "parquet"]
BINARY = Scale("nominal", ("0", "1"))
FORMULA_LIKE_TEXTS = ["=1+1", "@you", "-2+3", "'=kept", "'tis", "-3", "+1.5", "\tx"]


def read_predictions(source, scale):
    return PredictionTable.load(source).convert_to_scale(scale)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_batches_round_trip(tmp_path, suffix):
    frame, path = (
        pl.DataFrame({"id": FORMULA_LIKE_TEXTS, "text": FORMULA_LIKE_TEXTS}),
        tmp_path / f"out.{suffix}",
    )
    assert write_batches(frame.iter_slices(3), path) == len(FORMULA_LIKE_TEXTS)
    assert next(read_items(path, fields=["text"])).judged.to_list() == FORMULA_LIKE_TEXTS
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    write_table(pl.DataFrame({"=name": FORMULA_LIKE_TEXTS}), tmp_path / "out.csv")
    cells = [cell for (cell,) in csv.reader((tmp_path / "out.csv").read_text().splitlines())]
    assert cells == ["'=name", "'=1+1", "'@you", "'-2+3", "''=kept", "'tis", "-3", "+1.5", "'\tx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_failed_write_keeps_existing_file(write_file, suffix):
    def iter_failing_batches():
        yield pl.DataFrame({"id": ["1"]})
        raise KeyboardInterrupt

    path = write_file("earlier", f"out.{suffix}")
    with pytest.raises(KeyboardInterrupt):
        write_batches(iter_failing_batches(), path, overwrite=True)
    assert path.read_text() == "earlier"


def test_suffix_is_checked_before_batches_are_consumed(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_batches((1 / 0 for _ in "x"), tmp_path / "out.xls")


def test_predictions_are_matched_by_class_name(write_file):
    actual = read_predictions(write_file("id,label,p_1.0,p_0\n01,1,0.75,0.25\n"), BINARY)
    assert (actual.ids.item(), actual.shares.tolist()) == ("01", [[0.25, 0.75]])
    assert actual.labels.tolist() == [[1]]
    assert read_predictions(write_file("p_1\n0.25\n"), BINARY).shares.tolist() == [[0.75, 0.25]]
    assert read_predictions(write_file("label\n1\n0\n"), BINARY).shares.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_multilabel_predictions(tmp_path, suffix):
    frame = pl.DataFrame({"label": [["b", "a"], []], "p_a": [0.9, 0.1], "p_b": [0.8, 0.2]})
    write_table(frame, tmp_path / f"out.{suffix}")
    actual = read_predictions(tmp_path / f"out.{suffix}", Scale("multilabel", ("b", "a")))
    assert actual.shares.tolist() == [[0.8, 0.9], [0.2, 0.1]]
    assert actual.labels.tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,p_0,p_1\n1,0.5,nan\n", "row 2"),
        ("id,p_0,p_1\n1,2,-1\n", "from 0 to 1"),
        ("id,p_0,p_1\n1,0.5,0.9\n", "add up to 1.4"),
        ("id,p_no,p_yes\n1,0.5,0.5\n", "no column 'p_0'"),
        ("id,label\n1,maybe\n", "'maybe'"),
        ("id,text\n1,a\n", "no predictions"),
    ],
)
def test_invalid_predictions_are_refused(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_predictions(write_file(content), BINARY)


def test_submission_round_trip(write_file, tmp_path):
    shares, path = np.array([[0.5, 0.5], [1e-9, 1 - 1e-9]]), tmp_path / "Set_results.tsv"
    write_submission(shares, np.array([[0], [1]]), path)
    assert path.read_text().splitlines()[0] == "0\t0.5\t0.5"
    actual = read_predictions(path, BINARY)
    assert (actual.ids, actual.shares.tolist()) == (None, shares.tolist())
    assert read_predictions(write_file("0\t1\t0\n", "zero.tsv"), BINARY).shares.tolist() == [[1, 0]]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["low", "high", "low"], {"scale": "ordinal", "classes": "low,mid,high"}),
        ([1, 2, 5], {"scale": "nominal"}),
        ([1, 2, 5], {"scale": "ordinal", "classes": "5,2,1"}),
        (["[x]", "-", "=y"], {"classes": ["=y", "-", "[x]"]}),
        ([["a"], [], ["a"]], {"scale": "multilabel", "classes": "b,a"}),
    ],
)
def test_written_corpus_needs_no_options(tmp_path, suffix, labels, options):
    table = {"id": ["", "x", "y"], "item": ["@a", "b\nc", "NA"], "rater": list("pqp"), "v": labels}
    attributes = {"p": {"team": "A"}}
    corpus = read(
        table, item="item", text=["id", "item"], label="v", annotators=attributes, **options
    )
    write_corpus(corpus, tmp_path / f"votes.{suffix}")
    copy = read(tmp_path / f"votes.{suffix}")
    assert snapshot_corpus(copy) == snapshot_corpus(corpus)
    assert dict(copy.annotators.rows())["p"] == "A"


@pytest.mark.parametrize(
    ("content", "name", "ids", "has_shares"),
    [
        ("mid\t0.2\t0.7\t0.1\nlow\t0.5\t0.5\t0\n", "a.tsv", None, True),
        ("1\t0.2\t0.7\t0.1\n0\t0.5\t0.5\t0\n", "a.tsv", None, True),
        ("0.2,0.7,0.1\n0.5,0.5,0\n", "a.csv", None, True),
        ("k,0.2,0.7,0.1\nm,0.5,0.5,0\n", "a.csv", ["k", "m"], True),
        ("mid\nlow\n", "a.txt", None, False),
        ("mid\nlow\n", "a.csv", None, False),
        ("k,mid\nm,low\n", "a.csv", ["k", "m"], False),
        ("id,label\n1|x|y,mid\n1|x|z,low\n", "a.csv", ["1|x|y", "1|x|z"], False),
        ("doc,system,label\n1,x,mid\n1,y,low\n", "a.csv", ["1|x", "1|y"], False),
    ],
)
def test_headerless_files_and_composite_ids(write_file, content, name, ids, has_shares):
    table = PredictionTable.load(write_file(content, name), ["doc", "system"])
    actual = table.convert_to_scale(Scale("ordinal", ("low", "mid", "high")))
    assert actual.shares.argmax(axis=1).tolist() == [1, 0]
    assert (None if actual.ids is None else actual.ids.to_list()) == ids
    assert actual.has_shares == has_shares
