"""The item and annotator of each vote, with per-annotator and per-item reductions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.numeric import divide_or_default

Values = NDArray[Any]

# A variance below this is rounding error in a constant.
_MIN_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class VoteIndex:
    """The zero-based item index and annotator index of each vote."""

    item: Ints
    annotator: Ints
    annotator_count: int

    def select_votes(self, selection: Bools | Ints) -> VoteIndex:
        return VoteIndex(self.item[selection], self.annotator[selection], self.annotator_count)

    @cached_property
    def annotator_vote_counts(self) -> Ints:
        """Each annotator's number of votes."""
        return np.bincount(self.annotator, minlength=self.annotator_count)

    @cached_property
    def other_vote_counts(self) -> Ints:
        """For each vote, the number of other votes on its item."""
        return np.bincount(self.item)[self.item] - 1

    def compute_leave_one_out_sum(self, values: Values) -> Floats:
        """For each vote, the sum of `values` over the other votes on its item."""
        return np.bincount(self.item, values).astype(float)[self.item] - values

    def compute_leave_one_out_mean(self, values: Values) -> Floats:
        """For each vote, average `values` over the other votes on its item, which must exist."""
        return self.compute_leave_one_out_sum(values) / self.other_vote_counts

    def sum_by_annotator(self, values: Values) -> Floats:
        """The sum of `values` for each annotator."""
        return np.bincount(self.annotator, values, minlength=self.annotator_count).astype(float)

    def average_by_annotator(self, values: Values) -> Floats:
        """The mean of `values` for each annotator, and 0 for one with no votes."""
        return divide_or_default(
            self.sum_by_annotator(values), self.annotator_vote_counts, default=0
        )

    def compute_mean_z(self, values: Values) -> Floats:
        """Return each annotator's z-score of the sum of `values`, under random sign flips."""
        return divide_or_default(
            self.sum_by_annotator(values), np.sqrt(self.sum_by_annotator(values**2)), default=0
        )

    def compute_correlation_z(self, first: Values, second: Values) -> Floats:
        """Return the z-score of each annotator's correlation, under permutation of their votes.

        Over all shuffles of `n` values, Pearson's r has mean 0 and variance `1 / (n - 1)`.
        """
        first_mean, second_mean = (
            self.average_by_annotator(first),
            self.average_by_annotator(second),
        )
        covariance = self.average_by_annotator(first * second) - first_mean * second_mean
        variances = np.array(
            [
                self.average_by_annotator(first * first) - first_mean**2,
                self.average_by_annotator(second**2) - second_mean**2,
            ]
        )
        std_product = np.sqrt(np.where(variances > _MIN_VARIANCE, variances, 0).prod(axis=0))
        return divide_or_default(covariance, std_product, default=0) * np.sqrt(
            np.maximum(self.annotator_vote_counts - 1, 0)
        )

    def has_broad_support(self, first: Values, second: Values) -> Bools:
        """Return whether each annotator's correlation is supported by more than a few votes.

        With a rare answer, one coincidence makes `compute_correlation_z` large. This requires five.
        """
        products = first - self.average_by_annotator(first)[self.annotator]
        products *= second - self.average_by_annotator(second)[self.annotator]
        return np.abs(self.compute_mean_z(products)) > 2
