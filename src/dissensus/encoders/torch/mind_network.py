"""MIND's network (Rizzi et al., 2023) and its training loop. Imported only for fitting."""

import torch
from torch import nn

from dissensus.core.arrays import Floats, Ints
from dissensus.encoders.torch.finetune import seed_torch

HIDDEN_UNITS = 256
DROPOUT = 0.2
EPOCHS = 10
BATCH_SIZE = 20


def build_network(input_size: int, negative_slope: float) -> nn.Sequential:
    """Build the layers up to the logit, with Keras's default (Glorot uniform) initialization."""
    hidden, output = nn.Linear(input_size, HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, 1)
    for layer in hidden, output:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(hidden, nn.LeakyReLU(negative_slope), nn.Dropout(DROPOUT), output)


def get_parameters(network: nn.Sequential) -> list[Floats]:
    """Return the hidden weights, hidden bias, output weights and output bias as arrays."""
    return [parameter.detach().numpy() for parameter in network.parameters()]


def train_network(inputs: Floats, labels: Ints, negative_slope: float, seed: int) -> list[Floats]:
    """Minimize the binary cross-entropy of hard labels with Adam.

    Args:
        inputs: The scaled feature matrix, with one row per item.
        labels: The class of each item, 0 or 1.
        negative_slope: The slope of the LeakyReLU below 0.
        seed: The seed for initialization, shuffling and dropout.

    Returns:
        The trained parameters, in the order of `get_parameters`.
    """
    features = torch.tensor(inputs, dtype=torch.float32)
    targets = torch.tensor(labels[:, None], dtype=torch.float32)
    with seed_torch(seed), torch.enable_grad():
        network = build_network(features.shape[1], negative_slope)
        optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, eps=1e-7, fused=True)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(features)).split(BATCH_SIZE):
                logits = network(features[rows])
                nn.functional.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
                optimizer.step()
                optimizer.zero_grad()
    return get_parameters(network)
