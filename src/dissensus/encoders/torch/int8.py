"""Module replacements that reduce the error of int8 quantization."""

import torch
from torch import Tensor, nn

_MIN_ROWS_TO_QUANTIZE = 4096


class _Int8Embedding(nn.Module):
    """An int8 embedding table with one scale per row.

    The buffer names `steps` and `scales` are stored in saved graphs: see `weight_map`.
    """

    steps: Tensor
    scales: Tensor

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        weight = embedding.weight.detach()
        magnitudes = torch.maximum(weight.amax(1, keepdim=True), -weight.amin(1, keepdim=True))
        scales = magnitudes.clamp(min=1e-12) / 127
        self.register_buffer("steps", (weight / scales).round_().to(torch.int8))
        self.register_buffer("scales", scales * getattr(embedding, "embed_scale", 1.0))

    def forward(self, ids: Tensor) -> Tensor:
        embed = nn.functional.embedding
        return embed(ids, self.steps).float() * embed(ids, self.scales)


class _RowScaledLinear(nn.Linear):
    """An equivalent linear layer, computed as `add_row_scaled_linear` in `bert_graph` explains."""

    def forward(self, inputs: Tensor) -> Tensor:
        scales = inputs.abs().amax(dim=-1, keepdim=True) + 1e-6
        outputs = nn.functional.linear(inputs / scales, self.weight) * scales
        return outputs if self.bias is None else outputs + self.bias


def prepare_for_int8(network: nn.Module) -> None:
    """Replace the large embedding tables and the narrowing linear layers of `network`, in place."""
    embeddings: dict[int, _Int8Embedding] = {}  # By weight, so that tied tables stay tied.
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.in_features > child.out_features:
                child.__class__ = _RowScaledLinear
            if isinstance(child, nn.Embedding) and child.num_embeddings > _MIN_ROWS_TO_QUANTIZE:
                if id(child.weight) not in embeddings:
                    embeddings[id(child.weight)] = _Int8Embedding(child)
                setattr(parent, name, embeddings[id(child.weight)])
