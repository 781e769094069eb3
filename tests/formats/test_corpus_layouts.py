"""Layouts of public corpora in which a column with a plausible name is not the whole reading."""

import pytest
from formats.error_suggestions import get_suggestions, read_with_arguments
from formats.test_misread_layouts import (
    ANSWERS,
    PANELS,
    TEXTS,
    VOTES,
    assert_panels,
    format_table,
    read_with_suggestion,
)

from dissensus import InputError, fit, read

MAJORITIES = [max(panel, key=panel.count) for panel in PANELS]
COUNTS = [{name: panel.count(name) for name in ("ok", "rude")} for panel in PANELS]
ITEMS = list(zip(TEXTS, MAJORITIES, COUNTS, strict=True))


def test_object_of_counts_beside_a_label_stops_reading(write_file):
    records = [{"text": t, "label": m, "label_scores": counts} for t, m, counts in ITEMS]
    path = write_file(records, "votes.jsonl")
    assert_panels(read_with_suggestion(path, "--counts label_scores"))
    assert len(read_with_suggestion(path, "--label label").votes) == 8


def test_model_probabilities_beside_a_label_need_no_option(write_file):
    records = [{"text": t, "label": m, "scores": {"ok": 0.7, "rude": 0.3}} for t, m, _ in ITEMS]
    assert len(read(write_file(records, "votes.jsonl")).votes) == 8


def test_columns_named_after_the_classes_stop_reading(write_file):
    rows = [(text, *counts.values(), majority) for text, majority, counts in ITEMS]
    path = write_file(format_table("text ok rude label", rows))
    assert_panels(read_with_suggestion(path, "--counts ok --counts rude"))


def test_share_and_total_beside_a_label_stop_reading(write_file):
    rows = [
        (t, c["rude"] / 3, ["approved", "rejected"][i % 2], 3) for i, (t, _, c) in enumerate(ITEMS)
    ]
    path = write_file(format_table("text target rating toxicity_annotator_count", rows))
    expected = [[str(int(vote == "rude")) for vote in panel] for panel in PANELS]
    assert_panels(read_with_suggestion(path, "--counts target"), expected)


@pytest.mark.parametrize(
    "header", ["text HashedWorkerId label", "Input.text HashedWorkerId Answer.tone"]
)
def test_prefixed_worker_id_is_the_annotator(write_file, header):
    corpus = read(write_file(format_table(header, [(TEXTS[i], a, v) for i, a, v in VOTES])))
    assert_panels(corpus)
    assert corpus.annotator_count == 3


def test_table_with_only_mturk_ids_is_plain(write_file):
    rows = [(f"H{i}", annotator, TEXTS[i], vote) for i, annotator, vote in VOTES]
    assert_panels(read(write_file(format_table("HITId WorkerId post label", rows))))


@pytest.mark.parametrize(("key", "topics"), [("label", ["food", "art"]), ("score", ["ok", "rude"])])
def test_objects_keyed_by_question_stop_reading(write_file, key, topics):
    records = [
        {"text": text, "labels": {"tone": {key: majority}, "topic": {key: topics[index % 2]}}}
        for index, (text, majority, _) in enumerate(ITEMS)
    ]
    corpus = read_with_suggestion(write_file(records, "votes.jsonl"), "--where labels[#]=tone")
    assert_panels(corpus, [[majority] for majority in MAJORITIES])


def test_segments_with_separate_panels_stop_reading(write_file):
    rows = [(i // 2, i % 2, f"{annotator}{i % 2}", vote) for i, annotator, vote in VOTES]
    path = write_file(format_table("doc_id seg_id rater label", rows))
    assert_panels(read_with_suggestion(path, "--item doc_id --item seg_id"))
    assert len(read_with_suggestion(path, "--item doc_id").items) == 4


def test_target_words_with_separate_panels_stop_reading(write_file):
    rows = [
        (TEXTS[i // 2], ["sentence", "number"][i % 2], f"w{index % 7}", vote)
        for index, (i, _, vote) in enumerate(VOTES)
    ]
    path = write_file(format_table("text word annotator label", rows))
    assert_panels(read_with_suggestion(path, "--item text --item word"))


def test_text_that_distinguishes_items_is_not_ignored(write_file):
    rows = [(i, TEXTS[i // 4], ANSWERS[i], annotator, vote) for i, annotator, vote in VOTES]
    with pytest.raises(InputError, match="could be the text") as raised:
        fit(write_file(format_table("id text claim annotator label", rows)))
    assert ["--text", "text", "--text", "claim"] in raised.value.suggestions


def test_classes_that_list_their_annotators_have_a_suggestion(write_file):
    records = [
        {
            "text": text,
            "label_distribution": {
                name: [a for i, a, vote in VOTES if (i, vote) == (index, name)]
                for name in ("ok", "rude")
            },
        }
        for index, text in enumerate(TEXTS)
    ]
    path = write_file(records, "votes.jsonl")
    corpus = read_with_arguments(path, get_suggestions(path)[0])
    assert_panels(corpus)
    assert corpus.annotator_count == 3


def test_suggestions_do_not_merge_the_completions_of_different_records(write_file):
    records = [
        {
            "instruction": TEXTS[start],
            "completions": [
                {"model": f"m{i % 2}", "response": ANSWERS[i], "labels": PANELS[i]}
                for i in (start, start + 1)
            ],
        }
        for start in range(0, 8, 2)
    ]
    path = write_file(records, "votes.jsonl")
    assert ["--item", "completions[].model"] not in map(list, get_suggestions(path))
    assert_panels(read_with_suggestion(path, "--text instruction --text completions[].response"))
