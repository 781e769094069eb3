"""Which cells count as votes, and how classes and items are identified."""

import random

import numpy as np
import pandas as pd
import pytest
from formats.corpus_views import compute_alpha, list_labels, list_votes, snapshot_corpus

from dissensus import DissensusWarning, InputError
from dissensus.formats import read

HEADER = "id,annotator,text,label\n"


def build_single_item_csv(*labels):
    return HEADER + "".join(f"1,p{i},a text,{label}\n" for i, label in enumerate(labels))


def test_missing_votes_are_counted_and_never_a_class(write_file):
    corpus = read(write_file(build_single_item_csv("yes", "", "NaN", " ", "no")))
    assert (corpus.scale.classes, corpus.dropped) == (("no", "yes"), {"empty": 3})
    frame = pd.DataFrame({"text": ["a"] * 3, "label": [1, np.nan, 0]})
    assert (read(frame).scale.classes, read(frame).dropped) == (("0", "1"), {"empty": 1})


def test_na_is_missing_among_numbers_and_a_class_among_codes(write_file):
    assert read(write_file(build_single_item_csv(1, "NA", 2, "-"))).dropped == {"empty": 2}
    assert read(write_file(build_single_item_csv("EU", "NA"))).scale.classes == ("EU", "NA")
    assert set(read(write_file(build_single_item_csv("+", "-"))).scale.classes) == {"+", "-"}


def test_texts_classes_and_ids_are_kept_as_typed(write_file):
    corpus = read(
        write_file(HEADER + "01,1,NA,None\n1,01,null,mild\n2,1,None,None\n3,1,007,mild\n")
    )
    assert corpus.items.judged.to_list() == ["NA", "null", "None", "007"]
    assert list_votes(corpus)[:2] == [("01", "1", "None"), ("1", "01", "mild")]


def test_spellings_of_one_class_are_merged(write_file):
    assert list_labels(read(write_file(build_single_item_csv("1", "1.0", " 1", "0")))) == [
        "1",
        "1",
        "1",
        "0",
    ]
    assert list_labels(read(write_file(build_single_item_csv("yes ", "Yes", "Yes", "No")))) == [
        "Yes"
    ] * 3 + ["No"]


def test_tie_is_independent_of_row_order(write_file):
    labels = ["spam", "Spam", "ham", "ham"]
    for seed in range(6):
        random.Random(seed).shuffle(labels)
        corpus = read(write_file(build_single_item_csv(*labels)))
        assert (corpus.scale.classes, corpus.compute_targets().labels.item()) == (
            ("ham", "Spam"),
            0,
        )


def test_empty_annotator_column_is_dropped_with_warning(write_file):
    with pytest.warns(DissensusWarning, match="rater_2"):
        corpus = read(write_file("text,rater_1,rater_2,rater_3\na,x,,y\nb,y,,y\n"))
    assert (corpus.annotator_count, corpus.dropped) == (2, {"empty": 2})


def test_unused_classes_and_steps_are_kept(write_file):
    assert read(
        write_file(build_single_item_csv("a", "c")), classes="c,b,a"
    ).count_votes().tolist() == [[[1, 0, 1]]]
    assert read(write_file(build_single_item_csv(1, 2, 5))).scale.classes == (
        "1",
        "2",
        "3",
        "4",
        "5",
    )
    assert read(
        write_file(build_single_item_csv(0, 25, 100)), scale="ordinal"
    ).scale.ratings.tolist() == [
        0,
        25,
        50,
        75,
        100,
    ]


def test_numeric_classes_are_sorted_by_value(write_file):
    corpus = read(write_file(build_single_item_csv(*(f'"{n}"' for n in (10, 9, 1)))))
    assert corpus.scale.ratings.tolist() == list(range(1, 11))
    assert list_labels(corpus) == ["10", "9", "1"]


def test_single_class_is_read(write_file):
    assert read(write_file(build_single_item_csv("a", "a"))).scale.classes == ("a",)


def test_panel_sizes_can_differ(write_file):
    corpus = read(write_file(HEADER + "1,p,a,x\n1,q,a,x\n1,r,a,x\n2,p,b,y\n"))
    assert corpus.count_votes()[:, 0].tolist() == [[3, 0], [0, 1]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["3,3,"] * 10 + ["3,1,"], 0),
        (["A,B,", "B,A,"], -0.5),
        (["1,1,-", "1,1,1", "2,-,2"], 1),
    ],
)
@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_alpha_matches_worked_examples(write_file, rows, expected):
    lines = "".join(f"{i},{row}\n" for i, row in enumerate(rows))
    assert compute_alpha(read(write_file("id,coder1,coder2,coder3\n" + lines))) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize("ratings", [300, 6000])
def test_real_valued_ratings_are_refused_with_working_bins(write_file, ratings):
    path = write_file(build_single_item_csv(*np.linspace(0, 1, ratings)))
    with pytest.raises(InputError, match="Bin them") as refusal:
        read(path)
    rules = str(refusal.value).split("--map ")[1:]
    corpus = read(path, map=[rule.strip() for rule in rules])
    assert (corpus.scale.kind, corpus.scale.classes) == ("ordinal", ("low", "middle", "high"))
    np.testing.assert_allclose(corpus.compute_shares()[0, 0], 1 / 3, atol=0.01)


def test_last_duplicate_vote_counts(write_file):
    corpus = read(write_file(HEADER + "1,p,a,x\n1,q,a,x\n1,p,a,y\n1,p,a,\n"))
    assert list_votes(corpus) == [("1", "q", "x"), ("1", "p", "y")]
    assert corpus.dropped == {"empty": 1, "repeated": 1}


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "1,p,a,x\n1,q,a,y\n2,p,b,x\n",
        "text,label\na,x\na,x\nb,y\n",
        "text,rater_1,rater_2\na,x,y\na,x,x\n",
        "text,n_yes,n_no\na,2,1\na,2,1\n",
        "rater_1,rater_2\nx,y\nx,x\n",
    ],
)
def test_copy_of_a_file_counts_once(write_file, content):
    once, twice = (
        read(write_file(content)),
        read(write_file(content), write_file(content, "copy.csv")),
    )
    assert snapshot_corpus(twice) == snapshot_corpus(once)
    assert twice.dropped == {"repeated": len(once.votes)}


def test_identical_anonymous_rows_are_separate_votes(write_file):
    assert read(write_file("text,label\na,x\na,x\na,y\n")).count_votes().tolist() == [[[2, 1]]]


def test_anonymous_files_with_shared_items_need_a_role(write_file):
    first, second = (
        write_file("text,label\na,x\nb,x\n"),
        write_file("text,label\na,x\nb,y\n", "more.csv"),
    )
    with pytest.raises(InputError, match="--file-role annotator"):
        read(first, second)
    expected = {
        "annotator": [[2, 0], [1, 1]],
        "batch": [[2, 0], [1, 1]],
        "snapshot": [[1, 0], [1, 1]],
    }
    for role, counts in expected.items():
        assert read(first, second, file_role=role).count_votes()[:, 0].tolist() == counts


def test_files_with_restarting_ids_keep_items_apart(write_file):
    corpus = read(
        write_file(HEADER + "1,p,a,x\n"), write_file(HEADER + "1,p,b,y\n1,q,b,y\n", "more.csv")
    )
    assert corpus.items.judged.to_list() == ["a", "b"]
    assert corpus.count_votes()[:, 0].tolist() == [[1, 0], [0, 2]]


def test_file_per_annotator_is_one_panel(write_file):
    corpus = read([write_file(HEADER + "1,p,a,x\n"), write_file(HEADER + "1,q,a,y\n", "more.csv")])
    assert corpus.count_votes().tolist() == [[[1, 1]]]


def test_conflicting_texts_error_names_id_and_rows(write_file):
    with pytest.raises(InputError, match=r"(?s)'k7'.*row 2: 'a'.*row 4: 'c'"):
        read(write_file(HEADER + "k7,p,a,x\nk8,p,b,x\nk7,q,c,x\n"))


def test_lead_time_is_never_the_label(write_file):
    with pytest.raises(InputError, match=r"columns are .*'lead_time'"):
        read(write_file("id,annotator,annotation_id,lead_time,text\n1,1,1,3,a\n1,2,2,4,a\n"))


@pytest.mark.parametrize("columns", ["a,b,c", "c1,c2,c3", "1,2,3", "stars_1,stars_2,stars_3"])
def test_small_integers_suggest_ratings_and_counts(write_file, columns):
    path = write_file(f"text,{columns}\nfirst,1,2,0\nsecond,3,0,0\n")
    with pytest.raises(InputError, match=r"(?s)--label .*--counts "):
        read(path)
    assert len(read(path, label=columns.split(",")).votes) == 6
    assert read(path, counts=columns.split(",")).count_votes()[:, 0].tolist() == [
        [1, 2, 0],
        [3, 0, 0],
    ]


def test_unknown_label_is_named_in_error(write_file):
    train = read(write_file(build_single_item_csv("a", "b")))
    test = read(write_file(build_single_item_csv("a", "unheard")), remembered=train.reading)
    with pytest.raises(InputError, match="unheard"):
        test.convert_to_scale(train.scale)
