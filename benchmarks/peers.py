"""Dissensus and its peers in turn on the same data: time, peak memory and cross-entropy.

    pip install ".[benchmarks]"
    python benchmarks/peers.py DATA [--corpus davidson] [--only WORD]...

DATA holds lewidi2023/ and exports/. Each system has a process of its own, and an empty feature
cache. Encoders are downloaded and exported before timing starts. Run it on a quiet machine.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from measuring import find_lewidi_files, measure_command, print_table, time_call
from peer_runtimes import MAX_TOKENS, MINILM
from tokenizers import Tokenizer

import dissensus
from dissensus.encoders import hub
from dissensus.encoders.loading import load_encoder
from dissensus.metrics import cross_entropy

ROBERTA, TOXIC = "FacebookAI/roberta-base", "unitary/toxic-bert"
LONG_TEXT_COUNT = 64
UNLABELLED, DAVIDSON_ITEMS = 8000, 5000


def read_davidson(data):
    classes = ["hate_speech", "offensive_language", "neither"]
    return dissensus.read(next(Path(data).rglob("davidson_counts.csv")), counts=classes)


def load_splits(data, corpus):
    if corpus == "md":
        return [dissensus.read(file) for file in find_lewidi_files(data, "MD-Agreement")]
    full_corpus = read_davidson(data)
    sample = full_corpus.select_rows(
        np.random.default_rng(0).permutation(len(full_corpus))[:DAVIDSON_ITEMS]
    )
    rest, test = dissensus.split(sample)
    return [*dissensus.split(rest, 0.15), test]


def build_distinct_texts(texts, count):
    """Return `count` distinct one-line texts, each with halves of two of `texts`."""
    words, random, results = [text.split() for text in texts], np.random.default_rng(0), {}
    while len(results) < count:
        first, second = (words[index] for index in random.integers(len(words), size=2))
        results[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(results)


def build_long_texts(texts, count):
    """Return `count` texts of `MAX_TOKENS` tokens, so that every system reads all of each."""
    tokenizer = Tokenizer.from_file(str(hub.fetch_encoder(MINILM) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    joined = [" ".join(texts[start : start + 30]) for start in range(0, 30 * count, 30)]
    return [text[: tokenizer.encode(text).offsets[-2][1]] for text in joined]


def fit_dissensus(train, dev, encoder, unlabelled=None, preset="fast"):
    started = time.perf_counter()
    model = dissensus.fit(train, dev=dev, encoders=encoder, preset=preset)
    yield "", time.perf_counter() - started, model.predict_proba
    if unlabelled is not None:
        student = dissensus.distill(model, train, dev, unlabelled).model
        yield ", distilled", time.perf_counter() - started, student.predict_proba


def build_systems(data, corpus):
    """Map each system's name to a factory that takes the `peer_systems` module."""

    def configure_peer(function, encoder, **settings):
        directory = str(hub.fetch_encoder(encoder))  # So that no request to the hub is timed.
        return lambda peers: partial(getattr(peers, function), encoder=directory, **settings)

    def configure_regression(encoder, precision):
        return configure_peer("fit_embedding_regression", encoder, precision=precision)

    trainer = partial(configure_peer, "fit_trainer")

    def fit_with_student(train, dev):
        tweets = (
            read_davidson(data).items.judged.sample(UNLABELLED, seed=0) if corpus == "md" else []
        )
        return fit_dissensus(train, dev, TOXIC, tweets)

    return {
        "Dissensus, default": lambda _: partial(fit_dissensus, encoder=MINILM),
        "Dissensus, instant": lambda _: partial(fit_dissensus, encoder=MINILM, preset="instant"),
        "Dissensus, toxic-bert": lambda _: fit_with_student,
        "fastText": lambda peers: peers.fit_fasttext,
        "model2vec's method, MiniLM": configure_peer("fit_model2vec", MINILM),
        "Embeddings, MiniLM, published int8": lambda peers: peers.fit_published_int8,
        "Embeddings, MiniLM, as it comes": configure_regression(MINILM, "float32"),
        "Embeddings, MiniLM, bfloat16": configure_regression(MINILM, "bfloat16"),
        "Embeddings, MiniLM, int8": configure_regression(MINILM, "int8"),
        "Embeddings, toxic-bert, bfloat16": configure_regression(TOXIC, "bfloat16"),
        "Embeddings, toxic-bert, int8": configure_regression(TOXIC, "int8"),
        "SetFit, MiniLM": configure_peer("fit_setfit", MINILM),
        "Trainer, MiniLM": trainer(MINILM, epochs=3, rate=1e-4),
        "Trainer, toxic-bert": trainer(TOXIC, epochs=1, rate=4e-5),
        "Trainer, roberta-base": trainer(ROBERTA, epochs=2, rate=4e-5),
        "Trainer, roberta-base, as it comes": trainer(ROBERTA, tuned=False, time_limit=30),
    }


def run_system(data, corpus, name, results):
    peers = None if name.startswith("Dissensus") else __import__("peer_systems")
    (train, dev, test), rows = load_splits(data, corpus), []
    texts = test.items.judged.to_list()
    long_texts = build_long_texts(
        build_distinct_texts(texts, 30 * LONG_TEXT_COUNT), LONG_TEXT_COUNT
    )
    for variant, fit_seconds, predict in build_systems(data, corpus)[name](peers)(train, dev):
        rows.append({"name": name + variant, "fit": fit_seconds})
        if predict:
            predict(texts[:8])
            started = time.perf_counter()
            shares = predict(texts)
            rows[-1]["short"] = len(texts) / (time.perf_counter() - started)
            if "epoch" not in variant or variant.endswith("last, pipeline"):
                rows[-1]["long"] = len(long_texts) / time_call(partial(predict, long_texts))
            rows[-1]["loss"] = cross_entropy(shares[:, None], test.compute_targets().shares).mean()
    Path(results).write_text(json.dumps(rows))


def main(data, corpus, only):
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        temporary_directory = Path(directory)
        os.environ["DISSENSUS_CACHE"] = directory
        for name in build_systems(data, corpus):
            if only and not any(word in name for word in only):
                continue
            if name.startswith("Dissensus"):
                load_encoder(TOXIC if "toxic" in name else MINILM)
            shutil.rmtree(temporary_directory / "features", ignore_errors=True)
            command = sys.executable, __file__, data, "--corpus", corpus
            _, gigabytes = measure_command(
                *command, "--worker", name, temporary_directory / "rows.json"
            )
            for row in json.loads((temporary_directory / "rows.json").read_text()):
                rows.append({**row, "memory": gigabytes})
                print(rows[-1], file=sys.stderr, flush=True)
    formats = {
        "name": "",
        "loss": ".4f",
        "fit": ",.0f",
        "short": ",.0f",
        "long": ",.0f",
        "memory": ".1f",
    }
    print_table(
        ["System", "Cross-entropy", "Fit, s", "Texts/s", "Long texts/s", "Peak GB"],
        [[format(row[k], form) if k in row else "" for k, form in formats.items()] for row in rows],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--corpus", choices=["md", "davidson"], default="md")
    parser.add_argument("--only", action="append", help="Run the systems with this in their name.")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        run_system(arguments.data, arguments.corpus, *arguments.worker)
    else:
        main(arguments.data, arguments.corpus, arguments.only)
