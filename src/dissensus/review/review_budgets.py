"""The overall error rate that remains at each review budget, on evaluated items."""

from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.corpus import Corpus, assign_text_groups
from dissensus.evaluation.item_predictions import ItemPredictions
from dissensus.metrics.binomial import compute_wilson_interval
from dissensus.models import BatchPrediction, Model
from dissensus.review import probabilities
from dissensus.review.risk_coverage import RiskCoverageCurve

_BUDGETS = (0.0, 0.05, 0.1, 0.25, 0.5, 0.75)


class BudgetResult(NamedTuple):
    """The items `rows` that go to people, and the error rate on the rest with its 95% bounds."""

    review_share: float
    error_rate: float
    low: float
    high: float
    rows: Ints


def compute_budget_results(
    model: Model, corpus: Corpus, predictions: ItemPredictions
) -> list[BudgetResult]:
    """Rank the predicted items by the chance of an overturned label, and apply each budget."""
    rows, predicted = predictions.rows, predictions.text_only
    is_truncated = np.zeros(len(rows), bool)
    risks = probabilities.compute_panel_probabilities(
        BatchPrediction(
            predicted.shares, predicted.labels, is_truncated, predictions.concentrations
        ),
        probabilities.get_default_panel_size(model),
    )["overturn"]
    curve = RiskCoverageCurve.from_risks(
        risks,
        probabilities.is_overturned(predicted.labels, corpus.count_votes()[rows]),
        assign_text_groups(corpus.items.select_rows(rows)),
    )
    shares, rates = curve.review_shares, curve.error_rates
    lows, highs = compute_wilson_interval(rates, curve.accepted_count / curve.design_effects)
    indices = dict.fromkeys(int(np.abs(shares - budget).argmin()) for budget in _BUDGETS)
    return [
        BudgetResult(shares[i], rates[i], lows[i], highs[i], rows[risks > curve.risks[i]])
        for i in indices
    ]
