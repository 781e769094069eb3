"""When reading stops, and inputs that must not change a result."""

import json
import re

import polars as pl
import pytest
from formats.corpus_views import list_labels
from formats.error_suggestions import get_suggestions, iter_corpora

import dissensus
from dissensus import InputError, read
from dissensus.formats import read_items

HEADER = "id,annotator,text,label"
ANNOTATORS = ("ann", "bob", "cy")


def build_rows(item_count=12, **columns):
    """Return a row per vote. Each of `columns` is a function of the item and annotator index."""
    columns = {
        "id": lambda item, _: item + 1,
        "annotator": lambda _, index: ANNOTATORS[index],
        "text": lambda item, _: f"This is sentence number {item}.",
        "label": lambda item, index: "good" if (item + index // 2) % 2 else "bad",
    } | columns
    return [
        {name: get_cell(item, index) for name, get_cell in columns.items() if get_cell}
        for item in range(item_count)
        for index in range(len(ANNOTATORS))
    ]


def write_rows(write_file, rows, name="votes.csv"):
    return write_file(pl.DataFrame(rows, infer_schema_length=None).write_csv(), name)


@pytest.mark.parametrize("column", ["system", "prompt_id", "name"])
@pytest.mark.parametrize("has_annotators", [True, False])
def test_stops_if_merged_rows_differ_in_an_unread_column(column, has_annotators):
    columns = {"id": lambda item, _: item // 2, column: lambda item, _: f"k{item % 2}"}
    rows = build_rows(text=None, **columns, **({} if has_annotators else {"annotator": None}))
    assert get_suggestions(rows)
    assert (12, 36) in [(len(corpus), len(corpus.votes)) for corpus in iter_corpora(rows)]


def test_stops_if_an_unread_column_holds_votes():
    rows = [
        {"text": f"Sentence number {n}", "rater_1": a, "rater_2": b, "maria": c}
        for n, (a, b, c) in enumerate(["xxy", "yyy", "xyx", "yxy", "xxx", "yyx"] * 3)
    ]
    assert get_suggestions(rows)
    assert 54 in [len(corpus.votes) for corpus in iter_corpora(rows)]


def test_stops_or_reads_all_if_a_sibling_key_holds_votes(write_file):
    rows = build_rows()
    path = write_file({"train": rows[:18], "test": rows[18:]}, "votes.json")
    vote_counts = [len(corpus.votes) for corpus in iter_corpora(path, max_rounds=0)]
    assert vote_counts == [36] or (not vote_counts and get_suggestions(path))


def test_stops_if_another_column_fills_the_annotators_gaps():
    rows = build_rows(
        annotator=lambda _, index: [7, None, None][index], login=lambda _, index: ANNOTATORS[index]
    )
    assert ["--annotator", "login"] in get_suggestions(rows)


@pytest.mark.parametrize("separator", ["|", ";", "#", ", ", "\n"])
def test_stops_on_a_composite_class_in_the_last_row(write_file, separator):
    rows = build_rows(700)
    rows[-1]["label"] = f"bad{separator}good"
    path = write_rows(write_file, rows)
    assert ["--scale", "multilabel"] in get_suggestions(path)
    assert list_labels(read(path, scale="multilabel"))[-1] == ("bad", "good")


def test_stops_on_lists_with_constant_length_and_sum():
    rows = [{"text": f"Sentence {n}", "labels": [n % 4, 3 - n % 4, 2]} for n in range(12)]
    assert ["--counts", "labels"] in get_suggestions(rows)


@pytest.mark.parametrize(
    ("first_row", "last_row"),
    [("Item,First rater,Second rater\n", ""), ("", "Mean,2.5,2.25\n"), ("", "Total,30,27\n")],
)
def test_second_header_or_summary_row_is_never_an_item(write_file, first_row, last_row):
    rows = "".join(f"{n},{n % 4 + 1},{n % 3 + 1}\n" for n in range(12))
    path = write_file(f"id,rater_1,rater_2\n{first_row}{rows}{last_row}")
    assert len(next(iter_corpora(path))) == 12


@pytest.mark.parametrize("spelling", ["good.", "ｇｏｏｄ"])
def test_rare_variant_of_a_class_is_never_a_class(spelling):
    rows = build_rows(40)
    rows[-1]["label"] = spelling
    assert next(iter_corpora(rows)).scale.classes == ("bad", "good")


@pytest.mark.parametrize(
    "options",
    [
        {"question": "tone"},
        {"where": "annotator=dee"},
        {"where": "batch=1"},
        {"exclude_annotator": "dee"},
        {"sheet": "First"},
        {"map": "awful=bad"},
    ],
    ids=str,
)
def test_stops_if_an_option_has_no_effect(write_file, options):
    value = str(*options.values())
    with pytest.raises(InputError, match="|".join(value.split("="))):
        read(write_rows(write_file, build_rows()), **options)


def test_summary_line_names_the_unread_columns(write_file, cli):
    outcome = cli("inspect", write_rows(write_file, build_rows(shelf=lambda item, _: item % 5)))
    assert "shelf" in outcome.err


def test_latest_timestamp_counts_in_any_row_order(write_file):
    rows = ["1,ann,Hi,new,2024-03-10 09:00\n", "1,ann,Hi,old,2024-03-09 10:00\n"]
    for ordered in (rows, rows[::-1]):
        corpus = read(write_file(f"{HEADER},created_at\n" + "".join(ordered)))
        assert (list_labels(corpus), corpus.dropped) == (["new"], {"repeated": 1})


def test_stated_ids_join_files_whose_texts_are_garbled(write_file, cli):
    first = write_file(f"{HEADER}\n1,ann,A café,good\n2,ann,A shop,bad\n")
    second = write_file(f"{HEADER}\n1,bob,A cafÃ©,good\n2,bob,A shop,bad\n", "second.csv")
    outcome = cli("inspect", first, second, "--item", "id", "--json")
    assert json.loads(outcome.out)["items"] == 2
    assert re.search(r"\b1\b.*differ|differ.*\b1\b", outcome.err)


def test_ids_written_as_floats_match_integers(write_file):
    first = write_file(f"{HEADER}\n1,ann,A shop,good\n")
    assert len(read(first, write_file(f"{HEADER}\n1.0,bob,A shop,bad\n", "second.csv"))) == 1
    votes = write_file("id,annotator,label\n1.0,bob,bad\n", "no_texts.csv")
    corpus = read(votes, texts=write_file("id,text\n1,A shop\n", "texts.csv"))
    assert corpus.items.judged.to_list() == ["A shop"]


@pytest.mark.parametrize("is_stated", [True, False])
def test_inline_attributes_are_constant_per_annotator_and_survive_split(
    write_file, cli, tmp_path, is_stated
):
    rows = build_rows(gender=lambda _, index: "fmf"[index], age=lambda _, index: 30 + index)
    path = write_rows(write_file, rows)
    outcome = cli("split", path, *["--annotators", path] * is_stated, "--out", tmp_path / "parts")
    assert outcome.code == 0, outcome.err
    attributes = read(tmp_path / "parts" / "train.csv").annotators.sort("annotator")
    assert attributes.to_dict(as_series=False) == {
        "annotator": list(ANNOTATORS),
        "gender": ["f", "m", "f"],
        "age": ["30", "31", "32"],
    }


def test_parallel_lists_give_attributes():
    panel = {"annotators": ANNOTATORS, "labels": ["a", "b", "a"], "gender": ["f", "m", "f"]}
    corpus = read([{"text": f"Sentence number {n}", **panel} for n in range(4)])
    assert corpus.annotators.sort("annotator").rows() == [("ann", "f"), ("bob", "m"), ("cy", "f")]


@pytest.mark.parametrize("code", ["99", "unsure"])
def test_stray_code_in_a_second_file_stops_as_in_the_first(write_file, code):
    ratings = build_rows(label=lambda item, index: str((item + index) % 5 + 1))
    first = write_rows(write_file, ratings)
    second = write_rows(write_file, [*ratings[:-1], ratings[-1] | {"label": code}], "second.csv")
    assert ["--map", f"{code}="] in get_suggestions([first, second])
    assert ["--map", f"{code}="] in get_suggestions(second, remembered=read(first).reading)


@pytest.mark.parametrize("flag", ["--annotator", "--scale"])
def test_single_valued_option_given_twice_is_an_error(write_file, cli, flag):
    values = ("text", "annotator") if flag == "--annotator" else ("ordinal", "nominal")
    outcome = cli("inspect", write_rows(write_file, build_rows()), flag, values[0], flag, values[1])
    assert (outcome.code, flag in outcome.err) == (2, True)


def test_unknown_keyword_or_options_beside_a_corpus_are_errors():
    with pytest.raises((InputError, TypeError), match="lable"):
        read(build_rows(), lable="label")
    with pytest.raises((InputError, TypeError), match="label"):
        dissensus.inspect(read(build_rows()), label="label")


def test_frequent_dash_could_be_a_class(write_file):
    path = write_rows(write_file, build_rows(label=lambda item, index: "-a-b"[(item + index) % 4]))
    assert sorted(get_suggestions(path)) == [["--map", "-="], ["--map", "-=none"]]
    assert [len(read(path, map=rule).votes) for rule in ("-=", "-=none")] == [18, 36]


def test_nested_flag_is_never_the_vote():
    annotations = [{"annotator": name, "meta": {"flagged": name == "cy"}} for name in ANNOTATORS]
    with pytest.raises(InputError, match="--label"):
        read([{"text": f"Sentence number {n}", "annotations": annotations} for n in range(6)])


@pytest.mark.parametrize(("stem", "annotator_count"), [("label", 0), ("rater", 3)])
def test_numbered_label_columns_are_not_people(stem, annotator_count):
    rows = [
        {"text": f"Sentence number {n}"} | {f"{stem}{k}": "ab"[n * k % 2] for k in (1, 2, 3)}
        for n in range(12)
    ]
    corpus = read(rows)
    assert (len(corpus.votes), corpus.annotator_count) == (36, annotator_count)


def test_slider_is_read_unbinned():
    corpus = read(build_rows(34, label=lambda item, index: min(item * 3 + index - 50, 50)))
    assert corpus.scale.kind == "ordinal"
    assert corpus.scale.ratings.tolist() == list(range(-50, 51))


@pytest.mark.parametrize("variant", ["It’s a café", "It's  a café ", "It's a cafe\u0301"])
def test_typographic_variants_of_a_text_are_one_item(write_file, cli, variant):
    path = write_file(f"{HEADER}\n1,ann,It's a café,good\n1,bob,{variant},bad\n")
    outcome = cli("inspect", path, "--json")
    assert json.loads(outcome.out)["items"] == 1
    assert re.search(r"\b1\b.*differ|differ.*\b1\b", outcome.err)


def test_other_difference_in_a_long_text_is_shown(write_file):
    start = "The same words come first. " * 20
    with pytest.raises(InputError, match=r"(?s)cats.*dogs"):
        read(write_file(f"{HEADER}\n1,ann,{start}cats,good\n1,bob,{start}dogs,bad\n"))


def test_ids_that_restart_weekly_are_distinct_in_outputs_and_scored(write_file, cli, tmp_path):
    second_week = build_rows(text=lambda item, _: f"Another week, item {item}.")
    paths = [
        write_rows(write_file, build_rows()),
        write_rows(write_file, second_week, "second.csv"),
    ]
    cli("inspect", *paths, "--out", tmp_path / "items.csv")
    ids = pl.read_csv(tmp_path / "items.csv", infer_schema=False)["id"]
    assert ids.n_unique() == 24
    predictions = [{"id": item_id, "p_good": 0.5} for item_id in ids.reverse()]
    outcome = cli("score", write_rows(write_file, predictions, "predictions.csv"), *paths, "--json")
    assert outcome.code == 0, outcome.err
    assert json.loads(outcome.out)["items"] == 24


def test_row_named_total_gives_the_same_items_to_read_items(write_file):
    rows = "".join(f"{n},Sentence number {n},{n % 3},{3 - n % 3}\n" for n in range(6))
    path = write_file(f"id,text,n_yes,n_no\n{rows}Total,,6,12\n")
    assert next(read_items(path, fields=["text"])).ids.to_list() == read(path).items.ids.to_list()
