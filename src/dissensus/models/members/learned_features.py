"""Members on features that an encoder computes with weights learned from the targets."""

from dataclasses import dataclass, field, replace
from typing import Self

from dissensus.core.arrays import Floats
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.embeddings import EmbeddingMember
from dissensus.models.members.encoder_member import EncoderMember
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.serialization import StateDict


class LearnedFeatureMember(EncoderMember):
    """Is created fitted, together with its part of the encoder."""

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        """Fit a member on the same encoder's pooled states, since its own features would leak."""
        return EmbeddingMember(self.encoder_key, self.selector).fit(inputs, targets)


@dataclass(frozen=True, eq=False)
class FineTunedMember(LearnedFeatureMember):
    """Reads the encoder's `Branch` number `branch_index`."""

    tag = "fine_tuned"

    branch_index: int = field(default=0, kw_only=True)

    def extract_features(self, inputs: MemberInputs) -> Floats:
        assert self.head is not None
        width = len(self.head.weights)
        features = inputs.get_learned_features(self.encoder_key, self.selector)
        return features[:, self.branch_index * width : (self.branch_index + 1) * width]

    def to_state(self) -> StateDict:
        return super().to_state() | {"branch_index": self.branch_index}

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        return replace(super().from_state(state), branch_index=state["branch_index"])
