"""Measure how `dissensus inspect --out` scales with the votes, and with unread columns.

    python benchmarks/inspect_scaling.py

Each run is a new process, whose CPU time includes start-up. Exits with 1 if ten times the votes
take over 12 times as long or over 3 GB, or ten times the unread columns over 4 times as long.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

WIDE_FILE_VOTES = 3000


def write_votes(path: Path, vote_count: int, annotator_count: int, unread_count: int) -> None:
    import polars as pl
    from crowd import CLASSES, simulate_crowd

    row_index = pl.int_range(pl.len())
    simulate_crowd(vote_count, annotator_count).select(
        id="item",
        text=pl.format("Comment number {}, which is about as long as a short post.", "item"),
        annotator=pl.format("worker-{}", "annotator"),
        label=pl.col("label").replace_strict(dict(enumerate(CLASSES))),
        **{f"extra_{i}": row_index.hash(i) % 100 for i in range(unread_count)},
    ).write_csv(path)


def measure_inspect(python: str, path: Path) -> tuple[float, float]:
    """Return the command's CPU seconds and peak memory in GB."""
    output_path = path.with_suffix(".items.csv")
    output_path.unlink(missing_ok=True)
    command = [python, "-m", "dissensus", "inspect", str(path), "--out", str(output_path)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--votes", type=int, default=5_000_000, help="in the longest file")
    parser.add_argument("--annotators", type=int, default=10_000)
    parser.add_argument("--columns", type=int, default=2000, help="unread, in the widest file")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--python", default=sys.executable, help="of the installation to measure")
    options = parser.parse_args()
    shapes = [(options.votes // factor, options.annotators, 0) for factor in (10, 1)]
    shapes += [(WIDE_FILE_VOTES, 20, options.columns // factor) for factor in (10, 1)]
    seconds, peaks = [], []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "votes.csv")
        for shape in shapes:
            # A child inherits its parent's peak memory, so another process writes the file.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(write_votes, path, *shape).result()
            runs = [measure_inspect(options.python, path) for _ in range(options.repeats)]
            seconds.append(min(run[0] for run in runs))
            peaks.append(max(run[1] for run in runs))
            print(
                f"{shape[0]:,} votes, {shape[2]:,} unread columns: "
                f"{seconds[-1]:.2f} CPU s, {peaks[-1]:.2f} GB"
            )
    vote_ratio, column_ratio = seconds[1] / seconds[0], seconds[3] / seconds[2]
    print(f"Ten times the votes: {vote_ratio:.1f}x. Ten times the columns: {column_ratio:.1f}x.")
    return int(vote_ratio > 12 or peaks[1] > 3 or column_ratio > 4)


if __name__ == "__main__":
    sys.exit(main())
