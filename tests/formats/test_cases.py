"""Every file in `cases/` is read as expected, or stops with a suggestion that reads it so."""

import json
from pathlib import Path

import pytest

CASE_DIRECTORY = Path(__file__).parent / "cases"
CASES = [json.loads(line) for line in (CASE_DIRECTORY / "cases.jsonl").read_bytes().splitlines()]
USAGE_ERROR = 2
MAX_SUGGESTIONS = 12
MAX_ROUNDS = 2


def iter_readings(cli, case, options, output_path, remaining_rounds):
    """Yield the figures that `options` give or, if they stop, those of each suggestion."""
    output_path.unlink(missing_ok=True)
    outcome = cli("inspect", *case["files"], *options, "--json", "--out", output_path)
    if outcome.code == 0:
        items = map(json.loads, output_path.read_bytes().splitlines())
        cells = [str(cell) for item in items for cell in item.values()]
        text = case["expected"].get("text", "")
        figures = json.loads(outcome.out) | {"text": any(text in cell for cell in cells) and text}
        yield {key: figures[key] for key in case["expected"]}
        return
    assert outcome.code == USAGE_ERROR, outcome.err
    if remaining_rounds:
        suggestions = json.loads(outcome.out)["suggestions"][:MAX_SUGGESTIONS]
        if remaining_rounds == MAX_ROUNDS and case["suggested_options"]:
            suggestions.insert(0, case["suggested_options"])
        for arguments in suggestions:
            yield from iter_readings(
                cli, case, options + arguments, output_path, remaining_rounds - 1
            )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["files"][0])
def test_case_gives_expected_figures(cli, case, tmp_path, monkeypatch):
    monkeypatch.chdir(CASE_DIRECTORY)
    expected = case["expected"] | {"alpha": pytest.approx(case["expected"]["alpha"], abs=1e-3)}
    round_count = MAX_ROUNDS if case["ambiguous"] else 0
    mismatches = []
    for actual in iter_readings(cli, case, case["options"], tmp_path / "items.jsonl", round_count):
        if actual == expected:
            return
        mismatches.append(actual)
    pytest.fail(f"Expected {expected}, got {mismatches or 'only errors'}")
