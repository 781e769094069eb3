"""Running the steps with the highest expected gain per second, until the time limit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from dissensus.encoders.bert_graph import Branch, add_branches
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.models.members.learned_features import FineTunedMember
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.pool import EncoderCandidate
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.search.screening import create_screening_steps
from dissensus.models.panel.search.state import EncoderPass, SearchState, Step
from dissensus.models.panel.stack import prune_members

# A step that is expected to gain less cross-entropy than this is not worth any time.
_MIN_EXPECTED_GAIN = 5e-6
# The decrease in cross-entropy that justifies the prediction time of a further encoder.
_MIN_ENCODER_GAIN = 0.0005
_MIN_RETAINED_FRACTION = 0.7


def select_step(steps: Sequence[Step], state: SearchState) -> Step | None:
    """Select the step with the highest gain per second that fits the remaining time.

    A step is passed over if the step with the highest gain would then not fit, or shrink much.
    """
    remaining = state.deadline.remaining_seconds
    seconds = {step: step.estimate_seconds(state, remaining) for step in steps}
    gains = {step: step.estimate_gain(state) for step in steps if seconds[step] < remaining}
    gains = {step: gain for step, gain in gains.items() if gain >= _MIN_EXPECTED_GAIN}
    if not gains:
        return None
    largest = max(gains, key=gains.__getitem__)

    def is_compatible(step: Step) -> bool:
        available = remaining - seconds[step]
        reduced_seconds = largest.estimate_seconds(state, available)
        return (
            step is largest
            or _MIN_RETAINED_FRACTION * seconds[largest] <= reduced_seconds < available
        )

    return max(filter(is_compatible, gains), key=lambda step: gains[step] / (seconds[step] + 1))


def _remove_redundant_encoders(
    builder: PanelModelBuilder, protected_keys: Sequence[str]
) -> PanelModelBuilder:
    """Remove the encoder that the stack misses least, while that costs almost nothing."""
    while keys := [key for key in builder.used_encoder_keys if key not in protected_keys]:
        reduced = {
            key: builder.replace_members(prune_members(members, builder.targets))
            for key in keys
            if (members := [r for r in builder.members if r.member.encoder_key != key])
        }
        key = min(reduced, key=lambda key: reduced[key].loss, default="")
        if not key or (gain := reduced[key].loss - builder.loss) >= _MIN_ENCODER_GAIN:
            break
        builder = reduced[key].log_decision(
            f"Removed {builder.encoder_names[key]}: beside the others it gains {gain:.4f}"
        )
    return builder


def _attach_learned_features(builder: PanelModelBuilder, source: EncoderPass) -> PanelModelBuilder:
    """Make the encoder of `source` compute the branches and projections that its members read."""
    key, selector, encoder = source.key, source.selector, source.encoder
    members, branches = list(builder.members), list[Branch]()
    for result, branch in source.branches:
        if result in members:
            member = replace(cast("FineTunedMember", result.member), branch_index=len(branches))
            members[members.index(result)] = replace(result, member=member)
            branches.append(branch)
    assert isinstance(encoder, OnnxEncoder)
    graph = add_branches(encoder.graph, encoder.settings, branches)
    projections = [projection for _, projection in source.heads]
    extended = OnnxEncoder(graph, encoder.tokenizer_json).select_outputs(
        encoder.settings["pooled_layers"], *projections
    )
    features = builder.inputs.encode_texts(key, selector)
    builder = replace(builder, members=tuple(members)).replace_encoder(key, extended)
    builder.inputs.set_features(key, {selector: features})
    return builder


def run_search(
    builder: PanelModelBuilder,
    candidates: Sequence[EncoderCandidate],
    deadline: Deadline,
    seed: int,
) -> PanelModelBuilder:
    """Extend `builder` with whatever lowers its out-of-fold loss before `deadline`.

    Args:
        builder: The model so far.
        candidates: The encoders to try, the most promising first.
        deadline: No step starts that is expected to end after it.
        seed: The seed of the screening sample, the token heads and the fine-tuning.
    """
    state = SearchState(builder, deadline, seed)
    steps: list[Step] = [*create_screening_steps(state, candidates)]
    while step := select_step(steps, state):
        steps.remove(step)
        # Dropping the steps that have become impossible releases their encoders.
        steps = [other for other in (*steps, *step.run(state)) if other.estimate_gain(state) > 0]
    skipped = [s.description for s in steps if s.estimate_gain(state) >= _MIN_EXPECTED_GAIN]
    state.log_decision(
        f"No time was left for {'; '.join(skipped)}"
        if skipped
        else "Stopped before the time limit: no remaining step is expected to help"
    )
    builder = _remove_redundant_encoders(state.builder, builder.used_encoder_keys)
    for source in state.passes:
        source.states.clear()
        if source.key in builder.used_encoder_keys:
            builder = _attach_learned_features(builder, source)
        else:  # The texts that it truncated then no longer count.
            builder = builder.remove_encoder(source.key)
    return builder
