import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_1samp
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus.comparison.intervals import RepeatedEstimate
from dissensus.corpus import assign_folds
from dissensus.encoders import memo
from dissensus.encoders.loading import load_encoder
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.metrics import Bootstrap, Estimate, cross_entropy


@pytest.fixture(scope="module")
def comparison(tiny_encoder):
    options = {"preset": "instant", "encoders": tiny_encoder, "folds": 2, "seeds": 2}
    return dissensus.compare_methods(simulate_corpus(80), target=["soft", "majority"], **options)


@pytest.mark.filterwarnings("ignore:40 items are few")
def test_figures_are_those_of_plain_fits_on_the_folds(comparison, tiny_encoder):
    corpus, losses = simulate_corpus(80), []
    folds = assign_folds(corpus, 2, seed=1)
    parts = [corpus.select_rows(np.flatnonzero(folds == fold)) for fold in range(2)]
    for train, test in parts, parts[::-1]:
        options = {"preset": "instant", "target": "majority", "encoders": tiny_encoder, "seed": 1}
        shares = dissensus.fit(train, **options).predict_blocks(test).shares
        losses.extend(cross_entropy(shares, test.compute_shares()))
    soft, majority = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["methods"]
    assert majority["by_seed"]["cross_entropy"][1] == pytest.approx(np.mean(losses), abs=1e-6)
    assert majority["differences"]["cross_entropy"]["difference"] == pytest.approx(
        majority["metrics"]["cross_entropy"] - soft["metrics"]["cross_entropy"]
    )


def test_class_names_are_escaped(comparison):
    scale = dissensus.Scale("nominal", ("50% & \\input{x}", "<b>a|b</b>\n# c"))
    latex = replace(comparison, scale=scale).to_latex()
    assert r"50\% \& \textbackslash{}input\{x\}" in latex
    assert r"cross\_entropy $\downarrow$" in latex
    assert latex.isascii()
    markdown = replace(comparison, scale=scale).to_markdown()
    assert r"\<b\>a\|b\</b\>\\n# c" in markdown


def test_each_training_text_is_encoded_once(tiny_encoder, monkeypatch, cli, tmp_path):
    run_task, counts = OnnxEncoder._run_task, Counter()

    def count_texts(self, tokenizer, settings, layers, texts):
        counts.update(texts if layers else ())
        return run_task(self, tokenizer, settings, layers, texts)

    monkeypatch.setattr(OnnxEncoder, "_run_task", count_texts)
    build_vote_table(simulate_corpus(60)).write_csv(tmp_path / "votes.csv")
    options = ["--encoder", tiny_encoder, "--folds", 2, "--seeds", 1, "--format", "markdown"]
    result = cli("compare-methods", tmp_path / "votes.csv", *options)
    assert all(f"| fast/{name} |" in result.out for name in ("soft", "majority", "dawid-skene"))
    assert (len(counts), set(counts.values())) == (60, {1})


def test_memo_does_not_change_token_states(tiny_encoder):
    encoder, texts = load_encoder(tiny_encoder), simulate_texts(80)[0]
    with memo.EncoderMemo().enable_memoization():
        encoder.encode_tokens(texts[::2], [1])
        actual = encoder.encode_tokens(texts, [1])
    np.testing.assert_equal(actual, encoder.encode_tokens(texts, [1]))


def test_full_memo_still_gives_every_result(monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 2)
    calls = []

    def compute_upper_case(texts):
        calls.append("".join(texts))
        return map(str.upper, texts)

    cache = memo.EncoderMemo()
    for texts in "abc", "cabd":
        assert "".join(cache.map_inputs(compute_upper_case, texts, "upper", len)) == texts.upper()
    assert calls == ["abc", "cd"]


def test_equal_methods_differ_in_under_5_percent_of_families():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(50)

    def draw_method(shift=0.0):
        losses = rng.normal(size=(50, 1)) + rng.normal(0, 0.2, 3) + shift
        means = bootstrap.compute_means(losses.__getitem__)
        return RepeatedEstimate([Estimate(column, False) for column in means.T])

    def compare_family(shift):
        baseline = draw_method()
        return {draw_method(shift).compare_with(baseline, 4, 50).outcome for _ in range(4)}

    assert np.mean([compare_family(0) != {"unclear"} for _ in range(200)]) < 0.075
    assert compare_family(2) == {"worse"}


def test_p_value_is_the_paired_t_test_times_the_comparison_count():
    losses = np.random.default_rng(0).normal(0.25, 1, 100)
    first, second = (
        RepeatedEstimate([Estimate(Bootstrap(100).compute_means(x.__getitem__), False)])
        for x in (losses, 0 * losses)
    )
    expected = np.log(6 * ttest_1samp(losses, 0).pvalue)
    assert np.log(first.compare_with(second, 6, 100).p_value) == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "hard"}, "option target"),
        ({"method": "mind-m1"}, "takes two classes"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 50}, "unrelated items"),
    ],
)
def test_bad_options_fail_before_fitting(options, message):
    with pytest.raises(dissensus.InputError, match=message):
        dissensus.compare_methods(simulate_corpus(20, ("a", "b", "c")), **options)
