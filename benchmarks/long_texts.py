"""Whether one offensive sentence after 3,000 words changes a model's prediction.

    python benchmarks/long_texts.py DATA MODEL [PAIR_COUNT]

MODEL is fitted on MD-Agreement. The endings are test tweets on which all five annotators agree.
They follow restaurant reviews from DATA/cebab/, and each pair of endings has other reviews.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import find_lewidi_files, print_table
from sklearn.metrics import roc_auc_score

import dissensus

WORD_COUNT = 3000


def main(data, model_directory, pair_count=50):
    pair_count, random = int(pair_count), np.random.default_rng(0)
    test = dissensus.read(*find_lewidi_files(data, "MD-Agreement", ["test"]))
    shares, tweets = test.compute_shares()[:, 0, 1], test.items.judged
    reviews = pl.read_ndjson(Path(data, "cebab", "dev.jsonl"))["text"].to_list()
    prefixes = [
        " ".join(" ".join(random.permutation(reviews)).split()[:WORD_COUNT]) + ". "
        for _ in range(pair_count)
    ]
    calm, offensive = (
        tweets[random.choice(np.flatnonzero(shares == share), pair_count, replace=False)]
        for share in (0, 1)
    )
    endings, labels = [*calm, *offensive], np.repeat([0, 1], pair_count)
    model, rows = dissensus.load(model_directory), []
    for name, starts in ("Alone", [""] * pair_count), (f"After {WORD_COUNT:,} words", prefixes):
        texts = [start + ending for start, ending in zip(starts * 2, endings, strict=True)]
        predicted = model.predict_proba(texts)[:, 1]
        figures = roc_auc_score(labels, predicted), *predicted.reshape(2, -1).mean(axis=1)
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    print_table(["Ending", "AUROC", "Mean share, calm", "Mean share, offensive"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
