"""The texts that a student is trained on, with the teacher's predictions."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Items
from dissensus.models.linear.targets import TrainingTargets

_TEACHER_PSEUDOCOUNT = 5.0  # The teacher's shares count as this many votes, besides any real ones.
_FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class DistillationDataset:
    """Texts with a teacher's predictions.

    Attributes:
        items: The texts.
        shares: The teacher's shares, `(items, questions, outcomes)`.
        concentrations: The teacher's concentrations, if its method predicts them.
        counts: The real vote counts, which are 0 for unlabelled texts.
        groups: Equal for duplicates of a text.
    """

    items: Items
    shares: Floats
    concentrations: Floats | None
    counts: Floats
    groups: Ints

    def select_rows(self, rows: Ints) -> DistillationDataset:
        return DistillationDataset(
            self.items.select_rows(rows),
            self.shares[rows],
            None if self.concentrations is None else self.concentrations[rows],
            self.counts[rows],
            self.groups[rows],
        )

    def simulate_vote_counts(self, panel_size: int, seed: int) -> Floats:
        """Return the real counts, and for unlabelled texts a sample from the teacher's model."""
        if self.concentrations is None:
            return self.counts
        rng, sampled = np.random.default_rng(seed), np.zeros_like(self.counts)
        for _ in range(panel_size):  # A Pólya urn, which samples a Dirichlet-multinomial.
            weights = self.concentrations[..., :1] * self.shares + sampled
            sampled += rng.multinomial(1, weights / weights.sum(axis=-1, keepdims=True))
        return np.where(self.counts.any(axis=-1, keepdims=True), self.counts, sampled)

    def build_targets(self, basis: Floats) -> TrainingTargets:
        groups = np.unique(self.groups, return_inverse=True)[1]
        counts = self.counts + _TEACHER_PSEUDOCOUNT * self.shares
        return TrainingTargets(counts, basis, groups % _FOLD_COUNT, np.bincount(groups)[groups])
