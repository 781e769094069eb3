"""Write examples/comments.csv: a simulated panel's votes on the comments in comments.tsv.

Each comment has a model-assigned curtness from 0 to 100. An annotator sees that score through
their own noise, and votes "curt" where it passes their own threshold.
"""

from pathlib import Path

import numpy as np
import polars as pl

SOURCE_DIRECTORY = Path(__file__).parent
SEED = 0
# Each annotator's threshold, and the standard deviation of their noise.
PANEL = {
    "sim-1": (38, 9),
    "sim-2": (46, 12),
    "sim-3": (50, 8),
    "sim-4": (54, 14),
    "sim-5": (56, 9),
    "sim-6": (60, 11),
    "sim-7": (64, 8),
    "sim-8": (72, 10),
}
MIN_VOTES, MAX_VOTES = 5, 7


def simulate_votes() -> pl.DataFrame:
    comments = pl.read_csv(SOURCE_DIRECTORY / "comments.tsv", separator="\t", quote_char=None)
    rng = np.random.default_rng(SEED)
    votes = []
    for number, (curtness, text) in enumerate(comments.iter_rows(), start=1):
        size = rng.integers(MIN_VOTES, MAX_VOTES + 1)
        for annotator in sorted(rng.choice(list(PANEL), size, replace=False).tolist()):
            threshold, noise = PANEL[annotator]
            label = "curt" if rng.normal(curtness, noise) > threshold else "fine"
            votes.append((number, text, annotator, label))
    return pl.DataFrame(votes, schema=["id", "text", "annotator", "label"], orient="row")


if __name__ == "__main__":
    simulate_votes().write_csv(SOURCE_DIRECTORY.parent / "comments.csv")
