"""A member that reads one judge's label or shares."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.linear.head import LinearHead, fit_linear_head
from dissensus.models.linear.link import project_scores
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.serialization import StateDict
from dissensus.models.side_inputs import get_side_input

# Added to the shares before the logarithm. A hard label then has a logit of about 3.
_SMOOTHING = 0.05


@dataclass(frozen=True, eq=False)
class JudgeMember:
    """A linear map from a judge's log shares to scores. Every item must have the judge's shares.

    Attributes:
        column: The column of `Items.side_inputs`.
        learns_confusions: Fit the map. Otherwise each class supports only itself, which leaves
            just the stack's weight to learn, and so suits many classes and few items.
        head: The map, once it is fitted.
    """

    tag: ClassVar[str] = "judge"
    encoder_key: ClassVar[None] = None
    selector: ClassVar[None] = None

    column: str
    learns_confusions: bool
    head: LinearHead | None = None

    def _extract_features(self, inputs: MemberInputs, outcome_count: int) -> Floats:
        """Return the log share of each of the `outcome_count` outcomes of all the questions."""
        shares = get_side_input(inputs.items, self.column).to_numpy()
        if shares.shape[1] < outcome_count:  # A multi-label scale has two outcomes per class.
            shares = np.stack([1 - shares, shares], axis=-1).reshape(len(shares), -1)
        return np.asarray(np.log(shares + _SMOOTHING))

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        features = self._extract_features(inputs, targets.base_logits.size)
        if self.learns_confusions:
            result = fit_linear_head(features, targets)
            return CrossValidatedMember(
                replace(self, head=result.head), result.out_of_fold, result.loss
            )
        weights = np.kron(np.eye(targets.score_shape[0]), np.linalg.pinv(targets.basis))
        head = LinearHead(weights, -features.mean(axis=0) @ weights)
        scores = head.predict_scores(features).reshape(-1, *targets.score_shape)
        loss = targets.compute_loss(project_scores(scores, targets.basis) + targets.base_logits)
        return CrossValidatedMember(replace(self, head=head), scores, loss)

    def predict(self, inputs: MemberInputs) -> Floats:
        assert self.head is not None
        return self.head.predict_scores(self._extract_features(inputs, len(self.head.weights)))

    def to_state(self) -> StateDict:
        assert self.head is not None
        return {
            "column": self.column,
            "learns_confusions": self.learns_confusions,
            "head": self.head.to_state(),
        }

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        return cls(
            state["column"], state["learns_confusions"], LinearHead.from_state(state["head"])
        )
