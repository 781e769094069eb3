"""Fine-tuning of a `Scorer` on vote shares."""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from dissensus.core.arrays import Floats
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.settings import DEFAULT_MAX_TOKENS
from dissensus.encoders.tokens import TextInput
from dissensus.encoders.torch.backbone import load_backbone
from dissensus.encoders.torch.export import export_network
from dissensus.encoders.torch.finetune import (
    Examples,
    LossFunction,
    Schedule,
    finetune_network,
    seed_torch,
)
from dissensus.encoders.torch.networks import Scorer


class ScorerTargets(Protocol):
    """The items' `shares` and `weights`, and the link `logits = scores @ basis + base_logits`."""

    @property
    def shares(self) -> Floats: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def basis(self) -> Floats: ...
    @property
    def base_logits(self) -> Floats: ...
    @property
    def score_shape(self) -> tuple[int, ...]: ...


def create_loss_function(targets: ScorerTargets) -> LossFunction:
    """Return the cross-entropy of each item, given its scores and its weighted shares."""
    basis = torch.tensor(targets.basis, dtype=torch.float32)
    base_logits = torch.tensor(targets.base_logits, dtype=torch.float32)

    def compute_losses(scores: Tensor, weighted_shares: Tensor) -> Tensor:
        logits = scores.view(-1, *targets.score_shape) @ basis.to(scores) + base_logits.to(scores)
        return -(weighted_shares * logits.log_softmax(dim=-1)).sum(dim=-1).mean(dim=-1)

    return compute_losses


def train_scorer(
    name: str,
    texts: Sequence[TextInput],
    targets: ScorerTargets,
    schedule: Schedule,
    device: str,
    frozen_fraction: float = 0.5,
) -> Encoder:
    """Minimize the weighted cross-entropy of `targets`, and export the network in int8.

    Args:
        name: The pretrained encoder.
        texts: One input per item of `targets`.
        targets: The vote shares, and the link from scores to logits.
        schedule: The epochs, learning rate, time limit and seed.
        device: The device to train on.
        frozen_fraction: The fraction of the transformer blocks, from the lowest, left untrained.

    Returns:
        An encoder whose features are the flattened scores.
    """
    with seed_torch(schedule.seed):
        backbone = load_backbone(name, DEFAULT_MAX_TOKENS)
        backbone.freeze_lower_layers(frozen_fraction)
        network = Scorer(backbone, math.prod(targets.score_shape))
    weighted_shares = targets.shares * targets.weights[:, None, None]
    examples = Examples(backbone.tokenizer.tokenize_texts(texts), weighted_shares)
    with finetune_network(network, create_loss_function(targets), examples, None, schedule, device):
        return export_network(network)
