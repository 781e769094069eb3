"""The base class of members that fit a linear head on a frozen encoder's dense features."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from dissensus.core.arrays import Floats
from dissensus.models.linear.head import LinearHead, fit_linear_head
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.serialization import StateDict


@dataclass(frozen=True, eq=False)
class EncoderMember(ABC):
    """A subclass sets `tag` and implements `extract_features`. `head` is None until fitted."""

    tag: ClassVar[str]

    encoder_key: str
    selector: TextSelector
    head: LinearHead | None = None

    @abstractmethod
    def extract_features(self, inputs: MemberInputs) -> Floats:
        """Return a matrix of shape `(items, features)`."""

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        result = fit_linear_head(self.extract_features(inputs), targets)
        member, fold_member = replace(self, head=result.head), replace(self, head=result.fold_head)
        return CrossValidatedMember(member, result.out_of_fold, result.loss, fold_member)

    def predict(self, inputs: MemberInputs) -> Floats:
        assert self.head is not None
        return self.head.predict_scores(self.extract_features(inputs))

    def to_state(self) -> StateDict:
        assert self.head is not None
        head = self.head.to_state()
        return {"encoder": self.encoder_key, "selector": self.selector, "head": head}

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        return cls(state["encoder"], state["selector"], LinearHead.from_state(state["head"]))
