"""Qualtrics and Google Forms: a row per respondent, and a column per item."""

import json

import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes
from formats.error_suggestions import get_suggestions, iter_corpora

from dissensus import read
from dissensus.formats import read_items

TEXTS = ["The soup was warm - very warm.", "We waited for an hour.", "Parking is free [for now]."]
ADDRESSES = ("192.0.2.", "@example.com")

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")


def write_columns(write_file, columns):
    return write_file(pl.DataFrame(columns, orient="col").write_csv(include_header=False))


def build_qualtrics_column(tag, header, import_id, *cells, **fields):
    return [tag, header, json.dumps({"ImportId": import_id} | fields), *cells]


QUALTRICS_METADATA = [
    build_qualtrics_column(
        "Status", "Response Type", "status", "0", "IP Address", "Survey Preview"
    ),
    build_qualtrics_column("IPAddress", "IP", "ipAddress", "192.0.2.1", "192.0.2.2", ""),
    build_qualtrics_column("ResponseId", "Response ID", "_recordId", "R_a", "R_b", "R_c"),
    build_qualtrics_column("RecipientEmail", "Email", "recipientEmail", "a@example.com", "", ""),
    build_qualtrics_column("Q8", "What is your age?", "QID8", "2", "3", "2"),
    build_qualtrics_column("Q9_Page Submit", "Timing - Page Submit", "QID9_PAGE_SUBMIT", *"456"),
]
QUALTRICS_ITEMS = [
    build_qualtrics_column(f"Q1_{n}", f"How friendly? - {text}", f"QID1_{n}", str(n), "2", "1")
    for n, text in enumerate(TEXTS, 1)
]
FORM = [
    ["Timestamp", *["2024/03/01 10:00:00"] * 3],
    ["Email Address", "ann@example.com", "bob@example.com", "Ann@example.com"],
    ["Age", "2", "3", "2"],
    *([f"How friendly? [{text}]", "1", "2", "3"] for text in TEXTS),
]


@pytest.mark.parametrize("has_import_ids", [True, False])
def test_qualtrics_reads_only_the_items_of_real_responses(write_file, has_import_ids):
    columns = QUALTRICS_METADATA + QUALTRICS_ITEMS
    path = write_columns(write_file, [c if has_import_ids else c[:2] + c[3:] for c in columns])
    corpus = read(path)
    assert corpus.items.judged.to_list() == TEXTS
    assert (list_labels(corpus), corpus.dropped) == ([*"122232"], {"in previews": 3})
    assert next(read_items(path, fields=["text"])).ids.to_list() == ["Q1_1", "Q1_2", "Q1_3"]


def test_qualtrics_checkbox_columns_are_one_vote(write_file):
    items = [
        build_qualtrics_column(
            f"Q{n}_{choice}", f"Topics? - {text} - {choice}", f"QID{n}", *cells, choiceId=choice
        )
        for n, text in enumerate(TEXTS[:2], 1)
        for choice, cells in [("food", ("1", "1", "")), ("price", ("1", "", ""))]
    ]
    corpus = read(write_columns(write_file, QUALTRICS_METADATA + items))
    assert list_labels(corpus) == [("food", "price"), ("food",)] * 2


def test_qualtrics_with_the_text_in_embedded_data(write_file):
    columns = [
        build_qualtrics_column("post", "post", "post", "Nice day", "Nice day", "Go away"),
        build_qualtrics_column("Q1", "Is it rude?", "QID1", "no", "yes", "yes"),
    ]
    corpus = read(write_columns(write_file, QUALTRICS_METADATA + columns), text="post", label="Q1")
    assert (len(corpus), list_labels(corpus)) == (1, ["no", "yes"])


@pytest.mark.parametrize("columns", [QUALTRICS_METADATA + QUALTRICS_ITEMS, FORM])
def test_addresses_reach_no_output(write_file, cli, tmp_path, columns):
    path = write_columns(write_file, columns)
    outcomes = [cli("inspect", path, "--json"), cli("split", path, "--out", tmp_path / "parts")]
    output = "".join(outcome.out + outcome.err for outcome in outcomes)
    output += (tmp_path / "parts" / "train.csv").read_text()
    assert not any(address in output for address in ADDRESSES)


def test_form_counts_a_respondents_last_submission(write_file):
    corpus = read(write_columns(write_file, FORM))
    assert (corpus.items.judged.to_list(), list_labels(corpus)) == (TEXTS, [*"23"] * 3)
    assert corpus.dropped == {"repeated": 3}


@pytest.mark.parametrize("pattern", ["{question} [{text}]", "{text} [{question}]"])
def test_form_with_two_questions_suggests_each(write_file, pattern):
    columns = [
        [pattern.format(question=question, text=text), *cells]
        for text in TEXTS
        for question, cells in [("Clear", "123"), ("Kind", "345")]
    ]
    path = write_columns(write_file, [FORM[0], *columns])
    assert get_suggestions(path)[:2] == [["--question", "Clear"], ["--question", "Kind"]]
    corpus = read(path, question="Kind")
    assert (corpus.items.judged.to_list(), list_labels(corpus)) == (TEXTS, [*"345"] * 3)


def test_form_with_a_vote_per_row_is_a_plain_table(write_file):
    corpus = read(
        write_file("Timestamp,Annotator,Text,Label\n2024/03/01,ann,Hi,a\n2024/03/02,bob,Hi,b\n")
    )
    assert [vote[1:] for vote in list_votes(corpus)] == [("ann", "a"), ("bob", "b")]


def test_header_that_could_be_a_question_to_the_respondent_stops(write_file):
    headers = [*TEXTS, "How often do you eat out?", "What is your age?"]
    path = write_columns(write_file, [FORM[0], *([header, *"123"] for header in headers)])
    assert [len(corpus) for corpus in iter_corpora(path, max_rounds=1)] == [4, 3]


def test_texts_about_people_are_items(write_file):
    texts = ["Your race is always late.", "I consent to nothing you say", "Old age", *TEXTS]
    path = write_columns(write_file, [FORM[0], *([text, *"aba"] for text in texts)])
    assert read(path).items.judged.to_list() == texts


def test_joined_checkboxes_are_one_question(write_file):
    answers = [["a;b", "a", "a"], ["a"] * 3, ["b"] * 3]
    path = write_columns(
        write_file, [FORM[0], *([t, *a] for t, a in zip(TEXTS, answers, strict=True))]
    )
    assert list_labels(read(path, scale="multilabel"))[::4] == [("a", "b"), ("a",), ("b",)]


def test_qualtrics_loop_with_as_many_questions_as_items(write_file):
    columns = [
        build_qualtrics_column(f"{n}_Q{k}", f"{text} - {question}", f"{n}_QID{k}", *"123")
        for n, text in enumerate(TEXTS[1:], 1)
        for k, question in enumerate(["Rude?", "Funny?"], 1)
    ]
    corpus = read(write_columns(write_file, QUALTRICS_METADATA + columns), question="Rude?")
    assert corpus.items.judged.to_list() == TEXTS[1:]
