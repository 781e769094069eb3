"""Run MIND's ablations on LeWiDi 2023, and print Markdown tables.

    python benchmarks/mind_ablation.py ABLATION... [--data DIR] [--seeds 3]

steps: what the mapping and the refinement each do. pooling: M4 with pooled means, and with each
set's own. scaling: which input scaling does best, on the dev splits alone. inputs: the authors'
emotion counts and dialogue turns, on the dev splits. dev: what can raise the dev F1.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, cast, get_args

import numpy as np
from measuring import print_table

import dissensus
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import LEWIDI_2023, Dataset
from dissensus.core.arrays import Floats
from dissensus.corpus import Corpus, concat
from dissensus.features.hashtags import HashtagScores
from dissensus.metrics import cross_entropy, manhattan
from dissensus.models.config import EmotionValues, Scaling, TextFields
from dissensus.models.mind import MindModel
from dissensus.models.mind.levels import AgreementLevels

DATASETS = LEWIDI_2023.datasets
METHODS = ("mind-m1", "mind-m2", "mind-m3", "mind-m4")
STEPS = {
    "Neither": {"mapping": False, "refinement": False},
    "Mapping": {"mapping": True, "refinement": False},
    "Refinement": {"mapping": False, "refinement": True},
    "Both (the paper)": {"mapping": True, "refinement": True},
}


def predict_probabilities(model: MindModel, corpus: Corpus) -> Floats:
    return model.enable_feature_cache().predict_probabilities(corpus.items)[0]


def iter_fitted_models(
    data: BenchmarkData,
    split: str,
    method: str,
    seed: int,
    datasets: Sequence[Dataset] = DATASETS,
    **options: Any,
) -> Iterator[tuple[MindModel, Corpus, Floats]]:
    """For each set in turn: its model, one of its splits, and the classifier's probabilities."""
    for group in [DATASETS] if method == "mind-m4" else [[entry] for entry in datasets]:
        if options.get("train_on_dev"):
            options["dev"] = concat([data.load_corpus(dataset, "dev") for dataset in group])
        train = [data.load_corpus(dataset, "train") for dataset in group]
        model = cast(MindModel, dissensus.fit(train, method=method, seed=seed, **options))
        for dataset in (entry for entry in group if entry in datasets):
            corpus = data.load_corpus(dataset, split)
            yield model, corpus, predict_probabilities(model, corpus)


def compute_metric(metric: Any, model: MindModel, corpus: Corpus, probabilities: Floats) -> float:
    shares = model.compute_soft_labels(probabilities, corpus.count_votes_per_item())
    return float(metric(shares, corpus.compute_targets().shares).mean())


def compute_micro_f1(thresholds: float | Floats, corpus: Corpus, probabilities: Floats) -> float:
    """Return the highest micro-F1 that any of `thresholds` gives."""
    labels = probabilities >= np.reshape(thresholds, (-1, 1))
    return float((labels == corpus.compute_targets().labels[:, 0]).mean(axis=1).max())


def print_means(title: str, columns: Sequence[str], rows: dict[str, Floats]) -> None:
    cells = [[name, *(f"{x:.3f}" for x in [*row, row.mean()])] for name, row in rows.items()]
    print_table([title, *columns, "Mean"], cells)


def print_by_dataset(title: str, rows: dict[str, list[float]]) -> None:
    """Each row holds a figure for each set, run after run."""
    means = {name: np.reshape(row, (-1, len(DATASETS))).mean(axis=0) for name, row in rows.items()}
    print_means(title, [dataset.name for dataset in DATASETS], means)


def compare_steps(data: BenchmarkData, seeds: int) -> None:
    results: dict[Any, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for method, seed in product(METHODS, range(seeds)):
        for model, *scored in iter_fitted_models(data, "test", method, seed):
            for metric, (name, steps) in product((cross_entropy, manhattan), STEPS.items()):
                results[metric][name].append(
                    compute_metric(metric, model.with_steps(**steps), *scored)
                )
    for metric, rows in results.items():
        print_by_dataset(f"Test {metric.__name__}", rows)
    gains = np.subtract(
        results[cross_entropy]["Mapping"], results[cross_entropy]["Both (the paper)"]
    )
    print(f"Refining after mapping gains {gains.min():.3f} to {gains.max():.3f} in cross-entropy.")


def compare_pooling(data: BenchmarkData, seeds: int) -> None:
    rows: dict[str, list[float]] = defaultdict(list)
    for seed in range(seeds):
        runs = iter_fitted_models(data, "test", "mind-m4", seed)
        for dataset, (model, *scored) in zip(DATASETS, runs, strict=True):
            train = data.load_corpus(dataset, "train")
            own = AgreementLevels.fit(
                predict_probabilities(model, train), train.compute_shares()[:, 0, 1]
            )
            for name, levels in ("Pooled means", model.levels), ("Each set's own means", own):
                rows[name].append(
                    compute_metric(cross_entropy, replace(model, levels=levels), *scored)
                )
        lowest_share = model.levels.shares[model.levels.means.argmin()]
        print(f"Seed {seed}: the lowest pooled mean belongs to the share {lowest_share:.3f}.")
    print_by_dataset("M4's test cross_entropy", rows)


def compare_scalings(data: BenchmarkData, seeds: int) -> None:
    def compute_mean_loss(method: str, scaling: str) -> float:
        runs = (
            iter_fitted_models(data, "dev", method, seed, scaling=scaling) for seed in range(seeds)
        )
        return float(
            np.mean([compute_metric(cross_entropy, *entry) for run in runs for entry in run])
        )

    # M1 and M4 have no inputs beside the embedding, so only one scaling touches them.
    unscaled = {method: compute_mean_loss(method, "none") for method in ("mind-m1", "mind-m4")}
    rows = {}
    for scaling in get_args(Scaling.__value__):
        known = {} if scaling == "standard-all" else unscaled
        rows[scaling] = np.array(
            [known.get(entry) or compute_mean_loss(entry, scaling) for entry in METHODS]
        )
    print_means("Dev cross_entropy", METHODS, rows)


def compare_inputs(data: BenchmarkData, seeds: int) -> None:
    dialogues = [
        entry for entry in DATASETS if len(data.load_corpus(entry, "dev").items.fields) > 2
    ]
    comparisons = [
        ("emotions", get_args(EmotionValues.__value__), METHODS[1:3], DATASETS),
        ("text_fields", get_args(TextFields.__value__), METHODS[:3], dialogues),
    ]
    for option, values, methods, datasets in comparisons:
        rows = []
        for value in values:
            figures = [
                (
                    compute_metric(cross_entropy, model, *scored),
                    compute_micro_f1(model.threshold, *scored),
                )
                for method, seed in product(methods, range(seeds))
                for model, *scored in iter_fitted_models(
                    data, "dev", method, seed, datasets, **{option: value}
                )
            ]
            rows.append([value, *(f"{mean:.3f}" for mean in np.mean(figures, axis=0))])
        print_table([option, "Dev cross_entropy", "Dev micro-F1"], rows)


def iter_dev_scores(data: BenchmarkData, method: str, seed: int) -> Iterator[tuple[str, float]]:
    """Yield the dev micro-F1 on each set, with the name of the way that dev votes were used."""
    for model, dev, probabilities in iter_fitted_models(data, "dev", method, seed):
        yield "Held out", compute_micro_f1(model.threshold, dev, probabilities)
        yield (
            "The best threshold for dev",
            compute_micro_f1(np.append(probabilities, np.inf), dev, probabilities),
        )
        if model.lexical_features is not None:
            hashtags = HashtagScores.fit(dev.items.join_texts(), dev.compute_shares()[:, 0, 1])
            leaky = replace(
                model, lexical_features=replace(model.lexical_features, hashtags=hashtags)
            )
            probabilities = predict_probabilities(leaky, dev)
        yield "Hashtag scores from dev", compute_micro_f1(model.threshold, dev, probabilities)
    for model, *scored in iter_fitted_models(data, "dev", method, seed, train_on_dev=True):
        yield "Trained on dev too", compute_micro_f1(model.threshold, *scored)


def compare_dev_uses(data: BenchmarkData, seeds: int) -> None:
    for method in METHODS:
        rows: dict[str, list[float]] = defaultdict(list)
        for seed in range(seeds):
            for name, score in iter_dev_scores(data, method, seed):
                rows[name].append(score)
        print_by_dataset(f"Dev micro-F1 of {method}", rows)


def main() -> None:
    comparisons = {
        "steps": compare_steps,
        "pooling": compare_pooling,
        "scaling": compare_scalings,
        "inputs": compare_inputs,
        "dev": compare_dev_uses,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ablations", nargs="+", choices=comparisons)
    parser.add_argument("--data", help="A copy of the data. By default it is downloaded.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.ablations:
        comparisons[name](BenchmarkData(LEWIDI_2023, arguments.data), arguments.seeds)


if __name__ == "__main__":
    main()
