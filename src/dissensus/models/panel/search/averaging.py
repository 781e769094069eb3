"""Fine-tuning a network for each held-out fold, and averaging their weights into one branch."""

import math
from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.progress import track_progress
from dissensus.encoders.bert_graph import Branch, add_branches, read_block_tensors
from dissensus.encoders.loading import load_checkpoint
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.torch.block_tuning import BlockTuner, CachedStates
from dissensus.encoders.torch.finetune import Schedule
from dissensus.models.linear.head import LinearHead
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.learned_features import FineTunedMember
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.search.state import EncoderPass

_ALIGNMENT_ITEMS = 200
_MIN_EXPLAINED_VARIANCE = 0.8


def create_tuner(builder: PanelModelBuilder, source: EncoderPass, input_layer: int) -> BlockTuner:
    """Create a tuner for the blocks of `source` above `input_layer`."""
    # Starting from the graph's own weights, small updates would round back to their int8 levels.
    checkpoint = load_checkpoint(source.candidate.name)
    assert checkpoint is not None
    assert isinstance(source.encoder, OnnxEncoder)
    tensors = {
        name: tensor
        for block in range(input_layer, source.encoder.layer_count)
        for name, tensor in read_block_tensors(checkpoint.read_weight, block).items()
    }
    _, (rows, _, starts, lengths), mean, std = source.states[input_layer]
    states = CachedStates(rows, starts, lengths, mean, std)
    return BlockTuner(tensors, source.encoder.settings, states, builder.targets, builder.device)


def align_head(head: LinearHead, features: Floats, expected: Floats) -> LinearHead | None:
    """Scale and shift `head`, so that its scores on `features` match `expected` by least squares.

    Returns:
        None if the result explains too little of the variance of `expected`.
    """
    actual = features @ head.weights.astype(np.float64)
    x, y = actual - actual.mean(axis=0), expected - expected.mean(axis=0)
    slope = np.vdot(x, y) / (np.vdot(x, x) + 1e-30)
    if not slope * np.vdot(x, y) > _MIN_EXPLAINED_VARIANCE * np.vdot(y, y):
        return None
    return LinearHead(head.weights * slope, (expected - slope * actual).mean(axis=0))


def fit_averaged_network(
    builder: PanelModelBuilder,
    source: EncoderPass,
    input_layer: int,
    network_count: int,
    schedule: Schedule,
) -> tuple[CrossValidatedMember, Branch] | None:
    """Train `network_count` networks within `schedule.seconds`, and average their weights.

    The stack is fitted on the networks' held-out scores, but prediction runs their average in
    int8. So on a sample of the items, that is aligned with the mean of the networks' scores.

    Returns:
        The member and its branch, or None if training diverged or the alignment failed.
    """
    targets, deadline = builder.targets, Deadline.from_timeout(schedule.seconds)
    tuner, item_count = create_tuner(builder, source, input_layer), len(targets.folds)
    sample_rows = np.arange(0, item_count, math.ceil(item_count / _ALIGNMENT_ITEMS))
    scores = np.empty((item_count, targets.score_count))
    tensors, heads, sample_scores = dict[str, Floats](), [], []
    example_count = (network_count - 1) * schedule.epochs * item_count
    with track_progress("Fine-tuning", example_count) as advance:
        for index in range(network_count):
            is_held_out = targets.folds % network_count == index
            # More than an equal share of the time, since the merged folds differ in size.
            share = min(2 / (network_count - index + 1), 0.9)
            seconds = max(deadline.remaining_seconds * share, 0.05 * schedule.seconds, 1)
            blocks, predicted = tuner.tune_blocks(
                np.flatnonzero(~is_held_out),
                np.concatenate([sample_rows, np.flatnonzero(is_held_out)]),
                replace(schedule, seconds=seconds, seed=schedule.seed + index),
                advance,
            )
            if not np.isfinite(predicted).all():
                return None
            sample_scores.append(predicted[: len(sample_rows)])
            scores[is_held_out] = predicted[len(sample_rows) :]
            heads.append(LinearHead(blocks.head_weights, blocks.head_bias))
            for name, tensor in blocks.tensors.items():
                tensors[name] = tensors.get(name, 0) + tensor / network_count

    frozen, branch = source.encoder, Branch(input_layer, tensors)
    assert isinstance(frozen, OnnxEncoder)
    tuned = OnnxEncoder(
        add_branches(frozen.graph, frozen.settings, [branch]), frozen.tokenizer_json
    )
    averaged = LinearHead.average_heads(heads)
    member = FineTunedMember(source.key, source.selector, averaged)
    inputs = MemberInputs(
        builder.items.select_rows(sample_rows), {source.key: builder.move_to_device(tuned)}
    )
    head = align_head(averaged, member.extract_features(inputs), np.mean(sample_scores, axis=0))
    if head is None:
        return None
    out_of_fold = scores.reshape(-1, *targets.score_shape)
    loss = targets.compute_score_loss(out_of_fold)
    return CrossValidatedMember(replace(member, head=head), out_of_fold, loss), branch
