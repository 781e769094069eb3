"""From items to the logits of the annotator population's vote."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.linear.link import project_scores
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.members.protocol import Member
from dissensus.models.members.registry import deserialize_member, serialize_member
from dissensus.models.panel.stack import Stack
from dissensus.models.serialization import StateDict


@dataclass(frozen=True, eq=False)
class FineTunedEnsemble:
    """Fine-tuned networks, one per held-out fold, and their mixture with the stack.

        logits = center + weights[0] * (stack logits - center) + weights[1] * (mean scores @ basis)

    Attributes:
        encoder_keys: The networks, whose features are scores.
        selector: The text that they read.
        weights: The weights of the stack and of the networks.
        center: The logits of the mean shares.
    """

    encoder_keys: tuple[str, ...]
    selector: TextSelector
    weights: Floats
    center: Floats

    def predict_scores(self, inputs: MemberInputs) -> Floats:
        outputs = [inputs.encode_texts(key, self.selector) for key in self.encoder_keys]
        return np.asarray(np.mean(outputs, axis=0, dtype=np.float64))

    def mix_logits(self, stack_logits: Floats, scores: Floats, basis: Floats) -> Floats:
        network_logits = project_scores(scores.reshape(*stack_logits.shape[:2], -1), basis)
        stack_term = self.weights[0] * (stack_logits - self.center)
        return np.asarray(self.center + stack_term + self.weights[1] * network_logits)

    def to_state(self) -> StateDict:
        return {
            "encoders": list(self.encoder_keys),
            "selector": self.selector,
            "weights": self.weights,
            "center": self.center,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> FineTunedEnsemble:
        return cls(tuple(state["encoders"]), state["selector"], state["weights"], state["center"])


@dataclass(frozen=True, eq=False)
class StackedEnsemble:
    """The fitted members, the stack over their scores, and any fine-tuned networks."""

    members: tuple[Member, ...]
    stack: Stack
    basis: Floats
    fine_tuned: FineTunedEnsemble | None = None

    def predict_logits(self, inputs: MemberInputs) -> Floats:
        """Return logits of shape `(items, questions, outcomes)`."""
        scores = np.stack([member.predict(inputs) for member in self.members], axis=1)
        scores = scores.reshape(-1, *self.stack.blend.weights.shape)
        logits = self.stack.predict_logits(scores, self.basis)
        if self.fine_tuned is None:
            return logits
        network_scores = self.fine_tuned.predict_scores(inputs)
        return self.fine_tuned.mix_logits(logits, network_scores, self.basis)

    def to_state(self) -> StateDict:
        return {
            "members": [serialize_member(member) for member in self.members],
            "stack": self.stack.to_state(),
            "basis": self.basis,
            "fine_tuned": self.fine_tuned and self.fine_tuned.to_state(),
        }

    @classmethod
    def from_state(cls, state: StateDict) -> StackedEnsemble:
        return cls(
            tuple(deserialize_member(member) for member in state["members"]),
            Stack.from_state(state["stack"]),
            state["basis"],
            state["fine_tuned"] and FineTunedEnsemble.from_state(state["fine_tuned"]),
        )
