"""The figures of docs/judges.md: judges as inputs, and preferences between two reviews.

Usage: python benchmarks/judges.py DATA inputs|ungrouped|pairs
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import dissensus
from dissensus.corpus import Items
from dissensus.evaluation import evaluate_out_of_fold

TRAIN_PAIR_COUNT, TEST_PAIR_COUNT, PANEL_SIZE = 1500, 800, 5


def measure_inputs(data: Path) -> None:
    """Print the out-of-fold cross-entropy without and with the six judges."""
    for name in "wax", "cebab_aspects":
        people, texts, judges = (
            data / "judges" / f"{name}_{part}"
            for part in ("people.json", "texts.csv", "judges.json")
        )
        corpus = dissensus.read(people, transpose=True, texts=texts)
        for source in None, judges:
            model = dissensus.fit(corpus, judges=source)
            loss = evaluate_out_of_fold(model).metrics["cross_entropy"]
            print(f"{name}: {loss:.4f} with {list(model.side_inputs.judges)}", flush=True)


def measure_ungrouped_inputs(data: Path) -> None:
    """Run `measure_inputs` with folds that keep only exact duplicates together, and so leak."""

    def assign_exact_groups(items: Items) -> np.ndarray:
        return np.unique(items.compute_fingerprints(), return_inverse=True)[1]

    with mock.patch("dissensus.corpus.splits.assign_text_groups", assign_exact_groups):
        measure_inputs(data)


def build_pairs(path: Path, count: int) -> pl.DataFrame:
    """Pair distinct reviews at random. A vote compares one rating of each."""
    corpus, rng = dissensus.read(path, label="ratings"), np.random.default_rng(0)
    counts, texts = corpus.count_votes()[:, 0].astype(int), corpus.items.judged.to_list()
    rows = []
    for item, pair in enumerate(rng.permutation(len(corpus))[: 2 * count].reshape(-1, 2)):
        a, b = (rng.permutation(np.repeat(corpus.scale.ratings, counts[i])) for i in pair)
        for annotator, difference in enumerate(a[:PANEL_SIZE] - b[:PANEL_SIZE]):
            label = "a" if difference > 0 else "b" if difference < 0 else "tie"
            rows.append((item, *(texts[i] for i in pair), annotator, label, a.mean() - b.mean()))
    columns = ["id", "response_a", "response_b", "annotator", "label", "gap"]
    return pl.DataFrame(rows, columns, orient="row")


def measure_pairs(data: Path) -> None:
    """Print how often the better of two test reviews is picked, and the error of a swap."""
    train = build_pairs(data / "cebab" / "train.jsonl", TRAIN_PAIR_COUNT).drop("gap")
    test = build_pairs(data / "cebab" / "test.jsonl", TEST_PAIR_COUNT).filter(annotator=0)
    model = dissensus.fit(dissensus.read(train, pair=("response_a", "response_b")))
    shares = model.predict_proba(test.select("response_a", "response_b").rows())
    swapped = model.predict_proba(test.select("response_b", "response_a").rows())
    print(f"largest error of a swap: {np.abs(swapped[:, [1, 0, 2]] - shares).max():.1e}")
    gaps = test["gap"].to_numpy()
    for min_gap in 1, 2:
        is_clear = np.abs(gaps) >= min_gap - 1e-9
        accuracy = ((shares[:, 0] > shares[:, 1]) == (gaps > 0))[is_clear].mean()
        print(f"{is_clear.sum()} pairs at least {min_gap} stars apart: {accuracy:.1%}")


if __name__ == "__main__":
    modes = {
        "inputs": measure_inputs,
        "ungrouped": measure_ungrouped_inputs,
        "pairs": measure_pairs,
    }
    modes[sys.argv[2]](Path(sys.argv[1]))
