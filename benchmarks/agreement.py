"""Time Krippendorff's alpha and Dawid-Skene against crowd-kit's, and compare the answers.

    pip install crowd-kit
    python benchmarks/agreement.py

Both sides start from the same pandas table of votes. Exits with 1 if an answer differs or a
speed-up is below its target.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from crowd import simulate_crowd
from crowdkit.aggregation import DawidSkene
from crowdkit.metrics.data import alpha_krippendorff

from dissensus import agreement

ITERATIONS = 20


def factorize_votes(table: pd.DataFrame) -> tuple[agreement.VoteIndex, np.ndarray, int]:
    item, annotator, label = (pd.factorize(table[name], sort=True)[0] for name in table.columns)
    return agreement.VoteIndex(item, annotator, annotator.max() + 1), label, label.max() + 1


def compute_our_alpha(table: pd.DataFrame) -> float:
    vote_index, label, classes = factorize_votes(table)
    cells = (vote_index.item.max() + 1) * classes
    counts = np.bincount(vote_index.item * classes + label, minlength=cells).astype(float)
    return agreement.compute_krippendorff_alpha(counts.reshape(-1, 1, classes))[0]


def run_our_dawid_skene(table: pd.DataFrame, **options: Any) -> np.ndarray:
    return agreement.dawid_skene(*factorize_votes(table), **options)


def run_peer_dawid_skene(table: pd.DataFrame, **options: Any) -> np.ndarray:
    return DawidSkene(**options).fit_predict_proba(table).sort_index().sort_index(axis=1).to_numpy()


def compare_speed(
    name: str, ours: Callable[[], Any], theirs: Callable[[], Any], repeats: int
) -> tuple[float, Any, Any]:
    """The speed-up between the two sides' best times, and their answers."""
    seconds, results = np.empty((repeats, 2)), [None, None]
    for repeat in range(repeats):
        for side, run in enumerate((ours, theirs)):
            start = time.perf_counter()
            results[side] = run()
            seconds[repeat, side] = time.perf_counter() - start
    our_time, their_time = seconds.min(axis=0)
    print(f"{name}: {our_time:.3f} s against {their_time:.3f} s, {their_time / our_time:.1f}x")
    return their_time / our_time, *results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--votes", type=int, default=500_000)
    parser.add_argument("--annotators", type=int, default=1_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="crowdkit")
    crowd = simulate_crowd(options.votes, options.annotators)
    table = crowd.rename({"item": "task", "annotator": "worker"}).to_pandas()
    print(f"{len(table):,} votes from {options.annotators:,} annotators; ours against crowd-kit's")

    speed_up, ours, theirs = compare_speed(
        "Alpha",
        lambda: compute_our_alpha(table),
        lambda: alpha_krippendorff(table),
        options.repeats,
    )
    print(f"  {ours:.10f} against {theirs:.10f}")
    targets_met = [speed_up >= 10, abs(ours - theirs) < 1e-9]

    speed_up, ours, theirs = compare_speed(
        f"Dawid-Skene, {ITERATIONS} iterations of the same model",
        lambda: run_our_dawid_skene(table, prior_votes=0, iterations=ITERATIONS, tolerance=0),
        lambda: run_peer_dawid_skene(table, n_iter=ITERATIONS, tol=-np.inf),
        options.repeats,
    )
    max_difference = np.abs(ours - theirs).max()
    print(f"  largest difference in a probability: {max_difference:.1e}")
    targets_met += [speed_up >= 5, max_difference < 1e-6]

    speed_up, ours, theirs = compare_speed(
        "Dawid-Skene, each with its defaults",
        lambda: run_our_dawid_skene(table),
        lambda: run_peer_dawid_skene(table),
        options.repeats,
    )
    same = (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean()
    print(f"  the same label on {same:.2%} of items")
    targets_met += [speed_up >= 5, same >= 0.99]
    print("Every target is met." if all(targets_met) else "A target is missed.")
    return int(not all(targets_met))


if __name__ == "__main__":
    sys.exit(main())
