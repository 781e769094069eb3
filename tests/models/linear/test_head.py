import numpy as np
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.linear_model import LogisticRegression
from targets import build_targets, simulate_binary_targets

from dissensus.models.linear import head
from dissensus.models.linear.link import convert_logits_to_shares, project_scores
from dissensus.models.linear.optimizer import minimize_lbfgs


def test_lbfgs_finds_rosenbrock_minimum():
    def compute_objective(point):
        return optimize.rosen(point), optimize.rosen_der(point)

    assert np.allclose(
        minimize_lbfgs(compute_objective, np.zeros(4), 1.0, 1e-14, 2000), 1, atol=1e-3
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", ["sparse", "tall", "wide"])
def test_out_of_fold_shares_match_scikit_learn(monkeypatch, classes, shape):
    rng = np.random.default_rng(0)
    width = 300 if shape == "wide" else 12
    features = rng.normal(size=(200, width)).astype(np.float32)
    scaled = stats.zscore(features) / np.sqrt(width)
    probabilities = special.softmax(scaled @ rng.normal(size=(width, classes)) * 2, axis=1)
    targets = build_targets(
        np.array([rng.multinomial(5, row / row.sum()) for row in probabilities])
    )
    monkeypatch.setattr(head, "_L2_PENALTIES", np.array([1.0]))
    matrix = sparse.csr_array(scaled, dtype="f4") if shape == "sparse" else features
    fitted = head.fit_linear_head(matrix, targets)
    actual = convert_logits_to_shares(
        project_scores(fitted.out_of_fold, targets.basis) + targets.base_logits
    )[:, 0]

    is_train = targets.folds != 0
    # The basis for three classes is scaled by the root of a half, which doubles alpha.
    reference = LogisticRegression(alpha=1 if classes == 2 else 2, tol=1e-8).fit(
        np.repeat(scaled[is_train], classes, axis=0),
        np.tile(np.arange(classes), is_train.sum()),
        sample_weight=targets.shares[is_train].ravel(),
    )
    assert np.allclose(actual[~is_train], reference.predict_proba(scaled[~is_train]), atol=0.01)


def test_random_features_give_loss_of_log_2():
    rng = np.random.default_rng(0)
    targets = simulate_binary_targets(rng.normal(size=300), rng)
    fitted = head.fit_linear_head(rng.normal(size=(300, 400)), targets)
    assert fitted.loss == pytest.approx(np.log(2), abs=0.005)


def test_sparse_blocks_and_prior_scales_equal_one_rescaled_matrix(monkeypatch):
    rng = np.random.default_rng(0)
    features, scales = rng.normal(size=(300, 20)) / 4, rng.uniform(0.5, 2, 20).astype(np.float32)
    targets = simulate_binary_targets(features @ rng.normal(size=20), rng)
    monkeypatch.setattr(head, "_L2_PENALTIES", np.array([3.0]))
    rescaled, matrix = (sparse.csr_array(m, dtype="f4") for m in (features * scales, features))
    expected = head.fit_linear_head(rescaled, targets).head.predict_scores(rescaled)
    monkeypatch.setattr(head, "_NONZEROS_PER_BLOCK", 1000)
    result = head.fit_linear_head(matrix, targets, np.tile(scales[:, None], targets.fold_count))
    assert np.allclose(result.head.predict_scores(matrix), expected, atol=0.05)
