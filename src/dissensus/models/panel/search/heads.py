"""The step that trains one more token head on an encoder's kept states."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from dissensus.models.members.token_head import average_token_heads, fit_token_head
from dissensus.models.panel.search.state import EncoderPass, SearchState, Step

# The fractions of the depth at which heads are trained, the most useful first.
_LAYER_FRACTIONS = 2 / 3, 5 / 6, 1 / 2, 11 / 12
_MAX_HEADS = 8
_FIRST_GAIN = 0.001


def list_head_layers(depth: int) -> list[int]:
    """Return the layers on which token heads are trained, in order.

    Example:
        >>> list_head_layers(12)
        [8, 10, 6, 11]
    """
    return list(dict.fromkeys(math.ceil(fraction * depth) for fraction in _LAYER_FRACTIONS))


@dataclass(frozen=True, eq=False)
class TokenHeadStep:
    """Head number `index` of a pass. The heads cycle through the layers, each with its own seed.

    A pass's heads are averaged into one member, so the stack has few weights to fit.

    Attributes:
        expected_gain: A moving average of the earlier heads' gains.
        seconds: The time that the previous head took.
    """

    encoder_pass: EncoderPass
    index: int = 0
    expected_gain: float = _FIRST_GAIN
    seconds: float = 0

    @property
    def description(self) -> str:
        return f"more token heads on {self.encoder_pass.name}"

    def estimate_gain(self, state: SearchState) -> float:
        return self.expected_gain if self.encoder_pass.states else 0

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        return self.seconds

    def run(self, state: SearchState) -> Sequence[Step]:
        start_time, source, targets = time.monotonic(), self.encoder_pass, state.builder.targets
        layers = [x for x in list_head_layers(source.encoder.layer_count) if x in source.states]
        layer, seed = layers[self.index % len(layers)], state.seed + self.index
        head = fit_token_head(source.key, source.states[layer], targets, seed, source.selector)
        heads = [*source.heads, head]
        averaged = average_token_heads([result for result, _ in heads], targets)
        previous = (r for r in state.builder.members if r.member.encoder_key == source.key)
        replaced = next((r for r in previous if r.member.tag == averaged.member.tag), None)
        description = f"a token head on layer {layer} of {source.name}"
        if (gain := state.try_members(description, [averaged], replaced)) > 0:
            source.heads = heads
        source.loss = min(source.loss, averaged.loss)
        if self.index + 1 == _MAX_HEADS:
            return []
        expected_gain = (0.5 * self.expected_gain + max(gain, 0)) / 2
        seconds = time.monotonic() - start_time
        return [TokenHeadStep(source, self.index + 1, expected_gain, seconds)]
