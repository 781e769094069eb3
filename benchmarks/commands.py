"""The time of each command on a small and a large corpus, as a process and as a Python call.

    python benchmarks/commands.py DATA

DATA holds exports/. The corpora are samples of Davidson's tweets, with a row per vote and simulated
annotator ids. Models use the `instant` preset, so that the encoder does not hide the other costs.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measuring import COMMAND, measure_command, print_table, time_call
from peers import read_davidson

import dissensus

ITEM_COUNTS = 500, 20_000
ANNOTATOR_COUNT = 12
CLASS_NAME = "offensive_language"


def write_inputs(corpus, item_count):
    """Write `votes.csv`, and `judges.csv` with each item's first vote as a judge's label."""
    sample = corpus.select_rows(np.random.default_rng(0).permutation(len(corpus))[:item_count])
    votes = sample.votes.sample(fraction=1, shuffle=True, seed=0)
    position = pl.int_range(pl.len()).over("item")
    table = votes.select(
        id="item",
        annotator=pl.format("a{}", (pl.col("item") + position) % ANNOTATOR_COUNT),
        text=sample.items.judged[votes["item"]],
        label=pl.Series(sample.scale.classes)[votes["label"]],
    )
    table.write_csv("votes.csv")
    table.unique("id", keep="first").select("id", judge="label").write_csv("judges.csv")


def list_jobs():
    """Return each command's arguments with the equivalent call, in an order that can be run."""
    train, test = "parts/train.csv", "parts/test.csv"

    def load_model():
        return dissensus.load("model")

    return {
        "inspect votes.csv": lambda: dissensus.inspect("votes.csv"),
        "report votes.csv --out report.html": lambda: dissensus.report("votes.csv", "other.html"),
        "split votes.csv --out parts": lambda: dissensus.split(dissensus.read("votes.csv")),
        "aggregate votes.csv --out labels.csv": lambda: dissensus.aggregate_votes("votes.csv"),
        "evaluate-judges votes.csv --judges judges.csv": lambda: dissensus.evaluate_judges(
            "votes.csv", "judges.csv"
        ),
        f"fit {train} --preset instant --out model": lambda: dissensus.fit(train, preset="instant"),
        f"predict model {test} --out predictions.csv": lambda: load_model().predict(
            dissensus.read(test)
        ),
        f"evaluate model {test}": lambda: dissensus.evaluate(load_model(), test),
        f"score predictions.csv {test}": lambda: dissensus.score("predictions.csv", test),
        f"triage model {test} --budget 50 --out queue.csv": lambda: dissensus.triage(
            load_model(), test, budget=50
        ),
        f"tune-thresholds model --class {CLASS_NAME} --precision 0.9 --recall 0.9 --out tuned": (
            lambda: dissensus.tune_thresholds(
                load_model(), class_name=CLASS_NAME, precision=0.9, recall=0.9
            )
        ),
        f"estimate-prevalence model votes.csv --sample {test}": (
            lambda: dissensus.estimate_prevalence(load_model(), "votes.csv", sample=test)
        ),
        f"distill model {test} --preset instant --out student": lambda: dissensus.distill(
            load_model(), test, preset="instant"
        ),
        f"compare-methods {test} --preset instant --target soft --target majority --seeds 1": (
            lambda: dissensus.compare_methods(
                test, preset="instant", target=["soft", "majority"], seeds=1
            )
        ),
    }


def main(data):
    corpus, timings = read_davidson(data), {}
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    for name in dissensus.__all__:  # Imports count only towards the commands.
        getattr(dissensus, name)
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["DISSENSUS_CACHE"] = str(Path(temporary_directory, "cache"))
        for item_count in ITEM_COUNTS:
            os.chdir(tempfile.mkdtemp(dir=temporary_directory))
            write_inputs(corpus, item_count)
            for command, call in list_jobs().items():
                arguments = command.split()
                seconds = measure_command(*COMMAND, *arguments)[0], time_call(call)
                timings.setdefault(f"`{arguments[0]}`", []).extend(f"{s:.2f}" for s in seconds)
    columns = [f"{kind}, {count:,}" for count in ITEM_COUNTS for kind in ("Command", "Python")]
    print_table(["Seconds", *columns], [[name, *cells] for name, cells in timings.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
