"""Time and memory measurement, and table output, for the benchmark scripts."""

import subprocess
import sys
import time
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

COMMAND = [sys.executable, "-m", "dissensus"]
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def time_call(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def measure_command(*command):
    """Run a command, and return its duration in seconds and its peak memory in gigabytes."""
    # A child inherits its parent's peak RSS, so a minimal launcher process starts it.
    launcher = sys.executable, "-S", "-c", _LAUNCHER
    process = subprocess.run([*launcher, *map(str, command)], stdout=subprocess.PIPE, check=True)
    seconds, peak = map(float, process.stdout.split())
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e6)


def find_lewidi_files(data, name, parts=("train", "dev", "test")):
    return [next(Path(data).rglob(f"{name}_{part}.json")) for part in parts]


def print_table(header, rows):
    """Print rows of strings as a Markdown table."""
    columns = [Column(name, justify="right") for name in header[1:]]
    table = Table(header[0], *columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=1000, markup=False, highlight=False).print(table)
