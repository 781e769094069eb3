"""Estimates of how long the search's steps take. The constants are for a laptop core."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from dissensus.core.cores import count_usable_cores
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.settings import DEFAULT_MAX_TOKENS, MAX_TEXT_TOKENS
from dissensus.encoders.tokens import TextInput
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.token_network import MAX_NETWORKS, choose_epoch_count
from dissensus.models.panel.pool import EncoderCandidate

# PyTorch's exporter traces and quantizes a network. A standard BERT is only quantized.
_EXPORT_STARTUP_SECONDS, _EXPORT_SECONDS_PER_MEGABYTE = 10.0, 0.08
_QUANTIZATION_SECONDS_PER_MEGABYTE = 0.008
_CHARACTERS_PER_TOKEN = 4
_TIMING_TEXTS_PER_CORE, _GPU_TIMING_TEXTS = 12, 1024
_TOKEN_HEAD_SECONDS_PER_BYTE, _TOKEN_HEAD_SECONDS_PER_SCORE = 4e-9, 2e-6


class TextCost(NamedTuple):
    """An encoder's time for some texts, and their token count, or 1 if it has no token states."""

    seconds: float
    token_count: int


def _count_characters(text: TextInput) -> int:
    """Count about as many characters as an encoder reads, with its special tokens."""
    max_tokens = MAX_TEXT_TOKENS if isinstance(text, str) else DEFAULT_MAX_TOKENS
    return min(len("".join(text)) + 8, _CHARACTERS_PER_TOKEN * max_tokens)


def measure_text_cost(encoder: Encoder, texts: Sequence[TextInput]) -> TextCost:
    """Extrapolate from a sample stratified by length. Duplicates count as free."""
    distinct = sorted(set(texts), key=lambda text: (len("".join(text)), text))
    size = _TIMING_TEXTS_PER_CORE * count_usable_cores()
    stride = max(1, len(distinct) // (_GPU_TIMING_TEXTS if encoder.is_batched else size))
    sample = distinct[stride // 2 :: stride]
    encoder.encode(sample if encoder.is_batched else sample[:1])  # The first call initializes.
    start_time, token_count = time.monotonic(), 0
    if encoder.hidden_size:
        token_count = len(encoder.encode_tokens(sample, [0]).states)
    else:
        encoder.encode(sample)
    # By characters, since the sample misses rare long texts.
    factor = sum(map(_count_characters, distinct)) / sum(map(_count_characters, sample))
    return TextCost((time.monotonic() - start_time) * factor, int(token_count * factor) or 1)


def estimate_export_seconds(candidate: EncoderCandidate) -> float:
    """Estimate the time to convert and load `candidate`, without downloading anything."""
    megabytes = candidate.measure_megabytes()
    if candidate.is_exported() or not candidate.needs_exporter():
        return _QUANTIZATION_SECONDS_PER_MEGABYTE * megabytes
    return _EXPORT_STARTUP_SECONDS + _EXPORT_SECONDS_PER_MEGABYTE * megabytes


def estimate_linear_head_seconds(targets: TrainingTargets, width: int) -> float:
    """Estimate the time of `fit_linear_head` on `width` dense features."""
    item_count = len(targets.folds)
    rank, output_count = min(item_count, width), targets.fold_count * targets.score_count
    return 2e-10 * rank**3 + item_count * rank * (4e-11 * width + 2e-9 * output_count)


def estimate_token_head_seconds(targets: TrainingTargets, state_bytes: int) -> float:
    """Estimate the time of `fit_token_head` on int8 states of this size."""
    item_count = len(targets.folds)
    epoch_seconds = _TOKEN_HEAD_SECONDS_PER_BYTE * state_bytes
    epoch_seconds += _TOKEN_HEAD_SECONDS_PER_SCORE * item_count * targets.score_count
    round_count = math.ceil(MAX_NETWORKS / count_usable_cores())
    return epoch_seconds * choose_epoch_count(item_count) * round_count
