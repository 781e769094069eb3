"""Every metric by name, with its direction and the scales that it suits."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Scale, Targets
from dissensus.metrics import distances, ratios
from dissensus.metrics.annotators import compute_annotator_error
from dissensus.metrics.bootstrap import PRIOR_WEIGHT, Bootstrap, Estimate
from dissensus.metrics.pseudo_observations import Role, draw_permutations

Statistics = Callable[[Targets, Targets, Scale], Floats]


@dataclass(frozen=True)
class Metric:
    """A metric as a function of the means of some statistics of each item.

    Attributes:
        statistics: From predicted and true targets to an array with one row per item.
        from_means: From the means of those rows to the figure, or NaN where it is undefined.
        scale_kind: The one kind of scale that it is reported for, if there is one.
        min_groups: The minimum of independent items at which its interval has 95% coverage.
        min_groups_per_class: The same for each outcome of a question.
        is_distance: Whether it is a distance between shares, which has a weaker prior.
    """

    higher_is_better: bool
    statistics: Statistics
    from_means: Callable[[Floats], Floats] = np.asarray
    undefined_reason: str = ""
    scale_kind: str | None = None
    min_groups: int = 0
    min_groups_per_class: int = 0
    is_distance: bool = False

    def compute_prior_weight(self, scale: Scale) -> float:
        """Return the total weight of the bootstrap's pseudo-observations, in groups.

        Label metrics need weight in each cell of the confusion matrix. A distance is a mean, so it
        gets the weight of one wrong answer in all, as a mid-p interval does.
        """
        if not self.is_distance:
            return PRIOR_WEIGHT
        question_count, outcome_count = scale.block_shape
        return outcome_count / max(outcome_count - 1, 1) / question_count


def _apply_to_shares(function: Callable[[Floats, Floats], Floats]) -> Statistics:
    return lambda predicted, true, scale: function(predicted.shares, true.shares)


def _compute_matches(predicted: Targets, true: Targets, scale: Scale) -> Floats:
    return np.asarray((predicted.label_weights * true.label_weights).sum(axis=-1).mean(axis=-1))


def _compute_confusion_counts(predicted: Targets, true: Targets, scale: Scale) -> Floats:
    return ratios.compute_confusion_counts(predicted.label_weights, true.label_weights)


def _compute_crowdtruth_counts(predicted: Targets, true: Targets, scale: Scale) -> Floats:
    return ratios.compute_crowdtruth_counts(
        predicted.label_weights, true.label_weights, true.shares
    )


def _compute_wasserstein(predicted: Targets, true: Targets, scale: Scale) -> Floats:
    if scale.kind == "nominal" and len(scale.classes) > 2:
        return np.full(len(true.shares), np.nan)
    return distances.wasserstein(predicted.shares, true.shares)


def _compute_rating_error(predicted: Targets, true: Targets, scale: Scale) -> Floats:
    return distances.rating_error(predicted.shares, true.shares, scale.ratings)


_compute_entropy_moments = _apply_to_shares(ratios.compute_entropy_moments)

METRICS = {
    "cross_entropy": Metric(False, _apply_to_shares(distances.cross_entropy), is_distance=True),
    "jensen_shannon": Metric(False, _apply_to_shares(distances.jensen_shannon), is_distance=True),
    "manhattan": Metric(False, _apply_to_shares(distances.manhattan), is_distance=True),
    "wasserstein": Metric(
        False,
        _compute_wasserstein,
        undefined_reason="the classes have no order; see manhattan",
        is_distance=True,
    ),
    "rating_error": Metric(False, _compute_rating_error, scale_kind="ordinal", is_distance=True),
    "entropy_similarity": Metric(
        True,
        _compute_entropy_moments,
        ratios.compute_cosine,
        "the predicted or the true entropy is 0 on every item",
        min_groups=200,
    ),
    "entropy_correlation": Metric(
        True,
        _compute_entropy_moments,
        ratios.compute_pearson,
        "the predicted or the true entropy never varies",
        min_groups=200,
    ),
    "accuracy": Metric(True, _compute_matches),
    # With one answer to a question, each error is one false positive and one false negative.
    "f1_micro": Metric(True, _compute_matches),
    "f1_macro": Metric(
        True, _compute_confusion_counts, ratios.compute_macro_f1, min_groups_per_class=10
    ),
    "f1_weighted": Metric(True, _compute_confusion_counts, ratios.compute_weighted_f1),
    "f1_crowdtruth": Metric(True, _compute_crowdtruth_counts, ratios.compute_weighted_f1),
    "f1_ticks": Metric(
        True,
        _compute_confusion_counts,
        ratios.compute_multilabel_f1,
        "no label is true or predicted",
        scale_kind="multilabel",
    ),
}


def estimate_metrics(
    predicted: Targets,
    true: Targets,
    scale: Scale,
    bootstrap: Bootstrap,
    names: Collection[str] = METRICS,
    *,
    role: Role = "system",
) -> dict[str, Estimate]:
    """Estimate metrics on the sample and on each resample.

    Args:
        predicted: The predicted shares and labels.
        true: The true shares and labels of the same items.
        scale: The scale of both.
        bootstrap: The resamples of the items.
        names: The keys of `METRICS` to estimate. Those for another kind of scale are skipped.
        role: `reference` for predictions that another system will be compared with, and `true`
            for the true shares. It selects the pseudo-observations.

    Returns:
        The estimates by name.

    Example:
        >>> from dissensus.corpus import build_targets
        >>> scale = Scale("nominal", ("a", "b"))
        >>> predicted, true = (build_targets(np.array([[[p, 1 - p]]]), scale) for p in (0.9, 0.5))
        >>> estimate_metrics(predicted, true, scale, Bootstrap(1))["accuracy"].value
        0.5
    """
    permutations = draw_permutations(scale, bootstrap.seed)

    @cache
    def compute_means(statistics: Statistics, prior_weight: float) -> Floats:
        return bootstrap.compute_means(
            lambda rows: statistics(_select_rows(predicted, rows), _select_rows(true, rows), scale),
            lambda rows, groups: statistics(
                permutations[role].permute_targets(_select_rows(predicted, rows), groups),
                permutations["true"].permute_targets(_select_rows(true, rows), groups),
                scale,
            ),
            prior_weight,
        )

    selected = {
        name: METRICS[name] for name in names if METRICS[name].scale_kind in (None, scale.kind)
    }
    estimates = {}
    for name, metric in selected.items():
        min_groups = max(metric.min_groups, metric.min_groups_per_class * scale.block_shape[1])
        row_count = None if bootstrap.effective_group_count >= min_groups else 1
        means = compute_means(metric.statistics, metric.compute_prior_weight(scale))
        values = metric.from_means(means[:row_count])
        estimates[name] = Estimate(values, metric.higher_is_better, metric.undefined_reason)
    return estimates


def estimate_annotator_error(
    predicted: Ints,
    corpus: Corpus,
    bootstrap: Bootstrap,
    points: int | None = None,
    *,
    role: Role = "system",
) -> Estimate:
    """Estimate the error of a prediction of each vote.

    Args:
        predicted: The predicted outcome of each of the corpus's votes, `(votes, questions)`.
        corpus: The votes.
        bootstrap: The resamples of the items.
        points: The divisor of an ordinal distance. By default, the number of classes.
        role: As in `estimate_metrics`.

    Returns:
        The estimate of the mean of `compute_annotator_error`.

    Example:
        >>> bootstrap = Bootstrap(np.arange(len(corpus)), seed=0)
        >>> estimate_annotator_error(corpus.question.get_outcomes(), corpus, bootstrap).value
        0.0
    """
    points = (points or len(corpus.scale.classes)) if corpus.scale.kind == "ordinal" else None
    items, true = corpus.votes["item"].to_numpy(), corpus.question.get_outcomes()
    errors = compute_annotator_error(predicted, true, items, points)
    permutations = draw_permutations(corpus.scale, bootstrap.seed)
    votes_by_item = csr_array((np.ones(len(items)), (items, np.arange(len(items)))))

    def compute_pseudo_errors(rows: Ints, groups: Ints) -> Floats:
        copies, votes = votes_by_item[rows].nonzero()
        return compute_annotator_error(
            permutations[role].permute_labels(predicted[votes], groups[copies]),
            permutations["true"].permute_labels(true[votes], groups[copies]),
            copies,
            points,
        )

    means = bootstrap.compute_means(errors.__getitem__, compute_pseudo_errors)
    return Estimate(means, higher_is_better=False)


def _select_rows(targets: Targets, rows: Ints) -> Targets:
    selected = targets.select_rows(rows)
    return replace(selected, shares=np.asarray(selected.shares, dtype=np.float64))
