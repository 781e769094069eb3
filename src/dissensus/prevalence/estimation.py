"""`estimate_prevalence`: the model's mean over a pool, corrected by a sample of votes."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dissensus import formats
from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.corpus import Corpus, Items
from dissensus.evaluation.overlap import (
    TrainingOverlap,
    predict_held_out_batches,
    read_votes_for_model,
)
from dissensus.models import Model
from dissensus.prevalence.inference import (
    MIN_CLASS_ITEMS,
    MIN_SAMPLE_ITEMS,
    ClassPrevalence,
    estimate_class_prevalence,
)

# The probability that a random sample is rejected as not random.
_RANDOMNESS_LEVEL = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Prevalence:
    """Each class's mean share of the votes in a pool.

    Attributes:
        classes: The estimate for each class.
        items, sample_items: The sizes of the pool and of the sample.
        notes: Why an interval is missing, or does not use the model.
    """

    classes: dict[str, ClassPrevalence]
    items: int
    sample_items: int
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""

        def convert_tuples(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: list(value) if type(value) is tuple else value for key, value in pairs}

        return asdict(self, dict_factory=convert_tuples)

    def __repr__(self) -> str:
        def format_interval(interval: tuple[float, float] | None) -> str:
            return "{:.1%} to {:.1%}".format(*interval) if interval else "-"

        rows = [
            [
                escape_unprintable(name),
                f"{result.estimate:.1%}",
                format_interval(result.interval),
                f"{result.model_estimate:.1%}",
                format_interval(result.sample_interval),
            ]
            for name, result in self.classes.items()
        ]
        header = ["Class", "Share of votes", "95% interval", "Model alone", "Sample alone"]
        title = f"{self.items:,} items, with votes on a sample of {self.sample_items:,}"
        table = format_table(rows, header, right_aligned=range(1, 5), header_rule=True)
        return "\n\n".join([title, table, *self.notes])


def estimate_prevalence(
    model: Model, source: Any, sample: Any = None, *, judges: Any = None, **reading: Any
) -> Prevalence:
    """Estimate each class's mean share of the votes in a pool of texts, by PPI++.

    Args:
        model: A fitted model.
        source: The pool: a path, a `Corpus`, or anything that `predict` takes.
        sample: Votes on a simple random sample of the pool: a `Corpus`, a path or a table.
        judges: The judges' labels by item id, for a model that was fitted with them.
        **reading: Options of `read`. Those that describe votes apply to `sample` alone.

    Returns:
        The estimates. They have intervals only with a `sample`.

    Example:
        >>> result = estimate_prevalence(model, ["thanks lovely", "wrong useless awful"])
        >>> round(result.classes["yes"].estimate, 1), result.classes["yes"].interval
        (0.5, None)
    """
    model = model.with_judges(judges)
    if sample is not None:
        sample = read_votes_for_model(model, sample, reading)
        reading = formats.drop_vote_options(reading)
    batches = formats.read_items(source, fields=model.fields, remembered=model.reading, **reading)
    absent = set[str]()
    pool = _predict_held_out(model, model.side_inputs.track_absent(batches, absent))
    if not len(pool):
        raise InputError("The pool has no items.")
    if sample is None:
        note = (
            "There is no interval without --sample: this pool may differ from the training data, "
            "and only votes on a random sample of it can measure the model's error here."
        )
        return Prevalence(_average_predictions(model, pool), len(pool), 0, [note])
    return _correct_with_sample(model, pool, sample, absent)


def _predict_held_out(model: Model, batches: Iterable[Items]) -> Floats:
    """Return flat shares for the annotator population, out of fold for any training item."""
    results = predict_held_out_batches(model, batches)
    parts = [model.scale.to_flat(prediction.shares) for _, prediction in results]
    return np.concatenate(parts, dtype=np.float64)


def _average_predictions(model: Model, pool: Floats) -> dict[str, ClassPrevalence]:
    if (target := model.training.target) != "soft":
        raise InputError(
            f"This model was fitted with --target {target}, so its mean is not a share of the "
            "votes.\nGive a random --sample to correct it, or fit it with --target soft."
        )
    means = zip(model.classes_, pool.mean(axis=0).tolist(), strict=True)
    return {name: ClassPrevalence(mean, None, "model", mean) for name, mean in means}


def _is_plausibly_random(predicted: Floats, pool: Floats) -> bool:
    """Compare the predictions by a Kolmogorov-Smirnov test, Bonferroni-corrected over classes."""
    from scipy import stats  # Slow to import.

    # Rounding keeps floating-point noise from separating equal predictions.
    p_values = stats.ks_2samp(predicted.round(5), pool.round(5), method="asymp").pvalue
    return not np.any(p_values * len(p_values) < _RANDOMNESS_LEVEL)


def _correct_with_sample(
    model: Model, pool: Floats, sample: Corpus, absent_from_pool: set[str]
) -> Prevalence:
    absent, notes = set[str](), []
    predicted = _predict_held_out(model, model.side_inputs.track_absent([sample.items], absent))
    if unshared := sorted(absent ^ absent_from_pool):
        raise InputError(
            f"Only one of the pool and the sample has the model's inputs {unshared}, so the errors "
            "on the sample would not be those on the pool.\nGive them for both."
        )
    if not _is_plausibly_random(predicted, pool):
        note = (
            "There is no interval, and the sample is not used: the model's predictions on it "
            "differ from those on the pool, so it is not a random sample of the pool. A review "
            "queue is not one."
        )
        return Prevalence(_average_predictions(model, pool), len(pool), len(sample), [note])
    is_trained_on = TrainingOverlap.from_model(model, sample.items).in_training_set.any()
    use_model = not (is_trained_on and model.training.out_of_fold is None)
    if not use_model:
        notes.append(
            "The estimates use the sample alone: the model was trained on some of its items, "
            "and has no out-of-fold predictions."
        )
    shares = model.scale.to_flat(sample.compute_shares())
    classes = {
        name: estimate_class_prevalence(*columns, use_model=use_model)
        for name, *columns in zip(model.classes_, shares.T, predicted.T, pool.T, strict=True)
    }
    if rare := [repr(name) for name, result in classes.items() if result.method == "binomial"]:
        notes.append(
            f"The intervals of {', '.join(rare)} are exact binomial ones from the sample alone. "
            f"To use the model, sample at least {MIN_SAMPLE_ITEMS} items, of which "
            f"{MIN_CLASS_ITEMS} have a vote for the class and {MIN_CLASS_ITEMS} a vote against it."
        )
    return Prevalence(classes, len(pool), len(sample), notes)
