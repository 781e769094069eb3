"""Paired comparisons on a held-out fifth of corpora that the recipe was not developed on.

    python benchmarks/other_corpora.py DATA order
    python benchmarks/other_corpora.py DATA release DIRECTORY OLD_COMMAND [SECONDS]

DATA holds cebab/, exports/ and lewidi2025/. Paraphrase and CEBaB keep their own test splits.
OLD_COMMAND is an earlier release's `dissensus`. A run resumes from the files in DIRECTORY.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
from measuring import COMMAND, find_lewidi_files, measure_command, print_table

import dissensus
from dissensus.evaluation.result import format_interval


def format_comparison(evaluation, metric):
    """The baseline's figure, the system's, and the interval of the second minus the first."""
    difference = evaluation.compute_differences("against")[metric]
    figures = evaluation.reference_estimates["against"][metric].value, evaluation.metrics[metric]
    return [*(f"{x:.3f}" for x in figures), format_interval(difference.interval)]


def compare_models(name, models, test, metric):
    test = test.convert_to_scale(models[-1].scale)
    before, after = (value.predict_blocks(test, use_panels=False).shares[:, 0] for value in models)
    evaluation = dissensus.score(after, test, against=before)
    times = " and ".join(f"{value.training.seconds:.0f}" for value in models)
    return [name, f"{len(test):,}", *format_comparison(evaluation, metric), times]


def compare_scale_kinds(data):
    train, dev, test = map(dissensus.read, find_lewidi_files(data, "Paraphrase"))
    exports = Path(data, "exports")
    emobank = dissensus.read(
        exports / "emobank_ratings.csv",
        texts=exports / "emobank_texts.csv",
        label="V",
        need_texts=True,
    )
    corpora = {
        "Paraphrase": (dissensus.concat([train, dev]), test),
        "EmoBank, valence": dissensus.split(emobank),
    }
    rows = []
    for name, (train_set, test_set) in corpora.items():
        nominal = replace(train_set.question, scale=replace(train_set.scale, kind="nominal"))
        models = [
            dissensus.fit(value) for value in (replace(train_set, question=nominal), train_set)
        ]
        rows.append(compare_models(name, models, test_set, "wasserstein"))
    print_table(["Corpus", "Items", "Order ignored", "Ordinal", "Difference", "Seconds"], rows)


def write_splits(data, directory):
    """Yield each corpus's name and its two files, which every release reads alike."""
    ratings = {"label": "ratings", "text": "text", "item": "id", "split_group": "original_id"}
    cebab = [
        dissensus.read(Path(data, "cebab", f"{part}.jsonl"), **ratings)
        for part in ("train", "dev", "test")
    ]
    insults = [f"insult_{index}" for index in (1, 2, 3)]
    toldbr = dissensus.read(Path(data, "exports", "toldbr_wide.csv"), text="text", label=insults)
    splits = {"CEBaB": (dissensus.concat(cebab[:2]), cebab[2]), "ToLD-Br": dissensus.split(toldbr)}
    for name, corpora in splits.items():
        paths = [directory / f"{name}-{part}.csv" for part in ("train", "test")]
        for corpus, path in zip(corpora, paths, strict=True):
            rows, classes = corpus.votes["item"], pl.Series(corpus.scale.classes)
            votes = {
                "id": rows,
                "text": corpus.items.judged[rows],
                "label": classes[corpus.votes["label"]],
            }
            pl.DataFrame(votes).write_csv(path)
        yield name, *paths


def predict_test_file(command, train_path, test_path, output_path, *fit_options):
    """Fit and predict, unless `output_path` exists already. Return the fit's seconds."""
    model_path, time_path = output_path.with_suffix(""), output_path.with_suffix(".seconds")
    if not output_path.exists():
        fit = [*command, "fit", train_path, "--out", model_path, *fit_options]
        time_path.write_text(f"{measure_command(*fit)[0]:.0f}")
        predict = [*command, "predict", model_path, test_path, "--out", output_path]
        subprocess.run(predict, check=True)
    return time_path.read_text()


def compare_with_release(data, directory, old_command, time_limit=None):
    """Compare `best` with the default of `old_command`. With no `time_limit`, run only that."""
    directory, rows = Path(directory), []
    directory.mkdir(parents=True, exist_ok=True)
    for name, train_path, test_path in write_splits(data, directory):
        old_path, new_path = (directory / f"{name}-{system}.csv" for system in ("old", "best"))
        predict_test_file([old_command], train_path, test_path, old_path)
        if time_limit:
            options = "--preset", "best", "--time-limit", time_limit
            seconds = predict_test_file(COMMAND, train_path, test_path, new_path, *options)
            evaluation = dissensus.score(new_path, test_path, against=old_path)
            rows.append([name, *format_comparison(evaluation, "cross_entropy"), seconds])
            print(*rows[-1], file=sys.stderr)
    print_table(["Corpus", "Old default", "`best`", "Difference", "Seconds"], rows)


if __name__ == "__main__":
    {"order": compare_scale_kinds, "release": compare_with_release}[sys.argv[2]](
        sys.argv[1], *sys.argv[3:]
    )
