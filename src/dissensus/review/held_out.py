"""The held-out predictions and votes on which thresholds are chosen."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, assign_text_groups
from dissensus.evaluation.overlap import TrainingOverlap
from dissensus.models import BatchPrediction, Model
from dissensus.models.text_checks import check_items


@dataclass(frozen=True, eq=False)
class HeldOutItems:
    """Predictions from the text alone, none of which depends on its item's votes.

    Attributes:
        prediction: The model's output.
        counts: The votes, `(items, questions, outcomes)`.
        groups: Each item's group of related items.
        is_out_of_distribution: Also True if an item lacks a side input. False where unknown, since
            a model stores no training text.
    """

    prediction: BatchPrediction
    counts: Floats
    groups: Ints
    is_out_of_distribution: Bools

    def select_rows(self, rows: Ints) -> HeldOutItems:
        """Return the items at the indices `rows`."""
        old, concentrations = self.prediction, self.prediction.concentrations
        concentrations = None if concentrations is None else concentrations[rows]
        return HeldOutItems(
            BatchPrediction(
                old.shares[rows], old.labels[rows], old.truncated[rows], concentrations
            ),
            self.counts[rows],
            self.groups[rows],
            self.is_out_of_distribution[rows],
        )

    @classmethod
    def from_model(cls, model: Model, votes: Corpus | None, option: str) -> HeldOutItems:
        """Predict `votes`, or else take the model's out-of-fold predictions.

        Raises:
            InputError: If no usable item is held out. The message asks for a file as `option`.
        """
        record = model.training
        if votes is not None:
            absent = set[str]()
            (items,) = model.side_inputs.track_absent([votes.items], absent)
            if absent:
                raise InputError(
                    f"No voted item has the model's inputs {sorted(absent)}, so a threshold would "
                    "be chosen on other predictions than it is used on.\nGive the judges' labels "
                    "with --judges, and each feature in its column."
                )
            overlap = TrainingOverlap.from_model(model, items)
            is_flagged = check_items(record, overlap.items).is_flagged
            is_flagged = is_flagged | (model.side_inputs.count_missing(items) > 0)
            if (overlap.is_held_out & ~is_flagged).any():
                rows = np.flatnonzero(overlap.is_held_out)
                if excluded_count := len(votes) - len(rows):
                    log_info(f"{excluded_count:,} training items or near-duplicates are left out.")
                overlap = overlap.select_rows(rows)
                return cls(
                    overlap.predict_with_model(model),
                    votes.count_votes()[rows],
                    assign_text_groups(overlap.items),
                    is_flagged[rows],
                )
        elif (shares := record.out_of_fold) is not None:
            is_flagged = np.zeros(len(shares), bool)
            prediction = BatchPrediction(
                shares, shares.argmax(axis=-1), is_flagged, record.concentrations
            )
            groups = record.fingerprints if record.groups is None else record.groups
            return cls(prediction, record.counts, groups, is_flagged)
        raise InputError(
            "A threshold needs held-out votes, and this model has no out-of-fold scores for these "
            f"items.\nGive {option} with votes that it was not fitted on, on texts like its "
            "training texts."
        )
