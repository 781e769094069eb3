"""Obtaining one item's shares from an endpoint, through a cache of every answer."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import diskcache
import numpy as np

from dissensus.judges.answers import Answer, parse_choice
from dissensus.judges.endpoint import ChatEndpoint, ItemRejectedError
from dissensus.judges.prompts import Messages, build_response_schema


class ItemLabel(NamedTuple):
    """An item's shares and their source, `logprobs` or `samples`, or why it has none."""

    shares: list[float] | None = None
    source: str | None = None
    missing_reason: str | None = None


@dataclass(frozen=True, eq=False)
class AnswerSampler:
    """Samples an item's answers until they determine its shares.

    Attributes:
        cache: The answers for each key. It holds no text and no API key.
        settings: What determines an answer besides the messages.
        sample_count: The number of answers to sample if the first has no usable logprobs.
    """

    endpoint: ChatEndpoint
    cache: diskcache.Cache
    settings: Sequence[object]
    classes: Sequence[str]
    sample_count: int

    def compute_key(self, messages: Messages) -> str:
        return hashlib.sha256(json.dumps([*self.settings, messages]).encode()).hexdigest()

    def _load_answers(self, key: str) -> list[Answer]:
        return [Answer(*values) for values in json.loads(self.cache.get(key, "[]"))]

    def _count_needed_answers(self, answers: list[Answer]) -> int:
        # After a first answer that is no class, more samples would mostly pay for more refusals.
        if answers and (answers[0].shares or answers[0].missing_reason):
            return 0
        return max(self.sample_count - len(answers), 0)

    def is_complete(self, key: str) -> bool:
        """Return whether the item needs no further request."""
        return not self._count_needed_answers(self._load_answers(key))

    def request_missing_answers(self, key: str, messages: Messages) -> None:
        """Request the answers that the cache lacks, and store each response as it arrives."""
        answers, schema = self._load_answers(key), build_response_schema(self.classes)
        while needed_count := self._count_needed_answers(answers):
            use_logprobs = not answers and self.endpoint.dialect.top_logprobs > 0
            count = 1 if use_logprobs else needed_count
            try:
                choices = self.endpoint.request_choices(messages, schema, count, use_logprobs)
                answers += [parse_choice(choice, self.classes) for choice in choices]
                if use_logprobs and not (answers[0].missing_reason or choices[0].get("logprobs")):
                    self.endpoint.disable_logprobs()
            except ItemRejectedError as error:
                answers += [Answer(None, str(error))] * count
            self.cache[key] = json.dumps(answers)

    def load_label(self, key: str) -> ItemLabel:
        """Summarize the cached answers of a complete item."""
        answers = self._load_answers(key)[: self.sample_count]
        if answers[0].shares:
            return ItemLabel(answers[0].shares, "logprobs")
        indices = [answer.class_index for answer in answers if answer.class_index is not None]
        if 2 * len(indices) < len(answers):
            reasons = Counter(filter(None, (answer.missing_reason for answer in answers)))
            return ItemLabel(missing_reason=reasons.most_common(1)[0][0])
        counts = np.bincount(indices, minlength=len(self.classes))
        return ItemLabel((counts / len(indices)).tolist(), "samples")
