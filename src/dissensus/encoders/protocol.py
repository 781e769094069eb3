"""The interface through which models use an encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.encoders.tokens import TextInput


class EncodedTexts(NamedTuple):
    """A row of `features` per text, and whether the text was `truncated` at the length limit."""

    features: Floats
    truncated: Bools


class TokenStates(NamedTuple):
    """The fields of `EncodedTexts`, and the hidden states of every token.

    Attributes:
        states: `(total tokens, layers * hidden_size)`, special tokens included.
        offsets: Text `i` has the rows `offsets[i]:offsets[i + 1]` of `states`.
    """

    features: Floats
    truncated: Bools
    states: Floats
    offsets: Ints


class TokenProjection(NamedTuple):
    """Features defined as the maximum over tokens of `states[layer] @ weights + bias`."""

    layer: int
    weights: Floats
    bias: Floats


class Encoder(Protocol):
    """A network and its tokenizer. A text's result does not depend on the rest of its batch.

    On a GPU, that holds to within the rounding error of half precision.

    Layer 0 is the output of the embeddings, and layer k the output of transformer block k.
    """

    @property
    def graph(self) -> bytes:
        """The serialized ONNX model."""

    @property
    def tokenizer_json(self) -> bytes:
        """The content of `tokenizer.json`."""

    @property
    def digest(self) -> str:
        """A cache key, equal only for encoders that compute equal features."""

    @property
    def width(self) -> int:
        """The number of features per text."""

    @property
    def max_tokens(self) -> int:
        """The most tokens in one run of the network, and so in a text pair."""

    @property
    def layer_count(self) -> int:
        """The number of transformer blocks, or 0 if the graph exposes no token states."""

    @property
    def hidden_size(self) -> int:
        """The size of a token's state in one layer, or 0 if the graph exposes none."""

    @property
    def pooled_count(self) -> int:
        """The number of equally long pooled vectors that the features start with."""

    @property
    def is_batched(self) -> bool:
        """Whether it runs on a GPU, which is efficient only with thousands of texts per call."""

    def encode(self, texts: Sequence[TextInput], description: str = "Encoding") -> EncodedTexts:
        """Compute the features of `texts`, with a progress bar labelled `description`."""

    def encode_tokens(self, texts: Sequence[TextInput], layers: Sequence[int]) -> TokenStates:
        """Compute the features of `texts` and their token states in `layers`, in one pass."""

    def select_outputs(
        self,
        pooled_layers: Sequence[int],
        *projections: TokenProjection,
        window_length: int | None = None,
    ) -> Encoder:
        """Derive a CPU encoder with other features, and without the blocks that they do not use.

        Args:
            pooled_layers: The layers whose means over tokens are the first features.
            projections: Define the remaining features.
            window_length: Tokens per window of a long text. By default, unchanged.
        """

    def write_files(self, directory: Path) -> None:
        """Save `graph` and `tokenizer_json` in `directory`."""
