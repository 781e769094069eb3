import numpy as np
import pytest
from support import build_corpus, simulate_corpus

from dissensus import InputError, Scale, concat, split
from dissensus.corpus import assign_folds, normalize_class_name

YES_NO = Scale("nominal", ("no", "yes"))


@pytest.mark.parametrize(
    "spellings", [("1", "1.0", " 1", "+1", "01"), ("Yes", "yes ", "YES"), ("0", "-0", "0.0")]
)
def test_equivalent_class_names_have_equal_keys(spellings):
    assert len({normalize_class_name(spelling) for spelling in spellings}) == 1


def test_normalization_keeps_trailing_zeros_of_integers():
    assert normalize_class_name("10") == normalize_class_name("10.0") == "10"


def test_count_votes_with_variable_panel_sizes():
    corpus = build_corpus(["a", "b"], [(0, "x", 1), (0, None, 1), (0, "y", 0), (1, "x", 0)], YES_NO)
    assert corpus.count_votes()[:, 0].tolist() == [[1, 2], [1, 0]]
    assert corpus.annotator_count == 2


def test_multilabel_scale_has_one_question_per_label():
    votes = [(0, "x", [0, 2]), (0, "y", []), (0, "z", [2])]
    corpus = build_corpus(["a"], votes, Scale("multilabel", ("p", "q", "r")))
    assert corpus.count_votes()[0].tolist() == [[2, 1], [3, 0], [1, 2]]


def test_convert_to_scale_matches_classes_by_name():
    corpus = build_corpus(["a"], [(0, "x", 1), (0, "y", 1), (0, "z", 0)], YES_NO)
    converted = corpus.convert_to_scale(Scale("nominal", ("YES", "maybe", "No")))
    assert converted.count_votes()[0, 0].tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="'yes'"):
        corpus.convert_to_scale(Scale("nominal", ("no", "maybe")))


def test_concat_aligns_fields_on_judged_text():
    single = build_corpus(["alone"], [(0, "x", 0)], YES_NO)
    pair = build_corpus({"post": ["p"], "reply": ["r"]}, [(0, "x", 0)], Scale("nominal", ("yes",)))
    both = concat([single, pair])
    assert both.items.texts.rows() == [("", "alone"), ("p", "r")]
    assert both.count_votes()[:, 0].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("seed", range(5))
def test_duplicate_texts_share_split_and_fold(seed):
    random = np.random.default_rng(seed)
    numbers = random.integers(60, size=200)
    spellings = ["text {}", "TEXT {}", " text  {} "]
    texts = [random.choice(spellings).format(number) for number in numbers]
    corpus = build_corpus(texts, [(row, "x", row % 2) for row in range(200)], YES_NO)
    folds = assign_folds(corpus, 5, seed)
    assert len(set(zip(numbers, folds, strict=True))) == len(set(numbers))
    train, test = split(corpus, 0.3, seed)
    sides = [{text.split()[1] for text in part.items.judged} for part in (train, test)]
    assert not sides[0] & sides[1]
    assert len(train.votes) + len(test.votes) == 200
    assert len(sides[1]) == round(0.3 * len(set(numbers)))


def test_select_rows_preserves_votes():
    corpus, rows = simulate_corpus(30), np.array([7, 2, 19])
    assert np.array_equal(corpus.select_rows(rows).count_votes(), corpus.count_votes()[rows])
