"""The bootstrap's prior: copies of real items whose outcomes are permuted."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.corpus import Scale, Targets
from dissensus.metrics.bootstrap import PSEUDO_GROUP_COUNT

type Role = Literal["true", "system", "reference"]


@dataclass(frozen=True, eq=False)
class OutcomePermutations:
    """Cyclic permutations of each question's outcomes, for each pseudo-group.

    Attributes:
        share_sources: The source outcome of each share, `(pseudo-groups, questions, outcomes)`.
        new_labels: The outcome that each label moves to, with the same shape.
    """

    share_sources: Ints
    new_labels: Ints

    def permute_labels(self, labels: Ints, pseudo_groups: Ints) -> Ints:
        return self.new_labels[pseudo_groups[:, None], np.arange(labels.shape[1]), labels]

    def permute_targets(self, targets: Targets, pseudo_groups: Ints) -> Targets:
        candidates = targets.candidates
        if candidates is not None:
            sources = np.argsort(self.new_labels, axis=-1)[pseudo_groups]
            candidates = np.take_along_axis(candidates, sources, axis=-1)
        shares = np.take_along_axis(targets.shares, self.share_sources[pseudo_groups], axis=-1)
        return Targets(shares, self.permute_labels(targets.labels, pseudo_groups), candidates)


@lru_cache(maxsize=8)
def draw_permutations(scale: Scale, seed: int) -> dict[Role, OutcomePermutations]:
    """Draw permutations for the votes, for a system's predictions, and for those of a reference.

    They spread the prior evenly over the cells of the confusion matrix. A reference's labels, and a
    quarter of its shares, are permuted independently of the system's, because two systems that
    agree on a sample can still differ. All are defined on the sorted class names, so they do not
    depend on the order of the classes.
    """
    question_count, outcome_count = scale.block_shape
    rng, ranks = np.random.default_rng(seed), scale.name_ranks
    cell_count = outcome_count**3
    distinct_cells = rng.choice(cell_count, min(cell_count, PSEUDO_GROUP_COUNT), replace=False)
    cells = np.tile(np.resize(distinct_cells, PSEUDO_GROUP_COUNT), (question_count, 1))
    cells = rng.permuted(cells, axis=1).T
    if scale.kind == "multilabel":
        cells, ranks = cells[:, ranks], np.arange(2)
    true, system, reference = (
        np.argsort(ranks)[(ranks + shifts[..., None]) % outcome_count]
        for shifts in np.unravel_index(cells, (outcome_count,) * 3)
    )
    has_own_shares = (np.arange(PSEUDO_GROUP_COUNT) % 4 == 0)[:, None, None]
    reference_shares = np.where(has_own_shares, reference, system)
    return {
        "true": OutcomePermutations(np.argsort(true), true),
        "system": OutcomePermutations(np.argsort(system), system),
        "reference": OutcomePermutations(np.argsort(reference_shares), reference),
    }
