"""Fine-tuning a BERT's top blocks on cached states of the layer below them.

The lower blocks never run, and the last block computes only the first token's output. Networks that
start from the same weights stay close enough for their weights to be averaged (Wortsman et al.,
2022, "Model soups"), so prediction runs one network however many were trained.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim import Optimizer

from dissensus.core.arrays import Floats, Ints
from dissensus.core.parallel import split_into_slices
from dissensus.encoders.bert_graph import Tensors
from dissensus.encoders.quantization import QuantizedRows
from dissensus.encoders.settings import GraphSettings
from dissensus.encoders.torch.batching import sample_bucketed_batches
from dissensus.encoders.torch.bert import BranchNetwork
from dissensus.encoders.torch.devices import choose_device, has_bfloat16
from dissensus.encoders.torch.finetune import Schedule, seed_torch
from dissensus.encoders.torch.scorer_training import ScorerTargets, create_loss_function

# The head starts from zero, so it needs a higher learning rate than the pretrained blocks.
_HEAD_RATE_MULTIPLIER = 5.0
# Both bound the memory of a backward pass.
_MAX_TOKENS_PER_PASS, _MAX_TRAINING_WINDOWS = 4096, 16
_TIMING_BATCH_COUNT, _CENTERING_ITEMS = 4, 32


class CachedStates(NamedTuple):
    """Token states, as `rows * std + mean`. Text `i` has `lengths[i]` rows from `starts[i]`."""

    rows: QuantizedRows
    starts: Ints
    lengths: Ints
    mean: Floats
    std: Floats


class TunedBlocks(NamedTuple):
    """The blocks' float32 `tensors`, and a linear head on the first token's output."""

    tensors: Tensors
    head_weights: Floats
    head_bias: Floats


class _TopNetwork(nn.Module):
    def __init__(self, tensors: Tensors, settings: GraphSettings, score_count: int) -> None:
        super().__init__()
        self.prefixes = list(dict.fromkeys(name.rsplit(".", 2)[0] for name in tensors))
        self.branch = BranchNetwork(tensors, self.prefixes, settings)
        self.center = nn.Buffer(torch.zeros(settings["hidden_size"]))
        self.dropout, self.head = nn.Dropout(0.1), nn.Linear(len(self.center), score_count)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        features = self.branch(states, mask) - self.center
        scores: Tensor = self.head(self.dropout(features))
        return scores.float()

    def export_weights(self) -> TunedBlocks:
        self.cpu()
        tensors = {
            f"{prefix}.{name}": tensor.numpy().T
            for prefix, block in zip(self.prefixes, self.branch.blocks, strict=True)
            for name, tensor in block.state_dict().items()
        }
        weights, bias = (part.detach().numpy() for part in (self.head.weight.T, self.head.bias))
        return TunedBlocks(tensors, weights, bias - self.center.numpy() @ weights)


def _create_optimizer(network: _TopNetwork) -> Optimizer:
    groups = [
        {"params": network.branch.parameters(), "multiplier": 1.0},
        {"params": network.head.parameters(), "multiplier": _HEAD_RATE_MULTIPLIER},
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


class BlockTuner:
    """Trains copies of the blocks in `tensors`, whose input is `states`.

    Args:
        tensors: Consecutive blocks, from `read_block_tensors`.
        settings: Their architecture.
        states: The input tokens of each item of `targets`.
        targets: The vote shares, and the link from scores to logits.
        device: The device to train on. It holds `states` throughout.
    """

    def __init__(
        self,
        tensors: Tensors,
        settings: GraphSettings,
        states: CachedStates,
        targets: ScorerTargets,
        device: str,
    ) -> None:
        self._device, self._states = choose_device(device), states
        self._window_length = settings["window_length"]
        self._use_bfloat16 = has_bfloat16(self._device)
        self._network_arguments = tensors, settings, math.prod(targets.score_shape)
        self._compute_losses = create_loss_function(targets)
        weighted_shares = (targets.shares * targets.weights[:, None, None]).astype(np.float32)
        self._values, self._scales, self._mean, self._std, self._weighted_shares = (
            self._copy_to_device(array)
            for array in (*states.rows, states.mean, states.std, weighted_shares)
        )

    def _copy_to_device(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)

    def _gather_states(self, starts: Ints, sizes: Ints) -> tuple[Tensor, Tensor]:
        """Return a padded batch of windows, and its attention mask."""
        is_token = np.arange(sizes.max()) < sizes[:, None]
        tokens = self._copy_to_device(starts[:, None] + np.arange(sizes.max()) * is_token)
        states = self._values[tokens] * self._scales[tokens, None] * self._std + self._mean
        return states, self._copy_to_device(is_token)[:, None, None]

    def _create_network(self) -> _TopNetwork:
        """The head's input is centered, or each of its steps would shift every item's score."""
        network = _TopNetwork(*self._network_arguments).to(self._device)
        _, starts, lengths, *_ = self._states
        rows = slice(None, None, math.ceil(len(starts) / _CENTERING_ITEMS))
        windows = self._gather_states(starts[rows], lengths[rows].clip(max=self._window_length))
        with torch.no_grad():
            network.center.copy_(network.eval().branch(*windows).mean(dim=0))
        return network.train()

    def _compute_scores(self, network: _TopNetwork, rows: Ints, max_windows: int) -> Tensor:
        """Run the first `max_windows` of each text apart, split as `tokenize_windows` does."""
        lengths = self._states.lengths[rows]
        counts = -(-lengths // self._window_length)
        is_window = np.arange(min(int(counts.max()), max_windows)) < counts[:, None]
        texts, indices = np.nonzero(is_window)
        quotients, remainders = np.divmod(lengths[texts], counts[texts])
        starts = self._states.starts[rows][texts] + indices * quotients
        starts += np.minimum(indices, remainders)
        sizes = quotients + (indices < remainders)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._use_bfloat16):
            window_scores = network(*self._gather_states(starts, sizes))
        weights = (texts == np.arange(len(rows))[:, None]) * sizes
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        scores: Tensor = self._copy_to_device(weights) @ window_scores
        return scores

    def _split_by_token_count(self, rows: Ints) -> list[Ints]:
        size = max(_MAX_TOKENS_PER_PASS // int(self._states.lengths[rows].max()), 1)
        return [rows[part] for part in split_into_slices(len(rows), size)]

    def _iterate_batches(self, rows: Ints, schedule: Schedule) -> Iterator[Ints]:
        rng, lengths = np.random.default_rng(schedule.seed), self._states.lengths[rows]
        for _ in range(schedule.epochs):
            for batch in sample_bucketed_batches(lengths, schedule.batch_size, rng):
                yield rows[batch]

    def _train_batch(
        self, network: _TopNetwork, optimizer: Optimizer, rows: Ints, learning_rate: float
    ) -> None:
        for group in optimizer.param_groups:
            group["lr"] = group["multiplier"] * learning_rate
        for part in self._split_by_token_count(rows):
            scores = self._compute_scores(network, part, _MAX_TRAINING_WINDOWS)
            shares = self._weighted_shares[self._copy_to_device(part)]
            (self._compute_losses(scores, shares).sum() / len(rows)).backward()
        optimizer.step()
        optimizer.zero_grad()

    def _train_network(
        self, network: _TopNetwork, rows: Ints, schedule: Schedule, advance: Callable[[int], None]
    ) -> None:
        step_count = schedule.epochs * math.ceil(len(rows) / schedule.batch_size)
        optimizer, start_time = _create_optimizer(network), time.monotonic()
        for step, batch in enumerate(self._iterate_batches(rows, schedule)):
            time_fraction = (time.monotonic() - start_time) / schedule.seconds
            if (progress := max((step + 0.5) / step_count, time_fraction)) >= 1:
                break
            self._train_batch(network, optimizer, batch, schedule.compute_learning_rate(progress))
            advance(len(batch))

    def tune_blocks(
        self,
        train_rows: Ints,
        test_rows: Ints,
        schedule: Schedule,
        advance: Callable[[int], None] = lambda _: None,
    ) -> tuple[TunedBlocks, Floats]:
        """Train on `train_rows`, calling `advance` with each batch's size.

        Returns:
            The weights, and the scores of `test_rows`.
        """
        with seed_torch(schedule.seed):
            network = self._create_network()
            self._train_network(network, train_rows, schedule, advance)
        network.eval()
        order = np.argsort(self._states.lengths[test_rows])
        with torch.no_grad():
            scores = [
                self._compute_scores(network, part, sys.maxsize)
                for batch in split_into_slices(len(order), schedule.batch_size)
                for part in self._split_by_token_count(test_rows[order[batch]])
            ]
        return network.export_weights(), torch.cat(scores).cpu().numpy()[np.argsort(order)]

    def measure_seconds_per_item(self, batch_size: int) -> float:
        """Time training steps on a few batches, whose lengths are spread like the corpus's."""
        order = np.argsort(self._states.lengths, kind="stable")
        batches = [order[part] for part in split_into_slices(len(order), batch_size)]
        indices = np.linspace(0, len(batches) - 1, 2 * _TIMING_BATCH_COUNT + 1)[1::2].round()
        batches = [batches[int(index)] for index in indices]
        with seed_torch(0):
            network = self._create_network()
            optimizer = _create_optimizer(network)
            self._train_batch(network, optimizer, batches[0], 0)  # The first step allocates.
            start_time = time.monotonic()
            for batch in batches:
                self._train_batch(network, optimizer, batch, 0)
            network.head.bias.cpu()  # Waits for the device.
        return (time.monotonic() - start_time) / sum(map(len, batches))
