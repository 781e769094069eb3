"""Coverage of every interval, and the error rate and power of every verdict, by simulation.

Usage: python benchmarks/simulation.py [PART...] [--fraction F] [--details]

It exits with status 1 if a check fails. Only the part `fit` runs an encoder.
"""

import argparse
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from measuring import print_table
from scipy.stats import binom
from simulation_data import PANELS, SCENARIOS, TEN_CLASSES, Scenario
from threadpoolctl import threadpool_limits

import dissensus
from dissensus import agreement
from dissensus.core.numeric import average_defined
from dissensus.corpus import Corpus, Items, Question, build_targets
from dissensus.evaluation.evaluate_model import build_slice_measures
from dissensus.evaluation.references import ConstantBaseline, estimate_references
from dissensus.formats import Predictions
from dissensus.inspection.slices import build_agreement_measures
from dissensus.judges.alternative_annotator import LeftOutVotes, score_answers
from dissensus.judges.evaluation import evaluate_judge
from dissensus.metrics import Bootstrap, estimate_annotator_error, estimate_metrics
from dissensus.metrics.slice_differences import find_slice_differences
from dissensus.prevalence.inference import estimate_class_prevalence
from dissensus.review.class_errors import (
    ClassErrorRate,
    compute_class_design_effects,
    find_class_members,
    find_risk_limit,
)
from dissensus.review.probabilities import is_overturned
from dissensus.review.risk_coverage import RiskCoverageCurve
from dissensus.review.threshold_search import find_flag_threshold, find_review_threshold

POPULATION_SIZE = 100_000
MIN_COVERAGE = 0.92
MAX_MEDIAN_WIDTH = 1.3
MIN_BEST_POWER = 0.8
MIN_GIVEN_SHARE = 0.95
RUNS_PER_BOOTSTRAP = 20


@dataclass(frozen=True)
class Check:
    """The outcomes of one interval or verdict in one scenario.

    Attributes:
        errors: For each trial, whether the interval missed or the verdict was false.
        max_rate: The permitted rate of `errors`.
        width: The mean width of the intervals over the oracle's.
        given: The share of the runs that gave an interval or threshold.
        power: The share of the true effects that were detected.
        is_required: Whether the docs promise an interval in this scenario.
    """

    scenario: str
    name: str
    errors: list[bool]
    max_rate: float
    width: float = np.nan
    given: float = np.nan
    power: float = np.nan
    is_required: bool = False

    @property
    def error_rate(self):
        return np.mean(self.errors) if len(self.errors) else np.nan

    @property
    def has_failed(self):
        """Whether the errors exceed `max_rate` by more than simulation noise, at the 1% level."""
        return binom.sf(np.sum(self.errors) - 1, len(self.errors), self.max_rate) < 0.01


def check_coverage(scenario, name, runs, truth):
    """Check `runs` of `(value, interval)`. The oracle's width is the values' central 95% range."""
    intervals = np.reshape([interval for _, interval in runs if interval], (-1, 2))
    values = [value for value, _ in runs if value is not None and np.isfinite(value)]
    oracle_width = np.ptp(np.nanquantile(values, [0.025, 0.975]))
    width = np.diff(intervals).mean() / oracle_width if len(intervals) and oracle_width else np.nan
    misses = (intervals[:, 0] > truth + 1e-9) | (intervals[:, 1] < truth - 1e-9)
    given = len(intervals) / len(values)
    is_required = scenario.items // scenario.group_size >= get_min_groups(name, scenario.scale)
    return Check(
        scenario.name, name, misses, 1 - MIN_COVERAGE, width, given, is_required=is_required
    )


def get_min_groups(name, scale):
    """Return the number of independent items from which the docs promise the interval `name`."""
    if "entropy_" in name:
        return 200
    return 10 * scale.block_shape[1] if "f1_macro" in name else 10


def iterate_bootstraps(scenario, run_count):
    for run in range(run_count):
        if run % RUNS_PER_BOOTSTRAP == 0:
            bootstrap = Bootstrap(scenario.groups, run)
        yield bootstrap


def simulate_alpha(rng, scenario, run_count):
    is_ordinal = scenario.kind == "ordinal"

    def compute_alpha(counts):
        return average_defined(agreement.compute_krippendorff_alpha(counts, ordinal=is_ordinal))

    population = scenario.draw_counts(rng, scenario.draw_latents(rng, POPULATION_SIZE))
    samples = (population[scenario.draw_rows(rng, POPULATION_SIZE)] for _ in range(run_count))
    options = {"ordinal": is_ordinal, "groups": scenario.groups}
    runs = [
        (compute_alpha(counts), agreement.compute_alpha_interval(counts, **options))
        for counts in samples
    ]
    return [check_coverage(scenario, "alpha", runs, compute_alpha(population))]


def simulate_metrics(rng, scenario, run_count):
    """Check each metric's interval, and that of its difference from a weaker system."""
    scale, latents = scenario.scale, scenario.draw_latents(rng, POPULATION_SIZE)
    true = scenario.build_true_targets(scenario.draw_counts(rng, latents))
    systems = [scenario.draw_prediction(rng, latents, correlation) for correlation in (0.9, 0.7)]

    def estimate_all(rows, bootstrap):
        sample = true.select_rows(rows)
        first, second = (
            estimate_metrics(system.select_rows(rows), sample, scale, bootstrap, role=role)
            for system, role in zip(systems, ("system", "reference"), strict=True)
        )
        return first | {f"Δ {name}": first[name].compare_with(second[name]) for name in first}

    truths, runs = estimate_all(np.arange(POPULATION_SIZE), Bootstrap(POPULATION_SIZE)), []
    for bootstrap in iterate_bootstraps(scenario, run_count):
        estimates = estimate_all(scenario.draw_rows(rng, POPULATION_SIZE), bootstrap)
        runs.append({name: (e.value, e.interval) for name, e in estimates.items()})
    return [
        check_coverage(scenario, name, [run[name] for run in runs], truth.value)
        for name, truth in truths.items()
        if truth.value is not None
    ]


def build_corpus(counts, scale, texts=None):
    """Expand the vote `counts` of a single-label scale."""
    item, label = np.divmod(
        np.arange(counts.size).repeat(counts.astype(int).ravel()), counts.shape[2]
    )
    schema = {"item": pl.UInt32, "annotator": pl.String, "label": pl.UInt16}
    votes = pl.DataFrame({"item": item, "annotator": None, "label": label}).cast(schema)
    ids = pl.int_range(len(counts), eager=True).cast(pl.String)
    return Corpus(Items(ids, pl.DataFrame(texts and {"text": texts})), Question(scale, votes))


def simulate_annotator_error(rng, scenario, run_count):
    if scenario.kind == "multilabel":
        return []

    def estimate_error(item_count, bootstrap):
        latents = scenario.draw_latents(rng, item_count)
        corpus = build_corpus(scenario.draw_counts(rng, latents), scenario.scale)
        labels = scenario.draw_prediction(rng, latents, 0.9).labels[corpus.votes["item"].to_numpy()]
        estimate = estimate_annotator_error(labels, corpus, bootstrap)
        return estimate.value, estimate.interval

    truth, _ = estimate_error(POPULATION_SIZE, Bootstrap(POPULATION_SIZE))
    runs = [estimate_error(scenario.items, b) for b in iterate_bootstraps(scenario, run_count)]
    return [check_coverage(scenario, "annotator_error", runs, truth)]


def simulate_comparisons(rng, scenario, run_count):
    """Check the verdicts on equal systems, and on systems that know only the class rates."""
    scale, groups, outcomes = scenario.scale, scenario.groups, defaultdict(list)
    latents = scenario.draw_latents(rng, POPULATION_SIZE)
    population = scenario.build_true_targets(scenario.draw_counts(rng, latents))
    systems = [scenario.draw_prediction(rng, latents, r) for r in (0.9, 0.9, 0.5)]
    for bootstrap in iterate_bootstraps(scenario, run_count):
        rows, training_rows = (scenario.draw_rows(rng, POPULATION_SIZE) for _ in range(2))
        true, training_shares = population.select_rows(rows), population.shares[training_rows]
        smoothed = (training_shares.sum(axis=0) + 0.1) / (len(rows) + 0.1 * scale.block_shape[1])

        def estimate_metric(targets, metric="cross_entropy", true=true, bootstrap=bootstrap):
            return estimate_metrics(targets, true, scale, bootstrap, [metric])[metric]

        def estimate_constant(constant, metric="cross_entropy", true=true, bootstrap=bootstrap):
            references = estimate_references(true, constant, scale, bootstrap, [metric])
            return references["constant"][metric]

        def build_constant_targets(shares):
            return build_targets(np.broadcast_to(shares, (scenario.items, *shares.shape)), scale)

        good, equal, weak = (estimate_metric(system.select_rows(rows)) for system in systems)
        in_file = ConstantBaseline.from_scored_items(true, groups, scale)
        in_file_loss = estimate_constant(in_file)
        trained = ConstantBaseline.from_training_set(training_shares, groups, scale, len(rows))
        trained_loss = estimate_constant(trained)
        held_out_loss = estimate_constant(
            ConstantBaseline.from_other_groups(true.shares, groups, scale)
        )
        in_file_accuracy = estimate_constant(in_file, "accuracy")
        if not outcomes:
            prior = build_constant_targets(population.shares.mean(axis=0))
            modal_labels = population.label_weights.mean(axis=0).argmax(axis=-1)
            modal = build_constant_targets(np.eye(scale.block_shape[1])[modal_labels])
        # Each entry has a comparison without a true difference, and one with.
        comparisons = {
            "two systems": [(good, equal), (good, weak)],
            "score": [(estimate_metric(prior), in_file_loss), (good, in_file_loss)],
            "evaluate": [
                (estimate_metric(build_constant_targets(smoothed)), trained_loss),
                (good, trained_loss),
            ],
            "out of fold": [(in_file_loss, held_out_loss), (good, held_out_loss)],
            "hard labels": [
                (estimate_metric(labels, "accuracy"), in_file_accuracy)
                for labels in (modal, systems[0].select_rows(rows))
            ],
        }
        for name, pairs in comparisons.items():
            outcomes[name].append([first.compare_with(second).outcome for first, second in pairs])
    return [
        Check(scenario.name, name, null != "unclear", 0.05, power=np.mean(effect == "better"))
        for name, pairs in outcomes.items()
        for null, effect in [np.transpose(pairs)]
    ]


def simulate_fit(rng, scenario, run_count):
    """Fit the default model on random texts, with and without a word that predicts the votes."""
    class_count, outcomes = len(scenario.rates), defaultdict(list)
    words = np.array(
        [
            "time",
            "year",
            "people",
            "way",
            "day",
            "man",
            "thing",
            "woman",
            "life",
            "child",
            "world",
            "school",
        ]
    )

    def draw_corpus(has_signal):
        classes = rng.choice(class_count, scenario.items, p=scenario.rates)
        cues = classes if has_signal else rng.integers(class_count, size=scenario.items)
        texts = [f"{words[cue]} " + " ".join(map(str, rng.integers(999, size=4))) for cue in cues]
        probabilities = 0.7 * np.eye(class_count)[classes] + 0.3 * np.array(scenario.rates)
        counts = rng.multinomial(scenario.votes[0], probabilities)[:, None]
        return build_corpus(counts, scenario.scale, texts)

    for has_signal in [False] * run_count + [True] * (1 + run_count // 10):
        model = dissensus.fit(draw_corpus(has_signal))
        results = {
            "fit": dissensus.evaluation.evaluate_out_of_fold(model),
            "evaluate": dissensus.evaluate(model, draw_corpus(has_signal)),
        }
        for name, result in results.items():
            outcomes[name, has_signal].append(result.verdict)
    return [
        Check(
            scenario.name,
            name,
            [not verdict.startswith("No clear") for verdict in outcomes[name, False]],
            0.05,
            power=np.mean([verdict.startswith("Beats") for verdict in outcomes[name, True]]),
        )
        for name in ("fit", "evaluate")
    ]


def simulate_annotators(rng, panel, run_count):
    """Check the verdicts of interchangeable annotators, alone and beside one who deviates."""

    def classify_annotators(behaviour):
        table = dissensus.inspect(panel.draw_corpus(rng, behaviour)).annotator_table
        return table.sort("annotator")["verdict"].to_numpy()

    null = np.array([classify_annotators(None) for _ in range(run_count)])
    checks = []
    for verdict in ("random", "constant", "minority view", "noisy"):
        planted = np.array([classify_annotators(verdict) for _ in range(run_count // 2)])
        power = np.mean(planted[:, 0] == verdict)
        if verdict == "random":
            typical_power = np.mean(null == "typical")
            is_typical = planted[:, 0] == "typical"
            checks.append(Check(panel.name, "typical", is_typical, 0.005, power=typical_power))
            # The false discovery rate is at most the share of the runs with any false discovery.
            errors = np.vstack([null[:, 1:], planted[:, 1:]]) == verdict
            checks.append(Check(panel.name, verdict, errors.any(axis=1), 0.05, power=power))
        else:
            errors = np.concatenate([null.ravel(), planted[:, 1:].ravel()]) == verdict
            checks.append(Check(panel.name, verdict, errors, 0.005, power=power))
    return checks


def simulate_groups(rng, panel, run_count):
    """Check the group p-values, where annotators differ in leniency independently of their team."""
    indices = np.arange(panel.annotators)
    attributes = {"team": (indices % 2).astype(str), "site": (indices // 4 % 3).astype(str)}
    panel = replace(panel, items=min(panel.items, 600))

    def has_significant_group(effect):
        shifts = rng.normal(0, 0.2, panel.annotators) + effect * (attributes["site"] == "0")
        table = dissensus.inspect(panel.draw_corpus(rng, None, shifts, attributes)).group_table
        return (table["p_value"] < 0.05).any()

    errors = [has_significant_group(0) for _ in range(run_count)]
    power = np.mean([has_significant_group(0.8) for _ in range(1 + run_count // 4)])
    return [Check(panel.name, "group p < 0.05", errors, 0.05, power=power)]


def simulate_triage(rng, scenario, run_count):
    """Check the threshold and interval for a target of half the model's overall error rate."""
    latents = scenario.draw_latents(rng, POPULATION_SIZE)
    prediction = scenario.draw_prediction(rng, latents, 0.9)
    errors = is_overturned(prediction.labels, scenario.draw_counts(rng, latents))
    risks, target = 1 - prediction.shares.max(axis=-1).prod(axis=-1), errors.mean() / 2
    population = RiskCoverageCurve.from_risks(risks, errors)
    misses, violations, widths, deviations = [], [], [], []
    for _ in range(run_count):
        rows, new_rows = (scenario.draw_rows(rng, POPULATION_SIZE) for _ in range(2))
        curve = RiskCoverageCurve.from_risks(risks[rows], errors[rows], scenario.groups)
        if (threshold := curve.find_threshold(target)) is None:
            violations.append(False)
            continue
        true_rate = population.error_rates[np.searchsorted(population.risks, threshold.risk)]
        violations.append(true_rate > target)
        if len(accepted := new_rows[risks[new_rows] <= threshold.risk]):
            low, high = threshold.compute_interval(len(accepted))
            misses.append(not low - 1e-9 <= errors[accepted].mean() <= high)
            widths.append(high - low)
            deviations.append(errors[accepted].mean() - threshold.error_rate)
    width = (
        np.mean(widths) / np.ptp(np.quantile(deviations, [0.025, 0.975]))
        if len(widths) > 20
        else np.nan
    )
    given = len(misses) / run_count
    return [
        Check(scenario.name, "triage interval", misses, 1 - MIN_COVERAGE, width, given),
        Check(scenario.name, "triage target", violations, 0.05, power=given),
    ]


def simulate_slices(rng, scenario, run_count):
    """Check `--slice-by` on weeks of unequal size, alone and with one of random votes."""
    if scenario.items < 100:
        return []
    scale, latents = scenario.scale, scenario.draw_latents(rng, POPULATION_SIZE)
    population = scenario.draw_counts(rng, latents)
    prediction = scenario.draw_prediction(rng, latents, 0.9)
    rates = population.sum(axis=0) / population[:, 0].sum()
    weeks = rng.permutation(np.resize([0, 0, 0, 1, 1, 2, 3, 4], scenario.items))

    def flag_weeks(has_bad_week):
        rows = scenario.draw_rows(rng, POPULATION_SIZE)
        counts = population[rows]
        if has_bad_week:
            counts[weeks == 1] = rng.multinomial(counts[weeks == 1].sum(axis=-1).astype(int), rates)
        true = scenario.build_true_targets(counts)
        return [
            [bool(week) for week in find_slice_differences(measures, weeks, scenario.groups)]
            for measures in (
                build_agreement_measures(counts, scale),
                build_slice_measures(prediction.select_rows(rows), true, scale),
            )
        ]

    null, planted = (np.array([flag_weeks(bad) for _ in range(run_count)]) for bad in (False, True))
    return [
        Check(scenario.name, f"{command}: {name}", errors[:, index], 0.05, power=power)
        for index, command in enumerate(("inspect --slice-by", "evaluate --slice-by"))
        for power in [planted[:, index, 1].mean()]
        for name, errors in {
            "no bad week": null.any(axis=-1),
            "beside a bad week": np.delete(planted, 1, axis=-1).any(axis=-1),
        }.items()
    ]


def simulate_class_errors(rng, scenario, run_count):
    """Check `triage`'s limit and interval for the last class, at half its rate without review."""
    latents = scenario.draw_latents(rng, POPULATION_SIZE)
    prediction = scenario.draw_prediction(rng, latents, 0.9)
    risks = 1 - prediction.shares.max(axis=-1).prod(axis=-1)
    counts = scenario.draw_counts(rng, latents)
    members, missed = (
        flags[:, -1:] for flags in find_class_members(prediction.labels, counts, scenario.scale)
    )
    missed_risks = np.sort(risks[missed[:, 0]])
    half_count = len(missed_risks) // 2
    target, violations, limits, runs = half_count / members.sum(), [], [], []
    for _ in range(run_count):
        rows = scenario.draw_rows(rng, POPULATION_SIZE)
        (effect,) = compute_class_design_effects(members[rows], missed[rows], scenario.groups)
        item_count, sample_risks = int(members[rows].sum()), risks[rows][missed[rows, 0]]
        limits.append(find_risk_limit(sample_risks, item_count, target, effect))
        violations.append(np.searchsorted(missed_risks, limits[-1]) > half_count)
        error_count = int((sample_risks < missed_risks[half_count]).sum())
        rate = ClassErrorRate(item_count, error_count, effect)
        runs.append((rate.rate, rate.interval))
    power = np.mean(np.array(limits) > -np.inf)
    return [
        check_coverage(scenario, "class interval", runs, target),
        Check(scenario.name, "class target", violations, 0.05, power=power),
    ]


def simulate_prevalence(rng, scenario, run_count):
    """Check the last class's interval, with a model that is calibrated for another pool."""
    latents = scenario.draw_latents(rng, POPULATION_SIZE // 5)
    true = scenario.build_true_targets(scenario.draw_counts(rng, latents))
    prediction = scenario.draw_prediction(rng, latents + 0.5, 0.9)
    shares, predicted = (scenario.scale.to_flat(t.shares)[:, -1] for t in (true, prediction))
    samples = (rng.choice(len(shares), scenario.items, replace=False) for _ in range(run_count))
    results = (estimate_class_prevalence(shares[i], predicted[i], predicted) for i in samples)
    runs = [(result.estimate, result.interval) for result in results]
    return [check_coverage(scenario, "prevalence", runs, shares.mean())]


def simulate_thresholds(rng, scenario, run_count, precision=0.7, recall=0.8):
    """Check `tune-thresholds` for the last class, in the population and in a new batch."""
    scale, latents = scenario.scale, scenario.draw_latents(rng, POPULATION_SIZE)
    scores = scale.to_flat(scenario.draw_prediction(rng, latents, 0.9).shares)[:, -1]
    true = scenario.build_true_targets(scenario.draw_counts(rng, latents))
    weights, groups = scale.to_flat(true.label_weights)[:, -1], scenario.groups
    is_positive, may_be_positive = weights == 1, weights > 0
    batch = replace(scenario, items=max(scenario.items // 4, scenario.group_size))

    def find_violations(rows, flag_cut, review_cut):
        is_correct = is_positive[rows][scores[rows] >= flag_cut]
        is_recalled = scores[rows][may_be_positive[rows]] >= review_cut
        outcomes = (is_correct, precision), (is_recalled, recall)
        return [values.sum() < target * len(values) - 1e-9 for values, target in outcomes]

    violations, is_given = [], []
    for _ in range(run_count):
        rows = scenario.draw_rows(rng, POPULATION_SIZE)
        is_member = may_be_positive[rows]
        review_cut = find_review_threshold(scores[rows][is_member], groups[is_member], recall)
        flag_cut = find_flag_threshold(
            scores[rows], is_positive[rows], groups, precision, review_cut or 0.0
        )
        cuts = flag_cut or np.inf, min(review_cut or 0.0, flag_cut or np.inf)
        in_batch = find_violations(batch.draw_rows(rng, POPULATION_SIZE), *cuts)
        violations.append([*find_violations(slice(None), *cuts), any(in_batch)])
        is_given.append(
            [flag_cut is not None, review_cut is not None, bool(flag_cut or review_cut)]
        )
    names = "precision target", "recall target", "both targets in a new batch"
    return [
        Check(scenario.name, name, errors, 0.05, power=np.mean(given))
        for name, errors, given in zip(
            names, np.transpose(violations), np.transpose(is_given), strict=True
        )
    ]


def simulate_judges(rng, panel, run_count, epsilon=0.1):
    """Check a judge that trails each person by exactly `epsilon`, and one that equals them."""

    def draw_votes(item_count):
        """Return votes, and as answers a further person's and a deliberately wrong one."""
        corpus = replace(panel, items=item_count, votes=panel.votes + 1).draw_corpus(rng)
        is_extra = corpus.votes["item"].is_first_distinct()
        extra = Question(corpus.scale, corpus.votes.filter(is_extra)).count_votes(item_count)
        question = Question(corpus.scale, corpus.votes.filter(~is_extra))
        return replace(corpus, question=question), extra, np.roll(extra, 1, axis=-1)

    population, *answers = draw_votes(POPULATION_SIZE)
    votes, scale = LeftOutVotes.from_corpus(population), population.scale
    person = score_answers(votes.answers, votes.other_shares, scale)
    deficits = [
        np.sign((person - score_answers(a[votes.items], votes.other_shares, scale)).round(9)).mean()
        for a in answers
    ]
    error_rate = np.interp(epsilon, deficits, [0, 1])

    def run_test(error_rate):
        corpus, right, wrong = draw_votes(panel.items)
        shares = np.where(rng.random((panel.items, 1, 1)) < error_rate, wrong, right)
        judge = Predictions(corpus.items.ids, scale.to_flat(shares), None)
        left_out = LeftOutVotes.from_corpus(corpus)
        return bool(evaluate_judge("judge", judge, corpus, left_out, epsilon).passed)

    errors = [run_test(error_rate) for _ in range(run_count)]
    power = np.mean([run_test(0) for _ in range(1 + run_count // 4)])
    return [Check(panel.name, "judge passes", errors, 0.05, power=power)]


FIT_SCENARIOS = (Scenario("10 classes, 200 items, 1 vote", 200, rates=TEN_CLASSES, votes=(1,)),)
# With one batch, every annotator has the same lead over the judge.
JUDGE_PANELS = tuple(
    replace(panel, batch_rates=panel.batch_rates[:1])
    for panel in PANELS
    if panel.copies == 1 and (len(panel.batch_rates) == 1 or panel.kind == "ordinal")
)
# Each part's function, scenarios and number of runs.
PARTS = {
    "alpha": (simulate_alpha, SCENARIOS, 1000),
    "metrics": (simulate_metrics, SCENARIOS, 300),
    "annotator_error": (simulate_annotator_error, SCENARIOS, 200),
    "comparisons": (simulate_comparisons, SCENARIOS, 120),
    "annotators": (simulate_annotators, PANELS, 60),
    "groups": (simulate_groups, PANELS, 100),
    "triage": (simulate_triage, SCENARIOS, 1000),
    "slices": (simulate_slices, SCENARIOS, 600),
    "class_errors": (simulate_class_errors, SCENARIOS, 1000),
    "prevalence": (simulate_prevalence, SCENARIOS, 1000),
    "thresholds": (simulate_thresholds, SCENARIOS, 300),
    "judges": (simulate_judges, JUDGE_PANELS, 100),
    "fit": (simulate_fit, FIT_SCENARIOS, 20),
}


def run_part(part, fraction=1.0, scenario_names=None):
    """Return the checks of `part`, with `fraction` of its runs. By default all scenarios run."""
    simulate, scenarios, run_count = PARTS[part]
    with threadpool_limits(1):
        return [
            check
            for seed, scenario in enumerate(scenarios)
            if scenario_names is None or scenario.name in scenario_names
            for check in simulate(
                np.random.default_rng(seed), scenario, round(fraction * run_count)
            )
        ]


def list_failures(checks):
    """Describe each invalid check, and each output that is too wide or too seldom given."""
    failures = [
        f"{check.name}: {check.scenario}: error rate {check.error_rate:.1%}"
        for check in checks
        if check.has_failed
    ]
    failures += [
        f"{check.name}: {check.scenario}: given in {check.given:.0%} of the runs"
        for check in checks
        if check.is_required and check.given < MIN_GIVEN_SHARE
    ]
    for name in dict.fromkeys(check.name for check in checks):
        selected = [check for check in checks if check.name == name]
        widths = [check.width for check in selected if np.isfinite(check.width)]
        if widths and np.median(widths) > MAX_MEDIAN_WIDTH:
            failures.append(f"{name}: median width {np.median(widths):.2f} of the oracle's")
        if not any(
            check.is_required or np.fmax(check.power, check.given) >= MIN_BEST_POWER
            for check in selected
        ):
            failures.append(f"{name}: given in under {MIN_BEST_POWER:.0%} of every scenario's runs")
    return failures


def format_range(values, template):
    """Format the median of the defined `values`, and their range if there are several."""
    values = np.array(values)[~np.isnan(values)]
    if not len(values):
        return ""
    median, low, high = map(template.format, np.quantile(values, [0.5, 0, 1]))
    return median if low == high else f"{median} ({low} to {high})"


def print_checks(checks, *, details):
    """Print one row per interval or verdict, or with `details`, one per check."""
    rows = defaultdict(list)
    for check in checks:
        rows[f"{check.name}: {check.scenario}" if details else check.name].append(check)
    print_table(
        ["Output", "Error rate", "Limit", "Width / oracle", "Given", "Power", "Failed"],
        [
            [
                name,
                format_range([c.error_rate for c in row if len(c.errors) >= 20], "{:.1%}"),
                f"{row[0].max_rate:.1%}",
                format_range([check.width for check in row], "{:.2f}"),
                format_range([check.given for check in row], "{:.0%}"),
                format_range([check.power for check in row], "{:.0%}"),
                str(sum(check.has_failed for check in row)),
            ]
            for name, row in rows.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--fraction", type=float, default=1.0, help="The share of the runs.")
    parser.add_argument("--details", action="store_true", help="Print one row per scenario.")
    arguments, has_failed = parser.parse_args(), False
    for part in arguments.parts or PARTS:
        start = time.process_time()
        checks = run_part(part, arguments.fraction)
        print(f"{part}: {time.process_time() - start:.0f} CPU seconds")
        print_checks(checks, details=arguments.details)
        for failure in list_failures(checks):
            has_failed = True
            print(f"FAILED {failure}")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
