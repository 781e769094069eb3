"""An `Encoder` with no transformer: two look-up tables, indexed by token id.

A `TokenProjection` is linear in a token's state. When that state is a row of a fixed embedding
table, the projection is computed once for the whole vocabulary.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.core.parallel import map_in_threads, split_into_slices
from dissensus.encoders.protocol import EncodedTexts, TokenProjection, TokenStates
from dissensus.encoders.quantization import QuantizedRows, quantize_rows
from dissensus.encoders.settings import MAX_TEXT_TOKENS
from dissensus.encoders.tokens import TextInput, TextTokenizer, TokenBatch

TABLES_FILE = "tables.safetensors"
_MAX_COMPONENTS = 256
_ROWS_PER_CHUNK = 16_384
_TEXTS_PER_TASK = 2048
_TEXTS_PER_PADDED_BATCH = 32


def _compute_maxima(table: NDArray[np.uint8], ids: Ints, offsets: Ints) -> NDArray[np.uint8]:
    """Return the column-wise maximum of `table[ids]` over each text's tokens.

    `np.maximum.reduceat` is not vectorized across columns, so texts of similar length are padded,
    by repeating their last token, and reduced together.
    """
    lengths = np.diff(offsets)
    order, maxima = np.argsort(lengths), np.empty((len(lengths), table.shape[1]), np.uint8)
    for batch in split_into_slices(len(order), _TEXTS_PER_PADDED_BATCH):
        rows = order[batch]
        positions = np.minimum(np.arange(lengths[rows[-1]])[:, None], lengths[rows] - 1)
        maxima[rows] = table.take(ids[offsets[rows] + positions], axis=0).max(axis=0)
    return maxima


@dataclass(frozen=True, eq=False, repr=False)
class StaticEncoder:
    """Its features are the mean of a text's embeddings, and then any projection's maxima.

    It has only layer 0, reads single texts, and clips the maxima below at 0.

    Attributes:
        tokenizer_json: The content of `tokenizer.json`.
        embeddings: `(vocabulary, hidden_size)`.
        projections: `(vocabulary, units)`, in units of each column's `projection_scales`.
    """

    tokenizer_json: bytes
    embeddings: QuantizedRows
    projections: NDArray[np.uint8]
    projection_scales: Floats

    @classmethod
    def from_embeddings(cls, embeddings: Floats, tokenizer_json: bytes) -> StaticEncoder:
        """Normalize and center the rows, and keep 256 principal components of mean variance 1."""
        embeddings = embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-12)
        embeddings -= embeddings.mean(axis=0)
        variances, axes = np.linalg.eigh(embeddings.T @ embeddings / len(embeddings))
        variances, axes = variances[-_MAX_COMPONENTS:], axes[:, -_MAX_COMPONENTS:]
        rows = quantize_rows(embeddings @ (axes / np.sqrt(variances.mean())))
        return cls(tokenizer_json, rows, np.empty((len(embeddings), 0), np.uint8), np.empty(0))

    @classmethod
    def read(cls, directory: Path) -> StaticEncoder:
        """Load the files that `write_files` saved in `directory`."""
        tables = safetensors.numpy.load_file(directory / TABLES_FILE)
        return cls(
            (directory / "tokenizer.json").read_bytes(),
            QuantizedRows(tables["embeddings"], tables["embedding_scales"]),
            tables["projections"],
            tables["projection_scales"],
        )

    def write_files(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / TABLES_FILE).write_bytes(self.graph)
        (directory / "tokenizer.json").write_bytes(self.tokenizer_json)

    @property
    def graph(self) -> bytes:
        """The serialized tables."""
        return safetensors.numpy.save(
            {
                "embeddings": self.embeddings.values,
                "embedding_scales": self.embeddings.scales,
                "projections": self.projections,
                "projection_scales": self.projection_scales,
            }
        )

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.graph + self.tokenizer_json).hexdigest()

    @cached_property
    def tokenizer(self) -> TextTokenizer:
        return TextTokenizer(self.tokenizer_json)

    @property
    def width(self) -> int:
        return self.hidden_size + len(self.projection_scales)

    @property
    def max_tokens(self) -> int:
        return MAX_TEXT_TOKENS

    @property
    def layer_count(self) -> int:
        return 0

    @property
    def hidden_size(self) -> int:
        return int(self.embeddings.values.shape[1])

    @property
    def pooled_count(self) -> int:
        return 1

    @property
    def is_batched(self) -> bool:
        return False

    def tokenize_texts(self, texts: Sequence[TextInput]) -> TokenBatch:
        """Return the row indices in `embeddings` of the tokens of `texts`."""
        strings = [text if isinstance(text, str) else " ".join(text) for text in texts]
        return self.tokenizer.tokenize_batch(strings, MAX_TEXT_TOKENS)

    def compute_features(self, tokens: TokenBatch) -> Floats:
        """Return the features of tokenized texts, `(texts, width)`."""
        features = np.empty((len(tokens.truncated), self.width), np.float32)
        means, maxima = np.hsplit(features, [self.hidden_size])

        def fill_rows(rows: slice) -> None:
            offsets = tokens.offsets[rows.start : rows.stop + 1]
            ids, lengths = tokens.ids[offsets[0] : offsets[-1]], np.diff(offsets)
            offsets = offsets - offsets[0]
            # Only the rows that occur are converted to float32.
            distinct_ids, columns = np.unique(ids, return_inverse=True)
            weights = self.embeddings.scales[ids] / np.repeat(lengths.astype(np.float32), lengths)
            pooling = sparse.csr_array((weights, columns, offsets))
            means[rows] = pooling @ self.embeddings.values[distinct_ids].astype(np.float32)
            maxima[rows] = _compute_maxima(self.projections, ids, offsets) * self.projection_scales

        list(map_in_threads(fill_rows, split_into_slices(len(features), _TEXTS_PER_TASK)))
        return features

    def encode(self, texts: Sequence[TextInput], description: str = "Encoding") -> EncodedTexts:
        tokens = self.tokenize_texts(texts)
        return EncodedTexts(self.compute_features(tokens), tokens.truncated)

    def encode_tokens(self, texts: Sequence[TextInput], layers: Sequence[int]) -> TokenStates:
        tokens, (values, scales) = self.tokenize_texts(texts), self.embeddings
        states = np.tile(values[tokens.ids] * scales[tokens.ids, None], len(layers))
        return TokenStates(self.compute_features(tokens), tokens.truncated, states, tokens.offsets)

    def select_outputs(
        self,
        pooled_layers: Sequence[int],
        *projections: TokenProjection,
        window_length: int | None = None,
    ) -> StaticEncoder:
        if list(pooled_layers) != [0]:
            raise ValueError(f"Expected pooled_layers of [0], got {list(pooled_layers)}.")
        values, scales = self.embeddings
        table = np.empty((len(values), sum(len(p.bias) for p in projections)), np.float32)
        if projections:
            weights = np.hstack([projection.weights for projection in projections])
            for rows in split_into_slices(len(table), _ROWS_PER_CHUNK):
                table[rows] = (values[rows] * scales[rows, None]) @ weights
            table += np.hstack([projection.bias for projection in projections])
        column_scales = table.max(axis=0).clip(1e-12) / 255
        table /= column_scales
        levels = table.clip(0, out=table).round(out=table).astype(np.uint8)
        return replace(self, projections=levels, projection_scales=column_scales)
