"""Splitting texts into windows of tokens, and pooling the windows' features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.encoders.tokens import TextInput, TextTokenizer
from dissensus.encoders.word_lookup import compute_offsets


class Windows(NamedTuple):
    """The concatenated windows of consecutive texts. Each is one input of a network.

    Attributes:
        ids: Token ids.
        segments: The segment of each token.
        offsets: Window `i` has the tokens `offsets[i]:offsets[i + 1]`.
        text_offsets: Text `i` has the windows `text_offsets[i]:text_offsets[i + 1]`.
        truncated: Whether the end of each text was dropped.
    """

    ids: Ints
    segments: Ints
    offsets: Ints
    text_offsets: Ints
    truncated: Bools


def _tokenize_unsplit(
    tokenizer: TextTokenizer, texts: Sequence[TextInput], max_text_tokens: int, has_pairs: bool
) -> Windows:
    """Return one window per text, of any length."""
    text_offsets = np.arange(len(texts) + 1)
    if not (has_pairs or tokenizer.has_text_segments):
        strings = list(map(str, texts))
        ids, offsets, truncated = tokenizer.tokenize_batch(strings, max_text_tokens)
        return Windows(
            ids.astype(np.int64), np.zeros(len(ids), np.int64), offsets, text_offsets, truncated
        )
    id_arrays, segment_arrays, flags = zip(
        *tokenizer.tokenize_texts(texts, max_text_tokens), strict=True
    )
    offsets = compute_offsets(np.array(list(map(len, id_arrays))))
    return Windows(
        np.hstack(id_arrays), np.hstack(segment_arrays), offsets, text_offsets, np.array(flags)
    )


def tokenize_windows(
    tokenizer: TextTokenizer, texts: Sequence[TextInput], max_text_tokens: int, window_length: int
) -> Windows:
    """Tokenize `texts`, and split each single text into the fewest windows that cover it.

    A text's windows have equal lengths, to within one token, and each has its own special tokens.

    Args:
        tokenizer: The encoder's tokenizer.
        texts: At least one input. A pair is one window, of at most `tokenizer.max_tokens`.
        max_text_tokens: The truncation length of single texts.
        window_length: The most tokens in a window of a single text.
    """
    is_pair = np.array([not isinstance(text, str) for text in texts])
    unsplit = _tokenize_unsplit(tokenizer, texts, max_text_tokens, bool(is_pair.any()))
    text_lengths = np.diff(unsplit.offsets)
    is_split = (text_lengths > window_length) & ~is_pair
    if not is_split.any():
        return unsplit
    special_count = tokenizer.prefix_length + tokenizer.suffix_length
    body_lengths = text_lengths - special_count
    counts = np.where(is_split, -(-body_lengths // (window_length - special_count)), 1)
    text_offsets = compute_offsets(counts)

    # These arrays have an element per window.
    rows = np.repeat(np.arange(len(texts)), counts)
    indices = np.arange(len(rows)) - text_offsets[rows]
    quotients, remainders = np.divmod(body_lengths[rows], counts[rows])
    sizes = quotients + (indices < remainders)
    body_starts = indices * quotients + np.minimum(indices, remainders)
    offsets = compute_offsets(sizes + special_count)

    # These have an element per token. The suffix is copied from the end of the text.
    windows = np.repeat(np.arange(len(rows)), sizes + special_count)
    positions = np.arange(len(windows)) - offsets[windows]
    shifts = np.select(
        [positions < tokenizer.prefix_length, positions < tokenizer.prefix_length + sizes[windows]],
        [0, body_starts[windows]],
        (body_lengths[rows] - sizes)[windows],
    )
    sources = unsplit.offsets[rows][windows] + positions + shifts
    ids, segments = unsplit.ids[sources], unsplit.segments[sources]
    return Windows(ids, segments, offsets, text_offsets, unsplit.truncated)


def pool_windows(windows: Windows, features: Floats, maximum_count: int) -> Floats:
    """Combine the windows' means, and their last `maximum_count` maxima, into a row per text."""
    if len(features) == len(windows.truncated):
        return features
    pooled, token_counts = features[windows.text_offsets[:-1]], np.diff(windows.offsets)
    for text in np.flatnonzero(np.diff(windows.text_offsets) > 1):
        rows = slice(*windows.text_offsets[text : text + 2])
        means, maxima = np.hsplit(features[rows], [features.shape[1] - maximum_count])
        pooled[text] = np.hstack([np.average(means, 0, token_counts[rows]), maxima.max(axis=0)])
    return pooled
