"""The network of `bert_graph` as a PyTorch module, for the GPU runtime and fine-tuning."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoders.bert_graph import Tensors
from dissensus.encoders.settings import GraphSettings, get_projection_layers, list_branch_blocks


def _load_linear(tensors: Tensors, name: str) -> nn.Linear:
    weight = (tensors[f"{name}.weight"] * tensors.get(f"{name}.scale", 1)).T
    linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    state = {"weight": torch.tensor(weight), "bias": torch.tensor(tensors[f"{name}.bias"])}
    linear.load_state_dict({k: v.contiguous() for k, v in state.items()}, assign=True)
    return linear


def _load_norm(tensors: Tensors, name: str, settings: GraphSettings) -> nn.LayerNorm:
    norm = nn.LayerNorm(settings["hidden_size"], settings["epsilon"])
    norm.load_state_dict({k: torch.tensor(tensors[f"{name}.{k}"]) for k in ("weight", "bias")})
    return norm


class _Block(nn.Module):
    """The transformer block `prefix` of `tensors`, which may be quantized or not."""

    def __init__(self, tensors: Tensors, prefix: str, settings: GraphSettings) -> None:
        super().__init__()
        self.head_count, self.dropout = settings["head_count"], nn.Dropout(0.1)
        self.qkv = _load_linear(tensors, f"{prefix}.qkv")
        self.attention_output = _load_linear(tensors, f"{prefix}.attention_output")
        self.attention_norm = _load_norm(tensors, f"{prefix}.attention_norm", settings)
        self.intermediate = _load_linear(tensors, f"{prefix}.intermediate")
        self.output = _load_linear(tensors, f"{prefix}.output")
        self.output_norm = _load_norm(tensors, f"{prefix}.output_norm", settings)

    def forward(self, states: Tensor, attention_mask: Tensor, first_only: bool = False) -> Tensor:
        """With `first_only`, only the first token's output is computed, at a sixth of the cost."""
        if first_only:
            sizes = [states.shape[-1], 2 * states.shape[-1]]
            inputs, states = (states[:, :1], states), states[:, :1]
            weights, biases = self.qkv.weight.split(sizes), self.qkv.bias.split(sizes)
            query, key_value = map(functional.linear, inputs, weights, biases, strict=True)
            parts = query, *key_value.chunk(2, dim=-1)
        else:
            parts = self.qkv(states).chunk(3, dim=-1)
        query, key, value = (p.unflatten(-1, (self.head_count, -1)).transpose(1, 2) for p in parts)
        context = functional.scaled_dot_product_attention(query, key, value, attention_mask)
        attended = self.attention_output(context.transpose(1, 2).flatten(2))
        states = self.attention_norm(self.dropout(attended) + states)
        outputs = self.output(functional.gelu(self.intermediate(states)))
        normalized: Tensor = self.output_norm(self.dropout(outputs) + states)
        return normalized


class BranchNetwork(nn.Module):
    """Runs the blocks `prefixes` of `tensors`, and returns the first token's output."""

    def __init__(self, tensors: Tensors, prefixes: Sequence[str], settings: GraphSettings) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_Block(tensors, prefix, settings) for prefix in prefixes)

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        for block in self.blocks:
            states = block(states, attention_mask, first_only=block is self.blocks[-1])
        return states[:, 0]


class BertNetwork(nn.Module):
    """Has the graph's weights, dequantized, and computes its outputs for a padded batch."""

    word_values: Tensor
    word_scales: Tensor
    positions: Tensor
    segments: Tensor

    def __init__(self, tensors: Tensors, settings: GraphSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("word_values", torch.tensor(tensors["words.weight"]))
        self.register_buffer("word_scales", torch.tensor(tensors["words.scale"]))
        self.register_buffer("positions", torch.tensor(tensors["positions.weight"]))
        self.register_buffer("segments", torch.tensor(tensors["segments.weight"]))
        self.embedding_norm = _load_norm(tensors, "embedding_norm", settings)
        prefixes = (f"blocks.{block}" for block in range(settings["layer_count"]))
        self.blocks = nn.ModuleList(_Block(tensors, prefix, settings) for prefix in prefixes)
        self.branches = nn.ModuleList(
            BranchNetwork(tensors, names, settings) for _, names in list_branch_blocks(settings)
        )
        projection_layers = get_projection_layers(settings)
        self.projection_layers = list(projection_layers.values())
        self.projections = nn.ModuleList(_load_linear(tensors, name) for name in projection_layers)

    def forward(
        self, ids: Tensor, segments: Tensor, mask: Tensor, layers: Sequence[int] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """Return float32 features, and the `(batch, tokens, hidden)` states of each of `layers`."""
        embeddings = functional.embedding(ids, self.word_values) * self.word_scales[ids]
        embeddings += (
            functional.embedding(segments, self.segments)
            if len(self.segments) > 1
            else self.segments
        )
        states = [self.embedding_norm(embeddings + self.positions[: ids.shape[1]])]
        is_token = mask.bool()[..., None]
        attention_mask = is_token.mT[:, None]
        for block in self.blocks:
            states.append(block(states[-1], attention_mask))
        token_counts = is_token.sum(dim=1)
        features = [
            (states[layer] * is_token).sum(dim=1, dtype=torch.float32) / token_counts
            for layer in self.settings["pooled_layers"]
        ]
        for layer, blocks in zip(
            self.settings.get("branch_layers", []), self.branches, strict=True
        ):
            features.append(blocks(states[layer], attention_mask).float())
        for layer, projection in zip(self.projection_layers, self.projections, strict=True):
            projected = projection(states[layer])
            features.append(projected.masked_fill_(~is_token, -torch.inf).amax(dim=1).float())
        return torch.cat(features, dim=1), [states[layer] for layer in layers]
