"""Loading a candidate encoder, timing it, and estimating its gain on a sample of the items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dissensus.core.errors import EncoderError
from dissensus.core.progress import emit_warning, log_info
from dissensus.encoders import hub
from dissensus.encoders.protocol import Encoder
from dissensus.models.members.protocol import CrossValidatedMember, Member, fit_members
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.pool import EncoderCandidate
from dissensus.models.panel.search.costs import estimate_export_seconds
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.search.frozen import create_frozen_steps
from dissensus.models.panel.search.state import SearchState, Step, StepKind
from dissensus.models.panel.stack import cross_validate_stack, prune_members

_SAMPLE_SIZE = 800
# With fewer items, screening would cost nearly as much as a pass over all of them.
_MIN_ITEMS_TO_SCREEN = 2000
_MAX_DOWNLOAD_SECONDS = 86_400
# The expected gain of the first candidate, and its decay with each later one.
_FIRST_GAIN, _GAIN_DECAY = 0.008, 0.7
_REPEAT_GAIN = 0.0003  # For an encoder whose pooled states the stack has already.
_MIN_SCREENED_GAIN = 0.001  # A sample can miss a small gain.


class _ScreeningSample:
    """A random sample of the items, on which encoders are compared with the initial stack."""

    def __init__(self, builder: PanelModelBuilder, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(builder.items))
        rows, self._builder = np.sort(order[:_SAMPLE_SIZE]), builder
        self._targets = builder.targets.select_rows(rows)
        self._inputs = builder.inputs.select_rows(rows)

    @cached_property
    def _initial_members(self) -> list[CrossValidatedMember]:
        members = [result.member for result in self._builder.members]
        return fit_members(members, self._inputs, self._targets)

    def _compute_loss(self, members: Sequence[CrossValidatedMember]) -> float:
        logits = cross_validate_stack(prune_members(members, self._targets), self._targets)
        return self._targets.compute_loss(logits)

    def compute_gain(self, members: Sequence[Member], encoders: dict[str, Encoder]) -> float:
        """Compute how much `members`, which run `encoders`, lower the initial stack's loss."""
        inputs = replace(self._inputs.replace_encoders(encoders), use_disk_cache=True)
        extended = self._initial_members + fit_members(members, inputs, self._targets)
        return self._compute_loss(self._initial_members) - self._compute_loss(extended)


def _download_before_deadline(candidate: EncoderCandidate, deadline: Deadline) -> bool:
    """Download `candidate` if necessary. Return whether enough time remains to convert it."""
    timeout = min(deadline.remaining_seconds, _MAX_DOWNLOAD_SECONDS) / 2
    if not (candidate.is_exported() or hub.download_with_timeout(candidate.name, timeout)):
        return False
    return deadline.remaining_seconds > estimate_export_seconds(candidate)


@dataclass(frozen=True, eq=False)
class ScreeningStep:
    """Prepares the steps that run `candidate` on all items. `prior_gain` reflects its rank."""

    candidate: EncoderCandidate
    prior_gain: float
    sample: _ScreeningSample | None

    @property
    def description(self) -> str:
        return self.candidate.display_name

    def estimate_gain(self, state: SearchState) -> float:
        kinds: list[StepKind] = ["judged", "pair"]
        kinds = (
            ["classifier"]
            if self.candidate.logit_count
            else kinds[: len(state.builder.items.fields)]
        )
        return max(state.estimate_gain(kind, self.prior_gain) for kind in kinds)

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        return estimate_export_seconds(self.candidate) + state.screening_seconds

    def _load_encoder(self, state: SearchState) -> Encoder | None:
        name = self.description
        try:
            if _download_before_deadline(self.candidate, state.deadline):
                return self.candidate.load_encoder()
        except EncoderError as error:
            if self.candidate.is_user_supplied:
                raise
            emit_warning(f"Continuing without {name}. {str(error).splitlines()[0]}")
            state.log_decision(f"Left out {name}: it could not be loaded")
        else:
            state.log_decision(f"Left out {name}: no time to prepare it")
        return None

    def run(self, state: SearchState) -> Sequence[Step]:
        if (encoder := self._load_encoder(state)) is None:
            return []
        encoder = state.builder.move_to_device(encoder)
        steps = create_frozen_steps(state, self.candidate, encoder, self.prior_gain)
        remaining, first = state.deadline.remaining_seconds, steps[0]
        # An encoder that is fast enough, as on a GPU, is tried on all items instead.
        if self.sample and 0.03 * remaining < first.estimate_seconds(state, remaining) < remaining:
            gain = self.sample.compute_gain(first.create_members(state, "0"), {"0": encoder})
            seconds = remaining - state.deadline.remaining_seconds
            state.screening_seconds = max(state.screening_seconds, seconds)
            state.log_decision(f"Screened {self.description}: it gains {gain:.4f} on a sample")
            factor = (max(gain, 0) + _MIN_SCREENED_GAIN) / self.prior_gain
            return [replace(step, prior_gain=step.prior_gain * factor) for step in steps]
        return steps


def create_screening_steps(
    state: SearchState, candidates: Sequence[EncoderCandidate]
) -> list[ScreeningStep]:
    """Create a step for each of `candidates`, which are in priority order."""
    pending = [
        candidate.display_name + (f" ({candidate.megabytes:,} MB)" if candidate.megabytes else "")
        for candidate in candidates
        if hub.find_local_encoder(candidate.name) is None
    ]
    if pending:
        log_info(f"As time allows, these will be downloaded: {', '.join(pending)}")
    names = state.builder.encoder_names.values()
    is_large = len(state.builder.items) >= _MIN_ITEMS_TO_SCREEN
    sample = _ScreeningSample(state.builder, state.seed) if is_large else None
    return [
        ScreeningStep(
            candidate,
            _REPEAT_GAIN if candidate.display_name in names else _FIRST_GAIN * _GAIN_DECAY**rank,
            sample,
        )
        for rank, candidate in enumerate(candidates)
    ]
