"""A quick part of benchmarks/simulation.py, on the scenarios where naive methods fail."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    module = importlib.import_module("simulation")
    monkeypatch.setattr(module, "POPULATION_SIZE", 20_000)
    return module


@pytest.mark.parametrize(
    ("part", "fraction", "scenario_names"),
    [
        (
            "alpha",
            0.4,
            [
                "rare class, 100 items, 3 votes",
                "binary, 300 items in groups of 10",
                "ordinal, 20 items",
                "multi-label, 300 items",
            ],
        ),
        (
            "metrics",
            0.15,
            [
                "rare class, 100 items, 3 votes",
                "ordinal, 300 items, 2 to 20 votes",
                "binary, 2,000 items, 2 to 20 votes",
            ],
        ),
        ("comparisons", 0.5, ["binary, 10 items", "10 classes, 300 items, 3 votes"]),
        ("annotators", 0.2, ["batches of 40% and 5%, 2 votes", "multi-label, 600 items, 3 votes"]),
        ("slices", 0.1, ["rare class, 100 items, 3 votes", "binary, 2,000 items, 2 to 20 votes"]),
        (
            "triage",
            0.3,
            ["ordinal, 2,000 items in groups of 10", "binary, 2,000 items, 2 to 20 votes"],
        ),
        ("prevalence", 0.3, ["ordinal, 300 items, 2 to 20 votes", "multi-label, 300 items"]),
        ("thresholds", 0.2, ["binary, 2,000 items, 2 to 20 votes"]),
        ("judges", 0.3, ["binary, 2,000 items, 2 votes"]),
        ("groups", 0.4, ["binary, 200 items, 20 votes"]),
    ],
)
def test_intervals_and_verdicts_are_valid_and_informative(
    simulation, part, fraction, scenario_names
):
    checks = simulation.run_part(part, fraction, scenario_names)
    assert {check.scenario for check in checks} == set(scenario_names)
    assert simulation.list_failures(checks) == []


@pytest.mark.parametrize("interval", [None, (0.0, 1e-3), (-1.0, 1.0)])
def test_missing_narrow_or_wide_intervals_fail(simulation, monkeypatch, interval):
    monkeypatch.setattr("dissensus.agreement.compute_alpha_interval", lambda *_, **__: interval)
    checks = simulation.run_part("alpha", 0.05, ["multi-label, 300 items"])
    assert len(simulation.list_failures(checks)) == 1
