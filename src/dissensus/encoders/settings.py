"""Settings stored as JSON in an ONNX graph's metadata. The keys are part of the model format."""

from typing import TypedDict

from dissensus.encoders.tokens import MAX_CHARACTERS_PER_TOKEN

SETTINGS_KEY = "dissensus.settings"
DEFAULT_MAX_TOKENS = 256
MAX_TEXT_TOKENS = 16_384
# A caller may slice texts to this length: no encoder reads as far, so each reports the truncation.
MAX_TEXT_CHARACTERS = MAX_TEXT_TOKENS * MAX_CHARACTERS_PER_TOKEN + 1


class GraphSettings(TypedDict, total=False):
    """Format 1 graphs have no settings.

    Attributes:
        prompt: A prefix for every text.
        window_length: Tokens per window of a long text. Without it, long texts are truncated.
        max_text_tokens: The most tokens of one text that its windows cover.
        pooled_count: How many equally long pooled vectors the features start with. By default 3.
        maximum_count: How many of the last features are maxima over tokens. The rest are means.
        layer_count: The number of transformer blocks. It and the keys below belong to `bert`.
        hidden_size: The size of a token's state.
        head_count: The number of attention heads.
        epsilon: The epsilon of layer normalization.
        pooled_layers: The layers whose means over tokens are features.
        branch_layers: The input layer of each `Branch`.
        projection_layers: The input layer of each `TokenProjection`.
        projection_layer: In format 2, the input layer of the only projection.
    """

    prompt: str
    window_length: int
    max_text_tokens: int
    pooled_count: int
    maximum_count: int
    layer_count: int
    hidden_size: int
    head_count: int
    epsilon: float
    pooled_layers: list[int]
    branch_layers: list[int]
    projection_layers: list[int]
    projection_layer: int


def list_branch_blocks(settings: GraphSettings) -> list[tuple[int, list[str]]]:
    """Return each branch's input layer, and the prefixes of its blocks' tensors."""
    return [
        (layer, [f"branches.{index}.blocks.{k}" for k in range(layer, settings["layer_count"])])
        for index, layer in enumerate(settings.get("branch_layers", []))
    ]


def get_projection_layers(settings: GraphSettings) -> dict[str, int]:
    """Return the input layer of each projection, by the prefix of its tensors' names."""
    if "projection_layer" in settings:
        return {"projection": settings["projection_layer"]}
    layers = settings.get("projection_layers", [])
    return {f"projections.{index}": layer for index, layer in enumerate(layers)}


def choose_pooled_layers(layer_count: int) -> list[int]:
    """The layers pooled by default: the last, the one at two thirds depth, and the embeddings.

    The last layer is specialized to the encoder's own task. Lower layers keep what it discards.

    >>> choose_pooled_layers(6)
    [6, 4, 0]
    """
    return [layer_count, layer_count * 2 // 3, 0]
