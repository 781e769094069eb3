"""`compare_methods`: repeated cross-validation of several methods on the same folds."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dissensus import formats
from dissensus.comparison.candidates import Candidate, Names, list_candidates, list_distinct_names
from dissensus.comparison.intervals import RepeatedEstimate
from dissensus.comparison.result import MethodComparison, MethodResult
from dissensus.core.arrays import Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info, logger
from dissensus.corpus import Corpus, Targets, assign_folds, assign_text_groups
from dissensus.encoders.hub import get_display_name
from dissensus.encoders.memo import EncoderMemo
from dissensus.evaluation.references import ConstantBaseline
from dissensus.formats.options import request_attribute
from dissensus.metrics import Bootstrap, estimate_metrics
from dissensus.metrics.pseudo_observations import Role
from dissensus.models import fit


def compare_methods(
    source: Any,
    *,
    target: Names = None,
    preset: Names = None,
    method: Names = None,
    folds: int = 5,
    seeds: int = 3,
    encoders: Names = None,
    time_limit: float | None = None,
    device: str = "auto",
    judges: Any = None,
    feature: Names = None,
    **reading: Any,
) -> MethodComparison:
    """Cross-validate methods on the same folds, and compare each with the first.

    Args:
        source: A `Corpus`, or a path or table to read.
        target: What the panel method is trained on. By default all three targets, or `soft` if
            there are other methods to compare.
        preset: Presets of the panel method, each of which runs with each `target`.
        method: Published methods to add, such as `mind-m1`.
        folds: The number of folds.
        seeds: The number of repetitions. Repetition `i` has the seed `i`, for its folds and fits.
        encoders: Hub names or directories, which replace every method's default encoder.
        time_limit: The seconds that each fit of the `best` preset may take.
        device: As for `fit`.
        judges, feature: As for `fit`. Each panel variant then runs without and with them.
        **reading: Options of `read`, for a path or table.

    Returns:
        Each method's figures against the votes, and its corrected differences from the first.

    Example:
        >>> options = {"preset": "instant", "encoders": tiny_encoder, "folds": 2, "seeds": 1}
        >>> result = dissensus.compare_methods(corpus, target=["soft", "majority"], **options)
        >>> [method.name for method in result.methods]
        ['instant/soft', 'instant/majority']
    """
    if folds < 2 or seeds < 1:
        raise InputError(f"folds must be >= 2 and seeds >= 1, got {folds=} and {seeds=}.")
    if isinstance(source, Corpus) and reading:
        raise InputError(f"A corpus is already read, so {', '.join(reading)} can't apply to it.")
    corpus, inputs = source, {} if judges is None else {"judges": judges}
    for column in list_distinct_names(feature):
        reading, inputs["feature"] = (
            request_attribute(reading, column),
            list_distinct_names(feature),
        )
    if not isinstance(source, Corpus):
        corpus = formats.read(source, need_texts=True, **reading)
    names = list_distinct_names(str(encoders) if isinstance(encoders, os.PathLike) else encoders)
    options = {"encoders": names, "time_limit": time_limit, "device": device}
    candidates = list_candidates(corpus, target, preset, method, options, inputs)
    groups = assign_text_groups(corpus.items)
    if folds > groups.max() + 1:
        raise InputError(f"{folds} folds need as many unrelated items, got {groups.max() + 1}.")

    memo = EncoderMemo()
    runs = [_cross_validate(corpus, candidates, folds, seed, memo) for seed in range(seeds)]
    true, bootstrap = corpus.compute_targets(), Bootstrap(groups)

    def estimate_runs(predictions: Sequence[Targets], role: Role) -> dict[str, RepeatedEstimate]:
        by_seed = [
            estimate_metrics(predicted, true, corpus.scale, bootstrap, role=role)
            for predicted in predictions
        ]
        return {name: RepeatedEstimate([run[name] for run in by_seed]) for name in by_seed[0]}

    results = [
        MethodResult(candidate.name, estimate_runs([run[index] for run in runs], "system"))
        for index, candidate in enumerate(candidates)
    ]
    constant = ConstantBaseline.from_other_groups(corpus.compute_shares(), groups, corpus.scale)
    return MethodComparison(
        methods=results,
        baseline_estimates=estimate_runs([run[0] for run in runs], "reference"),
        constant=MethodResult("constant", estimate_runs([constant.targets], "system")),
        scale=corpus.scale,
        items=len(corpus),
        effective_items=bootstrap.effective_group_count,
        folds=folds,
        seeds=seeds,
        encoders=list(map(get_display_name, names)),
    )


def _cross_validate(
    corpus: Corpus, candidates: Sequence[Candidate], fold_count: int, seed: int, memo: EncoderMemo
) -> list[Targets]:
    """Return each candidate's out-of-fold predictions, from the text alone."""
    folds: Ints = assign_folds(corpus, fold_count, seed)
    shares = np.empty((len(candidates), len(corpus), *corpus.scale.block_shape))
    labels = np.empty(shares.shape[:-1], np.int64)
    for fold in range(fold_count):
        log_info(f"Seed {seed}, fold {fold + 1} of {fold_count}")
        rows = np.flatnonzero(folds == fold)
        train, test = corpus.select_rows(np.flatnonzero(folds != fold)), corpus.select_rows(rows)
        for index, candidate in enumerate(candidates):
            with memo.enable_memoization(), _disable_info_logs():
                model = fit(train, method=candidate.method, seed=seed, **candidate.options)
            if model.side_inputs.judges:
                model = model.with_judges(candidate.options["judges"])
            prediction = model.predict_blocks(test, use_panels=False)
            shares[index, rows], labels[index, rows] = prediction.shares, prediction.labels
    return list(map(Targets, shares, labels, strict=True))


@contextmanager
def _disable_info_logs() -> Iterator[None]:
    def is_above_info(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    logger.addFilter(is_above_info)
    try:
        yield
    finally:
        logger.removeFilter(is_above_info)
