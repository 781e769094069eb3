"""Accuracy and CPU time of near-duplicate grouping and out-of-distribution detection.

    python benchmarks/text_checks.py DATA [groups] [leak] [detection] [speed]

DATA holds cebab/, exports/, lewidi2023/ and lewidi2025/. `leak` and `speed` fit models.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measuring import find_lewidi_files, print_table

import dissensus
from dissensus.corpus import Items, assign_text_groups
from dissensus.corpus.shingles import compute_item_shingles
from dissensus.features.out_of_distribution import OutOfDistributionDetector
from dissensus.metrics import cross_entropy
from dissensus.models.text_checks import TextMonitor

SAMPLE_COUNT = 10


def build_items(texts):
    return Items(pl.int_range(len(texts), eager=True).cast(pl.String), texts.to_frame("text"))


def read_lewidi(data, name, split):
    return dissensus.read(*find_lewidi_files(data, name, [split]))


def read_column(data, name, column):
    return pl.read_csv(Path(data, "exports", name), infer_schema=False)[column].fill_null("")


def time_cpu(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def measure_groups(data):
    reviews = pl.read_ndjson(Path(data, "cebab", "test.jsonl")).select("text", "original_id")
    reviews = reviews.with_columns(group=assign_text_groups(build_items(reviews["text"])))

    def count_pairs(*columns):
        sizes = reviews.group_by(columns).len()["len"]
        return (sizes * (sizes - 1)).sum()

    correct_count = count_pairs("group", "original_id")
    print(
        f"CEBaB test, pairs of edits: recall {correct_count / count_pairs('original_id'):.1%}, "
        f"precision {correct_count / count_pairs('group'):.1%}"
    )
    tweets = read_column(data, "davidson_counts.csv", "tweet")
    corpora = {
        name: read_lewidi(data, name, "train").items for name in ("MD-Agreement", "ConvAbuse")
    }
    corpora |= {"CSC": read_lewidi(data, "CSC", "dev").items, "Davidson": build_items(tweets)}
    for count in 25_000, 250_000:
        # Every text shares half of its words with others, which is the slow case.
        words = tweets.str.split(" ")
        heads, tails = np.random.default_rng(0).integers(len(tweets), size=(2, count))
        texts = words[heads].list.head(8).list.concat(words[tails].list.tail(8)).list.join(" ")
        corpora[f"{count:,} spliced tweets"] = build_items(texts)
    rows = []
    for name, items in corpora.items():
        sizes, seconds = np.bincount(assign_text_groups(items)), time_cpu(assign_text_groups, items)
        rows.append(
            [name, *(f"{x:,}" for x in (len(items), len(sizes), sizes.max())), f"{seconds:.1f}"]
        )
    print_table(["Corpus", "Items", "Groups", "Largest", "CPU seconds"], rows)


def measure_leak(data):
    """Give four variants of each tweet the same random votes, so that 0.693 is the best loss."""
    tweets = read_lewidi(data, "MD-Agreement", "dev").items.judged.head(600)
    labels = np.random.default_rng(0).permutation(len(tweets)) % 2
    rows = [
        (variant, 5 * int(label), 5 - 5 * int(label))
        for index, (text, label) in enumerate(zip(tweets, labels, strict=True))
        for variant in (
            text,
            f"RT @user{index}: {text}",
            f"{text.upper()} https://example.org/{index}",
            f"{text} so true",
        )
    ]
    table = pl.DataFrame(rows, ["text", "yes", "no"], orient="row")
    train, test = dissensus.split(dissensus.read(table, counts=["no", "yes"]))
    model = dissensus.fit(train)
    out_of_fold = cross_entropy(model.training.out_of_fold, train.compute_shares()).mean()
    held_out = dissensus.evaluate(model, test).metrics["cross_entropy"]
    print(f"Cross-entropy on random votes: {out_of_fold:.3f} out of fold, {held_out:.3f} on test")


def measure_detection(data):
    (path,) = find_lewidi_files(data, "MP", ["test"])
    records = json.loads(path.read_bytes()).values()
    replies = pl.DataFrame([{"text": r["text"]["reply"], "lang": r["lang"]} for r in records])

    def select_replies(*languages):
        return replies.filter(pl.col("lang").is_in(languages))["text"]

    def read_export(name):
        return dissensus.read(Path(data, "exports", name), need_texts=True).items.judged

    portuguese = read_column(data, "toldbr_wide.csv", "text")
    foreign = {
        "German": select_replies("de"),
        "es fr it nl pt": select_replies("es", "fr", "it", "nl", "pt"),
        "ToLD-Br": portuguese.tail(1000),
        "Presto": read_export("prodigy_presto.jsonl"),
        "Russian": read_export("toloka_rudetox.tsv"),
        "ArMIS": read_lewidi(data, "ArMIS", "test").items.judged,
    }
    corpora = {
        name: [read_lewidi(data, name, split).items.judged for split in ("train", "test")]
        for name in ("MD-Agreement", "HS-Brexit", "ConvAbuse")
    }
    corpora["CEBaB"] = [
        pl.read_ndjson(Path(data, "cebab", f"{split}.jsonl"))["text"] for split in ("train", "test")
    ]
    corpora["MP, English"] = [select_replies("en").head(300), select_replies("en").slice(300)]
    corpora["ToLD-Br"] = [portuguese.head(2000), portuguese.slice(2000, 2000)]
    foreign["English"] = select_replies("en")
    rows = []
    for name, (train, test) in corpora.items():
        queries = [compute_item_shingles(build_items(texts)) for texts in (test, *foreign.values())]
        for size in dict.fromkeys([len(train), 300, 100]):
            rates = []
            for seed in range(SAMPLE_COUNT if size < len(train) else 1):
                detector = OutOfDistributionDetector.fit(build_items(train.sample(size, seed=seed)))
                rates.append(
                    [np.mean(detector.score_items(q) < detector.threshold) for q in queries]
                )
            rows.append([name, f"{size:,}", *(f"{rate:.1%}" for rate in np.mean(rates, axis=0))])
    print_table(["Trained on", "Texts", "Own test split", *foreign], rows)


def measure_speed(data, preset):
    train, items = (
        read_lewidi(data, "MD-Agreement", "dev"),
        read_lewidi(data, "MD-Agreement", "test").items,
    )
    model = dissensus.fit(train, preset=preset)
    detector, monitor = model.training.out_of_distribution_detector, TextMonitor(model.training)
    steps = {
        "`predict`": model.predict,
        "Both columns": monitor.compute_columns,
        "`out_of_distribution` alone": lambda items: detector.score_items(
            compute_item_shingles(items)
        ),
    }
    seconds = {name: min(time_cpu(step, items) for _ in range(3)) for name, step in steps.items()}
    rows = [
        [name, f"{1e6 * value / len(items):,.1f}", f"{value / seconds['`predict`']:.1%}"]
        for name, value in seconds.items()
    ]
    print_table([f"Step, preset {preset}", "CPU microseconds per text", "Share"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dissensus.core.errors.DissensusWarning)
    parts = {
        "groups": measure_groups,
        "leak": measure_leak,
        "detection": measure_detection,
        "speed": lambda data: [measure_speed(data, preset) for preset in ("fast", "instant")],
    }
    for part in sys.argv[2:] or parts:
        parts[part](sys.argv[1])
