"""The construction of an `Evaluation` from aligned arrays."""

from collections.abc import Mapping

from dissensus.corpus import Scale, Targets
from dissensus.evaluation.references import ConstantBaseline, estimate_references
from dissensus.evaluation.result import Basis, Evaluation
from dissensus.metrics import Bootstrap, estimate_metrics
from dissensus.metrics.class_metrics import ClassMetrics


def build_evaluation(
    predicted: Targets,
    true: Targets,
    scale: Scale,
    bootstrap: Bootstrap,
    constant: ConstantBaseline,
    basis: Basis,
    others: Mapping[str, Targets] | None = None,
) -> Evaluation:
    """Score `predicted` and its references on the same resamples.

    Args:
        predicted: The predictions to evaluate.
        true: The true shares and labels of the same items.
        scale: The scale of both.
        bootstrap: The resamples of the items.
        constant: The constant prediction.
        basis: Whether the system was trained on these items.
        others: Further predictions to compare with, under the key `against` or `text_only`.

    Returns:
        The evaluation, without the counts of training items.
    """
    others = others or {}
    references = {
        name: estimate_metrics(targets, true, scale, bootstrap, role="reference")
        for name, targets in others.items()
    }
    references |= estimate_references(true, constant, scale, bootstrap)
    has_hard_labels = _has_hard_labels(predicted)
    verdict_metrics = {"constant": "accuracy" if has_hard_labels else "cross_entropy"}
    if "against" in others:
        has_hard_labels |= _has_hard_labels(others["against"])
        verdict_metrics["against"] = "accuracy" if has_hard_labels else "cross_entropy"
    return Evaluation(
        items=len(true.shares),
        estimates=estimate_metrics(predicted, true, scale, bootstrap),
        reference_estimates=references,
        class_metrics=ClassMetrics.from_targets(predicted, true, scale),
        basis=basis,
        constant="file's own mean" if basis == "given predictions" else "training mean",
        verdict_metrics=verdict_metrics,
        tied_items=int(true.is_tied.sum()),
        effective_items=round(bootstrap.effective_group_count, 1),
        seed=bootstrap.seed,
    )


def _has_hard_labels(predicted: Targets) -> bool:
    """Whether most answers are one-hot, so that clipping would decide cross-entropy.

    A file of labels can have some other rows, for a tie or an abstention.
    """
    is_one_hot = ((predicted.shares == 0) | (predicted.shares == 1)).all(axis=-1)
    return bool(is_one_hot.mean() > 0.5)
