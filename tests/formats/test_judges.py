import json

import polars as pl
import pytest

from dissensus import InputError, Scale
from dissensus.formats import read, read_judges

SCALE = Scale("nominal", ("no", "yes"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("id,judge,label\n1,gpt,yes\n2,gpt,no\n1,llama,No\n2,llama,\n", "judges.csv"),
        ("id,text,gpt,llama\n1,a,yes,no\n2,b,no,\n", "judges.csv"),
        ({"gpt": {"1": "yes", "2": "no"}, "llama": {"1": "no"}}, "judges.json"),
    ],
)
def test_label_layouts(write_file, content, name):
    judges, ids = read_judges(write_file(content, name), SCALE), pl.Series(["2", "1.0"])
    assert list(judges) == ["gpt", "llama"]
    assert judges["gpt"].labels[judges["gpt"].find_rows(ids), 0].tolist() == [0, 1]
    assert (judges["llama"].find_rows(ids).tolist(), judges["llama"].has_shares) == ([-1, 0], False)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("id,judge,p_no,p_yes\n1,gpt,0.25,0.75\n", "judges.csv"),
        ("id,p_yes\n1,0.75\n", "gpt.csv"),
        ({"gpt": {"1": {"yes": 0.75, "no": 0.25}}}, "judges.json"),
    ],
)
def test_share_layouts(write_file, content, name):
    judge = read_judges(write_file(content, name), SCALE)["gpt"]
    assert (judge.shares.tolist(), judge.has_shares) == ([[0.25, 0.75]], True)


def test_remembered_map_applies_to_labels():
    corpus = read({"text": [*"abc"], "label": [1, 3, 5]}, map="..2=no,3..=yes")
    judge = read_judges({"id": [1, 2], "gpt": [4, 2]}, corpus.scale, corpus.reading)["gpt"]
    assert judge.labels[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,judge,label\n1,gpt,maybe\n", "'maybe'"),
        ("id,judge,label\n1,gpt,no\n1,gpt,yes\n", "several predictions"),
        ("judge,label\ngpt,no\n", "item ids"),
        ("id,text\n1,a\n", "no predictions"),
    ],
)
def test_invalid_files_are_refused(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_judges(write_file(content), SCALE)


@pytest.mark.parametrize("name", ["wax", "mtbench", "cebab_aspects", "10k_prompts"])
def test_published_files_match_their_json(data, name):
    people_path, judges_path = (data / f"judges/{name}_{k}.json" for k in ("people", "judges"))
    corpus = read(people_path, transpose=True, scale="nominal")
    assert len(corpus.votes) == sum(map(len, json.loads(people_path.read_bytes()).values()))
    expected = json.loads(judges_path.read_bytes())["gpt-4o"]
    judge = read_judges(judges_path, corpus.scale, allow_unknown=True)["gpt-4o"]
    pairs = zip(judge.ids, judge.labels[:, 0], strict=True)
    actual = {item: corpus.scale.classes[label] for item, label in pairs if label >= 0}
    known = {item: str(label) for item, label in expected.items()}
    assert actual == {item: label for item, label in known.items() if label in corpus.scale.classes}
