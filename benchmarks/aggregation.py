"""`aggregate_votes` against crowd-kit and cleanlab's CROWDLAB: label quality, then speed.

    pip install ".[benchmarks]"
    python benchmarks/aggregation.py DATA [--only quality|speed] [--split test] [--seeds 3]

Quality: MD-Agreement has five votes an item. They are shuffled, a method gets the first two or
three, and its label is compared with the last two. The text model is fitted on the first two alone,
and CROWDLAB gets the same out-of-fold probabilities.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowd import CLASSES, simulate_crowd
from crowdkit.aggregation import DawidSkene, MajorityVote
from measuring import find_lewidi_files, print_table

import dissensus
from dissensus.metrics import Bootstrap, Estimate

CROWD_KIT_COLUMNS = {"item": "task", "annotator": "worker"}


def predict_labels(corpus, seed):
    """Return each method's class indices, and the held-back votes, `(items, 2)`."""
    votes = corpus.votes.sample(fraction=1, shuffle=True, seed=seed).sort(
        "item", maintain_order=True
    )
    rank = pl.int_range(pl.len()).over("item")

    def limit_votes_per_item(count):
        question = replace(corpus.question, votes=votes.filter(rank < count))
        return replace(corpus, question=question, published=None, side_questions={})

    def aggregate_labels(source, **options):
        labels = dissensus.aggregate_votes(source, **options).table["label"]
        return labels.cast(pl.Enum(corpus.scale.classes)).to_physical().to_numpy()

    two, three = limit_votes_per_item(2), limit_votes_per_item(3)
    model = dissensus.fit(two, seed=seed)
    table = two.votes.cast({"label": int}).rename(CROWD_KIT_COLUMNS).to_pandas()
    crowdlab = get_label_quality_multiannotator(
        table.pivot_table("label", "task", "worker", aggfunc="first"),
        model.training.out_of_fold[:, 0].astype(float),
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )
    labels = {
        "Majority of three": aggregate_labels(three),
        "`model`": aggregate_labels(two, model=model),
        "CROWDLAB": crowdlab["label_quality"]["consensus_label"].to_numpy(),
        "`majority`": aggregate_labels(two),
        "`dawid-skene`": aggregate_labels(two, method="dawid-skene"),
        "crowd-kit's Dawid-Skene": DawidSkene().fit_predict(table).sort_index().to_numpy(),
    }
    return labels, votes.filter(rank >= 3)["label"].to_numpy().reshape(len(corpus), 2)


def compare_quality(data, split, seed_count):
    corpus = dissensus.read(find_lewidi_files(data, "MD-Agreement", [split]))
    corpus = corpus.select_rows(np.flatnonzero(corpus.count_votes_per_item() == 5))
    runs = [predict_labels(corpus, seed) for seed in range(seed_count)]
    bootstrap, estimates = Bootstrap(len(corpus)), {}
    for name in runs[0][0]:
        matches = np.mean([labels[name][:, None] == later for labels, later in runs], axis=(0, 2))
        estimates[name] = Estimate(100 * bootstrap.compute_means(matches.__getitem__), True)
    print(f"MD-Agreement's {split} split: {len(corpus):,} items, {seed_count} orders of the votes")
    print_table(
        ["Method", "Matches a further vote", "`model` minus this, 95% interval"],
        [
            [
                name,
                f"{estimate.value:.1f}%",
                "{:+.1f} to {:+.1f}".format(*estimates["`model`"].compare_with(estimate).interval),
            ]
            for name, estimate in estimates.items()
        ],
    )


def measure_best_times(action, repeat_count=3):
    """Return the least wall-clock and CPU seconds of `action`."""
    times = []
    for _ in range(repeat_count):
        start = np.array([time.perf_counter(), time.process_time()])
        action()
        times.append([time.perf_counter(), time.process_time()] - start)
    return np.min(times, axis=0)


def compare_speed(path):
    crowd = simulate_crowd(1_000_000, 1_000).with_columns(
        item=pl.format("t{}", "item"),
        annotator=pl.format("w{}", "annotator"),
        label=pl.col("label").replace_strict(dict(enumerate(CLASSES))),
    )
    crowd.rename(CROWD_KIT_COLUMNS).write_csv(path)
    corpus, table = dissensus.read(path), pd.read_csv(path)
    rows = []
    for method, peer in ("majority", MajorityVote), ("dawid-skene", DawidSkene):
        aggregate = partial(dissensus.aggregate_votes, method=method)

        def run_peer(source, peer=peer):
            return peer().fit_predict(pd.read_csv(source) if source is path else source)

        labels = aggregate(corpus).table
        peer_labels = run_peer(table)[labels["id"].to_list()].to_numpy()
        is_equal = (labels["label"].to_numpy() == peer_labels)[~labels["tied"].to_numpy()]
        for name, ours, theirs in ("votes in memory", corpus, table), ("a CSV file", path, path):
            our_times = measure_best_times(partial(aggregate, ours))
            peer_times = measure_best_times(partial(run_peer, theirs))
            cells = [
                f"{our:.2f} s against {peer:.2f} s, {peer / our:.1f}x"
                for our, peer in zip(our_times, peer_times, strict=True)
            ]
            rows.append([f"`{method}`, from {name}", *cells, f"{is_equal.mean():.2%}"])
    print_table(["A million votes", "Wall clock", "CPU time", "Equal untied labels"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="crowdkit|cleanlab")
    if options.only != "speed":
        compare_quality(options.data, options.split, options.seeds)
    if options.only != "quality":
        with tempfile.TemporaryDirectory() as directory:
            compare_speed(Path(directory) / "votes.csv")
