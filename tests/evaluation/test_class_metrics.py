import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from support import build_vote_table, simulate_corpus

import dissensus
from dissensus import Scale


def draw_shares(corpus):
    """Return noisy predictions, rounded so that some are equal within a class."""
    rng, scale = np.random.default_rng(0), corpus.scale
    shares = rng.gamma(1 + 3 * corpus.compute_shares())
    shares /= shares.sum(axis=-1, keepdims=True)
    return scale.to_flat(shares[np.arange(len(shares)) // 2 * 2])


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_class_figures_match_scikit_learn(kind):
    corpus = simulate_corpus(200, (*"123",), kind)
    shares, scale = draw_shares(corpus), corpus.scale
    result = dissensus.score(shares, corpus)
    weights = scale.to_flat(corpus.compute_targets().label_weights)
    predicted = shares > 0.5 if kind == "multilabel" else shares == shares.max(axis=1)[:, None]
    assert (weights % 1).any() == (kind == "nominal")
    for index, name in enumerate(scale.classes):
        # Each item is a positive and a negative sample, weighted by its share of a tie.
        true = np.repeat([1, 0], len(corpus))
        options = {"sample_weight": np.concatenate([weights[:, index], 1 - weights[:, index]])}
        labels, scores = np.tile(predicted[:, index], 2), np.tile(shares[:, index], 2)
        counts = metrics.confusion_matrix(true, labels, **options).ravel()
        count_names = "true_negatives", "false_positives", "false_negatives", "true_positives"
        assert result.classes[name] == pytest.approx(
            {
                "support": weights[:, index].sum(),
                "precision": metrics.precision_score(true, labels, **options),
                "recall": metrics.recall_score(true, labels, **options),
                "average_precision": metrics.average_precision_score(true, scores, **options),
                **dict(zip(count_names, counts, strict=True)),
            }
        )
    if kind == "ordinal":
        expected = metrics.confusion_matrix(weights.argmax(axis=1), shares.argmax(axis=1))
        assert [list(row.values()) for row in result.confusion_matrix.values()] == expected.tolist()
    assert (result.confusion_matrix is None) == (kind == "multilabel")


def test_class_figures_do_not_depend_on_class_order():
    corpus = simulate_corpus(100, (*"abc",), biases=(0, 0))
    shares = draw_shares(corpus)
    shares[:30] = [0.4, 0.4, 0.2]
    result = dissensus.score(shares, corpus)
    reordered = dissensus.score(
        shares[:, ::-1], corpus.convert_to_scale(Scale("nominal", (*"cba",)))
    )
    assert reordered.classes == result.classes
    assert reordered.confusion_matrix == result.confusion_matrix


def test_command_shows_class_that_is_never_predicted(cli, tmp_path):
    build_vote_table(simulate_corpus(20)).write_csv(votes := tmp_path / "votes.csv")
    pl.DataFrame({"p_no": [0.9] * 20, "p_yes": 0.1}).write_csv(path := tmp_path / "shares.csv")
    figures = json.loads(cli("score", path, votes, "--json").out)["classes"]["yes"]
    assert (figures["precision"], figures["recall"]) == (None, 0)
    count = f"{figures['support']:.0f}"
    expected = ["yes", count, "undefined", "0.000", f"{int(count) / 20:.3f}", count, "0"]
    assert expected in map(str.split, cli("score", path, votes).out.splitlines())
