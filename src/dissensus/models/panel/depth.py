"""Adding a frozen encoder with a token head, truncated to a cross-validated depth."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.encoders.protocol import Encoder, TokenProjection
from dissensus.encoders.settings import choose_pooled_layers
from dissensus.models.members.embeddings import create_embedding_members
from dissensus.models.members.inputs import TextSelector, get_text_inputs
from dissensus.models.members.protocol import CrossValidatedMember, fit_members
from dissensus.models.members.sampling import extend_out_of_fold, sample_rows
from dissensus.models.members.token_head import fit_token_head
from dissensus.models.members.token_states import collect_token_states
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.stack import cross_validate_stack, prune_members

# The most items and bytes of text on which depths are compared, and on which members are fitted.
# Token states take about 100 times the bytes of their text.
_SELECTION_LIMITS = 8000, 4_000_000
_TRAINING_LIMITS = 64_000, 10_000_000


class _DepthResult(NamedTuple):
    """Members fitted on some rows, with an encoder truncated to `depth` transformer blocks."""

    depth: int
    members: list[CrossValidatedMember]
    projection: TokenProjection
    pooled_features: dict[TextSelector, Floats]


def list_depths(layer_count: int) -> list[int]:
    """Return the depths to compare: a third, a half and all of the blocks.

    Example:
        >>> list_depths(6)
        [2, 3, 6]
    """
    return sorted({math.ceil(layer_count / divisor) for divisor in (3, 2, 1)})


def _get_pooled_layers(depth: int) -> list[int]:
    return choose_pooled_layers(depth) if depth else [0]


def _fit_depths(
    builder: PanelModelBuilder, key: str, depths: Sequence[int], rows: Ints, seed: int
) -> tuple[list[_DepthResult], Bools]:
    """Fit members at each of `depths`, from one pass. Also return which `rows` were truncated."""
    inputs, targets = builder.inputs.select_rows(rows), builder.targets.select_rows(rows)
    encoder = inputs.encoders[key]
    # The upper half specializes in the encoder's own task, and token heads on it do worse.
    head_layers = [min(depth, math.ceil(encoder.layer_count / 2)) for depth in depths]
    layers = sorted({layer for depth in depths for layer in _get_pooled_layers(depth)})
    encoder = builder.move_to_device(encoder.select_outputs(layers))
    texts = get_text_inputs(inputs.items, "judged")
    judged, states = collect_token_states(encoder, texts, sorted(set(head_layers)))
    heads = {layer: fit_token_head(key, states.pop(layer), targets, seed) for layer in list(states)}
    inputs.record_truncation(key, judged.truncated)
    features: dict[TextSelector, Floats] = {"judged": judged.features}
    if len(inputs.items.fields) > 1:
        features["context"], truncated = encoder.encode(get_text_inputs(inputs.items, "context"))
        inputs.record_truncation(key, truncated)
    del judged

    results, all_columns = [], np.arange(encoder.width).reshape(len(layers), -1)
    for depth, head_layer in zip(depths, head_layers, strict=True):
        columns = all_columns[np.searchsorted(layers, _get_pooled_layers(depth))].ravel()
        pooled = {selector: matrix.take(columns, axis=1) for selector, matrix in features.items()}
        if depth == depths[-1]:
            features.clear()
        inputs.set_features(key, pooled)
        members = fit_members(create_embedding_members(inputs.items, key), inputs, targets)
        head, projection = heads[head_layer]
        results.append(_DepthResult(depth, [*members, head], projection, pooled))
    return results, inputs.truncated


def _compute_losses(
    builder: PanelModelBuilder, results: Sequence[_DepthResult], rows: Ints
) -> list[float]:
    """Return the out-of-fold loss on `rows` of the builder's members stacked with each result's."""
    targets = builder.targets.select_rows(rows)
    others = [replace(other, out_of_fold=other.out_of_fold[rows]) for other in builder.members]
    stacks = (prune_members([*others, *result.members], targets) for result in results)
    return [targets.compute_loss(cross_validate_stack(members, targets)) for members in stacks]


def add_frozen_encoder(
    builder: PanelModelBuilder, encoder: Encoder, name: str, tolerance: float, seed: int
) -> PanelModelBuilder:
    """Stack a token head and the pooled states of `encoder` with the builder's members.

    Args:
        builder: The model so far.
        encoder: One that exposes no token states gets only the members on pooled states.
        name: The encoder's display name.
        tolerance: The least depth is kept that loses at most this fraction of the best depth's
            gain in cross-entropy over the mean shares.
        seed: The seed of the token head.

    Returns:
        The extended builder.
    """
    builder, key = builder.add_encoder(encoder, name)
    items, targets = builder.items, builder.targets
    if not encoder.hidden_size:
        return builder.add_members(create_embedding_members(items, key))

    depths = list_depths(encoder.layer_count)
    training_rows: Ints = np.arange(len(items))
    if encoder.layer_count:  # The token states of a static encoder take no memory.
        training_rows = sample_rows(items, targets, *_TRAINING_LIMITS)
    rows = sample_rows(items, targets, *_SELECTION_LIMITS) if depths[1:] else training_rows
    results, truncated = _fit_depths(builder, key, depths, rows, seed)
    result = results[0]
    if depths[1:]:
        losses = np.array(_compute_losses(builder, results, rows))
        gain = max(targets.select_rows(rows).mean_share_loss - losses.min(), 0)
        result = results[int(np.argmax(losses <= losses.min() + tolerance * gain))]
        summary = ", ".join(map("{:.4f} with {}".format, losses, depths, strict=True))
        builder = builder.log_decision(
            f"Kept {result.depth} of the {encoder.layer_count} layers of {name}: the out-of-fold "
            f"cross-entropy is {summary}"
        )
    del results
    if len(rows) < len(training_rows):
        rows = training_rows
        (result,), truncated = _fit_depths(builder, key, [result.depth], rows, seed)

    members = result.members
    truncated_encoder = encoder.select_outputs(_get_pooled_layers(result.depth), result.projection)
    builder = builder.replace_encoder(key, truncated_encoder)
    builder.inputs.record_truncation(key, truncated, rows)
    if len(rows) == len(items):
        builder.inputs.set_features(key, result.pooled_features)
    else:
        builder = builder.log_decision(f"Fitted the members of {name} on {len(rows):,} items")
    del result
    members = extend_out_of_fold(members, rows, builder.inputs, targets)
    return builder.replace_members(prune_members([*builder.members, *members], targets))
