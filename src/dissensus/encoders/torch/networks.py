"""The default method's networks. Each returns one row of features per text.

The attribute names `backbone` and `head` are stored in saved graphs: see `weight_map`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dissensus.encoders.settings import choose_pooled_layers
from dissensus.encoders.tokens import TextTokenizer
from dissensus.encoders.torch.backbone import Backbone, average_tokens, build_backbone

# Scales the zero-initialized head's effective learning rate, relative to the pretrained layers'.
_HEAD_GAIN = 2.0


class PooledLayers(nn.Module):
    """The means over tokens of the layers of `choose_pooled_layers`."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.pool_states(self.backbone(ids, segments, mask).hidden_states, mask)

    def pool_states(self, states: Sequence[Tensor], mask: Tensor | None) -> Tensor:
        layers = choose_pooled_layers(len(states) - 1)
        return torch.cat([average_tokens(states[layer], mask) for layer in layers], dim=1)


class CausalPooledLayers(PooledLayers):
    """Appends the last token's final state, the only one that depends on the whole text."""

    def pool_states(self, states: Sequence[Tensor], mask: Tensor | None) -> Tensor:
        if mask is None:
            last_states = states[-1][:, -1]
        else:  # The padding is on the right.
            last_states = states[-1][torch.arange(len(mask)), mask.long().sum(dim=1) - 1]
        return torch.cat([super().pool_states(states, mask), last_states], dim=1)


class PairClassifier(nn.Module):
    """A published classifier's logits, followed by the input of its last linear layer."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor | None = None) -> Tensor:
        layer_inputs: list[Tensor] = []
        last_layer = [module for module in self.modules() if isinstance(module, nn.Linear)][-1]
        with last_layer.register_forward_pre_hook(lambda _, args: layer_inputs.append(args[0])):
            logits = self.backbone(ids, segments, mask).logits
        return torch.cat([logits, layer_inputs[-1]], dim=1)


class Scorer(nn.Module):
    """A linear head on the normalized mean of the last layer. Its initial scores are zero."""

    def __init__(self, backbone: Backbone, score_count: int) -> None:
        super().__init__()
        self.backbone, self.dropout = backbone, nn.Dropout(0.1)
        self.norm = nn.LayerNorm(backbone.hidden_size, elementwise_affine=False)
        self.head = nn.Linear(backbone.hidden_size, score_count)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor | None = None) -> Tensor:
        pooled = average_tokens(self.backbone(ids, segments, mask).last_hidden_state, mask)
        scores: Tensor = self.head(self.dropout(self.norm(pooled)))
        return scores * _HEAD_GAIN


type Network = PooledLayers | PairClassifier | Scorer

# These tags are part of the model format.
_NETWORK_TAGS = {
    PooledLayers: "PooledLayers",
    CausalPooledLayers: "CausalPooledLayers",
    PairClassifier: "Verdicts",
    Scorer: "Scorer",
}


def describe_architecture(network: Network) -> dict[str, Any]:
    """Return the JSON from which `build_network` builds the same architecture."""
    return {
        "network": _NETWORK_TAGS[type(network)],
        "config": network.backbone.get_config(),
        "scores": network.head.out_features if isinstance(network, Scorer) else 0,
    }


def build_network(architecture_config: dict[str, Any], tokenizer: TextTokenizer) -> Network:
    """Build the network that `describe_architecture` described, with random weights."""
    tag = architecture_config["network"]
    is_classifier = tag == _NETWORK_TAGS[PairClassifier]
    backbone = build_backbone(architecture_config["config"], tokenizer, is_classifier)
    if tag == _NETWORK_TAGS[Scorer]:
        return Scorer(backbone, architecture_config["scores"])
    if tag == _NETWORK_TAGS[CausalPooledLayers]:
        return CausalPooledLayers(backbone)
    return PairClassifier(backbone) if is_classifier else PooledLayers(backbone)
