import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from support import build_vote_table, simulate_corpus

import dissensus
from dissensus.prevalence.inference import estimate_class_prevalence

# `ppi_mean_pointestimate` and `ppi_mean_ci(alpha=0.05)` of ppi-python 0.2.3 on the arrays below.
# They are recorded, because that package requires an older NumPy.
PPI_PYTHON_RESULTS = {
    1.0: [0.352714099, 0.322552172, 0.382876026],
    0.5: [0.344491303, 0.315732455, 0.373250151],
    -1.0: [0.387, 0.345415725, 0.428584275],
    1.6: [0.361795333, 0.328786354, 0.394804311],
}


@pytest.mark.parametrize("slope", PPI_PYTHON_RESULTS)
def test_interval_matches_ppi_python(slope):
    rng = np.random.default_rng(0)
    true = rng.beta(1, 2, 3000)
    predicted = np.clip(0.4 + (true - 0.4) / slope + rng.normal(0, 0.1, 3000), 0, 1)
    shares = rng.binomial(5, true[:200]) / 5
    result = estimate_class_prevalence(shares, predicted[:200], predicted)
    assert [result.estimate, *result.interval] == pytest.approx(PPI_PYTHON_RESULTS[slope], abs=1e-8)


@pytest.mark.parametrize(
    ("mean_logit", "panel_size", "sample_size"),
    [(0, 5, 100), (-2, 3, 200), (2, 1, 200), (-3, 5, 300), (-6, 3, 100), (0, 1, 20)],
)
def test_coverage_on_shifted_pools(mean_logit, panel_size, sample_size):
    rng = np.random.default_rng(0)
    logits = rng.normal(mean_logit, 2, 5000)
    shares = rng.binomial(panel_size, special.expit(logits)) / panel_size
    # The model is calibrated for balanced classes, so its own mean is wrong on a shifted pool.
    predicted = special.expit(logits - mean_logit / 2 + rng.normal(0, 0.7, 5000))
    samples = (rng.choice(5000, sample_size, replace=False) for _ in range(2000))
    results = [estimate_class_prevalence(shares[i], predicted[i], predicted) for i in samples]
    low, high = np.transpose([result.interval for result in results])
    coverage = np.mean((low <= shares.mean()) & (shares.mean() <= high))
    ratio = np.mean(high - low) / np.diff([result.sample_interval for result in results]).mean()
    print(f"coverage {coverage:.3f}, width {ratio:.2f} of the sample's")
    assert coverage >= 0.93
    assert ratio == pytest.approx(1) if results[0].method == "binomial" else ratio < 0.9


@pytest.mark.parametrize("positive_count", [0, 3, 100])
def test_rare_class_gets_exact_interval(positive_count):
    shares, predicted = (np.arange(100) < positive_count) * 1.0, np.linspace(0, 1, 100)
    expected = stats.binomtest(positive_count, 100).proportion_ci()
    assert estimate_class_prevalence(shares, predicted, predicted).interval == pytest.approx(
        expected
    )


@pytest.fixture(scope="module")
def pool():
    """Votes by a harsher panel than the model's."""
    return simulate_corpus(1500, biases=(1,) * 5, seed=5)


def test_command_corrects_model_with_sample(saved_model, pool, cli, tmp_path):
    pool.items.texts.write_csv(tmp_path / "pool.csv")
    votes = build_vote_table(pool).rename({"label": "answer"})
    votes.filter(pl.col("item") < 150).write_csv(tmp_path / "sample.csv")
    command = ["estimate-prevalence", saved_model, tmp_path / "pool.csv"]
    options = ["--sample", tmp_path / "sample.csv", "--label", "answer"]
    result = json.loads(cli(*command, *options, "--json").out)["classes"]["yes"]
    low, high = result["interval"]
    assert result["model_estimate"] < low < pool.votes["label"].mean() < high
    assert high - low < 0.8 * np.diff(result["sample_interval"])[0]
    assert f"{low:.1%} to {high:.1%}" in cli(*command, *options).out

    uncorrected = json.loads(cli(*command, "--json").out)
    assert uncorrected["classes"]["yes"]["estimate"] == pytest.approx(result["model_estimate"])
    assert uncorrected["classes"]["yes"]["interval"] is None
    assert "no interval without --sample" in uncorrected["notes"][0]


def test_review_queue_is_rejected_as_sample(saved_model, pool):
    model = dissensus.load(saved_model)
    most_uncertain = np.argsort(np.abs(model.predict_proba(pool)[:, 1] - 0.5))[:150]
    result = dissensus.estimate_prevalence(model, pool, pool.select_rows(most_uncertain))
    assert result.classes["yes"].interval is None
    assert "not a random sample" in result.notes[0]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_training_items_enter_out_of_fold(saved_model):
    model, corpus = dissensus.load(saved_model), simulate_corpus(600)
    sample = corpus.select_rows(np.arange(100))
    result = dissensus.estimate_prevalence(model, corpus, sample).classes["yes"]
    assert result.model_estimate == pytest.approx(model.training.out_of_fold[:, 0, 1].mean())
    assert result.model_weight > 0.5
    model = replace(model, metadata=model.metadata.update_training(out_of_fold=None))
    assert dissensus.estimate_prevalence(model, corpus, sample).classes["yes"].model_weight == 0
