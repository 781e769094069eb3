"""The reference predictions: a constant, and the true shares."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.numeric import divide_or_default
from dissensus.corpus import Scale, Targets, build_modal_targets, build_targets
from dissensus.metrics import METRICS, Bootstrap, Estimate, estimate_metrics

# The precision to which cross-entropy is printed.
_MIN_CROSS_ENTROPY_DIFFERENCE = 0.001


@dataclass(frozen=True, eq=False)
class ConstantBaseline:
    """A prediction that ignores the text, with the size of its own estimation error.

    Attributes:
        targets: The prediction for each item.
        tolerances: By metric, the differences from the constant that its estimation error explains.
    """

    targets: Targets
    tolerances: dict[str, tuple[float, float]]

    @classmethod
    def from_training_set(
        cls, shares: Floats, groups: Ints, scale: Scale, item_count: int
    ) -> ConstantBaseline:
        """Predict the mean of the training `shares` for `item_count` other items."""
        mean = _apply_share_floor(shares.mean(axis=0), len(shares))
        return cls(
            build_constant_prediction(mean, scale, item_count), _compute_tolerances(shares, groups)
        )

    @classmethod
    def from_other_groups(cls, shares: Floats, groups: Ints, scale: Scale) -> ConstantBaseline:
        """Predict for each item the mean `shares` of the items outside its group."""
        totals, sizes = _sum_by_group(shares, groups)
        other_counts = np.maximum(len(shares) - sizes, 1)[:, None, None]
        means = _apply_share_floor((totals.sum(axis=0) - totals) / other_counts, len(shares))
        # Among equally frequent classes, a leave-one-out label would be wrong on every item.
        overall = build_constant_prediction(shares.mean(axis=0), scale, len(shares))
        targets = replace(overall, shares=means[np.unique(groups, return_inverse=True)[1]])
        tolerances = _compute_tolerances(shares, groups)
        return cls(
            targets, tolerances | _compute_label_tolerances(build_targets(shares, scale), groups)
        )

    @classmethod
    def from_scored_items(cls, true: Targets, groups: Ints, scale: Scale) -> ConstantBaseline:
        """Predict the mean shares and the most frequent label of the scored items themselves."""
        shares = build_constant_prediction(true.shares.mean(axis=0), scale, len(groups)).shares
        frequencies = true.label_weights.mean(axis=0, keepdims=True)
        labels = build_modal_targets(frequencies, scale).select_rows(np.zeros(len(groups), int))
        # A constant fitted on the scored items is optimistic, so only a loss to it is tolerated.
        _, optimism = _compute_tolerances(true.shares, groups)["cross_entropy"]
        tolerances = {"cross_entropy": (-_MIN_CROSS_ENTROPY_DIFFERENCE, optimism)}
        return cls(
            replace(labels, shares=shares), tolerances | _compute_label_tolerances(true, groups)
        )


def build_constant_prediction(shares: Floats, scale: Scale, item_count: int) -> Targets:
    """Repeat one block of `shares`, `(questions, outcomes)`, for `item_count` items."""
    block = build_targets(shares[None], scale)
    shape = (item_count, *shares.shape)
    return Targets(
        np.broadcast_to(block.shares, shape),
        np.broadcast_to(block.labels, shape[:2]),
        None if block.candidates is None else np.broadcast_to(block.candidates, shape),
    )


def estimate_references(
    true: Targets,
    constant: ConstantBaseline,
    scale: Scale,
    bootstrap: Bootstrap,
    names: Collection[str] = METRICS,
) -> dict[str, dict[str, Estimate]]:
    """Estimate the metrics in `names` for the constant prediction and for the true shares."""
    estimates = estimate_metrics(constant.targets, true, scale, bootstrap, names, role="reference")
    for name in estimates.keys() & constant.tolerances.keys():
        estimates[name] = replace(estimates[name], tolerance=constant.tolerances[name])
    true_estimates = estimate_metrics(true, true, scale, bootstrap, names, role="true")
    return {"constant": estimates, "true_shares": true_estimates}


def _apply_share_floor(shares: Floats, item_count: int) -> Floats:
    """Give an unobserved outcome half an item, so that clipping does not decide the loss."""
    floored = np.where(shares > 1e-12, shares, 0.5 / item_count)
    return np.asarray(floored / floored.sum(axis=-1, keepdims=True))


def _sum_by_group(values: Floats, groups: Ints) -> tuple[Floats, Ints]:
    _, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.zeros((len(sizes), *values.shape[1:]))
    np.add.at(totals, inverse, values)
    return totals, sizes


def _compute_mean_and_variance(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Return the mean of `values` over items, and its cluster-robust sampling variance."""
    totals, sizes = _sum_by_group(values, groups)
    mean = totals.sum(axis=0) / len(values)
    return mean, ((totals - sizes[:, None, None] * mean) ** 2).sum(axis=0) / len(values) ** 2


def _compute_tolerances(shares: Floats, groups: Ints) -> dict[str, tuple[float, float]]:
    """Tolerate the gap between a constant's held-out and in-sample cross-entropy.

    The gap is `Σ_c Var(mean_c) / mean_c` (Takeuchi, 1976). A model that only smooths the mean
    shares differently, or gets them from stratified folds, stays within it.
    """
    mean, variance = _compute_mean_and_variance(shares, groups)
    gap = float(divide_or_default(variance, mean, default=0).sum(axis=-1).mean())
    margin = max(round(gap, 9), _MIN_CROSS_ENTROPY_DIFFERENCE)
    return {"cross_entropy": (-margin, margin)}


def _compute_label_tolerances(true: Targets, groups: Ints) -> dict[str, tuple[float, float]]:
    """Tolerate the optimism of choosing the most frequent label on the scored items.

    The maximum of `k` equal frequencies exceeds them by at most `sqrt(2 ln k)` standard errors.
    """
    mean, variance = _compute_mean_and_variance(true.label_weights, groups)
    error = np.sqrt(variance.max(axis=-1))
    contender_count = (mean >= (mean.max(axis=-1) - 4 * error)[:, None]).sum(axis=-1)
    optimism = round(float((np.sqrt(2 * np.log(contender_count)) * error).mean()), 9)
    return dict.fromkeys(("accuracy", "f1_micro"), (-optimism, 0.0))
