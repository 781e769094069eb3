"""The size of a large report, and how long Chromium takes to open and to filter it.

    python benchmarks/report.py [--items 100000] [--votes-per-item 10]

The texts are 20 words from a Zipf distribution, which compress about as well as English.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measuring import print_table
from playwright.sync_api import sync_playwright

import dissensus

WORDS_PER_TEXT, VOCABULARY_SIZE, ANNOTATOR_COUNT = 20, 30_000, 1000
# Each is applied alone, and timed up to the next painted frame.
FILTERS = {"search": "e a", "annotator": "500", "classIndex": "1", "sort": "agreed"}
TIME_FILTER = """async ([name, value]) => {
  document.getElementById("clear").click();
  const control = document.getElementById("filters").elements[name];
  const start = performance.now();
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def simulate_votes(item_count, votes_per_item):
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypb"))
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(2, 9, VOCABULARY_SIZE)])
    weights = 1 / np.arange(1, VOCABULARY_SIZE + 1)
    rows = rng.choice(words, (item_count, WORDS_PER_TEXT), p=weights / weights.sum())
    items = np.repeat(np.arange(item_count), votes_per_item)
    steps = rng.integers(1, ANNOTATOR_COUNT // votes_per_item, (item_count, votes_per_item))
    offsets = rng.integers(ANNOTATOR_COUNT, size=(item_count, 1))
    columns = {
        "item": items,
        "text": pl.Series([" ".join(row) for row in rows]).gather(items),
        "annotator": ((offsets + steps.cumsum(axis=1)) % ANNOTATOR_COUNT).ravel(),
        "label": (rng.random(len(items)) < rng.beta(1, 2, item_count)[items]).astype(int),
    }
    return pl.DataFrame(columns)


def measure_page(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#results li")
        rows = [["Opening", f"{time.perf_counter() - start:.2f} s"]]
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        rows.append(["Opening, in the page's process", f"{metrics['ProcessTime']:.2f} CPU s"])
        rows.append(["In the browser", page.inner_text("#status")])
        page.locator("#items").scroll_into_view_if_needed()
        for name, value in FILTERS.items():
            rows.append([f"Filter: {name}", f"{page.evaluate(TIME_FILTER, [name, value]):.0f} ms"])
        return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--votes-per-item", type=int, default=10)
    arguments = parser.parse_args()
    votes = simulate_votes(arguments.items, arguments.votes_per_item)
    with tempfile.TemporaryDirectory() as directory:
        path, start = Path(directory) / "report.html", time.process_time()
        dissensus.report(votes, path)
        rows = [
            ["Writing", f"{time.process_time() - start:.1f} CPU s"],
            ["Size", f"{path.stat().st_size / 1e6:.1f} MB"],
        ]
        print_table(["Measure", "Result"], rows + measure_page(path))


if __name__ == "__main__":
    main()
