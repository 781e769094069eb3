"""Running an encoder once over the training texts, and keeping its token states in int8."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.progress import track_progress
from dissensus.encoders.protocol import EncodedTexts, Encoder
from dissensus.encoders.quantization import QuantizedRows, quantize_rows
from dissensus.encoders.static import StaticEncoder
from dissensus.encoders.tokens import TextInput
from dissensus.models.members.inputs import split_by_total
from dissensus.models.members.token_network import TokenVectors

_CHARACTERS_PER_CHUNK = 1 << 16


class LayerStates(NamedTuple):
    """The token states of one layer, as `vectors = (states - mean) / std`."""

    layer: int
    vectors: TokenVectors
    mean: Floats
    std: Floats


def _collect_static_states(
    encoder: StaticEncoder, texts: Sequence[TextInput]
) -> tuple[EncodedTexts, dict[int, LayerStates]]:
    """The vectors refer to the rows of the embedding table, which is standardized already."""
    tokens, zeros = encoder.tokenize_texts(texts), np.zeros(encoder.hidden_size)
    starts, lengths = tokens.offsets[:-1], np.diff(tokens.offsets)
    vectors = TokenVectors(encoder.embeddings, tokens.ids, starts, lengths)
    encoded = EncodedTexts(encoder.compute_features(tokens), tokens.truncated)
    return encoded, {0: LayerStates(0, vectors, zeros, zeros + 1)}


def collect_token_states(
    encoder: Encoder, texts: Sequence[TextInput], layers: Sequence[int]
) -> tuple[EncodedTexts, dict[int, LayerStates]]:
    """Return `encoder.encode(texts)`, and the states of each of `layers`.

    Each distinct text is run once. The mean and std are those of the first chunk, a random sample.
    """
    if isinstance(encoder, StaticEncoder):
        return _collect_static_states(encoder, texts)
    distinct = list(dict.fromkeys(texts))
    distinct = [distinct[index] for index in np.random.default_rng(0).permutation(len(distinct))]
    features = np.empty((len(distinct), encoder.width), np.float32)
    truncated, lengths = np.empty(len(distinct), bool), np.empty(len(distinct), np.int64)
    # A bytearray grows in place, where concatenating chunks would double the peak memory.
    buffers = [(bytearray(), bytearray()) for _ in layers]
    sizes = np.array([len("".join(text)) + 8 for text in distinct])  # 8 for special tokens.
    with track_progress("Encoding", len(distinct)) as advance:
        for rows in split_by_total(sizes, _CHARACTERS_PER_CHUNK):
            chunk = encoder.encode_tokens(distinct[rows], layers)
            features[rows], truncated[rows] = chunk.features, chunk.truncated
            lengths[rows] = np.diff(chunk.offsets)
            states = chunk.states.reshape(len(chunk.states), len(layers), -1)
            if rows.start == 0:
                mean, std = states.mean(axis=0), states.std(axis=0)
                std = np.maximum(std, 0.05 * std.mean() + 1e-6)  # Some units are nearly constant.
            states -= mean
            states /= std
            for index, (value_buffer, scale_buffer) in enumerate(buffers):
                values, scales = quantize_rows(states[:, index])
                value_buffer += values.tobytes()
                scale_buffer += scales.tobytes()
            advance(len(chunk.features))

    text_to_row = {text: row for row, text in enumerate(distinct)}
    inverse = np.array([text_to_row[text] for text in texts])
    starts, row_indices = np.cumsum(lengths) - lengths, np.arange(lengths.sum(), dtype=np.int32)
    results = {}
    for index, (value_buffer, scale_buffer) in enumerate(buffers):
        values = np.frombuffer(value_buffer, np.int8).reshape(len(row_indices), -1)
        quantized = QuantizedRows(values, np.frombuffer(scale_buffer, np.float32))
        vectors = TokenVectors(quantized, row_indices, starts[inverse], lengths[inverse])
        results[layers[index]] = LayerStates(layers[index], vectors, mean[index], std[index])
    return EncodedTexts(features[inverse], truncated[inverse]), results
