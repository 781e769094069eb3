"""How the commands' time and memory grow with their input.

    python benchmarks/scaling.py DATA [predict] [report] [fit] [instant]

DATA holds exports/. The texts are spliced from Davidson's tweets, so that no two are the same.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from crowd import simulate_crowd
from measuring import COMMAND, measure_command, print_table
from peers import read_davidson

BASE_ROW_COUNT, ITEMS_TO_FIT, VOTES = 8000, 250_000, 1_000_000


def build_spliced_table(corpus, count):
    """The first words of one tweet and the last of another, with the first's votes."""
    head_rows, tail_rows = np.random.default_rng(count).integers(len(corpus), size=(2, count))
    words = corpus.items.judged.str.split(" ")
    text = (
        words[head_rows].list.head(8).list.join(" ")
        + " "
        + words[tail_rows].list.tail(3).list.join(" ")
    )
    votes = pl.DataFrame(
        corpus.count_votes()[head_rows, 0].astype(int), ["n_hate", "n_rude", "n_neither"]
    )
    return votes.with_columns(text=text + " " + pl.int_range(count, eager=True).cast(pl.String))


def iter_jobs(corpus, commands):
    """Write each job's input, and yield its name and its command."""
    build_spliced_table(corpus, 2000).write_csv("small.csv")
    yield "`fit`, 2,000 items, with the first export", ("fit", "small.csv", "--out", "model")
    if "predict" in commands:
        for rows in 10, BASE_ROW_COUNT, 10 * BASE_ROW_COUNT:
            build_spliced_table(corpus, rows).select("text").write_csv(f"{rows}.csv")
            yield f"`predict`, {rows:,} rows", ("predict", "model", f"{rows}.csv", "--out", "p.csv")
        queue = "triage", "model", f"{BASE_ROW_COUNT}.csv", "--budget", "100", "--out", "queue.csv"
        yield f"`triage`, {BASE_ROW_COUNT:,} rows", queue
    if "report" in commands:
        votes = simulate_crowd(VOTES, 2000)
        item, _, label = votes.get_columns()
        texts = build_spliced_table(corpus, int(item.max()) + 1)["text"][item]
        classes = pl.Series(["hate", "rude", "neither"])
        votes.with_columns(texts, classes[label % 3].alias(label.name)).write_csv("votes.csv")
        report = "report", "votes.csv", "--out", "report.html"
        yield f"`report`, {VOTES:,} votes", report
        yield "The same with `--model`", (*report, "--model", "model")
        print(f"The report has {Path('report.html').stat().st_size / 1e3:.0f} kB.")
    for command, preset in ("instant", "instant"), ("fit", "fast"):
        if command in commands:
            build_spliced_table(corpus, ITEMS_TO_FIT).write_csv("large.csv")
            arguments = "fit", "large.csv", "--preset", preset, "--out", preset
            yield f"`fit --preset {preset}`, {ITEMS_TO_FIT:,} items", arguments


def main(data, *commands):
    corpus, rows = read_davidson(data), []
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chdir(temporary_directory)
        os.environ["DISSENSUS_CACHE"] = str(Path(temporary_directory, "cache"))
        for name, arguments in iter_jobs(
            corpus, commands or ("predict", "report", "instant", "fit")
        ):
            seconds, gigabytes = measure_command(*COMMAND, *arguments)
            rows.append([name, f"{seconds:.1f}", f"{gigabytes:.2f}"])
    print_table(["Command", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
