"""MIND's classifier as NumPy arrays, so that prediction does not need PyTorch."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dissensus.core.arrays import Floats
from dissensus.models.serialization import StateDict

# The paper does not specify the LeakyReLU slope. This is the Keras default.
NEGATIVE_SLOPE = 0.3
_ROWS_PER_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Classifier:
    """`sigmoid(W2 LeakyReLU(W1 (x - offset) / scale + b1) + b2)` (Rizzi et al., 2023).

    Attributes:
        input_offset: The offset that is subtracted from each input column.
        input_scale: The divisor of each input column.
        hidden_weights: W1, with shape `(hidden units, inputs)`.
        hidden_bias: b1.
        output_weights: W2, with shape `(1, hidden units)`.
        output_bias: b2.
    """

    input_offset: Floats
    input_scale: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def predict_probabilities(self, inputs: Floats) -> Floats:
        """Return the probability of the second class for each row of unscaled `inputs`."""
        starts = range(0, len(inputs), _ROWS_PER_BATCH)
        logits = np.concatenate(
            [self._compute_logits(inputs[start : start + _ROWS_PER_BATCH]) for start in starts]
        )
        return np.asarray(expit(logits))

    def to_state(self) -> StateDict:
        return {
            "input_offset": self.input_offset,
            "input_scale": self.input_scale,
            "hidden_weights": self.hidden_weights,
            "hidden_bias": self.hidden_bias,
            "output_weights": self.output_weights,
            "output_bias": self.output_bias,
        }

    @classmethod
    def from_state(cls, state: StateDict) -> Classifier:
        return cls(
            state["input_offset"],
            state["input_scale"],
            state["hidden_weights"],
            state["hidden_bias"],
            state["output_weights"],
            state["output_bias"],
        )

    def _compute_logits(self, inputs: Floats) -> Floats:
        # One matrix product per row, so that rounding does not depend on the batch size.
        rows = np.ascontiguousarray((inputs - self.input_offset) / self.input_scale, np.float64)[
            :, None
        ]
        hidden = rows @ self.hidden_weights.T + self.hidden_bias
        hidden = np.maximum(hidden, NEGATIVE_SLOPE * hidden)
        return (hidden @ self.output_weights.T + self.output_bias)[:, 0, 0]
