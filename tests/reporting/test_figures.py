"""The figures on the page are those of `inspect`, `evaluate` and `evaluate-judges`."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import simulate_corpus

import dissensus
from dissensus.models.thresholds import ActionThresholds

METRICS = ["cross_entropy", "manhattan", "rating_error", "entropy_correlation", "accuracy"]
METRICS += ["f1_macro", "annotator_error"]
BIASES = (-2, -2, -2, 2, 2, 2)


def format_number(value, specification="z.3f"):
    return "–" if value is None else format(value, specification)


def format_interval(interval):
    return "{:z.3f} to {:z.3f}".format(*interval) if interval else ""


def format_estimate(value, interval):
    return f"{format_number(value)} {format_interval(interval)}".strip()


def format_leaning(row, inspection):
    classes, size = inspection["classes"], f"{abs(row['leniency']):.2f}"
    direction = f"“{row['favours'] or classes[-1 if row['leniency'] > 0 else 0]}”"
    if inspection["scale"] == "multilabel":
        direction = "more labels" if row["leniency"] > 0 else "fewer labels"
    return size if size == "0.00" else f"{size} towards {direction}"


def format_differs(part):
    return {True: "yes", False: "no", None: "untested"}[part["differs"]]


def build_inspection_tables(inspection):
    """Return the expected cells of each table after its first column."""
    by_label, whole = inspection["alpha_by_label"], inspection["whole_vote_agreement"]
    groups = sorted(inspection["group_table"], key=lambda g: (g["p_value"], -abs(g["leniency"])))
    return {
        "statuses": [[str(inspection[status])] for status in ("unanimous", "split", "tied")],
        "coefficients": [
            [format_number(inspection["alpha"])],
            [format_interval(inspection["alpha_interval"])],
            [format_number(inspection["fleiss_kappa"])],
            [format_number(inspection["gwet_ac1"])],
            [f"{inspection['raw_agreement']:.0%}"],
            *([[f"{whole:.0%}"]] if by_label else []),
        ],
        "class-shares": [
            [f"{share:.1%}", *([format_number(by_label[name])] if by_label else [])]
            for name, share in inspection["class_shares"].items()
        ],
        "annotator-table": [
            [r["verdict"], str(r["votes"]), f"{r['agreement']:.0%}", format_leaning(r, inspection)]
            for r in inspection["annotator_table"]
        ],
        "group-table": [
            [
                str(group["annotators"]),
                *(f"{group[key]:.0%}" for key in ("agreement_within", "agreement_with_rest")),
                format_leaning(group, inspection),
                format_number(group["p_value"]),
            ]
            for group in groups
        ],
        "agreement-slices": [
            [
                format_differs(part),
                *(str(part[key]) for key in ("items", "votes")),
                format_number(part["alpha"]),
                format_interval(part["alpha_interval"]),
                format_number(part["raw_agreement"]),
            ]
            for part in inspection["slices"]
        ],
    }


def build_evaluation_tables(evaluation):
    part = evaluation["unseen"] or evaluation["out_of_fold"] or evaluation
    references = [part[key] for key in ("text_only", "constant", "true_shares") if key in part]
    tables = {
        "metrics": [
            [
                format_estimate(part["metrics"][key], part["intervals"][key]),
                *(format_number(reference["metrics"].get(key)) for reference in references),
            ]
            for key in METRICS
            if key in part["metrics"]
        ],
        "class-metrics": [
            [
                f"{round(row['support'], 1):g}",
                *(
                    format_number(row[k], ".1%")
                    for k in ("precision", "recall", "average_precision")
                ),
            ]
            for row in part["classes"].values()
        ],
        "model-slices": [
            [
                format_differs(row),
                str(row["items"]),
                format_number(row["metrics"]["cross_entropy"]),
                format_interval(row["intervals"]["cross_entropy"]),
                format_number(row["constant"]["metrics"]["cross_entropy"]),
                format_number(row["metrics"]["accuracy"]),
                format_interval(row["intervals"]["accuracy"]),
            ]
            for row in evaluation["slices"]
        ],
    }
    if matrix := part["confusion_matrix"]:
        tables["confusion"] = [[f"{round(n, 1):g}" for n in r.values()] for r in matrix.values()]
    return tables


def write_votes(corpus, path):
    votes, classes = corpus.votes, np.array(corpus.scale.classes)
    votes.with_columns(
        text=corpus.items.judged[votes["item"]],
        label=pl.Series([classes[label].tolist() for label in votes["label"].to_list()]),
        week=pl.format("w{}", pl.col("item") % 2),
    ).write_ndjson(path)
    return path


@pytest.mark.parametrize(
    ("kind", "classes", "items", "has_effects"),
    [
        ("nominal", "abc", "new", False),
        ("ordinal", "1234", "training", False),
        ("multilabel", "abc", "new", False),
        ("nominal", "ab", "new", True),
        ("nominal", "ab", "grown", True),
    ],
)
def test_figures_match_json(
    cli, open_report, read_tables, tiny_encoder, tmp_path, kind, classes, items, has_effects
):
    training, new = (simulate_corpus(80, classes, kind, BIASES, seed) for seed in (0, 3))
    model = dissensus.fit(
        dissensus.read(write_votes(training, tmp_path / "training.jsonl"), scale=kind),
        encoders=tiny_encoder,
        annotator_effects=has_effects,
    )
    assert model.uses_panels == has_effects
    model.save(tmp_path / "model")
    corpus = {"new": new, "training": training, "grown": dissensus.concat([training, new])}[items]
    votes, teams = write_votes(corpus, tmp_path / "votes.jsonl"), tmp_path / "teams.csv"
    pl.DataFrame({"annotator": [f"a{i}" for i in range(6)], "team": [*"xxxyyy"]}).write_csv(teams)
    options = votes, "--slice-by", "week", "--annotators", teams, "--scale", kind, "--json"
    inspection = json.loads(cli("inspect", *options).out)
    evaluation = json.loads(cli("evaluate", tmp_path / "model", *options).out)
    expected = build_inspection_tables(inspection) | build_evaluation_tables(evaluation)
    with open_report(votes, 360, model=model, slice_by="week", annotators=teams) as page:
        tables = read_tables(page)
        assert {name: [row[1:] for row in tables[name]] for name in expected} == expected
        # No command prints these, so other tests check them.
        assert tables.keys() - expected.keys() == {"share-matrix", "group-results", "budgets"}
        clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.ariaLabel)"
        assert page.locator(".scroll").evaluate_all(clipped) == []
        assert page.inner_text("#verdict") == evaluation["verdict"]
        assert page.locator("#totals dd").all_inner_texts() == [
            *(str(inspection[key]) for key in ("items", "votes", "unanimous")),
            f"{inspection['alpha']:.2f}",
        ]


def test_judges_match_json(open_report, read_tables):
    corpus = simulate_corpus(60)
    majority = dissensus.aggregate_votes(corpus).table["label"]
    judges = pl.DataFrame({"id": corpus.items.ids, "majority": majority, "constant": "no"})
    expected = [
        [
            judge["judge"],
            "yes" if judge["passed"] else "no",
            *(str(judge[key]) for key in ("items", "invalid_answers")),
            *(f"{judge[key]:.2f}" for key in ("winning_rate", "advantage_probability")),
            *(f"{judge[key]:.2f} ({value:.2f})" for key, value in judge["person"].items()),
            str(len(judge["failures"])),
        ]
        for judge in dissensus.evaluate_judges(corpus, judges).to_dict()["judges"]
    ]
    with open_report(corpus, judges=judges) as page:
        assert read_tables(page)["judge-table"] == expected
        page.click("#judge-table a")
        assert page.inner_text("#status").startswith(f"{expected[1][-1]} items")


def test_actions_groups_and_budgets_match_predictions(open_report, read_tables, saved_model):
    model, corpus = dissensus.load(saved_model), simulate_corpus(80, biases=BIASES, seed=3)
    model.metadata = replace(
        model.metadata, thresholds=ActionThresholds(("yes",), 0.7, 0.3, 0.8, 0.9)
    )
    texts = corpus.items.texts.with_columns(corpus.items.judged.scatter(0, "Guten Morgen"))
    corpus = replace(
        corpus,
        items=replace(corpus.items, texts=texts),
        annotators=pl.DataFrame({"annotator": [f"a{i}" for i in range(6)], "team": [*"xxxyyy"]}),
    )
    predicted = model.predict(corpus)
    is_yes = (predicted["label"] == "yes").to_numpy()
    votes = corpus.votes["label"].to_numpy().reshape(80, 6)
    team_errors = (votes != is_yes[:, None]).reshape(80, 2, 3).mean(axis=(0, 2))
    with open_report(corpus, model=model) as page:
        tables = read_tables(page)
        counts = {action: int(count) for action, _, count in tables["actions"]}
        assert counts == dict(predicted["action"].value_counts().rows())
        assert [row[1] for row in tables["group-results"]] == [f"{e:.1%}" for e in team_errors]
        assert page.inner_text("#group-results mark") == f"{team_errors.max():.1%}"
        overturned = (votes != is_yes[:, None]).sum(axis=1) > 3
        assert tables["budgets"][0] == ["0%", f"{overturned.mean():.1%}"]
        columns = np.array([row[1:] for row in tables["share-matrix"]], int).sum(axis=0)
        assert columns.tolist() == np.histogram(predicted["p_yes"], 5, (0, 1))[0].tolist()
        page.click("#out-of-distribution a")
        assert page.locator("#results li").count() == predicted["out_of_distribution"].sum()
        assert "Guten Morgen" in page.inner_text("#results")
