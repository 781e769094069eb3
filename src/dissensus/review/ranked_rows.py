"""The rows of a queue: predicted, sorted by risk, and divided into queued and decided."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.corpus import Items, build_targets
from dissensus.corpus.targets import decode_labels
from dissensus.evaluation.overlap import TrainingOverlap, predict_held_out_batches
from dissensus.models import BatchPrediction, Model
from dissensus.models.table import append_input_columns, build_prediction_table
from dissensus.models.text_checks import TextMonitor
from dissensus.review import probabilities
from dissensus.review.queue import Queue
from dissensus.review.risks import Ranking

_IS_FLAGGED = pl.col("out_of_distribution").fill_null(False)


def _build_rows(
    model: Model,
    monitor: TextMonitor,
    items: Items,
    prediction: BatchPrediction,
    label_name: str,
    **columns: Floats | pl.Series,
) -> pl.DataFrame:
    """Return the columns of `predict`, then `columns`, then the kept columns and the texts."""
    checks = monitor.compute_columns(items)[:1]
    if model.side_inputs.columns:
        counts = model.side_inputs.count_missing(model.side_inputs.attach_to_items(items))
        checks.append(pl.Series("missing_inputs", counts))
    table = build_prediction_table(
        replace(items, attributes=None),
        model.scale,
        prediction.shares,
        prediction.labels,
        None,
        checks,
    )
    # An input column named `label` must get its prefix whatever `label_name` is.
    table = table.with_columns(pl.col("label").alias(label_name), **columns)
    table = append_input_columns(append_input_columns(table, items.attributes), items.texts)
    return table.select("id", label_name, pl.exclude("id", "label", label_name))


def _get_input_columns(table: pl.DataFrame, items: Items) -> tuple[str, ...]:
    """Return the names that `_build_rows` gave to the kept columns and the texts."""
    count = items.texts.width + (0 if items.attributes is None else items.attributes.width)
    return tuple(table.columns[-count:])


def _resolve_budget(budget: float | None, item_count: int) -> int:
    if budget is None:
        return item_count
    return math.ceil(round(budget * item_count, 6)) if isinstance(budget, float) else budget


def _get_budget_threshold(table: pl.DataFrame, column: str, item_count: int) -> float | None:
    """Return the last queued risk, or None if the queue has every item."""
    return float(table[column][-1]) if len(table) < item_count and len(table) else None


def _build_majority_labels(model: Model, counts: Floats) -> pl.Series:
    """Return the label of each item's votes, or null if they are tied or absent."""
    has_no_votes = counts[:, 0].sum(axis=-1) == 0
    targets = build_targets(counts + has_no_votes[:, None, None], model.scale)
    is_known = pl.Series(~(targets.is_tied | has_no_votes))
    return pl.select(pl.when(is_known).then(decode_labels(model.scale, targets.labels))).to_series()


def rank_voted_items(
    model: Model, items: Items, counts: Floats, budget: float | None, keeps_decided: bool
) -> Queue:
    """Queue the items whose majority one more vote is most likely to change, up to `budget`."""
    prediction = TrainingOverlap.from_model(model, items).predict_with_model(model)
    events = probabilities.compute_next_vote_probabilities(prediction, counts)
    class_counts = zip(model.classes_, model.scale.to_flat(counts).T.astype(np.int64), strict=True)
    monitor = TextMonitor(model.training)
    rows = _build_rows(
        model,
        monitor,
        items,
        prediction,
        "model_label",
        majority_label=_build_majority_labels(model, counts),
        **{f"votes_{name}": values for name, values in class_counts},
        **{f"chance_{name}": values for name, values in events.items()},
    )
    monitor.emit_warnings()
    order = np.lexsort((-events["dissent"], -events["change"]))
    queued_count = _resolve_budget(budget, len(rows))
    table = rows[order[:queued_count]]
    return Queue(
        table,
        len(rows),
        "the chance that another vote would change the majority",
        _get_input_columns(table, items),
        cut_column="chance_change",
        cut=_get_budget_threshold(table, "chance_change", len(rows)),
        decided=rows[np.sort(order[queued_count:])] if keeps_decided else None,
    )


def rank_new_items(
    ranking: Ranking,
    batches: Iterable[Items],
    budget: float | None,
    min_risk: float,
    keeps_decided: bool,
) -> Queue:
    """Queue the out-of-distribution items, then those with risk over `min_risk`, up to `budget`."""
    model, tables, item_count = ranking.model, list[pl.DataFrame](), 0
    monitor = TextMonitor(model.training)
    is_candidate = _IS_FLAGGED | (pl.col(ranking.column) > min_risk)
    if model.side_inputs.columns:  # The threshold was chosen on predictions that had the inputs.
        is_candidate |= pl.col("missing_inputs") > 0

    def find_queued_rows(rows: pl.DataFrame) -> pl.Series:
        keys = _IS_FLAGGED, is_candidate.alias("is_candidate"), ranking.column
        order = rows.select(pl.arg_sort_by(keys, descending=True, maintain_order=True)).to_series()
        candidate_count = rows.select(is_candidate.sum()).item()  # Candidates sort first.
        return order.head(min(candidate_count, _resolve_budget(budget, item_count)))

    for items, prediction in predict_held_out_batches(model, batches):
        columns = ranking.compute_columns(prediction)
        rows = _build_rows(model, monitor, items, prediction, "label", **columns)
        tables.append(rows if keeps_decided else rows.filter(is_candidate))
        item_count += len(items)
        if not keeps_decided and isinstance(budget, int) and sum(map(len, tables)) > 2 * budget:
            rows = pl.concat(tables)
            tables[:] = [rows[find_queued_rows(rows)]]  # Bounds memory by the budget.
    monitor.emit_warnings()
    rows, decided = pl.concat(tables), None
    table = rows[queued_rows := find_queued_rows(rows)]
    flagged_count = table.select(_IS_FLAGGED.sum()).item()
    if keeps_decided:
        # A budget can be too small for the out-of-distribution items. The model can't decide them.
        decided = rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(queued_rows.implode()))
        decided = decided.with_columns(label=pl.when(~_IS_FLAGGED).then("label"))
    return Queue(
        table,
        item_count,
        ranking.description,
        _get_input_columns(table, items),
        out_of_distribution_count=flagged_count,
        has_drifted=monitor.has_drifted,
        cut_column=ranking.column,
        cut=_get_budget_threshold(
            table.remove(_IS_FLAGGED), ranking.column, item_count - flagged_count
        ),
        decided=decided,
    )
