"""The step that fine-tunes an encoder's top blocks, as a further member of the stack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dissensus.encoders.torch.finetune import Schedule
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.panel.search.averaging import create_tuner, fit_averaged_network
from dissensus.models.panel.search.costs import estimate_export_seconds
from dissensus.models.panel.search.state import EncoderPass, SearchState, Step, TuningKind

_MIN_ITEMS = 50
_TARGET_EXAMPLE_COUNT, _MIN_EPOCHS, _MAX_EPOCHS = 12_000, 2, 4
# For two blocks of this width. It falls with the square root of the block count and of the width.
_LEARNING_RATE, _REFERENCE_WIDTH = 1.5e-4, 768
# The time to train a block, relative to its int8 inference.
_RELATIVE_TRAINING_COST = 6.5
# Tuning the top blocks is expected to gain what the last block gained, and this much more.
_LAST_BLOCK_GAIN, _TOP_BLOCKS_GAIN = 0.002, 0.001
# The fraction of the blocks to train, the number of networks, and the fraction of the remaining
# time that this may take. The first that fits is used. Large ones leave time for other encoders.
_PLANS: dict[TuningKind, list[tuple[float, int, float]]] = {
    "last block": [(0, 5, 0.5), (0, 3, 1)],
    "top blocks": [
        (1, 5, 0.25),
        (1 / 2, 5, 0.4),
        (1 / 3, 5, 0.6),
        (1 / 3, 3, 1),
        (1 / 6, 3, 1),
        (1 / 6, 2, 1),
    ],
}


class _Plan(NamedTuple):
    input_layer: int
    network_count: int
    seconds: float


def _find_input_layer(depth: int, fraction: float) -> int:
    return depth - max(math.ceil(fraction * depth), 1)


def list_input_layers(depth: int) -> list[int]:
    """Return the layers whose states fine-tuning can start from, the highest first.

    Example:
        >>> list_input_layers(12)
        [11, 10, 8, 6, 0]
    """
    fractions = (plan[0] for plans in _PLANS.values() for plan in plans)
    return sorted({_find_input_layer(depth, fraction) for fraction in fractions}, reverse=True)


def _count_full_blocks(block_count: int) -> float:
    """The last block computes one token, so it costs a fraction of the others."""
    return block_count - 0.7


def _choose_epoch_count(targets: TrainingTargets) -> int:
    return int(np.clip(_TARGET_EXAMPLE_COUNT // len(targets.folds), _MIN_EPOCHS, _MAX_EPOCHS))


@dataclass(eq=False)
class FineTuningStep:
    """Trains a network for each held-out fold, and adds the mean of their weights as a branch.

    Attributes:
        block_seconds: The time to train one block for an epoch on all items, once it is measured.
    """

    encoder_pass: EncoderPass
    kind: TuningKind = "last block"
    prior_gain: float = _LAST_BLOCK_GAIN
    block_seconds: float | None = None

    @property
    def description(self) -> str:
        return f"fine-tuning the {self.kind} of {self.encoder_pass.name}"

    def estimate_gain(self, state: SearchState) -> float:
        if len(state.builder.items) < _MIN_ITEMS or not self._select_plan(state, math.inf):
            return 0
        quality = state.compute_relative_quality(self.encoder_pass)
        quality *= min(self.encoder_pass.encoder.hidden_size / _REFERENCE_WIDTH, 1)
        return state.estimate_gain(self.kind, self.prior_gain) * quality

    def _select_plan(self, state: SearchState, available_seconds: float) -> _Plan | None:
        source, targets = self.encoder_pass, state.builder.targets
        depth, overhead = source.encoder.layer_count, estimate_export_seconds(source.candidate)
        block_seconds = self.block_seconds or _RELATIVE_TRAINING_COST * source.seconds_per_block
        for block_fraction, network_count, time_fraction in _PLANS[self.kind]:
            layer = _find_input_layer(depth, block_fraction)
            network_count = min(network_count, targets.fold_count)
            # Scoring the held-out items costs a third of an epoch.
            epoch_count = (network_count - 1) * _choose_epoch_count(targets) + 1 / 3
            seconds = overhead + block_seconds * _count_full_blocks(depth - layer) * epoch_count
            is_available = layer in source.states and layer not in source.tuned_layers
            if is_available and seconds < time_fraction * available_seconds:
                return _Plan(layer, network_count, seconds)
        return None

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        plan = self._select_plan(state, available_seconds)
        return plan.seconds if plan else math.inf

    def run(self, state: SearchState) -> Sequence[Step]:
        source, builder = self.encoder_pass, state.builder
        if (plan := self._select_plan(state, state.deadline.remaining_seconds)) is None:
            return []
        depth = source.encoder.layer_count
        block_count = depth - plan.input_layer
        if self.block_seconds is None:  # The scheduler decides again, with the measured speed.
            tuner = create_tuner(builder, source, plan.input_layer)
            seconds = tuner.measure_seconds_per_item(Schedule.batch_size) * len(builder.items)
            self.block_seconds = seconds / _count_full_blocks(block_count)
            return [self]
        source.tuned_layers.add(plan.input_layer)
        relative_size = block_count / 2 * source.encoder.hidden_size / _REFERENCE_WIDTH
        schedule = Schedule(
            _choose_epoch_count(builder.targets),
            learning_rate=_LEARNING_RATE / math.sqrt(relative_size),
            seconds=state.deadline.remaining_seconds,
            seed=state.seed,
        )
        fitted = fit_averaged_network(
            builder, source, plan.input_layer, plan.network_count, schedule
        )
        description = (
            f"fine-tuned {source.name} (the top {block_count} of {depth} layers, in "
            f"{plan.network_count} folds)"
        )
        gain = 0.0
        if fitted is None:
            state.log_decision(f"Left out {description}: its folds' networks could not be averaged")
        else:
            source.loss = min(source.loss, fitted[0].loss)
            if (gain := max(state.try_members(description, [fitted[0]]), 0)) > 0:
                source.branches.append(fitted)
        state.gains[self.kind].append(gain)
        following = FineTuningStep(source, "top blocks", _TOP_BLOCKS_GAIN + gain)
        return [following] if self.kind == "last block" else []
