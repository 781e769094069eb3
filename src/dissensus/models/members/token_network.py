"""A small network over token vectors, trained with NumPy.

    hidden = relu(max over tokens of (vector @ hidden_weights) + hidden_bias)
    scores = hidden @ output_weights + output_bias

This is the max-over-time pooling of Collobert et al. (2011), "Natural language processing (almost)
from scratch". One token per unit receives a gradient, so the backward pass is a sparse product
that costs a fraction of the forward pass.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.core.parallel import limit_blas_threads, map_in_threads, split_into_slices
from dissensus.core.progress import track_progress
from dissensus.encoders.quantization import QuantizedRows
from dissensus.models.linear.link import compute_cross_entropy_and_gradient, project_scores
from dissensus.models.linear.targets import TrainingTargets

MAX_NETWORKS = 5
_UNIT_COUNT = 64
_MAX_SCORES_WITHOUT_DOUBLING = 8  # With more scores, a network has twice as many units.
_LEARNING_RATE = 5e-3
_WARMUP_FRACTION = 0.1
_WEIGHT_DECAY = 0.3
_ADAM_BETAS = 0.9, 0.99
_HIDDEN_INIT_SCALE, _OUTPUT_INIT_SCALE = 0.25, 0.5
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE, _TARGET_BATCH_COUNT = 32, 128, 512
_MAX_EPOCHS, _MAX_DROPOUT_RATE = 8, 0.2
_MAX_EXAMPLES = 400_000  # Items times epochs, unless one epoch has more.
_MAX_TOKENS_PER_PASS = 4096  # Bounds the memory of one forward pass, unless one text is longer.
_LENGTH_JITTER = 0.15  # Batches hold texts of similar length, but different ones in each epoch.


class TokenVectors(NamedTuple):
    """The standardized vectors of some texts' tokens.

    Text `i` has the rows `row_indices[starts[i] : starts[i] + lengths[i]]` of `rows`, at least one.
    """

    rows: QuantizedRows
    row_indices: Ints
    starts: Ints
    lengths: Ints


class TokenNetwork(NamedTuple):
    """The parameters of the formula in the module's docstring."""

    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats


def choose_epoch_count(item_count: int) -> int:
    """Return fewer epochs for more items, so that training time grows sublinearly.

    Example:
        >>> [choose_epoch_count(count) for count in (1000, 8000, 64_000, 250_000)]
        [8, 6, 3, 1]
    """
    return max(min(round(120 / math.cbrt(item_count)), _MAX_EXAMPLES // item_count, _MAX_EPOCHS), 1)


class _ForwardPass(NamedTuple):
    inputs: Floats  # `(texts * length, width)`, without the rows' scales.
    argmax_rows: Ints  # `(units, texts)`: the row of `inputs` at which each maximum is.
    argmax_scales: Floats  # `(units, texts)`: that row's scale.
    hidden: Floats  # `(texts, units)`.


class _NetworkTrainer:
    """Trains one network with AdamW. Its parameters and gradients are views of two flat arrays."""

    def __init__(
        self, vectors: TokenVectors, targets: TrainingTargets, rng: np.random.Generator
    ) -> None:
        self._vectors, self._targets, self._rng = vectors, targets, rng
        self._epoch_count = choose_epoch_count(len(vectors.lengths))
        width, score_count = vectors.rows.values.shape[1], targets.score_count
        unit_count = _UNIT_COUNT * (2 if score_count > _MAX_SCORES_WITHOUT_DOUBLING else 1)
        shapes = [(unit_count, width), (unit_count,), (unit_count, score_count), (score_count,)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])

        def create_views(flat: Floats) -> TokenNetwork:
            weights, *others = map(np.reshape, np.split(flat, ends[:-1]), shapes, strict=True)
            return TokenNetwork(weights.T, *others)

        self.parameters, self.gradient = np.zeros((2, ends[-1]), np.float32)
        self.network, self._gradients = create_views(self.parameters), create_views(self.gradient)
        for weights, scale in [
            (self.network.hidden_weights, _HIDDEN_INIT_SCALE),
            (self.network.output_weights, _OUTPUT_INIT_SCALE),
        ]:
            weights[:] = rng.normal(0, scale / math.sqrt(len(weights)), weights.shape)
        # Drawing a mask per step would cost more than the forward pass, so each step takes a
        # random slice of this one.
        mask_size = (max(_MAX_TOKENS_PER_PASS, int(vectors.lengths.max())) + 256) * width
        self._input_mask = self._draw_dropout_mask((mask_size,))

    def _draw_dropout_mask(self, shape: tuple[int, ...]) -> Floats:
        # A smaller corpus needs more regularization.
        rate = min(2.4 / math.cbrt(len(self._vectors.lengths)), _MAX_DROPOUT_RATE)
        return (self._rng.random(shape, np.float32) >= rate) / np.float32(1 - rate)

    def _split_by_token_count(self, rows: Ints) -> Iterator[Ints]:
        texts_per_pass = max(_MAX_TOKENS_PER_PASS // int(self._vectors.lengths[rows].max()), 1)
        return (rows[part] for part in split_into_slices(len(rows), texts_per_pass))

    def _run_forward(self, rows: Ints, is_training: bool) -> _ForwardPass:
        (values, scales), row_indices, starts, lengths = self._vectors
        positions = np.arange(lengths[rows].max())
        is_padding = positions >= lengths[rows, None]
        indices = row_indices[(starts[rows, None] + positions * ~is_padding).ravel()]
        inputs, scales = values.take(indices, axis=0).astype(np.float32), scales[indices]
        if is_training:
            start = self._rng.integers(len(self._input_mask) - inputs.size)
            inputs *= self._input_mask[start : start + inputs.size].reshape(inputs.shape)
        activations = self.network.hidden_weights.T @ inputs.T
        activations *= scales
        activations += np.where(is_padding.ravel(), np.float32(-np.inf), np.float32(0))
        argmax_rows = activations.reshape(-1, *is_padding.shape).argmax(axis=-1)
        argmax_rows += np.arange(len(rows)) * len(positions)
        maxima = np.take_along_axis(activations, argmax_rows, axis=1).T
        hidden = np.maximum(maxima + self.network.hidden_bias, 0)
        return _ForwardPass(inputs, argmax_rows, scales[argmax_rows], hidden)

    def accumulate_gradient(self, rows: Ints, batch_size: int) -> float:
        """Add the gradient of the loss on `rows`, over `batch_size`, and return that loss."""
        targets, (*_, output_weights, output_bias) = self._targets, self.network
        inputs, argmax_rows, argmax_scales, hidden = self._run_forward(rows, is_training=True)
        mask = self._draw_dropout_mask(hidden.shape)
        hidden *= mask
        scores = (hidden @ output_weights + output_bias).reshape(-1, *targets.score_shape)
        loss, logit_gradient = compute_cross_entropy_and_gradient(
            project_scores(scores, targets.basis) + targets.base_logits,
            targets.shares[rows],
            targets.weights[rows] / batch_size,
        )
        score_gradient = project_scores(logit_gradient.astype(np.float32), targets.basis.T)
        score_gradient = score_gradient.reshape(len(rows), -1)
        hidden_gradient = score_gradient @ output_weights.T * mask * (hidden > 0)
        nonzeros, unit_count = (hidden_gradient.T * argmax_scales).ravel(), hidden.shape[1]
        activation_gradient = sparse.csr_array(
            (nonzeros, argmax_rows.ravel(), np.arange(unit_count + 1) * len(rows)),
            (unit_count, len(inputs)),
        )
        activation_gradient.eliminate_zeros()
        self._gradients.hidden_weights.T[:] += activation_gradient @ inputs
        self._gradients.hidden_bias[:] += hidden_gradient.sum(axis=0)
        self._gradients.output_weights[:] += hidden.T @ score_gradient
        self._gradients.output_bias[:] += score_gradient.sum(axis=0)
        return loss

    def _iterate_batches(self, rows: Ints, batch_count: int) -> Iterator[Ints]:
        for _ in range(self._epoch_count):
            jitter = np.exp(self._rng.normal(0, _LENGTH_JITTER, len(rows)))
            order = np.argsort(self._vectors.lengths[rows] * jitter)
            batches = np.array_split(rows[order], batch_count)
            yield from (batches[index] for index in self._rng.permutation(batch_count))

    def train(self, rows: Ints) -> None:
        """Train on `rows`, with a learning rate that rises and then falls linearly to 0."""
        batch_size = min(max(len(rows) // _TARGET_BATCH_COUNT, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
        batch_count = math.ceil(len(rows) / batch_size)
        step_count, (beta1, beta2) = batch_count * self._epoch_count, _ADAM_BETAS
        first_moment, second_moment = np.zeros((2, len(self.parameters)), np.float32)
        # Start from scores with a mean of 0, which predict the mean shares.
        sample = self._rng.choice(rows, min(len(rows), _MIN_BATCH_SIZE), replace=False)
        self.network.output_bias[:] -= self.predict(sample).mean(axis=0)
        for step, batch in enumerate(self._iterate_batches(rows, batch_count), 1):
            self.gradient[:] = 0
            for part in self._split_by_token_count(batch):
                self.accumulate_gradient(part, batch_size)
            first_moment += (1 - beta1) * (self.gradient - first_moment)
            second_moment += (1 - beta2) * (self.gradient**2 - second_moment)
            schedule = step / _WARMUP_FRACTION, (step_count - step + 1) / (1 - _WARMUP_FRACTION)
            rate = _LEARNING_RATE * min(schedule) / step_count
            step_size = rate * math.sqrt(1 - beta2**step) / (1 - beta1**step)
            self.parameters *= 1 - rate * _WEIGHT_DECAY
            self.parameters -= step_size * first_moment / (np.sqrt(second_moment) + 1e-8)

    def predict(self, rows: Ints) -> Floats:
        """Return the scores of `rows`, without dropout."""
        *_, output_weights, output_bias = self.network
        order = np.argsort(self._vectors.lengths[rows])
        hidden = [
            self._run_forward(part, is_training=False).hidden
            for batch in split_into_slices(len(rows), _MIN_BATCH_SIZE)
            for part in self._split_by_token_count(rows[order[batch]])
        ]
        return (np.concatenate(hidden) @ output_weights + output_bias)[np.argsort(order)]


class CrossValidatedNetworks(NamedTuple):
    """The trained networks, and each item's scores from the one that was not trained on it.

    Attributes:
        networks: Network `i % len(networks)` was trained without fold `i`.
        out_of_fold: `(items, questions, scores)`.
    """

    networks: list[TokenNetwork]
    out_of_fold: Floats


def train_token_networks(
    vectors: TokenVectors, targets: TrainingTargets, seed: int
) -> CrossValidatedNetworks:
    """Train up to five networks in parallel. The result does not depend on the core count.

    Args:
        vectors: The tokens of each item of `targets`.
        targets: The vote shares and the folds. More than five folds are merged into five.
        seed: Seeds the initial weights, the batches and dropout.
    """
    network_count = min(targets.fold_count, MAX_NETWORKS)
    out_of_fold, networks = np.empty((len(targets.folds), targets.score_count)), []

    def train_network(index: int) -> TokenNetwork:
        trainer = _NetworkTrainer(vectors, targets, np.random.default_rng([seed, index]))
        is_held_out = targets.folds % network_count == index
        trainer.train(np.flatnonzero(~is_held_out))
        out_of_fold[is_held_out] = trainer.predict(np.flatnonzero(is_held_out))
        return trainer.network

    with limit_blas_threads(), track_progress("Training a token head", network_count) as advance:
        for network in map_in_threads(train_network, range(network_count)):
            networks.append(network)
            advance(1)
    return CrossValidatedNetworks(networks, out_of_fold.reshape(-1, *targets.score_shape))
