"""Columns and cells that look like votes and are not, and votes that look like something else."""

from itertools import product

import pytest
from formats.corpus_views import list_labels, list_votes, snapshot_corpus

from dissensus import InputError
from dissensus.corpus.reading import Reading
from dissensus.formats import has_vote_columns, read, read_items, write_corpus

PANELS = list(product(["neg", "pos"], repeat=3))
FLAGS = list(product("01", repeat=3))


def format_table(header, rows, separator=","):
    lines = (separator.join(map(str, row)) for row in [header.split(","), *rows])
    return "\n".join(lines) + "\n"


def build_wide_csv(header, cells, panels=PANELS):
    return format_table(
        f"id,text,{header}", [(i, f"t{i}", *cells(i, p)) for i, p in enumerate(panels)]
    )


def build_long_csv(header, cells):
    rows = [
        (i, f"t{i}", *cells(i, who, vote))
        for i, panel in enumerate(PANELS)
        for who, vote in zip("pqr", panel, strict=True)
    ]
    return format_table(f"id,text,{header}", rows)


def find_majority(panel):
    return max(panel, key=panel.count)


@pytest.mark.parametrize(
    "content",
    [
        build_long_csv("like_count,retweet_count,label", lambda i, _, v: (i * 3, i, v)),
        build_long_csv("cat_count,dog_count,label", lambda i, _, v: (i * 3, i, v)),
        build_long_csv("label,annotator_age,annotator_gender", lambda _, w, v: (v, ord(w), w)),
        build_long_csv("label,label_id,label_name", lambda i, _, v: (v, int(v == "pos"), v * 2)),
        build_long_csv(
            "label,annotator,annotation", lambda i, w, v: (find_majority(PANELS[i]), w, v)
        ),
        build_wide_csv("word_count,char_count,labels", lambda i, p: (i, 9 * i, "|".join(p))),
        build_wide_csv(
            "label_1,label_2,label_3,label_majority", lambda _, p: (*p, find_majority(p))
        ),
        build_wide_csv("rater_1,rater_2,rater_3,rater_1_confidence", lambda _, p: (*p, "high")),
        build_wide_csv(
            "rater1_tone,rater2_tone,rater3_tone,label", lambda _, p: (*p, find_majority(p))
        ),
        build_wide_csv("rater_ann,rater_max,rater_mary_lou", lambda _, p: p),
        build_wide_csv("annotator_labels,label", lambda _, p: ("|".join(p), find_majority(p))),
        build_wide_csv(
            "n_neg,n_pos,label", lambda _, p: (p.count("neg"), p.count("pos"), find_majority(p))
        ),
        build_wide_csv("labels", lambda _, p: [str(list(p)).replace(",", "")]),
        build_wide_csv(
            "votes", lambda _, p: [f'"{ {name: p.count(name) for name in ("neg", "pos")} }"']
        ),
    ],
    ids=lambda content: content.partition("\n")[0],
)
def test_votes_are_detected_among_similar_columns(write_file, content):
    corpus = read(write_file(content))
    assert corpus.scale.classes == ("neg", "pos")
    assert corpus.count_votes()[:, 0].tolist() == [[p.count("neg"), p.count("pos")] for p in PANELS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            build_wide_csv("al,bo,cy,label", lambda _, p: (*p, find_majority(p))),
            "--label al --label bo",
        ),
        (
            build_wide_csv("al,bo,cy,label", lambda _, p: (*p, find_majority(p)), FLAGS),
            "--label al ",
        ),
        (build_long_csv("answer,rater,correct", lambda i, w, v: (i % 2, w, v)), "--label correct"),
        (build_wide_csv("cat_count,dog_count,label", lambda i, p: (i, 2, p[0])), "--label label"),
        (build_wide_csv("n_yes,n_no,n_words", lambda i, _: (i, 2, 30)), "--counts n_yes"),
        (build_wide_csv("like_count,view_count", lambda i, _: (i, 2)), "--label COLUMN"),
        (
            build_wide_csv("label_1,label_2,label_boss", lambda _, p: p),
            "--label label_1 --label label_2\\n",
        ),
        (build_wide_csv("label_tone,label_topic", lambda i, p: (p[0], "ab"[i % 2])), "--question"),
        (build_wide_csv("votes", lambda i, _: [f'"{ {"a": i, "b": 2} }"']), "--counts votes"),
        (build_wide_csv("votes", lambda *_: ["\"{'a': 0.4, 'b': 0.6}\""]), "shares"),
        (build_wide_csv("level_1,level_2", lambda i, p: (p[0], "ab"[i % 2])), "--question level_2"),
        ("text,rater,label\na,p,spam|rude\na,q,spam\n", "--scale multilabel"),
        ('text,labels\na,"[1 2 3 ... 1 2 3]"\n', "truncated"),
    ],
    ids=lambda value: value.partition("\n")[0],
)
def test_ambiguous_votes_are_refused_with_options(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read(write_file(content))


def test_unrelated_flags_are_reported_as_unread(write_file, cli):
    path = write_file(build_wide_csv("verified,reply,label", lambda _, p: p, FLAGS))
    assert list_labels(read(path)) == [p[2] for p in FLAGS]
    line = cli("split", path, "--out", path.parent / "parts").err.splitlines()[0]
    assert line.endswith("0 votes dropped; votes from 'label'; not read: 'verified', 'reply'")


def test_free_text_column_with_a_vote_name_is_not_the_votes():
    rows = [
        {"id": i // 2, "rater": i % 2, "answer": f"They did it for reason number {i}", "kind": "x"}
        for i in range(60)
    ]
    assert read(rows).scale.classes == ("x",)


def test_mean_column_is_not_an_annotator(write_file):
    assert list_labels(read(write_file("text,rating_1,rating_2,rating_mean\na,1,2,1.5\n"))) == [
        "1",
        "2",
    ]


@pytest.mark.parametrize("name", ["rater{0}_{1}", "{1}_rater{0}"])
def test_rater_by_question_columns_are_grouped_by_question(write_file, name):
    header = ",".join(name.format(n, q) for q in ("toxic", "spam") for n in (1, 2))
    path = write_file(f"text,{header}\na,0,1,1,1\n")
    with pytest.raises(InputError, match=r"--question toxic.*\n  --question spam"):
        read(path)
    assert list_labels(read(path, question="toxic")) == ["0", "1"]


def test_unrelated_counts_are_not_votes_for_a_model(write_file):
    reading = Reading.from_json({"classes": ["neg", "pos"], "scale": "nominal"})
    for header in ("like_count,retweet_count", "cat_count,dog_count", "neg_count,pos_count"):
        path = write_file(build_wide_csv(header, lambda i, _: (i, 2)))
        assert has_vote_columns(path, reading) == header.startswith("neg")


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("['a b' 'c'\n 'c']", ["a b", "c", "c"]),
        ("[ 3 10 -1]", ["3", "10", "-1"]),
        ("[1. nan 2.]", ["1", "2"]),
        ("[array(['a', 'b'], dtype=object) array([], dtype=object)]", [("a", "b"), ()]),
        ("[{'rater': 1, 'label': 'a'} {'rater': 2, 'label': 'b'}]", ["a", "b"]),
        ("{'rater': array([1, 2]), 'label': array(['a', 'b'], dtype='<U1')}", ["a", "b"]),
    ],
)
def test_numpy_reprs_are_parsed(write_file, cell, labels):
    assert list_labels(read(write_file(f'id,text,labels\n1,t,"{cell}"\n'))) == labels


@pytest.mark.parametrize(
    ("cell", "vote"),
    [
        ({"annotator": "al", "label": "pos"}, ("al", "pos")),
        ({"annotator_id": 7, "label": ["a", "b"]}, ("7", ("a", "b"))),
        ([{"annotator": "al", "tone": "pos"}], ("al", "pos")),
    ],
)
def test_object_can_be_one_vote(cell, vote):
    assert list_votes(read([{"id": 1, "text": "a", "annotations": cell}])) == [("1", *vote)]


@pytest.mark.parametrize("closing", ['my tv is 55"', 'that is so "'])
def test_unbalanced_quote_in_tsv_drops_no_rows(write_file, closing):
    texts = ['"Hello he said', "between", closing, "last"]
    rows = [(i, text, "x") for i, text in enumerate(texts)]
    assert (
        read(write_file(format_table("id,text,label", rows, "\t"), "a.tsv")).items.judged.to_list()
        == texts
    )
    quoted = write_file('id\ttext\tlabel\n1\t"a\tb\nc\td"\tx\n2\te\tx\n', "b.tsv")
    assert read(quoted, text="text").items.judged.to_list()[-1] == "e"
    assert (
        read(write_file('id\ttext\tlabel\n1\t"a\nb"\tx\n', "c.tsv")).items.judged.item() == "a\nb"
    )


@pytest.mark.parametrize("ratings", ["12345", "123"])
def test_remembered_map_applies_to_split_of_unmapped_votes(write_file, tmp_path, ratings):
    rules = ["1..2=1", "3=2", "4..5=3"]
    reading = read({"text": ["a"] * 5, "rating": list("12345")}, map=rules).reading
    path = write_file(format_table("text,rating", [("a", rating) for rating in ratings]))
    expected, copy = list_labels(read(path, remembered=reading)), tmp_path / "copy.csv"
    for corpus in (read(path), read(path, map=rules)):
        write_corpus(corpus, copy)
        assert list_labels(read(copy, remembered=reading)) == expected
    write_corpus(read(copy), copy)
    assert list_labels(read(copy, remembered=reading)) == expected


def test_row_per_label_is_merged_into_one_vote(write_file):
    path = write_file("id,text,rater,label\n1,a,p,x\n1,a,q,y\n1,a,p,y\n")
    corpus = read(path, scale="multilabel")
    assert (list_labels(corpus), corpus.dropped) == ([("x", "y"), ("y",)], {})
    assert snapshot_corpus(read(path, remembered=corpus.reading)) == snapshot_corpus(corpus)


def test_question_column_filters_rows(write_file):
    path = write_file(
        "id,text,rater,question,label\n"
        "1,a,p,fluency,1\n1,a,p,accuracy,5\n1,a,q,fluency,2\n1,a,q,accuracy,4\n"
    )
    with pytest.raises(InputError, match=r"--question fluency\n.*--question accuracy"):
        read(path)
    corpus = read(path, question="fluency")
    assert (list_labels(corpus), corpus.dropped) == (["1", "2"], {})
    assert snapshot_corpus(read(path, remembered=corpus.reading)) == snapshot_corpus(corpus)


def test_merged_cells_belong_to_the_previous_item(write_file):
    path = write_file("id,text,rater,label\n7,a,p,x\n,,q,y\n8,b,p,x\n,,q,x\n")
    assert [item for item, _, _ in list_votes(read(path))] == ["7", "7", "8", "8"]
    assert next(read_items(path, fields=["text"])).ids.to_list() == ["7", "8"]
    stray = read(write_file("id,text,rater,label\n7,a,p,x\n7,a,q,x\n,,r,y\n8,b,p,x\n"))
    assert (len(stray), stray.dropped) == (2, {"without an item id": 1})
