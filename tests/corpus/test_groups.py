import string
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import build_corpus

import dissensus
from dissensus import Scale, concat, split
from dissensus.core.errors import DissensusWarning
from dissensus.corpus import Items, assign_folds, assign_text_groups
from dissensus.corpus.duplicates import DuplicateIndex
from dissensus.corpus.shingles import compute_item_shingles

YES_NO = Scale("nominal", ("no", "yes"))
SCRIPTS = {
    "latin": (string.ascii_lowercase, " "),
    "cyrillic": ("абвгдежзиклмнопрстуфхцчшыэюя", " "),
    "arabic": ("ابتثجحخدذرزسشصضطعغفقكلمنهوي", " "),
    "chinese": ("".join(map(chr, range(0x4E00, 0x5000))), ""),
}


def generate_texts(count, seed=0, script="latin", word_count=14):
    alphabet, separator = SCRIPTS[script]
    letters = np.random.default_rng(seed).choice(list(alphabet), (count, word_count, 5))
    return [separator.join(map("".join, words)) for words in letters]


def build_variants(text, index):
    return [
        text,
        f"RT @user{index}: {text}",
        f"{text} https://example.org/{index}",
        f"@someone{index} {text.upper()}!!",
        f"{text[:30]}xy{text[33:]} so true",
    ]


def build_items(*fields, split_groups=None):
    texts = pl.DataFrame({f"field{index}": field for index, field in enumerate(fields)})
    ids = pl.Series(map(str, range(len(texts))))
    return Items(ids, texts, split_groups=split_groups and pl.Series(split_groups))


def assert_same_partition(actual, expected):
    assert len(set(zip(actual, expected, strict=True))) == len(set(actual)) == len(set(expected))


@pytest.mark.parametrize("script", SCRIPTS)
def test_near_duplicates_are_grouped_in_any_script(script):
    originals = generate_texts(200, script=script)
    texts = [text for index, text in enumerate(originals) for text in build_variants(text, index)]
    assert_same_partition(assign_text_groups(build_items(texts)), np.arange(1000) // 5)


@pytest.mark.parametrize("field_count", [1, 3])
def test_groups_do_not_depend_on_row_order(field_count):
    rng, halves = np.random.default_rng(0), generate_texts(150, word_count=5)
    fields = [list(map(" ".join, rng.choice(halves, (600, 2)))) for _ in range(field_count)]
    items, order = build_items(*fields), rng.permutation(600)
    groups = assign_text_groups(items)
    assert 20 < groups.max() < 599
    assert assign_text_groups(items.select_rows(order)).tolist() == groups[order].tolist()


def test_chain_of_small_edits_does_not_join_unrelated_texts():
    words = generate_texts(1, word_count=520)[0].split()
    groups = assign_text_groups(build_items([" ".join(words[i : i + 20]) for i in range(500)]))
    # Texts that start 20 words apart share nothing, so no center resembles texts 40 apart.
    assert max(np.ptp(np.flatnonzero(groups == group)) for group in set(groups)) < 40
    assert (groups[1:] == groups[:-1]).mean() > 0.8


@pytest.mark.parametrize("count", [12, 300])
def test_shared_template_does_not_group_different_texts(count):
    template = generate_texts(1, seed=1, word_count=60)[0]
    texts = [f"{template} {text}" for text in generate_texts(count, word_count=5)]
    groups = assign_text_groups(build_items([*texts, texts[0] + " ok"]))
    assert_same_partition(groups, [*range(count), 0])


def test_viral_text_is_one_group_of_any_size():
    viral, *others = generate_texts(101)
    texts = [f"RT @user{index}: {viral}" for index in range(200)] + [f"{viral} wow", *others]
    assert_same_partition(assign_text_groups(build_items(texts)), [0] * 201 + [*range(1, 101)])


def test_texts_without_words_are_grouped_only_if_equal():
    texts = [":)", ":(", "@ann", "@bob", "", " ", ":)", "\0"]
    assert_same_partition(assign_text_groups(build_items(texts)), [0, 1, 2, 3, 4, 4, 0, 5])


@pytest.mark.parametrize("prompt_is_last", [False, True])
@pytest.mark.parametrize(("prompt_count", "is_grouped"), [(40, True), (4, False)])
def test_prompts_are_grouped_unless_there_are_few(prompt_count, is_grouped, prompt_is_last):
    indices = np.arange(400) % prompt_count
    fields = [np.array(generate_texts(prompt_count, 1))[indices], generate_texts(400)]
    groups = assign_text_groups(build_items(*fields[:: -1 if prompt_is_last else 1]))
    assert_same_partition(groups, indices if is_grouped else range(400))


def test_stock_reply_does_not_separate_the_replies_to_a_prompt():
    prompts, replies = np.repeat(generate_texts(40, 1), 10), generate_texts(400)
    replies[:150:10] = ["I can't help with that."] * 15
    assert_same_partition(assign_text_groups(build_items(prompts, replies)), np.arange(400) // 10)


def test_recurring_turns_do_not_collapse_dialogues():
    rng, replies = np.random.default_rng(0), generate_texts(300) * 2
    bot_turns = rng.choice(generate_texts(60, 1), (2, 600))
    groups = assign_text_groups(build_items(["Hello, how can I help?"] * 600, *bot_turns, replies))
    assert groups[:300].tolist() == groups[300:].tolist()
    assert groups.max() > 100
    assert np.bincount(groups).max() <= 30


def test_text_is_linked_across_fields():
    first, second = generate_texts(100), generate_texts(100, 1)
    groups = assign_text_groups(build_items(first + second, second + first))
    assert_same_partition(groups, np.arange(200) % 100)


def test_split_groups_combine_with_duplicates():
    texts, authors = generate_texts(100), [f"author{index // 4}" for index in range(96)]
    texts[4], texts[99] = texts[0], texts[8]
    groups = assign_text_groups(build_items(texts, split_groups=authors + [None] * 4))
    assert_same_partition(
        groups, [1] * 4 + [index // 4 for index in range(4, 96)] + [30, 31, 32, 2]
    )


def test_duplicates_that_would_join_all_split_groups_emit_warning():
    texts, authors = generate_texts(100), [f"author{index // 20}" for index in range(100)]
    texts[::20] = ["thanks"] * 5
    with pytest.warns(DissensusWarning, match="5 items have a duplicate in another split group"):
        groups = assign_text_groups(build_items(texts, split_groups=authors))
    assert_same_partition(groups, authors)


def test_split_groups_survive_concat_and_hold_in_splits():
    corpus = build_corpus(generate_texts(60), [(row, "x", row % 2) for row in range(60)], YES_NO)
    authors = pl.Series([str(row // 6) for row in range(60)])
    grouped = replace(corpus, items=replace(corpus.items, split_groups=authors))
    both = concat([grouped, build_corpus(["other"], [(0, "x", 0)], YES_NO)])
    assert both.items.split_groups.to_list() == [*authors, None]
    train, test = split(both, 0.3)
    assert not set(train.items.split_groups) & set(test.items.split_groups)
    assert len(set(zip(authors, assign_folds(grouped, 5), strict=True))) == 10


def test_large_groups_are_distributed_over_the_folds():
    texts = generate_texts(5, 1) * 40 + generate_texts(200)
    corpus = build_corpus(texts, [(row, "x", row % 5 % 2) for row in range(400)], YES_NO)
    assert np.bincount(assign_folds(corpus, 5, seed=3)).tolist() == [80] * 5


def test_random_votes_on_near_duplicates_cannot_be_predicted(tiny_encoder):
    texts = [text for i, text in enumerate(generate_texts(150)) for text in build_variants(text, i)]
    labels = np.random.default_rng(0).permutation(150).repeat(5) % 2
    corpus = build_corpus(texts, [(row, "x", int(y)) for row, y in enumerate(labels)], YES_NO)
    train, test = split(corpus)
    model = dissensus.fit(train, encoders=tiny_encoder)
    out_of_fold = -(train.compute_shares() * np.log(model.training.out_of_fold)).sum(axis=-1)
    assert out_of_fold.mean() > 0.67
    assert dissensus.evaluate(model, test).metrics["cross_entropy"] > 0.67


def test_index_requires_both_fields_to_be_near_duplicates():
    prompts, replies = generate_texts(60, 1), generate_texts(60)
    index = DuplicateIndex.from_items(build_items(prompts[:50], replies[:50]))
    queries = build_items(
        [prompts[0]] * 6 + [prompts[55]], [*build_variants(replies[0], 0), replies[55], replies[0]]
    )
    restored = DuplicateIndex.from_arrays(index.to_arrays())
    actual = restored.contains_items(compute_item_shingles(queries))
    assert actual.tolist() == [True] * 5 + [False] * 2


def test_groups_recover_cebab_edits(data):
    reviews = pl.read_ndjson(data / "cebab" / "dev.jsonl").select("text", "original_id")
    reviews = reviews.with_columns(group=assign_text_groups(build_items(reviews["text"])))

    def count_pairs(*columns):
        sizes = reviews.group_by(columns).len()["len"]
        return (sizes * (sizes - 1)).sum()

    assert count_pairs("group", "original_id") > 0.8 * count_pairs("original_id")
    assert count_pairs("group", "original_id") > 0.95 * count_pairs("group")
