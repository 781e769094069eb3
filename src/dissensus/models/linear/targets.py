"""What a model is trained on: vote counts, sample weights and fold indices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, assign_folds, assign_text_groups
from dissensus.models.linear.link import (
    build_basis,
    compute_cross_entropy_and_gradient,
    project_scores,
)

_MAX_ITEMS_FOR_TEN_FOLDS = 2000


@dataclass(frozen=True, eq=False)
class TrainingTargets:
    """The shares to learn, and the folds to cross-validate in.

    Attributes:
        counts: The vote counts, `(items, questions, outcomes)`.
        basis: Maps scores to logits, `(scores, outcomes)`.
        folds: Each item's fold index.
        duplicate_counts: For each item, the number of items that have its text.
    """

    counts: Floats
    basis: Floats
    folds: Ints
    duplicate_counts: Ints

    @classmethod
    def from_corpus(cls, corpus: Corpus, seed: int) -> TrainingTargets:
        """Use the votes of `corpus`, in 10 folds if it is small and otherwise in 5."""
        folds = assign_folds(corpus, 10 if len(corpus) < _MAX_ITEMS_FOR_TEN_FOLDS else 5, seed)
        groups = assign_text_groups(corpus.items)
        duplicate_counts = np.bincount(groups)[groups]
        return cls(corpus.count_votes(), build_basis(corpus.scale), folds, duplicate_counts)

    @property
    def score_shape(self) -> tuple[int, int]:
        """`(questions, scores)`."""
        return self.counts.shape[1], len(self.basis)

    @property
    def score_count(self) -> int:
        """The number of columns that a member predicts."""
        return self.counts.shape[1] * len(self.basis)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def panel_sizes(self) -> Floats:
        return np.asarray(self.counts[:, 0].sum(axis=-1))

    @cached_property
    def shares(self) -> Floats:
        return self.counts / np.maximum(self.panel_sizes, 1e-9)[:, None, None]

    @cached_property
    def weights(self) -> Floats:
        """Sample weights `n / (1 + n) / sqrt(duplicates)` for n votes, scaled to a mean of 1."""
        weights = self.panel_sizes / (1 + self.panel_sizes) / np.sqrt(self.duplicate_counts)
        return np.asarray(weights / max(weights.mean(), 1e-9))

    @cached_property
    def base_logits(self) -> Floats:
        """The logits of the mean shares, with a pseudocount of 0.5 for each outcome."""
        counts = np.tensordot(self.weights, self.shares, 1) * self.panel_sizes.mean() + 0.5
        return np.asarray(np.log(counts / counts.sum(axis=-1, keepdims=True)))

    @cached_property
    def mean_share_loss(self) -> float:
        """The loss of predicting the mean shares for every item."""
        return self.compute_loss(np.broadcast_to(self.base_logits, self.counts.shape))

    def compute_loss(self, logits: Floats) -> float:
        """Compute the weighted mean cross-entropy of `logits` over items and questions."""
        total, _ = compute_cross_entropy_and_gradient(logits, self.shares, self.weights)
        return total / logits[..., 0].size

    def compute_score_loss(self, scores: Floats) -> float:
        """Apply `compute_loss` to a member's `scores`, `(items, questions, scores)`."""
        return self.compute_loss(project_scores(scores, self.basis) + self.base_logits)

    def select_rows(self, rows: Ints) -> TrainingTargets:
        return TrainingTargets(
            self.counts[rows], self.basis, self.folds[rows], self.duplicate_counts[rows]
        )
