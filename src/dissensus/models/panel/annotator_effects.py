"""How each annotator's vote differs from the population's.

    annotator logits = logits + x @ biases + (x @ slopes) * (logits - center)

x is the vote's row from `VoteEncoder`. An annotator who was not in training has only attribute
features, and without those gets the population's logits.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Items
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.panel.annotator_features import VoteEncoder
from dissensus.models.serialization import StateDict


@dataclass(frozen=True, eq=False)
class AnnotatorEffects:
    """The coefficients of the vote features.

    Attributes:
        biases: `(features, questions, outcomes)`.
        slopes: `(features, questions)`.
        center: The logits of the mean shares, `(questions, outcomes)`.
    """

    biases: Floats
    slopes: Floats
    center: Floats

    def adjust_logits(self, logits: Floats, features: sparse.csr_array) -> Floats:
        """Return each vote's logits, from its item's `logits` and its `features`."""
        biases = features @ self.biases.reshape(len(self.biases), -1)
        slope_terms = (features @ self.slopes)[..., None] * (logits - self.center)
        return np.asarray(logits + biases.reshape(logits.shape) + slope_terms)

    def scale_coefficients(self, factor: float) -> AnnotatorEffects:
        return replace(self, biases=self.biases * factor, slopes=self.slopes * factor)


@dataclass(frozen=True, eq=False)
class AnnotatorModel:
    """Predicts the votes of named annotators.

    Attributes:
        encoder: Builds each vote's features.
        effects: Their coefficients.
        panel_weight: For a panel of two or more, the weight of its members' mean probabilities.
            The population's shares have the remaining weight.
    """

    encoder: VoteEncoder
    effects: AnnotatorEffects
    panel_weight: float = 1.0

    def predict_vote_shares(
        self, items: Items, logits: Floats, indices: Ints, names: pl.Series
    ) -> Floats:
        """Return the vote probabilities of each annotator in `names`, on the item at `indices`."""
        indicators = self.encoder.annotators.encode_annotators(names, items.annotators)
        features = self.encoder.encode_votes(items, logits, indices, indicators)
        return convert_logits_to_shares(self.effects.adjust_logits(logits[indices], features))

    def predict_panel_shares(self, items: Items, logits: Floats) -> Floats:
        """Return the shares of each item's panel. An item with no panel gets the population's."""
        assert items.panels is not None
        anonymous = pl.lit([None], dtype=pl.List(pl.String))
        panel = pl.first().cast(pl.List(pl.String))
        filled = pl.when(panel.list.len() > 0).then(panel).otherwise(anonymous)
        panels = items.panels.to_frame().select(filled).to_series()
        sizes = panels.list.len().to_numpy().astype(np.int64)
        indices = np.repeat(np.arange(len(sizes)), sizes)
        shares = self.predict_vote_shares(items, logits, indices, panels.explode())
        means = np.add.reduceat(shares, np.cumsum(sizes) - sizes) / sizes[:, None, None]
        weights = np.where(sizes > 1, self.panel_weight, 1)[:, None, None]
        return np.asarray(weights * means + (1 - weights) * convert_logits_to_shares(logits))

    def to_state(self) -> StateDict:
        return self.encoder.to_state() | {
            "biases": self.effects.biases,
            "slopes": self.effects.slopes,
            "center": self.effects.center,
            "panel_weight": self.panel_weight,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> AnnotatorModel:
        effects = AnnotatorEffects(state["biases"], state["slopes"], state["center"])
        return cls(VoteEncoder.from_state(state), effects, state["panel_weight"])
