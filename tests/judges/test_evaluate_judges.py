import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import build_corpus, build_vote_table, simulate_corpus

import dissensus
from dissensus import InputError, Scale

JUDGES = ["gemini_flash", "gemini_pro", "gpt-4o", "llama-31", "gpt-4o-mini", "mistral-v03"]
# From Calderon, Reichart and Dror (2025): epsilon, winning rates and advantage probabilities.
PUBLISHED = {
    "wax": (0.1, [0.38, 0.5, 0.5, 0, 0, 0], [0.69, 0.74, 0.73, 0.57, 0.59, 0.5]),
    "mtbench": (0.2, [0] * 6, [0.72, 0.76, 0.77, 0.69, 0.74, 0.68]),
    "cebab_aspects": (0.1, [0.7, 0.9, 0.9, 0.6, 0.5, 0.1], [0.91, 0.94, 0.93, 0.89, 0.9, 0.81]),
    "10k_prompts": (
        0.15,
        [0.31, 0.08, 0.69, 0.15, 0.92, 0.15],
        [0.67, 0.63, 0.76, 0.67, 0.8, 0.67],
    ),
}


def build_labels(corpus, **indices_by_judge):
    classes = np.array(corpus.scale.classes)
    labels = {name: classes[indices] for name, indices in indices_by_judge.items()}
    return pl.DataFrame({"id": corpus.items.ids, **labels})


def get_majority(corpus):
    return corpus.count_votes()[:, 0].argmax(axis=1)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_figures_are_reproduced(name, data, cli):
    epsilon, winning_rates, advantages = PUBLISHED[name]
    people, judges = (data / "judges" / f"{name}_{part}.json" for part in ("people", "judges"))
    options = ["--transpose", "--judges", judges, "--epsilon", epsilon, "--json"]
    output = json.loads(cli("evaluate-judges", people, *options).out)
    by_name = {result["judge"]: result for result in output["judges"]}
    results = [by_name[judge] for judge in JUDGES]
    assert [round(result["winning_rate"], 2) for result in results] == winning_rates
    assert [round(result["advantage_probability"], 2) for result in results] == advantages
    assert [result["passed"] for result in results] == [rate >= 0.5 for rate in winning_rates]


def test_p_values_match_direct_computation():
    corpus = simulate_corpus(60, classes="abc")
    votes = corpus.votes["label"].to_numpy().reshape(60, 5)
    judge = np.where(np.arange(60) % 3, get_majority(corpus), 0)
    p_values = []
    for person in range(5):
        others = np.delete(votes, person, axis=1)
        own, judged = ((others == x[:, None]).sum(axis=1) for x in (votes[:, person], judge))
        differences = (own >= judged).astype(int) - (judged >= own)
        p_values.append(stats.ttest_1samp(differences, 0.2, alternative="less").pvalue)
    result = dissensus.evaluate_judges(corpus, build_labels(corpus, llm=judge), epsilon=0.2)
    expected = stats.false_discovery_control(p_values, method="by")
    assert result.judges[0].annotator_table["p_value"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["nominal", "ordinal"])
def test_majority_passes_and_constant_fails(kind, cli, tmp_path):
    corpus = simulate_corpus(classes="123", kind=kind)
    labels = build_labels(corpus, constant=[0] * len(corpus), majority=get_majority(corpus))
    build_vote_table(corpus).with_columns(pl.col("item") + 1).write_csv(tmp_path / "votes.csv")
    options = ["--scale", kind]
    for name in "constant", "majority":
        labels.select("id", name).write_csv(tmp_path / f"{name}.csv")
        options += ["--judges", tmp_path / f"{name}.csv"]
    printed = cli("evaluate-judges", tmp_path / "votes.csv", *options).out
    assert "majority can replace an annotator: it is as good as 5 of 5 people" in printed
    best, worst = dissensus.evaluate_judges(corpus, labels).judges
    assert (best.passed, worst.passed, len(best.failure_table)) == (True, False, 0)
    assert best.fidelity.distance < best.person_fidelity.distance < worst.fidelity.distance
    assert worst.class_bias["1"] == pytest.approx((corpus.votes["label"] != 0).mean())
    assert len(worst.failure_table) == (corpus.count_votes()[:, 0, 0] == 0).sum()


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_pass_is_inconclusive_unless_better_than_a_passing_constant(kind):
    # Everyone votes "1" on the first 10 of 400 items, and "0" on the others.
    def encode_label(index):
        return [index] if kind == "multilabel" else index

    votes = [(item, name, encode_label(int(item < 10))) for item in range(400) for name in "abc"]
    corpus = build_corpus([f"text {item}" for item in range(400)], votes, Scale(kind, ("0", "1")))
    counts = {"constant": 0, "weak": 4, "strong": 5, "inverted": 400}
    labels = build_labels(corpus, **{k: (np.arange(400) < n) * 1 for k, n in counts.items()})
    results = dissensus.evaluate_judges(corpus, labels).to_dict()["judges"]
    assert [(row["judge"], row["passed"], row["inconclusive"]) for row in results] == [
        ("strong", True, False),
        ("weak", True, True),
        ("constant", True, True),
        ("inverted", False, False),
    ]
    strong, weak, constant, _ = results
    expected = {"labels": ["0"], "better_items": 4, "worse_items": 0}
    assert weak["passing_constant"] == expected | {"p_value": pytest.approx(0.5**4)}
    assert "strong can replace an annotator" in strong["verdict"]
    assert constant["verdict"].startswith("constant is not shown to be able to replace")
    assert "always answering “0” passes too" in constant["verdict"]


def test_constant_on_hs_brexit_is_inconclusive(data, tmp_path):
    corpus = dissensus.read(data / "lewidi2023/HS-Brexit_dataset/HS-Brexit_dev.json")
    labels = build_labels(corpus, constant=[0] * len(corpus))
    result = dissensus.evaluate_judges(corpus, labels)
    assert (result.judges[0].winning_rate, result.judges[0].inconclusive) == (1, True)
    dissensus.report(corpus, tmp_path / "report.html", judges=labels)
    for output in repr(result), (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert "always answering “0” passes too" in output
        assert "constant can replace" not in output


def test_worked_example_with_missing_and_invalid_answers():
    votes = [
        (i, name, label) for i in range(3) for name, label in zip("abc", (0, 0, 1), strict=True)
    ]
    corpus = build_corpus(["x", "y", "z"], votes, Scale("nominal", ("no", "yes")))
    result = dissensus.evaluate_judges(corpus, {"id": [1, 2, 3], "llm": ["no", "maybe", None]})
    (judge,) = json.loads(json.dumps(result.to_dict(), allow_nan=False))["judges"]
    assert (judge["items"], judge["missing_items"], judge["invalid_answers"]) == (2, 1, 1)
    assert [judge[key] for key in ("agreement", "distance", "bias")] == pytest.approx(
        [1 / 3, 2 / 3, 1 / 3]
    )
    assert judge["person"] == pytest.approx({"agreement": 1 / 3, "distance": 4 / 3, "bias": 2 / 3})
    assert judge["failures"] == [{"id": "2", "label": None, "votes_no": 2, "votes_yes": 1}]


@pytest.mark.parametrize(("count", "annotator_count"), [(29, 5), (100, 2), (100, 1)])
def test_too_few_items_or_annotators_give_no_verdict(count, annotator_count):
    corpus = simulate_corpus(count, biases=(0,) * annotator_count)
    result = dissensus.evaluate_judges(corpus, build_labels(corpus, llm=get_majority(corpus)))
    assert (result.judges[0].passed, result.judges[0].winning_rate) == (None, None)
    assert "Too few annotators or items" in repr(result)


def test_repeated_vote_does_not_support_itself():
    votes = [(0, "a", 0), (0, "a", 0), (0, "b", 1)]
    corpus = build_corpus(["x"], votes, Scale("nominal", ("no", "yes")))
    result = dissensus.evaluate_judges(corpus, {"id": [1], "llm": ["no"]})
    assert result.judges[0].person_fidelity.agreement == 0


def test_multilabel_shares_are_evaluated():
    corpus = simulate_corpus(classes="abc", kind="multilabel")
    shares = pl.DataFrame(corpus.scale.to_flat(corpus.compute_shares()), ["p_a", "p_b", "p_c"])
    assert (
        dissensus.evaluate_judges(corpus, shares.with_columns(id=corpus.items.ids)).judges[0].passed
    )


def test_unmatched_ids_and_bad_epsilon_are_errors():
    corpus = simulate_corpus(10)
    with pytest.raises(InputError, match="No id in --judges"):
        dissensus.evaluate_judges(corpus, {"id": ["q"], "llm": ["no"]})
    with pytest.raises(InputError, match="epsilon"):
        dissensus.evaluate_judges(corpus, {"id": [1], "llm": ["no"]}, epsilon=-0.1)
