"""The options that state a layout: paths, filters, transposition, pairs and per-item columns."""

import bz2
import gzip
import json
import lzma
import pickle
import zipfile
from compression import zstd

import polars as pl
import pytest
import xlsxwriter
from formats.corpus_views import list_labels, list_votes, snapshot_corpus
from formats.error_suggestions import get_suggestions

from dissensus import InputError
from dissensus.formats import read, read_items, write_corpus
from dissensus.formats.loaders import archives

VOTES = "id,annotator,text,label,site\n1,ann,a,x,s\n1,bob,a,y,s\n2,ann,b,x,t\n2,bob,b,x,t\n"
EXPECTED = [("1", "ann", "x"), ("1", "bob", "y"), ("2", "ann", "x"), ("2", "bob", "x")]
PAIRS = [
    {"id": 1, "judge": "ann", "reply_a": "Bee is first", "reply_b": "Ant is first", "winner": "a"},
    {"id": 1, "judge": "bob", "reply_a": "Ant is first", "reply_b": "Bee is first", "winner": "b"},
    {"id": 1, "judge": "cy", "reply_a": "Bee is first", "reply_b": "Ant is first", "winner": "tie"},
    {"id": 2, "judge": "ann", "reply_a": "Zoo is open", "reply_b": "Bar is open", "winner": "a"},
]


@pytest.mark.parametrize(
    ("record", "options"),
    [
        ({"r": [{"k": "ann", "v": {"t": "x"}}]}, {"annotator": "r[].k", "label": "r[].v.t"}),
        (
            {"r": json.dumps([{"k": "ann", "v": '{"t": "x"}'}])},
            {"annotator": "r[].k", "label": "r[].v.t"},
        ),
        ({"r": {"ann": {"t": "x", "u": 1}}}, {"annotator": "r[#]", "label": "r[].t"}),
        ({"k": ["ann"], "v": ["x"]}, {"annotator": "k[]", "label": "v[]"}),
        ({"r": [["ann", "x"]]}, {"annotator": "r[][0]", "label": "r[][1]"}),
        ({"a.b": {"c.d": "x"}, "k": "ann"}, {"annotator": "k", "label": "a.b.c.d"}),
    ],
)
def test_paths_reach_into_objects_lists_and_json_cells(record, options):
    rows = [{"id": 1, "input": {"words": "a"}} | record]
    corpus = read(rows, text="input.words", **options)
    assert (list_votes(corpus), corpus.items.judged.item()) == ([EXPECTED[0]], "a")
    assert snapshot_corpus(read(rows, remembered=corpus.reading)) == snapshot_corpus(corpus)
    (items,) = read_items(rows, fields=corpus.items.fields, remembered=corpus.reading)
    assert (items.ids.item(), items.judged.item()) == ("1", "a")


def test_where_filters_list_elements_and_counts_the_others():
    answers = [{"rater": r, "task": t, "value": t + r} for r in "pq" for t in ("T0", "T1")]
    corpus = read([{"text": "a", "annotations": answers}], where="annotations[].task=T1")
    assert (list_labels(corpus), corpus.dropped) == (["T1p", "T1q"], {"excluded by --where": 2})


def test_where_counts_the_votes_of_excluded_rows(write_file):
    path = write_file("text,part,rater_1,rater_2\na,u,x,y\nb,v,x,x\nc,w,y,y\n")
    for where in (["part=u", "part=w"], "part!=v", {"part": ["u", "w"]}):
        corpus = read(path, where=where)
        assert (corpus.items.ids.to_list(), corpus.dropped) == (
            ["1", "3"],
            {"excluded by --where": 2},
        )
        assert next(read_items(path, fields=["text"], where=where)).ids.equals(corpus.items.ids)


def test_excluded_annotators_are_counted(write_file):
    corpus = read(write_file(VOTES), exclude_annotator="bob")
    assert (list_votes(corpus), corpus.dropped) == (EXPECTED[::2], {"by excluded annotators": 2})


@pytest.mark.parametrize("header", ["Email", "unnamed"])
def test_transposed_addresses_reach_no_output(write_file, cli, tmp_path, header):
    path = write_file(f"{header},age,q1,q2\nann@example.com,30,x,y\nbob@example.com,40,x,x\n")
    shown = cli("inspect", path, "--transpose", "--json")
    write_corpus(corpus := read(path, transpose=True), tmp_path / "copy.csv")
    assert "@" not in shown.out + shown.err + (tmp_path / "copy.csv").read_text()
    assert (list_labels(corpus), corpus.annotators["age"].to_list()) == ([*"xxyx"], ["30", "40"])


def test_pair_votes_are_aligned_in_any_row_order(tmp_path):
    assert ["--pair", "reply_a", "reply_b"] in get_suggestions(PAIRS, label="winner")
    for rows in (PAIRS, [*PAIRS[2::-1], PAIRS[3]]):
        corpus = read(rows, label="winner", pair=["reply_a", "reply_b"])
        assert corpus.count_votes()[:, 0].tolist() == [[0, 2, 1], [1, 0, 0]]
        assert corpus.items.texts["reply_a"].to_list() == ["Ant is first", "Zoo is open"]
        assert corpus.votes["is_swapped"].to_list() == [True, False, True, False]
        (items,) = read_items(rows, fields=corpus.items.fields, remembered=corpus.reading)
        assert items.texts.equals(corpus.items.texts)
    write_corpus(corpus, tmp_path / "copy.csv")
    assert read(tmp_path / "copy.csv").votes.equals(corpus.votes)


def test_attributes_and_split_groups_are_carried(write_file, tmp_path):
    path, options = write_file(VOTES), {"attributes": ["site", "@file"], "split_group": "site"}
    corpus = read(path, **options)
    for items in (corpus.items, next(read_items(path, fields=["text"], **options))):
        assert items.attributes["site", "@file"].rows() == [("s", "votes.csv"), ("t", "votes.csv")]
        assert items.split_groups.to_list() == ["s", "t"]
    write_corpus(corpus, tmp_path / "copy.csv")
    assert read(tmp_path / "copy.csv").items.split_groups.to_list() == ["s", "t"]
    with pytest.raises(InputError, match="two values in 'site'"):
        read(write_file(VOTES.replace("y,s", "y,u")), split_group="site")


@pytest.mark.parametrize(
    ("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_compressed_files_are_read(tmp_path, suffix, codec):
    path = tmp_path / f"votes.csv.{suffix}"
    path.write_bytes(content := codec.compress(VOTES.encode()))
    assert list_votes(read(path)) == EXPECTED
    path.write_bytes(content[:-12])
    with pytest.raises(InputError, match="decompressed"):
        read(path)


def test_decompressed_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_MIN_SIZE_LIMIT", 1000)
    (tmp_path / "votes.csv.gz").write_bytes(gzip.compress(b"a" * 10**6))
    with pytest.raises(InputError, match="expands"):
        read(tmp_path / "votes.csv.gz")


def test_archive_members_and_directories_name_annotators(tmp_path):
    with zipfile.ZipFile(tmp_path / "votes.zip", "w") as archive:
        for name, label in (("ann", "x"), ("bob", "y")):
            archive.writestr(f"{name}/out.csv", f"id,text,label\n1,a,{label}\n")
        archive.extractall(tmp_path / "votes")
    for source in (tmp_path / "votes.zip", tmp_path / "votes"):
        assert list_votes(read(source, file_role="annotator")) == EXPECTED[:2]
        (items,) = read_items(source, fields=["text"], file_role="annotator")
        assert items.panels.to_list() == [["ann", "bob"]]


def test_sheets_with_different_vote_columns_must_be_selected(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "votes.xlsx") as workbook:
        pl.read_csv(VOTES.encode()).write_excel(workbook, "Pilot")
        pl.read_csv(VOTES.encode()).rename({"label": "rating"}).write_excel(workbook, "Main")
    assert get_suggestions(path) == [["--sheet", "Pilot"], ["--sheet", "Main"]]
    assert list_votes(read(path, sheet="Main")) == EXPECTED


@pytest.mark.parametrize("shares", ["0.33,0.67", "33%,67%", "1,2"])
def test_shares_are_multiplied_by_the_panel_size(write_file, shares):
    path = write_file(f"text,n_raters,p_no,p_yes\na,3,{shares}\n")
    assert read(path).count_votes().tolist() == [[[1, 2]]]


def test_shares_that_no_panel_could_give_are_refused(write_file):
    with pytest.raises(InputError, match="can't be of"):
        read(write_file("text,n_raters,p_no,p_yes\na,3,0.5,0.5\n"))


def test_classes_name_the_positions_of_a_count_list():
    corpus = read([{"text": "a", "tally": [2, 0, 1]}], counts="tally", classes="e,n,c")
    assert list_labels(corpus) == ["e", "e", "c"]


def test_dialogues_in_a_texts_file_are_split():
    turns = [{"role": "user", "content": "Hi"}, {"role": "bot", "content": "Bye"}]
    corpus = read([{"id": 1, "label": "x"}], texts=[{"id": 1, "messages": turns}])
    assert corpus.items.texts.to_dicts() == [{"earlier_turns": "Hi", "last_turn": "Bye"}]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("13/01/2026 09:00", "02/01/2026 10:00"),
        ("2/1/2026 1:00:00 PM", "2/1/2026 9:00:00 AM"),
        ("Mon Mar 09 10:00:00 PDT 2026", "Tue Mar 03 10:00:00 PST 2026"),
        ("10 Mar 2026 09:00", "Mar 9, 2026 10:00"),
        ("1000", "999"),
    ],
)
def test_latest_vote_counts_in_each_timestamp_format(write_file, later, earlier):
    path = write_file(f'id,rater,label,timestamp\n1,p,new,"{later}"\n1,p,old,"{earlier}"\n')
    assert list_labels(read(path)) == ["new"]


def test_ambiguous_day_and_month_are_refused(write_file):
    with pytest.raises(InputError, match="month first"):
        read(write_file("id,rater,label,date\n1,p,x,01/02/2026\n1,p,y,02/01/2026\n"))


def test_unparsed_timestamps_are_refused_if_they_matter(write_file):
    with pytest.raises(InputError, match="can't be parsed"):
        read(write_file("id,rater,label,date\n1,p,x,9 mars\n1,p,y,8 mars\n"))


def test_sheets_that_answer_different_questions_are_not_merged():
    sheets = {
        question: [{"id": i, "rater": "p", "label": f"{question}{i % 2}"} for i in range(6)]
        for question in ("tone", "topic")
    }
    source = sheets | {"version": 1}
    assert get_suggestions(source)[:2] == [["--sheet", "tone"], ["--sheet", "topic"]]


def test_sheets_with_restarting_ids_give_the_same_items_to_read_items(write_file):
    sheets = {text: [{"id": 1, "rater": "p", "text": text, "label": "x"}] for text in "ab"}
    path = write_file(sheets, "votes.json")
    for items in (read(path).items, next(read_items(path, fields=["text"]))):
        assert (items.ids.to_list(), items.judged.to_list()) == (["1", "1#2"], ["a", "b"])


def test_json_arrays_have_positional_columns(write_file):
    path = write_file([["a", "x"], ["a", "y"]], "votes.json")
    assert list_labels(read(path, text="column_1", label="column_2")) == ["x", "y"]


def test_wildcard_selects_columns(write_file):
    path = write_file("text,c1,c2,other\na,x,y,z\n")
    assert list_labels(read(path, label="c*")) == ["x", "y"]


def test_inspect_shows_the_plan(write_file, cli):
    path = write_file(VOTES)
    plan = json.loads(cli("inspect", path, "--label", "label", "--json").out)["plan"]
    (source,) = plan["sources"]
    assert source["roles"] == {
        "item": ["id"],
        "text": ["text"],
        "annotator": ["annotator"],
        "votes": ["label"],
    }
    assert (source["reasons"]["votes"], source["reasons"]["item"]) == ("option", "inferred")
    assert (source["unread"], plan["first_items"][0]["votes"][1]) == (
        ["site"],
        {"annotator": "bob", "label": "y"},
    )
    assert (
        "not read    'site'\nFirst items\n  '1' 'a'\n    'ann': 'x', 'bob': 'y'"
        in cli("inspect", path).out
    )


def test_errors_carry_suggestions_as_json_and_through_pickling(write_file, cli):
    path = write_file("text,rater,rude,funny\na,p,u,v\n")
    expected = [["--question", "rude"], ["--question", "funny"]]
    outcome = cli("inspect", path, "--json")
    assert (outcome.code, json.loads(outcome.out)["suggestions"]) == (2, expected)
    assert json.loads(cli("evaluate", "absent", path, "--json").out)["suggestions"] == []
    with pytest.raises(InputError) as raised:
        read(path)
    assert pickle.loads(pickle.dumps(raised.value)).suggestions == expected


def test_suggestions_that_fail_are_not_offered(write_file):
    path = write_file("text,a,b\nfirst,1,2.5\nsecond,3,0\n")
    assert not any("--counts" in suggestion for suggestion in get_suggestions(path))
