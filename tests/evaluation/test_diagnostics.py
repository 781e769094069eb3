import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve
from support import build_corpus, simulate_corpus

import dissensus
from dissensus.corpus import build_modal_targets
from dissensus.evaluation.curves import PrecisionRecallCurve, compute_calibration_points
from dissensus.evaluation.diagnostics import Diagnostics
from dissensus.evaluation.item_predictions import ItemPredictions

_rng = np.random.default_rng(0)
PREDICTED = _rng.random(500).round(2) * 0.999
ACTUAL = (_rng.random(500) < PREDICTED**2) * 1.0


def test_calibration_matches_scikit_learn():
    points = compute_calibration_points(PREDICTED[:, None], ACTUAL[:, None], np.arange(500))
    actual, predicted = calibration_curve(ACTUAL, PREDICTED, n_bins=10, strategy="uniform")
    assert [point.actual for point in points] == pytest.approx(actual)
    assert [point.predicted for point in points] == pytest.approx(predicted)


def test_precision_recall_curve_matches_scikit_learn():
    curve = PrecisionRecallCurve.from_scores(("yes",), PREDICTED, ACTUAL, np.arange(500))
    precisions, recalls, _ = precision_recall_curve(ACTUAL, PREDICTED)
    assert curve.precisions == pytest.approx(precisions[-2::-1])
    assert curve.recalls == pytest.approx(recalls[-2::-1])
    point = curve.find_point(0.6)
    assert sorted(point.rows) == np.flatnonzero(PREDICTED >= 0.6).tolist()
    assert point.precision == pytest.approx(ACTUAL[PREDICTED >= 0.6].mean())
    assert curve.find_point(1.0) is None


def test_ordinal_errors_count_steps(tiny_encoder):
    model = dissensus.fit(simulate_corpus(60, "1234", "ordinal"), encoders=tiny_encoder)
    corpus = build_corpus(["near", "far"], [(0, None, 1), (1, None, 3)], model.scale)
    targets = build_modal_targets(np.array([[[1.0, 0, 0, 0]]] * 2), model.scale)
    predictions = ItemPredictions(np.arange(2), targets, targets, None)
    near, far = Diagnostics.from_predictions(model, corpus, predictions).errors
    assert far == pytest.approx(3 * near)
    assert near > 0
