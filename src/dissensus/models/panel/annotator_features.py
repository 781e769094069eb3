"""The design matrix of the annotator model, which has a row per vote."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Items
from dissensus.corpus.items import hash_text_rows
from dissensus.models.annotator_encoder import AnnotatorEncoder
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.serialization import StateDict

type Hashes = NDArray[np.uint64]


def hash_contexts(items: Items) -> Hashes:
    """Hash each item's texts other than the judged one."""
    return hash_text_rows(items.texts[:, :-1].iter_rows())


def find_repeated_contexts(items: Items) -> Hashes:
    """Return the sorted hashes of the nonempty contexts that several of `items` have."""
    if len(items.fields) < 2:
        return np.empty(0, np.uint64)
    hashes, counts = np.unique(hash_contexts(items), return_counts=True)
    return np.setdiff1d(hashes[counts > 1], hash_text_rows([[""]]))


@dataclass(frozen=True, eq=False)
class VoteEncoder:
    """Encodes an annotator and an item as up to three blocks of columns.

    Only the first block, the annotator's indicators, is nonzero for an unknown annotator.

    Attributes:
        annotators: Encodes the first block.
        mean_shares: If set, the second block has a column per annotator and outcome: the
            population's share minus this mean. Its coefficients are a confusion matrix in logits.
        context_hashes: The third block has an indicator for each of these sorted hashes.
    """

    annotators: AnnotatorEncoder
    mean_shares: Floats | None = None
    context_hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def block_widths(self) -> list[int]:
        outcome_count = 0 if self.mean_shares is None else self.mean_shares.size
        return [
            len(self.annotators.feature_indices),
            self.annotators.annotator_count * outcome_count,
            len(self.context_hashes),
        ]

    def encode_votes(
        self, items: Items, logits: Floats, indices: Ints, indicators: sparse.csr_array
    ) -> sparse.csr_array:
        """Return a row of features per vote.

        Args:
            items: The items that are voted on.
            logits: The population's logits for each of `items`.
            indices: Each vote's index into `items`.
            indicators: Each vote's row from `AnnotatorEncoder.encode_annotators`.
        """
        if not any(self.block_widths[1:]):
            return indicators
        rows, annotators = indicators[:, : self.annotators.annotator_count].nonzero()
        blocks, (_, confusion_width, context_width) = [indicators], self.block_widths
        if self.mean_shares is not None:
            values = convert_logits_to_shares(logits[indices[rows]]) - self.mean_shares
            size = self.mean_shares.size
            columns = (annotators[:, None] * size + np.arange(size)).ravel()
            entries = values.ravel(), (np.repeat(rows, size), columns)
            blocks.append(sparse.csr_array(entries, (len(indices), confusion_width)))
        if context_width:
            hashes = hash_contexts(items)[indices[rows]]
            columns = np.searchsorted(self.context_hashes, hashes) % context_width
            is_match = self.context_hashes[columns] == hashes
            entries = np.ones(is_match.sum()), (rows[is_match], columns[is_match])
            blocks.append(sparse.csr_array(entries, (len(indices), context_width)))
        return sparse.hstack(blocks, "csr")

    def to_state(self) -> StateDict:
        return {
            "encoder": self.annotators.to_state(),
            "mean_shares": self.mean_shares,
            "context_hashes": self.context_hashes,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> VoteEncoder:
        annotators = AnnotatorEncoder.from_state(state["encoder"])
        return cls(annotators, state["mean_shares"], state["context_hashes"])
