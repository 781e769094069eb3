"""What the search has found so far, and the interface of its steps."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from dissensus.encoders.bert_graph import Branch
from dissensus.encoders.protocol import Encoder, TokenProjection
from dissensus.models.members.inputs import TextSelector
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.members.token_states import LayerStates
from dissensus.models.panel.ablation import compute_loss_without
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.pool import EncoderCandidate
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.stack import prune_members

type TuningKind = Literal["last block", "top blocks"]
# A frozen encoder on the selected text, a pair classifier, or fine-tuning.
type StepKind = TextSelector | Literal["classifier"] | TuningKind

_MAX_STATE_BYTES = 4 << 30
_GAIN_DECAY = 0.5
_FINAL_REFIT_COUNT = 6


@dataclass(eq=False)
class EncoderPass:
    """One frozen encoder's pass over the `selector` text of every item.

    Attributes:
        candidate: The pretrained encoder.
        encoder: Its blocks up to the depth that was run.
        key: Its key in the builder.
        selector: The text that it read.
        states: The token states that were kept, by layer. Empty once they are released.
        seconds_per_block: The time that one block took, on all items.
        loss: The lowest loss of any of its members, without the rest of the stack.
        heads: The token heads that were accepted, each with its projection.
        branches: The fine-tuned members that were accepted, each with its branch.
        tuned_layers: The layers from which fine-tuning has started.
    """

    candidate: EncoderCandidate
    encoder: Encoder
    key: str
    selector: TextSelector
    states: dict[int, LayerStates]
    seconds_per_block: float
    loss: float
    heads: list[tuple[CrossValidatedMember, TokenProjection]] = field(default_factory=list)
    branches: list[tuple[CrossValidatedMember, Branch]] = field(default_factory=list)
    tuned_layers: set[int] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.candidate.display_name + " with context" * (self.selector == "pair")

    @property
    def state_bytes(self) -> int:
        return sum(states.vectors.rows.values.nbytes for states in self.states.values())


@dataclass(eq=False)
class SearchState:
    """The mutable state that steps share.

    Attributes:
        builder: The best model so far. Its encoders get their branches and projections at
            the end, when the search ends.
        final_deadline: The search should end before it.
        seed: The seed of the fit.
        passes: Those that kept token states.
        stack_seconds: The time that the last cross-validation of the stack took.
        screening_seconds: The longest time that an encoder took on the screening sample.
        gains: The gain of each finished step, by kind.
    """

    builder: PanelModelBuilder
    final_deadline: Deadline
    seed: int
    passes: list[EncoderPass] = field(default_factory=list)
    stack_seconds: float = 0
    screening_seconds: float = 0
    gains: defaultdict[StepKind, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def deadline(self) -> Deadline:
        """No step should end after it. Pruning the encoders and the ablation refit the stack."""
        refit_count = _FINAL_REFIT_COUNT + 2 * len(self.builder.used_encoder_keys)
        return self.final_deadline.reserve_seconds(refit_count * self.stack_seconds)

    def try_members(
        self,
        description: str,
        members: Sequence[CrossValidatedMember],
        replaced: CrossValidatedMember | None = None,
    ) -> float:
        """Add `members` in place of `replaced` if that lowers the loss, and return the decrease."""
        builder, start_time = self.builder, time.monotonic()
        others = [member for member in builder.members if member is not replaced]
        extended = builder.replace_members(prune_members([*others, *members], builder.targets))
        self.stack_seconds = time.monotonic() - start_time
        is_used = any(member in extended.members for member in members)
        gain = builder.loss - extended.loss if is_used else 0.0
        self.builder = (extended if gain > 0 else builder).log_decision(
            f"{'Kept' if gain > 0 else 'Left out'} {description}: it gains {gain:.4f} in "
            "out-of-fold cross-entropy"
        )
        return gain

    def log_decision(self, decision: str) -> None:
        self.builder = self.builder.log_decision(decision)

    def add_pass(self, encoder_pass: EncoderPass) -> None:
        """Record a pass, and release the worst passes while all exceed the memory limit."""
        self.passes = sorted([*self.passes, encoder_pass], key=lambda other: other.loss)
        for worst in reversed(self.passes[1:]):
            if sum(other.state_bytes for other in self.passes) > _MAX_STATE_BYTES:
                worst.states.clear()
            if not worst.states and worst.key not in self.builder.used_encoder_keys:
                self.builder = self.builder.remove_encoder(worst.key)
                self.passes.remove(worst)

    @cached_property
    def context_importance(self) -> float:
        """The fraction of the stack's gain over the mean shares that it owes to the context."""
        builder = self.builder
        gain = max(builder.targets.mean_share_loss - builder.loss, 1e-6)
        return min(max((compute_loss_without(builder, "context") - builder.loss) / gain, 0), 0.9)

    def estimate_gain(self, kind: StepKind, prior_gain: float) -> float:
        """Average `prior_gain` with the gains of earlier steps of its kind, which overlap it."""
        gains = [prior_gain, *(max(gain, 0) for gain in self.gains[kind])]
        return float(sum(gains) / len(gains) * _GAIN_DECAY ** (len(gains) - 1))

    def compute_relative_quality(self, encoder_pass: EncoderPass) -> float:
        """Return 1 for the best pass, halved for each 3% of its gain that `encoder_pass` lacks."""
        best_loss, targets = min(other.loss for other in self.passes), self.builder.targets
        best_gain = max(targets.mean_share_loss - best_loss, 1e-6)
        return float(0.5 ** ((encoder_pass.loss - best_loss) / (0.03 * best_gain)))


class Step(Protocol):
    """A unit of work that may lower the loss. Estimates use the results of earlier steps."""

    @property
    def description(self) -> str:
        """What the step would add, for the model card."""

    def estimate_gain(self, state: SearchState) -> float:
        """Estimate the decrease in out-of-fold cross-entropy."""

    def estimate_seconds(self, state: SearchState, available_seconds: float) -> float:
        """Estimate its duration. A step that can shrink does so to fit `available_seconds`."""

    def run(self, state: SearchState) -> Sequence[Step]:
        """Update `state`, and return the steps that this one makes possible."""
