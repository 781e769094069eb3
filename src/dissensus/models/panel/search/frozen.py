"""The steps that run a frozen encoder on every item."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from dissensus.encoders.protocol import Encoder
from dissensus.encoders.settings import choose_pooled_layers
from dissensus.models.members.embeddings import EmbeddingMember, create_embedding_members
from dissensus.models.members.inputs import TextSelector, get_text_inputs
from dissensus.models.members.pair_classifier import create_pair_classifier_members
from dissensus.models.members.protocol import Member, fit_members
from dissensus.models.members.token_states import LayerStates, collect_token_states
from dissensus.models.panel.pool import EncoderCandidate
from dissensus.models.panel.search.costs import (
    TextCost,
    estimate_linear_head_seconds,
    estimate_token_head_seconds,
    measure_text_cost,
)
from dissensus.models.panel.search.heads import TokenHeadStep, list_head_layers
from dissensus.models.panel.search.state import EncoderPass, SearchState, Step, StepKind
from dissensus.models.panel.search.tuning import FineTuningStep, list_input_layers

_MAX_PASS_STATE_BYTES = 2 << 30
# The fractions of an encoder's blocks to run, of which the first that fits the time is taken.
_DEPTH_FRACTIONS = 1, 2 / 3, 1 / 2
# The expected gain of a pass with context, relative to the prior, if the stack uses no context.
_MIN_CONTEXT_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class _FrozenStep:
    """`cost` is that of running all of `encoder` on all items."""

    candidate: EncoderCandidate
    encoder: Encoder
    prior_gain: float
    cost: TextCost
    selector: TextSelector

    @property
    def kind(self) -> StepKind:
        return "classifier" if self.candidate.logit_count else self.selector

    def estimate_gain(self, state: SearchState) -> float:
        return state.estimate_gain(self.kind, self.prior_gain)


@dataclass(frozen=True, eq=False)
class PooledStep(_FrozenStep):
    """Fits linear heads on an encoder that has no token states, or on a pair classifier."""

    @property
    def description(self) -> str:
        return self.candidate.display_name + " as a classifier" * bool(self.candidate.logit_count)

    def create_members(self, state: SearchState, key: str) -> list[Member]:
        if self.candidate.logit_count:
            return create_pair_classifier_members(key, self.candidate.logit_count)
        return create_embedding_members(state.builder.items, key)

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        head_seconds = estimate_linear_head_seconds(state.builder.targets, self.encoder.width)
        return self.cost.seconds + head_seconds * len(self.create_members(state, ""))

    def run(self, state: SearchState) -> Sequence[Step]:
        state.builder, key = state.builder.add_encoder(self.encoder, self.candidate.display_name)
        members = self.create_members(state, key)
        results = fit_members(members, state.builder.inputs, state.builder.targets)
        state.gains[self.kind].append(gain := state.try_members(self.description, results))
        if gain <= 0:
            state.builder = state.builder.remove_encoder(key)
        return []


@dataclass(frozen=True, eq=False)
class TokenPassStep(_FrozenStep):
    """Keeps the token states of the `selector` texts, and fits a linear head and a token head."""

    @property
    def description(self) -> str:
        return self.candidate.display_name + " with context" * (self.selector == "pair")

    def create_members(self, state: SearchState, key: str) -> list[Member]:
        return [EmbeddingMember(key, self.selector)]

    def _plan_depth(self, state: SearchState, available_seconds: float) -> tuple[int, float]:
        """Return the greatest depth that fits `available_seconds`, or the least, and its time."""
        targets, encoder = state.builder.targets, self.encoder
        head_seconds = estimate_linear_head_seconds(targets, encoder.width)
        head_seconds += estimate_token_head_seconds(targets, self._count_layer_bytes())
        depths = [math.ceil(fraction * encoder.layer_count) for fraction in _DEPTH_FRACTIONS]
        plans = [(d, self.cost.seconds * d / encoder.layer_count + head_seconds) for d in depths]
        return next((plan for plan in plans if plan[1] < available_seconds), plans[-1])

    def _count_layer_bytes(self) -> int:
        return self.cost.token_count * self.encoder.hidden_size

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        return self._plan_depth(state, available_seconds)[1]

    def _select_layers(self, depth: int) -> list[int]:
        """Return the layers whose states are kept: the most useful that fit in memory."""
        first, *others = list_head_layers(depth)
        layers = list(dict.fromkeys([first, *list_input_layers(depth), *others]))
        return sorted(layers[: _MAX_PASS_STATE_BYTES // self._count_layer_bytes()])

    def run(self, state: SearchState) -> Sequence[Step]:
        depth, _ = self._plan_depth(state, state.deadline.remaining_seconds)
        encoder, layers, name = self.encoder, self._select_layers(depth), self.description
        if depth < encoder.layer_count:
            encoder = encoder.select_outputs(choose_pooled_layers(depth))
            name += f" ({depth} of {self.encoder.layer_count} layers)"
        builder, key = state.builder.add_encoder(encoder, self.candidate.display_name)
        state.builder, inputs, encoder = builder, builder.inputs, builder.inputs.encoders[key]
        start_time, states = time.monotonic(), dict[int, LayerStates]()
        if layers:
            texts = get_text_inputs(builder.items, self.selector)
            (features, truncated), states = collect_token_states(encoder, texts, layers)
            inputs.set_features(key, {self.selector: features})
            inputs.record_truncation(key, truncated)
        else:
            inputs.encode_texts(key, self.selector)
        seconds = time.monotonic() - start_time
        results = fit_members(self.create_members(state, key), inputs, builder.targets)
        encoder_pass = EncoderPass(
            self.candidate, encoder, key, self.selector, states, seconds / depth, results[0].loss
        )
        state.try_members(f"the pooled states of {name}", results)
        steps = TokenHeadStep(encoder_pass).run(state) if states else []
        state.add_pass(encoder_pass)
        state.gains[self.kind].append(builder.loss - state.builder.loss)
        return [*steps, FineTuningStep(encoder_pass)]


def create_frozen_steps(
    state: SearchState, candidate: EncoderCandidate, encoder: Encoder, prior_gain: float
) -> list[PooledStep | TokenPassStep]:
    """Time `encoder`, and create its steps, the most promising first."""
    items = state.builder.items
    has_context = len(items.fields) > 1

    def measure_cost(*selectors: TextSelector) -> TextCost:
        texts = [text for selector in selectors for text in get_text_inputs(items, selector)]
        return measure_text_cost(encoder, texts)

    if candidate.logit_count:
        return [
            PooledStep(candidate, encoder, prior_gain, measure_cost("pair", "reversed"), "pair")
        ]
    if not encoder.hidden_size:
        cost = measure_cost("judged", "context") if has_context else measure_cost("judged")
        return [PooledStep(candidate, encoder, prior_gain, cost, "judged")]
    gains: dict[TextSelector, float] = {"judged": prior_gain}
    if has_context:
        importance = state.context_importance
        pair_fraction = min(_MIN_CONTEXT_FRACTION + 3 * importance, 1)
        gains = {"judged": prior_gain * (1 - importance) ** 2, "pair": prior_gain * pair_fraction}
    return [
        TokenPassStep(candidate, encoder, gain, measure_cost(selector), selector)
        for selector, gain in sorted(gains.items(), key=lambda item: -item[1])
    ]
