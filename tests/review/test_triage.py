import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import build_corpus, build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, Scale
from dissensus.metrics.binomial import compute_wilson_interval
from dissensus.models import BatchPrediction
from dissensus.review import probabilities
from dissensus.review.risk_coverage import RiskCoverageCurve

CLEAR, DIVISIVE = "awful wrong useless never stop awful", "the plan is today with the report and"


@pytest.fixture(scope="module")
def model(saved_model):
    return dissensus.load(saved_model)


def build_prediction(shares, concentration):
    shares = np.array(shares, float).reshape(1, -1, np.shape(shares)[-1])
    concentrations = np.full((*shares.shape[:2], 2), concentration)
    return BatchPrediction(shares, shares.argmax(axis=-1), np.zeros(1, bool), concentrations)


@pytest.mark.parametrize(("classes", "size"), [*product([2, 3, 5], [2, 3, 4, 7])])
def test_panel_probabilities_match_enumeration(classes, size):
    shares = np.random.default_rng([classes, size]).dirichlet(np.ones(classes))
    counts = np.array([t for t in product(range(size + 1), repeat=classes) if sum(t) == size])
    pmf, label = stats.dirichlet_multinomial.pmf(counts, 3 * shares, size), shares.argmax()
    events = {
        "split": counts.max(axis=1) < size,
        "overturn": counts[:, label] < counts.max(axis=1),
        "either": counts[:, label] < size,
    }
    actual = probabilities.compute_panel_probabilities(build_prediction(shares, 3.0), size)
    assert {name: values[0] for name, values in actual.items()} == pytest.approx(
        {name: pmf[event].sum() for name, event in events.items()}
    )


def test_multilabel_item_splits_if_any_label_splits():
    actual = probabilities.compute_panel_probabilities(
        build_prediction([[0.5, 0.5], [0.9, 0.1]], 1e6), 2
    )
    assert actual["split"][0] == pytest.approx(1 - 0.5 * 0.82, abs=1e-4)


@pytest.mark.parametrize(
    ("counts", "change"),
    [([3, 2, 0], 3 / 9), ([2, 2, 0], 7 / 8), ([4, 1, 0], 0), ([1, 0, 0], 2 / 5)],
)
def test_next_vote_changes_majority_by_creating_or_breaking_tie(counts, change):
    actual = probabilities.compute_next_vote_probabilities(
        build_prediction([0.5, 0.25, 0.25], 4.0), np.array([[counts]])
    )
    assert actual["change"][0] == pytest.approx(change)


def test_wilson_interval_matches_scipy():
    expected = stats.binomtest(7, 50).proportion_ci(0.95, method="wilson")
    assert compute_wilson_interval(7 / 50, 50, 0.95) == pytest.approx(tuple(expected))


def test_interval_covers_new_items_and_target_holds():
    rng, covered, rates = np.random.default_rng(0), [], []
    for _ in range(300):
        risks = rng.beta(0.7, 3, (2, 1500))
        errors = rng.random(risks.shape) < risks
        threshold = RiskCoverageCurve.from_risks(risks[0], errors[0]).find_threshold(0.1)
        accepted = errors[1][risks[1] <= threshold.risk]
        low, high = threshold.compute_interval(len(accepted))
        covered.append(low <= accepted.mean() <= high)
        rates.append(accepted.mean())
    assert 0.9 < np.mean(covered) < 0.99
    assert 0.07 < np.mean(rates) < 0.1


def test_out_of_fold_threshold_holds_on_new_votes(model):
    test = simulate_corpus(3000, seed=9)
    queue = dissensus.triage(model, test, target_error=0.1)
    rest = test.select_rows(np.flatnonzero(~test.items.ids.is_in(queue.table["id"].implode())))
    rate = (model.predict_blocks(rest).labels != rest.compute_targets().labels).mean()
    assert 0 < len(queue.table) < 2000
    assert queue.interval[0] <= rate <= queue.interval[1]
    with pytest.warns(DissensusWarning, match="every item is sent"):
        assert len(dissensus.triage(model, [CLEAR], target_error=1e-4).table) == 1


def test_budget_keeps_top_of_full_ranking(cli, model, saved_model, tmp_path):
    texts = simulate_texts(5000, seed=2)[0]
    pl.DataFrame({"text": texts, "source": ["mail", "chat"] * 2500}).write_csv(tmp_path / "in.csv")
    full_ranking = dissensus.triage(model, texts).table
    priorities = full_ranking.select("out_of_distribution", "chance_either").rows()
    assert priorities == sorted(priorities, reverse=True)
    for budget in "50", "1%", "0.01":
        result = cli("triage", saved_model, tmp_path / "in.csv", "--budget", budget)
        assert (
            pl.read_csv(result.out.encode())["text"].to_list()
            == full_ranking["text"][:50].to_list()
        )


def test_file_with_votes_is_ranked_for_next_vote(cli, saved_model, tmp_path):
    counts = {CLEAR: [1, 1, 1], f"{CLEAR} it": [1, 1, 0], f"{CLEAR} is": [0, 0, 1]}
    votes = [(i, f"a{n}", v) for i, row in enumerate(counts.values()) for n, v in enumerate(row)]
    table = build_vote_table(build_corpus(list(counts), votes, Scale("nominal", ("no", "yes"))))
    table.with_columns(topic=pl.lit("t")).write_csv(tmp_path / "votes.csv")
    result = cli("triage", saved_model, tmp_path / "votes.csv", "--keep", "topic")
    queue = pl.read_csv(result.out.encode())
    assert queue["id", "votes_no", "topic"].rows() == [(2, 2, "t"), (1, 1, "t"), (0, 0, "t")]
    assert queue["chance_change"][0] > 0.5 > queue["chance_change"][1] > queue["chance_change"][2]
    assert "chance_split" in cli("triage", saved_model, tmp_path / "votes.csv", "--by", "split").out


def test_items_without_votes_come_first(model):
    table = pl.DataFrame({"text": [CLEAR, DIVISIVE, "thanks"], "label": ["yes", None, "no"]})
    queue = dissensus.triage(model, table).table
    assert len(queue) == 3
    assert queue["text", "votes_yes", "chance_change"].row(0) == (DIVISIVE, 0, 1)


def test_training_texts_use_out_of_fold_shares(model):
    queue = dissensus.triage(model, simulate_corpus(600), ignore_votes=True).table
    in_order = queue.sort(pl.col("id").cast(int))["p_yes"]
    assert np.array_equal(in_order, model.training.out_of_fold[:, 0, 1])


def test_ratings_are_ranked_by_expected_distance(tiny_encoder):
    texts = [f"{('report', 'meeting')[row % 2]} plan {row}" for row in range(200)]
    votes = [(row, None, v) for row in range(200) for v in ((3, 4, 4), (0, 4, 4))[row % 2]]
    corpus = build_corpus(texts, votes, Scale("ordinal", (*"12345",)))
    model = dissensus.fit(corpus, encoders=tiny_encoder)
    queue = dissensus.triage(model, ["report plan 300", "meeting plan 300"]).table
    assert queue["text"][0] == "meeting plan 300"
    assert queue["expected_distance"].to_list() == pytest.approx([4 / 3, 1 / 3], abs=0.35)


def test_queue_saves_as_tasks_and_escaped_csv(model, tmp_path):
    queue = dissensus.triage(model, [CLEAR, f"={DIVISIVE}"])
    queue.save(tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert [list(task) for task in tasks] == [["data"], ["data"]]
    assert [(t["data"]["id"], t["data"]["text"]) for t in tasks] == [
        ("2", f"={DIVISIVE}"),
        ("1", CLEAR),
    ]
    queue.save(tmp_path / "queue.csv")
    assert pl.read_csv(tmp_path / "queue.csv")["text"][0] == f"'={DIVISIVE}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--budget", "0"), "budget is 0"),
        (("--budget", "many"), "'many'"),
        (("--target-error", "5"), "target error rate is 5"),
        (("--budget", "5", "--target-error", "5%"), "both"),
        (("--target-error", "5%", "--panel-size", "3"), "like the held-out ones"),
        (("--by", "length"), "'length'"),
        (("--panel-size", "1"), "panel of 2"),
    ],
)
def test_invalid_options_name_their_cause(cli, saved_model, options, cause):
    result = cli("triage", saved_model, __file__, *options)
    assert (result.code, cause in result.err) == (2, True)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_chance_unanimous_and_chance_split_sum_to_one(tiny_encoder, kind):
    model = dissensus.fit(simulate_corpus(80, (*"1234",), kind), encoders=tiny_encoder)
    texts = simulate_texts(20, seed=5)[0]
    queue = dissensus.triage(model, texts, panel_size=4).table
    table = model.predict(texts, panel_size=4).join(queue, on="id")
    assert np.allclose(table["chance_unanimous"] + table["chance_split"], 1, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"ignore_votes": True}])
def test_tasks_hold_no_prediction_or_earlier_vote(model, tmp_path, options):
    votes = build_vote_table(simulate_corpus(5, seed=4)).with_columns(topic=pl.lit("t"))
    dissensus.triage(model, votes, keep=["topic"], **options).save(tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert [set(task["data"]) for task in tasks] == [{"id", "dissensus_id", "topic", "text"}] * 5
