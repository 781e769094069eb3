"""A second stack, over the text's prediction and the members that read side inputs.

An item with no side input keeps the text's prediction. For one with some, each missing member's
scores are imputed by their linear regression on the scores that are present.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Bools, Floats
from dissensus.corpus import Items
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.item_features import FeatureMember
from dissensus.models.members.judges import JudgeMember
from dissensus.models.members.registry import deserialize_member, serialize_member
from dissensus.models.panel.dispersion import DispersionModel
from dissensus.models.panel.stack import Stack
from dissensus.models.serialization import StateDict
from dissensus.models.side_inputs import (
    FEATURE_PREFIX,
    JUDGE_PREFIX,
    SideInputs,
    get_side_input,
    list_names,
)

type SideMember = JudgeMember | FeatureMember

_RIDGE = 0.01  # Relative to each member's variance.


def convert_logits_to_scores(logits: Floats, base_logits: Floats, basis: Floats) -> Floats:
    """Invert `logits = scores @ basis + base_logits` by least squares."""
    return np.asarray((logits - base_logits) @ np.linalg.pinv(basis))


def find_present(scores: Floats) -> Bools:
    """Return whether each item has each member's scores, which are NaN where missing."""
    return np.asarray(~np.isnan(scores[:, :, 0, 0]))


def compute_second_moments(scores: Floats) -> Floats:
    """Return the mean product of each two members' scores, counting a missing score as 0."""
    filled = np.nan_to_num(scores)
    counts = np.sqrt(find_present(scores).sum(axis=0) * scores[0, 0].size)
    return np.asarray(np.einsum("niqs,njqs->ij", filled, filled) / np.outer(counts, counts))


def impute_scores(scores: Floats, moments: Floats) -> Floats:
    """Replace the NaNs in `scores`, `(items, members, questions, scores)`."""
    patterns, inverse = np.unique(find_present(scores), axis=0, return_inverse=True)
    imputed, penalized = (
        np.empty_like(scores),
        moments + np.diag(_RIDGE * moments.diagonal() + 1e-9),
    )
    for index, is_present in enumerate(patterns):
        rows = inverse.ravel() == index
        weights = np.linalg.solve(penalized[is_present][:, is_present], moments[is_present])
        weights[:, is_present] = np.eye(is_present.sum())
        imputed[rows] = np.einsum("niqs,ij->njqs", scores[rows][:, is_present], weights)
    return imputed


def compute_disagreement_scores(concentrations: Floats) -> Floats:
    """Summarize the text's concentrations as one score per item, to predict the new ones from."""
    return np.asarray(1 - np.log(concentrations[..., 0]).mean(axis=1))


@dataclass(frozen=True, eq=False)
class SideEnsemble:
    """The fitted side members, and the stack whose first input is the text's prediction."""

    members: Sequence[SideMember]
    stack: Stack
    dispersion: DispersionModel
    moments: Floats
    basis: Floats
    base_logits: Floats

    @property
    def inputs(self) -> SideInputs:
        columns = [member.column for member in self.members]
        numeric = [m.column for m in self.members if isinstance(m, FeatureMember) and m.is_numeric]
        judges, features = list_names(columns, JUDGE_PREFIX), list_names(columns, FEATURE_PREFIX)
        return SideInputs(judges, features, list_names(numeric, FEATURE_PREFIX))

    def update_prediction(
        self, items: Items, logits: Floats, concentrations: Floats
    ) -> tuple[Floats, Floats]:
        """Return the logits and concentrations given the side inputs, from those of the text."""
        text_scores = convert_logits_to_scores(logits, self.base_logits, self.basis)
        scores = np.full((len(items), 1 + len(self.members), *text_scores.shape[1:]), np.nan)
        scores[:, 0] = text_scores
        for index, member in enumerate(self.members, start=1):
            rows = np.flatnonzero(get_side_input(items, member.column).is_not_null())
            if len(rows):
                member_scores = member.predict(MemberInputs(items.select_rows(rows)))
                scores[rows, index] = member_scores.reshape(len(rows), *scores.shape[2:])
        stacked = self.stack.predict_logits(impute_scores(scores, self.moments), self.basis)
        updated = self.dispersion.predict_concentrations(
            convert_logits_to_shares(stacked), compute_disagreement_scores(concentrations)
        )
        has_input = find_present(scores)[:, 1:].any(axis=1)[:, None, None]
        return np.where(has_input, stacked, logits), np.where(has_input, updated, concentrations)

    def to_state(self) -> StateDict:
        return {
            "members": [serialize_member(member) for member in self.members],
            "stack": self.stack.to_state(),
            "dispersion": self.dispersion.to_state(),
            "moments": self.moments,
            "basis": self.basis,
            "base_logits": self.base_logits,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> SideEnsemble:
        members = map(deserialize_member, state["members"])
        return cls(
            [member for member in members if isinstance(member, JudgeMember | FeatureMember)],
            Stack.from_state(state["stack"]),
            DispersionModel.from_state(state["dispersion"]),
            state["moments"],
            state["basis"],
            state["base_logits"],
        )
