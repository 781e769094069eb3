"""Layouts with a plausible but incorrect reading. Each is read correctly, or stops."""

import json

import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes
from formats.error_suggestions import get_suggestions, read_with_arguments

from dissensus import InputError, read, score
from dissensus.corpus import Scale
from dissensus.formats import PredictionTable, read_items

TEXTS = [f"This is the sentence with number {index}" for index in range(8)]
ANSWERS = [f"That is the reply with number {index}" for index in range(8)]
PANELS = [["ok", "ok", "rude"], ["rude", "ok", "ok"], ["ok"] * 3, ["rude"] * 3] * 2
ANNOTATORS = ["ann", "bob", "eve"]
VOTES = [
    (i, a, v) for i, panel in enumerate(PANELS) for a, v in zip(ANNOTATORS, panel, strict=True)
]


def format_table(header, rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in (header.split(), *rows))


def assert_panels(corpus, expected=PANELS):
    actual = {}
    for item, _, label in list_votes(corpus):
        actual.setdefault(item, []).append(label)
    assert [sorted(panel) for panel in actual.values()] == [sorted(panel) for panel in expected]


def read_with_suggestion(path, arguments):
    assert arguments.split() in map(list, get_suggestions(path))
    return read_with_arguments(path, arguments.split())


@pytest.mark.parametrize(
    "template",
    ["{{{},{},{}}}", 'c("{}", "{}", "{}")', "('{}', '{}', '{}')", "ann:{}; bob:{}; eve:{}"],
)
def test_printed_sequences_are_parsed(write_file, template):
    records = [
        {"text": t, "labels": template.format(*p)} for t, p in zip(TEXTS, PANELS, strict=True)
    ]
    corpus = read(write_file(records, "votes.jsonl"))
    assert_panels(corpus)
    assert corpus.annotator_count == (3 if ":" in template else 0)


@pytest.mark.parametrize("header", ["label label2 label3", "label_x label_y label"])
def test_unnumbered_panel_column_is_not_omitted(write_file, header):
    rows = [(text, *panel) for text, panel in zip(TEXTS, PANELS, strict=True)]
    path = write_file(format_table(f"text {header}", rows))
    assert_panels(read_with_suggestion(path, " ".join(f"--label {c}" for c in header.split())))


def test_second_annotator_columns_are_read_with_their_ids(write_file):
    rows = [(i, ANNOTATORS[i % 2], p[0], "eve", p[1]) for i, p in enumerate(PANELS)]
    path = write_file(format_table("id rater label second_rater second_label", rows))
    corpus = read_with_suggestion(path, "--label label --label second_label")
    assert list_votes(corpus)[2:4] == [("1", "bob", "rude"), ("1", "eve", "ok")]


def test_row_per_item_and_class_is_weighted_by_its_count(write_file):
    rows = [(i, name, p.count(name)) for i, p in enumerate(PANELS) for name in ("ok", "rude")]
    path = write_file(format_table("id label count", rows))
    assert_panels(read_with_suggestion(path, "--label label --counts count"))


@pytest.mark.parametrize(("column", "divisor"), [("n_rude", 1), ("label", 3)])
def test_count_or_share_of_one_class_is_not_a_vote(write_file, column, divisor):
    rows = [(i, f"{p.count('rude') / divisor:.3g}", 3) for i, p in enumerate(PANELS)]
    path = write_file(format_table(f"id {column} n_annotators", rows))
    expected = [[str(int(vote == "rude")) for vote in panel] for panel in PANELS]
    assert_panels(read_with_suggestion(path, f"--counts {column}"), expected)


def test_count_above_the_total_is_an_error():
    with pytest.raises(InputError, match="neither a share nor a count"):
        read({"id": [1, 2], "n_rude": [2, 4], "n_annotators": [3, 3]}, counts="n_rude")


def test_rejected_rows_stop_reading(write_file):
    rows = [(*vote, "approved") for vote in VOTES] + [(0, "joe", "ok", "rejected")]
    path = write_file(format_table("id annotator label status", rows))
    assert_panels(read_with_suggestion(path, "--where status!=rejected"))
    kept = read_with_suggestion(path, "--where status=approved --where status=rejected")
    assert len(kept.votes) == len(rows)


def test_majority_rows_stop_reading(write_file):
    rows = VOTES + [(i, "Majority", sorted(panel)[1]) for i, panel in enumerate(PANELS)]
    path = write_file(format_table("id annotator label", rows))
    assert_panels(read_with_suggestion(path, "--exclude-annotator Majority"))


def test_concatenated_votes_are_not_classes():
    with pytest.raises(InputError, match="may be several votes"):
        read({"text": TEXTS[:4], "votes": ["YYN", "NNY", "YYY", "NYN"]})


@pytest.mark.parametrize(
    "fields", [("question", "answer"), ("source", "target"), ("title", "body")]
)
def test_both_texts_of_a_conventional_pair_are_read(write_file, fields):
    rows = [(i, TEXTS[i], ANSWERS[i], annotator, vote) for i, annotator, vote in VOTES]
    corpus = read(write_file(format_table(f"id {' '.join(fields)} annotator label", rows)))
    assert corpus.items.fields == fields


@pytest.mark.parametrize("column", ["comment", "explanation"])
def test_annotator_remarks_are_not_the_text(write_file, column):
    rows = [(*vote, f"My reason has number {index}") for index, vote in enumerate(VOTES)]
    corpus = read(write_file(format_table(f"item_id annotator label {column}", rows)))
    assert corpus.items.fields == ()
    assert_panels(corpus)


def test_flattened_argilla_metadata_is_not_a_second_text(write_file):
    records = [
        {"passage": text, "origin": origin, "tone.responses": panel}
        for text, origin, panel in zip(TEXTS, ANSWERS, PANELS, strict=True)
    ]
    assert ["--text", "Input.passage"] in map(
        list, get_suggestions(write_file(records, "votes.jsonl"), need_texts=True)
    )


def test_label_studio_ground_truth_is_a_vote_and_a_column(write_file):
    def build_annotation(annotator, label, is_ground_truth):
        result = [{"from_name": "tone", "value": {"choices": [label]}}]
        return {"completed_by": annotator, "result": result, "ground_truth": is_ground_truth}

    tasks = [
        {
            "id": index + 1,
            "data": {"text": TEXTS[index]},
            "annotations": [build_annotation(a, v, a == 2 and index < 2) for a, v in enumerate(p)],
        }
        for index, p in enumerate(PANELS)
    ]
    path = write_file(json.dumps(tasks), "export.json")
    assert_panels(read(path))
    assert list_labels(read(path, label="ground_truth")) == ["rude"] * 3 + ["ok"] * 3


@pytest.mark.parametrize(
    "template", ["ok:{}; rude:{}", "ok ({}), rude ({})", "Counter({{'ok': {}, 'rude': {}}})"]
)
def test_printed_counts_are_parsed(template):
    cells = [template.format(panel.count("ok"), panel.count("rude")) for panel in PANELS]
    assert_panels(read({"text": TEXTS, "votes": cells}))


def test_annotator_and_label_pairs_are_not_multilabel_votes(write_file):
    records = [{"id": i, "votes": [*zip(ANNOTATORS, p, strict=True)]} for i, p in enumerate(PANELS)]
    path = write_file(records, "votes.jsonl")
    assert_panels(read_with_suggestion(path, "--annotator votes[][0] --label votes[][1]"))


def test_ids_that_restart_in_each_batch_stop_reading(write_file):
    rows = [(i // 4, i % 4, f"{annotator}{i // 4}", vote) for i, annotator, vote in VOTES]
    path = write_file(format_table("batch id annotator label", rows))
    assert_panels(read_with_suggestion(path, "--item id --item batch"))


def test_first_text_of_a_headerless_table_is_not_lost(write_file):
    path = write_file("".join(f"a{index},{text}\n" for index, text in enumerate(TEXTS)))
    with pytest.raises(InputError) as raised:
        list(read_items(path, fields=["text"]))
    assert ["--no-header"] in raised.value.suggestions
    (items,) = read_items(path, fields=["text"], no_header=True, text="column_2")
    assert items.texts["text"].to_list() == TEXTS


def test_large_objects_of_ratings_are_not_free_text():
    ratings = [{f"w{i + j}": 1 + (i * j) % 5 for j in range(5)} for i in range(30)]
    corpus = read(
        {"id": list(range(30)), "ratings": list(map(json.dumps, ratings))}, scale="ordinal"
    )
    assert (len(corpus.votes), corpus.annotator_count) == (150, 34)


def test_prediction_column_takes_precedence_over_reference_label():
    table = PredictionTable.load({"label": ["ok", "ok"], "prediction": ["rude", "ok"]})
    labels = table.convert_to_scale(Scale("nominal", ("ok", "rude"))).labels
    assert labels.tolist() == [[1], [0]]


@pytest.mark.parametrize("column", ["key", "text"])
def test_reordered_predictions_without_ids_stop_scoring(column):
    corpus = read({"id": list(range(8)), "text": TEXTS, "labels": PANELS})
    keys = {"key": list(range(8)), "text": TEXTS}[column]
    PredictionTable.load({column: keys, "label": ["ok"] * 8}).check_row_order(corpus.items)
    with pytest.raises(InputError, match="in another order"):
        score(pl.DataFrame({column: keys[::-1], "label": ["ok"] * 8}), corpus)
