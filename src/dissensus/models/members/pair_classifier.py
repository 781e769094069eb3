"""Members on a pretrained pair classifier, such as an NLI model, run on both orders of a pair."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.members.encoder_member import EncoderMember
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.protocol import Member
from dissensus.models.serialization import StateDict


@dataclass(frozen=True, eq=False)
class _PairClassifierMember(EncoderMember):
    """The encoder's first `logit_count` features are logits. The rest are its last hidden layer."""

    logit_count: int = field(default=1, kw_only=True)

    def encode_both_orders(self, inputs: MemberInputs) -> list[Floats]:
        key = self.encoder_key
        return [inputs.encode_texts(key, "pair"), inputs.encode_texts(key, "reversed")]

    def to_state(self) -> StateDict:
        return super().to_state() | {"logit_count": self.logit_count}

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        return replace(super().from_state(state), logit_count=state["logit_count"])


class PairLogitsMember(_PairClassifierMember):
    """Reads the logits and probabilities of each order, and the probabilities' product."""

    tag = "pair_logits"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        from scipy.special import expit, softmax  # Slow to import, and few models need it.

        outputs = self.encode_both_orders(inputs)
        logits = np.stack([output[:, : self.logit_count] for output in outputs], dtype=np.float64)
        forward, backward = softmax(logits, axis=-1) if self.logit_count > 1 else expit(logits)
        return np.hstack([*logits, forward, backward, forward * backward])


class PairStatesMember(_PairClassifierMember):
    """Reads the input of the classifier's last linear layer, for each order."""

    tag = "pair_states"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        outputs = self.encode_both_orders(inputs)
        return np.hstack([output[:, self.logit_count :] for output in outputs])


def create_pair_classifier_members(encoder_key: str, logit_count: int) -> list[Member]:
    """Create the unfitted members for a classifier that has `logit_count` outputs."""
    return [
        PairLogitsMember(encoder_key, "pair", logit_count=logit_count),
        PairStatesMember(encoder_key, "pair", logit_count=logit_count),
    ]
