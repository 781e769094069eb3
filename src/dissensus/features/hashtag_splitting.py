"""Splitting hashtags into words."""

import re
from itertools import pairwise

_HASHTAG = re.compile(r"#(?<![\w&/]#)(\w+)")  # A literal first character is fast to search for.
_ASCII_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def _split_hashtag(tag: re.Match[str]) -> str:
    if tag[1].isascii():  # The same result, without a Python loop over characters.
        return _ASCII_CASE_CHANGE.sub(" ", tag[1]).replace("_", " ")
    spaced = (f" {b}" if a.islower() and b.isupper() else b for a, b in pairwise(f"#{tag[1]}"))
    return "".join(spaced).replace("_", " ")


def split_hashtags(text: str) -> str:
    """Replace each hashtag with its words, split at underscores and lower-to-upper case changes.

    Args:
        text: Any text.

    Returns:
        The text without the hashtags' `#` signs.

    Example:
        >>> split_hashtags("#NoDeal or #no_deal")
        'No Deal or no deal'
    """
    return _HASHTAG.sub(_split_hashtag, text) if "#" in text else text
