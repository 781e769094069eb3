import sys

import numpy as np
import polars as pl
import pytest

from dissensus.core.errors import InputError, MissingExtraError
from dissensus.features.emotions import EMOTIONS, load_packaged_lexicon, read_lexicon
from dissensus.features.hashtags import HashtagScores
from dissensus.features.style import compute_stylometry, count_pragmatic_markers


def build_series(*values):
    return pl.Series(values, dtype=pl.String)


def compute_emotion_shares(lexicon, text):
    shares = lexicon.transform(build_series(text))[0]
    return {name: share for name, share in zip(EMOTIONS, shares, strict=True) if share}


def test_hashtag_score_on_a_worked_example():
    # Votes for and against: 4-0, 1-3, 1-4 and 1-1, so (A+ - A-) / A is 1, -0.5, -0.6 and 0.
    training = build_series("#rain then more #Rain", "#rain or #sun", "#sun!", "no tags")
    scores = HashtagScores.fit(training, np.array([1, 1 / 4, 1 / 5, 1 / 2]))
    rain, sun = (2 * 1 - 0.5) / 3, (-0.5 - 0.6) / 2
    expected = {
        "#RAIN": rain,
        "#sun": sun,
        "#rain #sun": (rain + sun) / 2,
        "#rain #Rain #sun": (rain + sun) / 2,
        "#rain #unseen": rain / 2,
        "#unseen": 0,
        "rain": 0,
        "": 0,
    }
    assert scores.transform(build_series(*expected))[:, 0] == pytest.approx(list(expected.values()))


def test_hashtags_are_unicode_and_need_a_letter():
    scores = HashtagScores.fit(
        build_series("#يوم_جميل #Straße #हिन्दी #1 it&#39;s"), np.array([1.0])
    )
    actual = scores.transform(
        build_series("#يوم_جميل", "#STRASSE", "#हिन्दी", "#يوم", "#ह", "#1", "&#39;")
    )
    assert actual[:, 0].tolist() == [1, 1, 1, 0, 0, 0, 0]


def test_a_corpus_without_hashtags_scores_every_text_zero():
    scores = HashtagScores.fit(build_series("plain", ""), np.array([1.0, 0.0]))
    assert scores.transform(build_series("#new", "plain")).tolist() == [[0], [0]]


def test_pragmatic_counts():
    actual = count_pragmatic_markers(build_series('@a @b #c "d"!!! 😀😀', "", "12 * 3"))
    assert actual.tolist() == [[2, 1, 3, 2, 2], [0] * 5, [0] * 5]


@pytest.mark.parametrize("emoji", ["👍🏽", "👨\u200d👩\u200d👧", "🇮🇹", "❤\ufe0f", "1\ufe0f\u20e3"])
def test_emoji_sequence_counts_once(emoji):
    assert count_pragmatic_markers(build_series(emoji, emoji * 2))[:, 4].tolist() == [1, 2]


def test_stylometry():
    assert compute_stylometry(build_series("ÉH no\n way", "", "مرحبا")).tolist() == [
        [3, 20],
        [0, 0],
        [1, 0],
    ]


def test_emotions_are_shares_of_a_texts_associations(lexicon_file):
    lexicon = read_lexicon(lexicon_file, build_series())
    assert compute_emotion_shares(lexicon, "AWFUL, awful, the #lovely day") == pytest.approx(
        {"anger": 0.4, "disgust": 0.4, "joy": 0.2}
    )
    assert lexicon.transform(build_series("the", "", "123")).tolist() == [[0] * 8] * 3


def test_packaged_emotions_match_nrclex():
    peer = pytest.importorskip("nrclex").NRCLex()
    words = ["a", "lovely", "gift", "and", "an", "awful", "awful", "storm"]
    peer.load_token_list(words)
    counts = {name: count for name, count in peer.raw_emotion_scores.items() if name in EMOTIONS}
    expected = {name: count / sum(counts.values()) for name, count in counts.items()}
    assert len(expected) > 3
    assert compute_emotion_shares(load_packaged_lexicon(), " ".join(words)) == pytest.approx(
        expected
    )


def test_missing_extra_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "nrclex.data", None)
    with pytest.raises(MissingExtraError, match=r"\[emotions\]"):
        load_packaged_lexicon()


def write_wide(path, languages):
    names = sorted([*EMOTIONS, "negative", "positive"])
    words = {
        "present": ("joy", {"Arabic": "هَدِيَّة", "German": "Geschenk"}),
        "poison": ("fear", {"Arabic": "سم", "German": "Gift"}),
        "gift": ("trust", {"Arabic": "موهبة", "German": "Begabung"}),
    }
    rows = [["English Word", *names, *languages]] + [
        [word, *(str(int(name == emotion)) for name in names)]
        + [translations[language.split()[0]] for language in languages]
        for word, (emotion, translations) in words.items()
    ]
    path.write_bytes("\r\n".join(map("\t".join, rows)).encode("utf-8-sig"))
    return path


@pytest.mark.parametrize(
    ("training", "language", "text", "expected"),
    [
        ("هدية من سم", "arabic", "هديـــة", {"joy": 1}),
        ("ein Geschenk, kein Gift", "german", "gift", {"fear": 1}),
        ("a gift", "english", "gift", {"trust": 1}),
    ],
)
def test_language_column_is_selected_by_vocabulary(tmp_path, training, language, text, expected):
    lexicon = read_lexicon(
        write_wide(tmp_path / "all.txt", ["Arabic", "German"]), build_series(training)
    )
    assert lexicon.language == language
    assert compute_emotion_shares(lexicon, text) == expected


def test_a_one_language_file_gives_the_same_lexicon_as_the_file_for_all(tmp_path):
    all_languages = read_lexicon(
        write_wide(tmp_path / "all.txt", ["Arabic", "German"]), build_series("سم")
    )
    single = read_lexicon(write_wide(tmp_path / "one.txt", ["Arabic Word"]), all_languages.language)
    assert single.checksum == all_languages.checksum


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b"word,anger,1\n",
        b"a\tb\tc\n",
        b"caf\xe9\tjoy\t1\n",
        "\t".join(EMOTIONS).encode(),
    ],
)
def test_invalid_lexicon_file_raises_input_error(tmp_path, content):
    path = tmp_path / "words.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=r"words\.txt can't be read as an EmoLex file"):
        read_lexicon(path, build_series("text"))
