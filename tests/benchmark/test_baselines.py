"""The baselines and published rows on the real files."""

import json

import pytest


def load_results(cli, data, tmp_path, edition):
    result = cli("benchmark", edition, "--data", data, "--out", tmp_path, "--show", "--json")
    output = json.loads(result.out)

    def get_values(split, name, metric):
        (row,) = [row for row in output[split] if row["name"].startswith(name)]
        return [entries[metric]["value"] for entries in row["sets"].values()]

    return get_values, output["notes"]


def build_approximation(*expected):
    return pytest.approx(expected, abs=5.01e-4)


def test_2023(cli, data, tmp_path):
    get_values, _ = load_results(cli, data, tmp_path, "lewidi2023")
    baseline = "Organisers' baseline"
    assert get_values("test", baseline, "cross_entropy") == build_approximation(
        2.715, 8.908, 3.484, 7.385, 5.623
    )
    assert get_values("test", baseline, "f1_weighted")[:4] == build_approximation(
        0.842, 0.417, 0.741, 0.534
    )
    assert get_values("dev", baseline, "f1_micro")[2:4] == build_approximation(0.836, 0.649)
    assert get_values("test", "Constant", "cross_entropy") == build_approximation(
        0.388, 0.684, 0.453, 0.653, 0.545
    )
    assert get_values("test", "True", "cross_entropy") == build_approximation(
        0.181, 0.232, 0.086, 0.337, 0.209
    )
    # The paper's own averages check the figures that were copied from it.
    averages = {
        ("dev", "cross_entropy"): (3.416, 2.749, 2.726, 2.321),
        ("dev", "f1_micro"): (0.739, 0.772, 0.749, 0.772),
        ("test", "cross_entropy"): (3.639, 3.116, 2.859, 2.585),
        ("test", "f1_micro"): (0.730, 0.713, 0.765, 0.671),
    }
    for (split, metric), expected in averages.items():
        entries = [get_values(split, f"mind-m{number}", metric)[-1] for number in range(1, 5)]
        assert entries == pytest.approx(expected, abs=1e-3)


def test_2025(cli, data, tmp_path):
    get_values, notes = load_results(cli, data, tmp_path, "lewidi2025")
    assert get_values("test", "Constant", "distance") == build_approximation(
        0.520, 1.163, 3.231, 0.595
    )
    # The organisers' most-frequent-label figure on Paraphrase.
    assert get_values("test", "Each annotator's", "annotator_error")[2:3] == build_approximation(
        0.362
    )
    assert [note.split()[0] for note in notes if "dev file alone" in note] == ["MP", "CSC"]
