import re
from pathlib import Path

import polars as pl
import pytest

from dissensus.corpus import Items
from dissensus.encoders.revisions import PINNED_REVISIONS
from dissensus.features.language import is_social_media
from dissensus.models.panel import pool

ENGLISH = "I think that you should have read the report before the meeting."
ARABIC = "أعتقد أنه كان عليك قراءة التقرير قبل الاجتماع."
PORTUGUESE = "Acho que você deveria ter lido o relatório antes da reunião."
CHINESE = "我觉得你应该在开会之前先看一下这份报告。"
ITALIAN = "Penso che avresti dovuto leggere il rapporto prima della riunione."
MULTILINGUAL_NAMES = [entry.name for entry in pool.MULTILINGUAL]


def select_names(*fields, **options):
    texts = pl.DataFrame({f"field_{index}": field for index, field in enumerate(fields)})
    items = Items(pl.Series(map(str, range(len(texts)))), texts)
    return [entry.name for entry in pool.select_encoder_pool(items, **options)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([PORTUGUESE] * 9 + [ENGLISH], ["neuralmind/bert-base-portuguese-cased"]),
        (
            [CHINESE, "https://example.com/a-long-path-in-english-words"],
            ["hfl/chinese-roberta-wwm-ext"],
        ),
        ([ITALIAN], []),
        ([PORTUGUESE, ARABIC, ENGLISH], []),
        (["", "123"], []),
    ],
    ids=["dominant", "markup", "no own encoder", "mixed", "no words"],
)
def test_encoder_of_dominant_language_precedes_multilingual_ones(texts, expected):
    assert select_names(texts) == expected + MULTILINGUAL_NAMES


def test_english_without_function_words_gets_both_pools():
    names = select_names(["Wireless keyboard, backlit keys, rechargeable battery, white"])
    assert names == select_names([ENGLISH]) + MULTILINGUAL_NAMES


def test_unstated_license_requires_opt_in():
    texts = [f"@user {ARABIC}"]
    names = select_names(texts)
    assert names == ["CAMeL-Lab/bert-base-arabic-camelbert-mix", *MULTILINGUAL_NAMES]
    assert set(select_names(texts, allow_noncommercial=True)) - set(names) == {
        "UBC-NLP/MARBERTv2",
        "cardiffnlp/twitter-xlm-roberta-base-sentiment",
    }


def test_social_media_and_pairs_add_encoders():
    added = set(select_names([ENGLISH + " #work"])) - set(select_names([ENGLISH]))
    assert added == {"cardiffnlp/twitter-roberta-base-sentiment-latest"}
    assert "FacebookAI/roberta-large-mnli" in select_names([ENGLISH], [ENGLISH])
    expected = ["MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", *MULTILINGUAL_NAMES]
    assert select_names([ITALIAN], [ITALIAN]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, True) for text in ("@ann no", "<user> no", "no #غضب", "no 😡")],
        *[(text, False) for text in ("ann@example.com", "issue #12", "C# code", "a.org/#top")],
    ],
)
def test_social_media_markers(text, expected):
    assert is_social_media([text, *[ENGLISH] * 3]) is expected
    assert not is_social_media([text, *[ENGLISH] * 9])


def test_every_entry_is_pinned_and_documented_with_its_size_and_license():
    groups = [value for value in vars(pool).values() if isinstance(value, tuple)]
    groups += [*pool.ENCODERS_BY_LANGUAGE.values(), (pool.SMALL_ENGLISH, pool.SMALL_MULTILINGUAL)]
    expected = {
        (entry.name, str(entry.megabytes), entry.license or "Not stated")
        for group in groups
        for entry in group
    }
    page = (Path(__file__).parents[3] / "docs/encoders.md").read_text(encoding="utf-8")
    assert set(re.findall(r"(?m)^\| `(\S+)` \|.*\| (\d+) \| (.+?) \| \w+ \|$", page)) == expected
    assert all(re.fullmatch("[0-9a-f]{40}", PINNED_REVISIONS[name]) for name, *_ in expected)
