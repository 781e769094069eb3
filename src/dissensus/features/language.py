"""Detection of a corpus's language and genre, which select its encoders."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from dissensus.core.errors import import_extra

# Common in English, and hardly ever words of the other languages that are written in Latin letters.
_ENGLISH_STOP_WORDS = frozenset(
    """about after all and any are be because but by can could did does don't from get got have here
    him his how i'm if it it's its just like more not one or our out people really she should some
    than that the their them there these they this those up very were what when where which who why
    with would you you're your""".split()  # noqa: SIM905
)
_MARKUP = re.compile(r"https?://\S+|[@#]\w+|<\w+>")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_SAMPLE_SIZE = 2000
_MIN_WORDS_PER_TEXT = 8
_MIN_LANGUAGE_SHARE = 0.7
# The identifier assigns many informal texts to a dialect or a close relative of their language.
_LANGUAGE_ALIASES = {"ary": "ar", "arz": "ar", "ms": "id", "pcm": "en", "wuu": "zh", "yue": "zh"}
# A mention, a hashtag, the placeholder of an anonymized mention, or an emoji.
_SOCIAL_MEDIA_MARKER = re.compile(
    r"(?<![\w/&])[@#][^\W\d]|<user>|[\u2600-\u27bf\U0001f300-\U0001faff]", re.IGNORECASE
)
_MIN_SOCIAL_MEDIA_SHARE = 0.15


def _sample_texts(texts: Sequence[str]) -> list[str]:
    """Return the first 500 characters of about 2,000 texts, independently of their order."""
    return sorted(text[:500] for text in texts)[:: max(1, len(texts) // _SAMPLE_SIZE)]


def is_english(texts: Sequence[str]) -> bool:
    """Test whether nearly all texts are English, by their ASCII letters and stop words.

    Args:
        texts: A corpus's texts, of which about 2,000 are sampled.

    Returns:
        False if the evidence is weak, since a multilingual encoder also handles English.

    Example:
        >>> is_english(["What was that about?"]), is_english(["Worum ging es da?"])
        (True, False)
    """
    sample = _sample_texts(texts)
    words_by_text = [
        _WORD.findall(_MARKUP.sub(" ", text).lower().replace("’", "'")) for text in sample
    ]
    words = [word for text in words_by_text for word in text]
    letters = "".join(words)
    if not words or sum(map(str.isascii, letters)) < 0.97 * len(letters):
        return False
    lacks_stop_words = [
        _ENGLISH_STOP_WORDS.isdisjoint(text)
        for text in words_by_text
        if len(text) >= _MIN_WORDS_PER_TEXT
    ]
    stop_word_share = sum(word in _ENGLISH_STOP_WORDS for word in words) / len(words)
    return stop_word_share >= 0.08 and sum(lacks_stop_words) <= 0.3 * len(lacks_stop_words)


@cache
def _load_language_identifier() -> Any:
    """Load a private instance, since the calling program may restrict the library's shared one."""
    langid = import_extra("py3langid.langid", extra="torch", purpose="--preset best")
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)


def identify_language(texts: Sequence[str]) -> str | None:
    """Return the ISO 639 code of the language of at least 70% of the characters, if there is one.

    Texts are weighted by length, since short ones are often misidentified.
    """
    character_counts = Counter[str]()
    for text in _sample_texts(texts):
        content = " ".join(_MARKUP.sub(" ", text).split())
        if _WORD.search(content):
            language, _ = _load_language_identifier().classify(content)
            character_counts[_LANGUAGE_ALIASES.get(language, language)] += len(content)
    min_count = _MIN_LANGUAGE_SHARE * character_counts.total()
    return next((code for code, count in character_counts.items() if count >= min_count), None)


def is_social_media(texts: Sequence[str]) -> bool:
    """Test whether over 15% of the texts have a mention, a hashtag or an emoji."""
    sample = _sample_texts(texts)
    marked_count = sum(bool(_SOCIAL_MEDIA_MARKER.search(text)) for text in sample)
    return marked_count > _MIN_SOCIAL_MEDIA_SHARE * len(sample)
