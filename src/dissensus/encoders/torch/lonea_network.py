"""Lon-eå's network (Hosseini et al., 2023) and its training. Imported only for fitting."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dissensus.activations import SinusoidalStep, WideSigmoid, soft_cross_entropy
from dissensus.core.arrays import Floats, Ints
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.tokens import TextInput
from dissensus.encoders.torch.backbone import Backbone, load_backbone
from dissensus.encoders.torch.export import export_to_onnx
from dissensus.encoders.torch.finetune import (
    Examples,
    History,
    Schedule,
    finetune_network,
    seed_torch,
)

MAX_TOKENS = 128
ACTIVATION_WIDTH = 5.0


class LoneaNetwork(nn.Module):
    """BERT's pooled output, dropout 0.2, 20 ReLU units, dropout 0.15 and one output."""

    def __init__(self, backbone: Backbone, activation: nn.Module) -> None:
        super().__init__()
        self.backbone, self.activation = backbone, activation
        hidden, output = nn.Linear(backbone.hidden_size, 20), nn.Linear(20, 1)
        for layer in hidden, output:  # Keras's default initialization, as in the paper.
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.head = nn.Sequential(nn.Dropout(0.2), hidden, nn.ReLU(), nn.Dropout(0.15), output)

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor | None = None) -> Tensor:
        states = self.backbone(ids, segments, mask)
        pooled = getattr(states, "pooler_output", None)
        if pooled is None:
            pooled = states.last_hidden_state[:, 0]
        # bfloat16 has too little precision for the SSF's steps.
        with torch.autocast(ids.device.type, enabled=False):
            return self.activation(self.head(pooled.float()))


def build_network(
    encoder: str, ssf_annotators: int | None, slope: float, seed: int
) -> LoneaNetwork:
    """Load `encoder` and add a new head, with the SSF if `ssf_annotators` is set."""
    with seed_torch(seed):
        backbone = load_backbone(encoder, MAX_TOKENS)
        activation = (
            SinusoidalStep(ssf_annotators, slope, ACTIVATION_WIDTH)
            if ssf_annotators
            else WideSigmoid(ACTIVATION_WIDTH)
        )
        return LoneaNetwork(backbone, activation)


def train_network(
    encoder: str,
    train: tuple[Sequence[TextInput], Floats],
    dev: tuple[Sequence[TextInput], Floats],
    *,
    training_rows: Ints,
    ssf_annotators: int | None,
    slope: float,
    schedule: Schedule,
    device: str,
    report_truncation: Callable[[int, int], None],
) -> tuple[Encoder, History]:
    """Fine-tune an encoder on vote shares, and export the epoch with the lowest dev loss.

    Args:
        encoder: A hub name or a directory.
        train: The training texts, and each one's share of the second class.
        dev: The same for the validation set.
        training_rows: The indices into `train` of one epoch's examples, with any repeats.
        ssf_annotators: The panel size of the SSF activation, or None for the wide sigmoid.
        slope: The SSF's slope outside [0, 1].
        schedule: The epoch count, early stopping and seed.
        device: The device to train on.
        report_truncation: Called before training with the truncated and total text counts.

    Returns:
        The exported network and the history of dev losses.
    """
    network = build_network(encoder, ssf_annotators, slope, schedule.seed)
    tokenizer = network.backbone.tokenizer
    training, validation = (
        Examples(tokenizer.tokenize_texts(texts), shares[:, None]) for texts, shares in (train, dev)
    )
    truncated = [tokens.truncated for tokens in (*training.tokens, *validation.tokens)]
    report_truncation(sum(truncated), len(truncated))
    training = Examples(
        [training.tokens[row] for row in training_rows], training.targets[training_rows]
    )
    with finetune_network(
        network, soft_cross_entropy, training, validation, schedule, device
    ) as history:
        # float32, since int8 error can move a prediction to another step.
        return export_to_onnx(network, tokenizer, "float32"), history
