"""The interface that every member of a stack implements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from dissensus.core.arrays import Floats
from dissensus.core.progress import track_progress
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.serialization import StateDict


class Member(Protocol):
    """An immutable estimator of scores (see `linear.link`) from one representation of an item.

    A member is constructed unfitted. `fit` returns a fitted copy, and can be called on that copy
    again with other items or targets, as screening and the dispersion model do.
    """

    tag: ClassVar[str]
    """Identifies the class in saved models, so it must never change."""

    @property
    def encoder_key(self) -> str | None:
        """The key of the encoder that it runs, if any. A model saves only those encoders."""

    @property
    def selector(self) -> TextSelector | None:
        """Which of an item's texts it reads, if any."""

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        """Fit a copy, and score each item with parameters that were fitted without its fold."""

    def predict(self, inputs: MemberInputs) -> Floats:
        """Return scores of shape `(items, questions * scores)`, independent of the batch."""

    def to_state(self) -> StateDict:
        """Return the JSON values and arrays to save, under explicit keys."""

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        """Rebuild a fitted member from the result of `to_state`."""


@dataclass(frozen=True, eq=False)
class CrossValidatedMember:
    """The result of `Member.fit`.

    Attributes:
        member: The fitted member.
        out_of_fold: Its out-of-fold scores, `(items, questions, scores)`.
        loss: Their cross-entropy.
        fold_member: A copy that predicts each fold's scores, `(items, folds * questions * scores)`.
            Only members that are fitted on a sample of the items need it.
    """

    member: Member
    out_of_fold: Floats
    loss: float
    fold_member: Member | None = None


def fit_members(
    members: Sequence[Member], inputs: MemberInputs, targets: TrainingTargets
) -> list[CrossValidatedMember]:
    """Fit each of `members`, with a progress bar."""
    results = []
    with track_progress("Cross-validating", len(members)) as advance:
        for member in members:
            results.append(member.fit(inputs, targets))
            advance(1)
    return results
