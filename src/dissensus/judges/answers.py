"""From a chat completion's choice to a class, and to shares if it has logprobs."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from dissensus.corpus import normalize_class_name

# An optional reasoning block, then a bare answer or the JSON object that the prompt asks for.
_ANSWER = re.compile(
    r"""(?s)(?:.*</think>)?\s*(?:```(?:json)?\s*)?(?:\{\s*"label"\s*:\s*)?["'*]*(?P<answer>.*?)"""
    r"""[\s"'*.`}]*"""
)
_OPENING, _CLOSING = " \n\t\"'*:", " \n\t\"'*.`}"
# Logprobs are used only if they assign this much probability to the classes, and leave at most
# this fraction of it on prefixes that several classes share.
_MIN_CLASS_PROBABILITY = 0.5
_MAX_AMBIGUOUS_FRACTION = 0.05


class Answer(NamedTuple):
    """One sampled answer. It holds no text, so it can be cached.

    Attributes:
        class_index: The class that was answered, or None.
        missing_reason: Why `class_index` is None.
        shares: Each class's probability, if the choice's logprobs determine it.
    """

    class_index: int | None
    missing_reason: str | None = None
    shares: list[float] | None = None


def _normalize_answer(text: str) -> str:
    return normalize_class_name(text.lstrip(_OPENING).rstrip(_CLOSING))


def parse_choice(choice: dict[str, Any], classes: Sequence[str]) -> Answer:
    """Parse one of a chat completion's `choices`.

    Example:
        >>> parse_choice({"message": {"content": '{"label": "Yes"}'}}, ["no", "yes"]).class_index
        1
        >>> parse_choice({"message": {"content": "Yes and no"}}, ["no", "yes"]).missing_reason
        'outside the classes'
    """
    message, finish_reason = choice["message"], choice.get("finish_reason")
    if message.get("refusal") or finish_reason == "content_filter":
        return Answer(None, "refused")
    content, keys = str(message.get("content") or ""), list(map(_normalize_answer, classes))
    match = _ANSWER.fullmatch(content)
    assert match is not None  # Every part of the pattern can be empty.
    key = _normalize_answer(match["answer"])
    # Unless something follows the answer, the token limit can have truncated it.
    if finish_reason == "length" and (key not in keys or match.end("answer") == len(content)):
        return Answer(None, "over --max-tokens")
    if key not in keys:
        return Answer(None, "outside the classes" if content.strip() else "empty answer")
    tokens = (choice.get("logprobs") or {}).get("content") or []
    return Answer(keys.index(key), None, _compute_shares(tokens, match["answer"], keys))


def _compute_shares(
    tokens: list[dict[str, Any]], answer: str, keys: list[str]
) -> list[float] | None:
    """Follow the answer's tokens until they identify a class, crediting each alternative token.

    An alternative's probability goes to the one class that it can be the start of.
    """
    text = "".join(token["token"] for token in tokens)
    if (start := text.rfind(answer)) < 0:
        return None
    totals, ambiguous, path_probability, end = [0.0] * len(keys), 0.0, 1.0, 0
    for token in tokens:
        prefix, end = text[start:end], end + len(token["token"])
        if end <= start:
            continue
        if not token.get("top_logprobs"):
            return None
        # Different tokens can have one spelling, and the sampled one may be absent from the top.
        others = [top for top in token["top_logprobs"] if top["token"] != token["token"]]
        for other in others:
            indices = _match_classes(prefix + other["token"], keys)
            probability = path_probability * math.exp(other["logprob"])
            if len(indices) == 1:
                totals[indices[0]] += probability
            elif indices:
                ambiguous += probability
        path_probability *= math.exp(token["logprob"])
        if len(_match_classes(prefix + token["token"], keys)) == 1:
            break
    totals[keys.index(_normalize_answer(answer))] += path_probability
    total = sum(totals)
    if total < _MIN_CLASS_PROBABILITY or ambiguous > _MAX_AMBIGUOUS_FRACTION * total:
        return None
    return [value / total for value in totals]


def _match_classes(prefix: str, keys: list[str]) -> list[int]:
    """Return the indices of the classes that an answer which starts with `prefix` can be."""
    is_complete, key = prefix.rstrip(" .").endswith(tuple("\"'*}\n")), _normalize_answer(prefix)
    return [
        index
        for index, name in enumerate(keys)
        if key and (name == key if is_complete else name.startswith(key))
    ]
