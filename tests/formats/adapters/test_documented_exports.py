"""Invented samples in the shapes that each tool documents."""

import json

import polars as pl
import pytest
from formats.corpus_views import list_labels, list_votes, snapshot_corpus

from dissensus import InputError
from dissensus.corpus.reading import Reading
from dissensus.formats import has_vote_columns, read, read_items, write_tasks


def build_annotation(number, person, tone, stars=3, **more):
    results = [
        {"from_name": "tone", "type": "choices", "value": {"choices": [tone]}},
        {"from_name": "stars", "type": "rating", "value": {"rating": stars}},
        {"from_name": "who", "type": "labels", "value": {"start": 0, "end": 2, "labels": ["P"]}},
    ]
    return {"id": number, "completed_by": person, "result": results} | more


TASKS = [
    {
        "id": 1,
        "data": {"text": "Lovely weather"},
        "annotations": [
            build_annotation(11, 7, "warm", 5, ground_truth=True),
            build_annotation(12, {"id": 8, "email": "someone@example.com"}, "cold", 1),
            build_annotation(13, 9, "cold", was_cancelled=True),
        ],
        "predictions": [build_annotation(14, None, "cold")],
        "drafts": [build_annotation(15, 9, "cold")],
    },
    {"id": 2, "data": {"text": "Rain again"}, "annotations": [build_annotation(16, 7, "cold", 2)]},
    {"id": 3, "data": {"text": "Nobody saw this"}, "annotations": []},
]
TONES = [("1", "7", "warm"), ("1", "8", "cold"), ("2", "7", "cold")]


def test_label_studio_json(write_file):
    path = write_file(TASKS, "tasks.json")
    with pytest.raises(InputError, match=r"--question tone\n  --question stars$"):
        read(path)
    corpus = read(path, question="tone")
    assert (list_votes(corpus), corpus.dropped) == (TONES, {"cancelled": 1})
    stars = read(path, question="stars")
    assert (stars.scale.kind, list_labels(stars)) == ("ordinal", ["5", "1", "2"])
    assert snapshot_corpus(
        read(write_file(TASKS + TASKS, "twice.json"), path, question="tone")
    ) == snapshot_corpus(corpus)
    assert next(read_items(path, fields=["text"])).ids.to_list() == ["1", "2", "3"]


def test_label_studio_csv(write_file):
    path = write_file(
        "annotation_id,annotator,id,lead_time,stars,text,tone,topics\n"
        '11,7,1,2.5,"[{""rating"": 5}]",Lovely weather,warm,"{""choices"": [""sun"", ""wind""]}"\n'
        '12,8,1,3.5,"[{""rating"": 1}]",Lovely weather,cold,sun\n'
        '16,7,2,1.5,"[{""rating"": 2}]",Rain again,cold,rain\n'
        ",,3,,,Nobody saw this,,\n"
    )
    assert list_votes(read(path, question="tone")) == TONES
    assert list_labels(read(path, question="stars")) == ["5", "1", "2"]
    assert list_labels(read(path, question="topics")) == [("sun", "wind"), ("sun",), ("rain",)]


def build_answer(person, verdict, **more):
    record = {"text": "Fine", "_input_hash": -5, "_task_hash": len(person), "answer": verdict}
    return record | {"_annotator_id": person} | more


def test_prodigy_binary_tasks_have_a_question_per_label(write_file):
    rude = [
        build_answer(p, v, label="RUDE")
        for p, v in [("a", "accept"), ("bb", "reject"), ("c", "ignore")]
    ]
    corpus = read(write_file(rude, "answers.jsonl"))
    assert list_votes(corpus) == [("-5", "a", "accept"), ("-5", "bb", "reject")]
    assert corpus.dropped == {"skipped": 1}
    both = write_file([*rude, build_answer("a", "ignore", label="SPAM")], "answers.jsonl")
    assert read(both, question="RUDE").dropped == {"skipped": 1}


def test_prodigy_choices(write_file):
    shown = {"options": [{"id": name} for name in "xyz"], "config": {"choice_style": "multiple"}}
    picks = [("a", "accept", ["x"]), ("b", "accept", []), ("c", "reject", ["y"])]
    corpus = read(
        write_file([build_answer(p, v, accept=c, **shown) for p, v, c in picks], "answers.jsonl")
    )
    assert (corpus.scale.kind, corpus.scale.classes) == ("multilabel", ("x", "y", "z"))
    assert (list_labels(corpus), corpus.dropped) == ([("x",), ()], {"rejected": 1})


def test_argilla_nested(write_file):
    responses = [
        {"value": "warm", "user_id": "u1"},
        {"value": "cold", "user_id": "u2", "status": "submitted"},
        {"value": "cold", "user_id": "u3", "status": "draft"},
    ]
    records = [
        {
            "id": "r1",
            "fields": {"text": "Lovely weather"},
            "suggestions": {"tone": {"value": "neutral"}},
            "responses": {"tone": responses},
        },
        {"id": "r2", "fields": {"text": "Nobody saw this"}, "responses": {}},
    ]
    corpus = read(write_file(records, "records.json"))
    assert list_votes(corpus) == [("r1", "u1", "warm"), ("r1", "u2", "cold")]
    assert corpus.dropped == {"not submitted": 1}


def test_argilla_flattened(tmp_path):
    frame = pl.DataFrame(
        {
            "id": ["r1", "r2"],
            "status": ["completed", "pending"],
            "text": ["Lovely weather", "Nobody saw this"],
            "stars.responses": [[4, 2, 1], None],
            "stars.responses.users": [["u1", "u2", "u3"], None],
            "stars.responses.status": [["submitted", "submitted", "discarded"], None],
            "stars.suggestion": [5, 5],
        }
    )
    frame.write_parquet(tmp_path / "records.parquet")
    for source in (frame, frame.to_pandas(), tmp_path / "records.parquet"):
        corpus = read(source)
        assert list_votes(corpus) == [("r1", "u1", "4"), ("r1", "u2", "2")]
        assert corpus.items.fields == ("text",)


def test_mechanical_turk(write_file):
    corpus = read(
        write_file(
            "HITId,Title,WorkerId,AssignmentStatus,Input.文,Answer.評価,Approve,Reject\n"
            "H1,Rate a short text,W1,Approved,今日はいい天気,良い\n"
            "H1,Rate a short text,W2,Submitted,今日はいい天気,悪い\n"
            "H1,Rate a short text,W3,Rejected,今日はいい天気,悪い\n"
        )
    )
    assert list_votes(corpus) == [("H1", "W1", "良い"), ("H1", "W2", "悪い")]
    assert (corpus.items.fields, corpus.dropped) == (("文",), {"rejected": 1})


def test_mechanical_turk_radio_buttons(write_file):
    header = "HITId,WorkerId,Input.text,Answer.tone.warm,Answer.tone.cold\n"
    corpus = read(write_file(header + "H1,W1,a,true,false\nH1,W2,a,false,true\n"))
    assert list_labels(corpus) == ["warm", "cold"]


def test_toloka(write_file):
    rows = [
        "INPUT:text OUTPUT:tone GOLDEN:tone ASSIGNMENT:assignment_id ASSIGNMENT:task_id "
        "ASSIGNMENT:worker_id ASSIGNMENT:status",
        "a warm  page1 t1 w1 APPROVED",
        "b cold  page1 t2 w1 APPROVED",
        "c cold cold page1 t3 w1 APPROVED",
        "      ",
        "a cold  page2 t1 w2 REJECTED",
    ]
    corpus = read(write_file("\n".join(rows).replace(" ", "\t"), "results.tsv"))
    assert list_votes(corpus) == [("t1", "w1", "warm"), ("t2", "w1", "cold")]
    assert corpus.dropped == {"on control tasks": 1, "rejected": 1}


def build_lewidi_record(**changes):
    return {
        "text": "Lovely weather",
        "annotation task": "irony",
        "annotators": "Ann1,Ann2,Ann2",
        "annotations": "0,1,0",
        "hard_label": "1",
        "soft_label": {"0": 0.67, "1": 0.33},
        "other_info": {},
    } | changes


def test_lewidi_stays_as_published(write_file):
    path = write_file({"1": build_lewidi_record()}, "Weather_dev.json")
    for corpus in (read(path), read(path, path)):
        assert list_labels(corpus) == ["0", "1", "0"]
        assert corpus.published.shares.tolist() == [[[0.67, 0.33]]]
        assert corpus.published.labels.tolist() == [[1]]
    assert read(path, classes="1,0").published.shares.tolist() == [[[0.33, 0.67]]]


def test_lewidi_without_votes_gives_items(write_file):
    blank = dict.fromkeys(["annotations", "hard_label", "soft_label", "other_info"], "")
    absent = {name: cell for name, cell in build_lewidi_record().items() if name not in blank}
    for record in (build_lewidi_record(**blank), absent):
        path = write_file({"9": record}, "Weather_test.json")
        (items,) = read_items(path, fields=["text"])
        assert (items.ids.item(), items.panels.to_list()) == ("9", [["Ann1", "Ann2", "Ann2"]])
        with pytest.raises(InputError, match="no votes"):
            read(path)
        assert not has_vote_columns(path, Reading())
    assert has_vote_columns(write_file({"9": build_lewidi_record()}, "Weather_dev.json"), Reading())


@pytest.mark.parametrize(("other", "cell"), [("label", "m0"), ("sure", '"[{""rating"": 4}]"')])
def test_label_studio_csv_with_one_annotation_per_task(write_file, other, cell):
    rows = "".join(f"{i},7,{i},Text number {i},{cell},warm\n" for i in range(4))
    path = write_file(f"annotation_id,annotator,id,text,{other},tone\n{rows}")
    with pytest.raises(InputError, match=f"--question {other}\n  --question tone"):
        read(path)
    assert list_labels(read(path, question="tone")) == ["warm"] * 4


def test_empty_selection_is_a_multilabel_vote(write_file):
    both = [{"from_name": "tags", "value": {"choices": ["a, b", "c"]}}]
    done = [{"completed_by": 1, "result": both}, {"completed_by": 2, "result": []}]
    tasks = write_file([{"id": 1, "data": {"text": "t"}, "annotations": done}], "tasks.json")
    turk = write_file('HITId,WorkerId,Input.text,Answer.tags\n1,1,t,"a, b|c"\n1,2,t,\n')
    for path in (tasks, turk):
        assert list_labels(read(path)) == [("a, b", "c"), ()]


def test_argilla_saved_as_csv(write_file):
    header = "id,text,q.responses,q.responses.users\n"
    corpus = read(write_file(header + "r1,a,[3 4],['u1' 'u2']\n"))
    assert list_votes(corpus) == [("r1", "u1", "3"), ("r1", "u2", "4")]


@pytest.mark.parametrize(
    "fields", [["text"], ["tweet"], ["premise", "hypothesis"], ["text", "reaction"]]
)
def test_triage_tasks_round_trip_with_ids_and_texts(write_file, tmp_path, fields):
    texts = {name: [f"The {name} of {i}" for i in "ab"] for name in fields}
    ours = {"id": ["a7", "b8"], "predicted_label": ["not at all", "very much"], "p_x": [0.2, 0.9]}
    ours |= {"chance_split": [0.5, 0.4], "votes_x": [1, 2], "disagreement": [0.1, 0.2]}
    write_tasks(pl.DataFrame(ours | texts), fields[-1], tmp_path / "queue.json")
    sent = [task["data"] for task in json.loads((tmp_path / "queue.json").read_text())]
    assert [data["text"] for data in sent] == texts[fields[-1]]
    assert (sent[0]["id"], sent[0]["predicted_label"]) == ("a7", "not at all")
    done = [{"completed_by": 7, "result": [{"from_name": "label", "value": {"choices": ["x"]}}]}]
    nested = [{"id": i, "data": data, "annotations": done} for i, data in enumerate(sent, 1)]
    flat = [
        data | {"id": i, "annotator": 7, "annotation_id": i, "label": "x"}
        for i, data in enumerate(sent, 1)
    ]
    for path in (write_file(nested, "back.json"), write_file(pl.DataFrame(flat).write_csv())):
        corpus = read(path)
        assert list_votes(corpus) == [("a7", "7", "x"), ("b8", "7", "x")]
        assert corpus.items.texts.to_dict(as_series=False) == texts
