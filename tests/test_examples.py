import runpy
from pathlib import Path

import polars as pl

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_bundled_votes_match_simulation_script():
    simulate = runpy.run_path(EXAMPLES / "source" / "simulate_panel.py")["simulate_votes"]
    assert simulate().equals(pl.read_csv(EXAMPLES / "comments.csv"))


def test_new_comments_are_not_in_training_data():
    new = (EXAMPLES / "new_comments.txt").read_text().splitlines()
    assert set(new).isdisjoint(pl.read_csv(EXAMPLES / "comments.csv")["text"])
