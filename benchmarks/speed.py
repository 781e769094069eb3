"""Prediction speed of the default and `instant` models against their peers, in each interface.

    pip install ".[benchmarks]"
    python benchmarks/speed.py DATA

DATA holds lewidi2023/. Run it on a quiet machine. It exits with 1 if a target is
missed. `peers.py` compares fit times and quality.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import peer_runtimes
import peer_systems
from measuring import COMMAND, find_lewidi_files, measure_command, print_table, time_call
from peers import build_distinct_texts, build_long_texts

import dissensus
from dissensus.encoders import hub

DEFAULT, INSTANT, TRANSFORMERS = "Dissensus", "Dissensus, instant", "sentence-transformers"
PRESETS = {DEFAULT: "fast", INSTANT: "instant"}
INT8_PEERS = [name for name in peer_runtimes.LOADERS if name.startswith("int8")]
STATIC_SYSTEMS = INSTANT, "model2vec", "fastText"
ROUND_COUNT, TEXTS_PER_REQUEST, CLIENT_COUNT = 3, 1000, 2
# Systems with no transformer get this many times as many texts, so that their times are measurable.
STATIC_SCALE = 16
TWEETS, LONG_TEXTS, ONE_TEXT = "Python, tweets", "Python, 256 tokens", "Python, one text per call"
SMALL_COMMAND, LARGE_COMMAND = "Command, 10 texts", "Command, large file"
SMALL_HTTP, LARGE_HTTP = "HTTP, one text per request", "HTTP, 1,000 texts per request"
# Built once, since each opener loads the system's certificates.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def prepare_models(train_file, dev_file, directory):
    """Fit or download each system's model, and return its path."""
    paths = {name: directory / preset for name, preset in PRESETS.items()}
    for name, preset in PRESETS.items():
        options = "--dev", dev_file, "--preset", preset, "--out", paths[name]
        seconds, gigabytes = measure_command(*COMMAND, "fit", train_file, *options)
        print(f"fit --preset {preset}, with empty caches: {seconds:.0f} s, {gigabytes:.2f} GB")
    paths |= dict.fromkeys(INT8_PEERS, peer_runtimes.download_published_int8())
    paths[TRANSFORMERS] = hub.fetch_encoder(peer_runtimes.MINILM)
    paths["model2vec"] = peer_systems.distill_model2vec(paths[TRANSFORMERS], directory / "static")
    paths["fastText"] = peer_systems.train_fasttext(dissensus.read(train_file), directory)
    return paths


def measure_rates(predictors, get_texts):
    """Return each system's best texts per second. They alternate, so all see the same load."""
    rates = dict.fromkeys(predictors, 0.0)
    for _ in range(ROUND_COUNT):
        for name, predict in predictors.items():
            texts = get_texts(name)
            time.sleep(0.1)  # The previous system's threads spin for a moment.
            rates[name] = max(rates[name], len(texts) / time_call(partial(predict, texts)))
    return rates


def call_per_text(predict, texts):
    return [predict([text]) for text in texts]


def measure_python(paths, tweets, long_texts):
    predictors = {
        name: dissensus.load(path).predict if name in PRESETS else peer_runtimes.LOADERS[name](path)
        for name, path in paths.items()
    }
    for predict in predictors.values():
        predict(tweets[:8])
    scales = {name: STATIC_SCALE if name in STATIC_SYSTEMS else 1 for name in paths}
    per_text = {name: partial(call_per_text, predict) for name, predict in predictors.items()}
    return {
        TWEETS: measure_rates(predictors, lambda name: tweets[: 512 * scales[name]]),
        LONG_TEXTS: measure_rates(predictors, lambda name: long_texts[: 48 * scales[name]]),
        ONE_TEXT: measure_rates(per_text, lambda name: tweets[:50]),
    }


def measure_predict_command(name, path, texts, directory):
    """Return the texts per second of one whole process, start-up included."""
    input_file, output_file = directory / "texts.txt", directory / "predictions.csv"
    input_file.write_text("\n".join(texts), "utf-8")
    output_file.unlink(missing_ok=True)
    if name in PRESETS:
        command = *COMMAND, "predict", path, input_file, "--out", output_file
    else:
        command = sys.executable, peer_runtimes.__file__, name, path, input_file, output_file
    return len(texts) / measure_command(*command)[0]


def measure_commands(paths, tweets, directory):
    small, large = {}, {}
    for name, path in paths.items():
        small[name] = measure_predict_command(name, path, tweets[:10], directory)
        if name != TRANSFORMERS:  # It would take most of the run, and is the slowest in Python.
            texts = tweets if name in STATIC_SYSTEMS else tweets[:4000]
            large[name] = measure_predict_command(name, path, texts, directory)
    return {SMALL_COMMAND: small, LARGE_COMMAND: large}


def post_texts(url, texts):
    body, headers = json.dumps({"texts": texts}).encode(), {"Content-Type": "application/json"}
    with OPENER.open(urllib.request.Request(f"{url}/predict", body, headers)) as response:
        return response.read()


def measure_http(paths, tweets):
    small, large = {}, {}
    for name in PRESETS:
        command = [*COMMAND, "serve", paths[name], "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                post = partial(post_texts, server.stderr.readline().split()[2])
                post(tweets[:8])
                small[name] = 100 / time_call(partial(call_per_text, post, tweets[:100]))
                count = 2 * TEXTS_PER_REQUEST * (STATIC_SCALE if name == INSTANT else 1)
                starts = range(0, count, TEXTS_PER_REQUEST)
                batches = [tweets[start : start + TEXTS_PER_REQUEST] for start in starts]
                with ThreadPoolExecutor(CLIENT_COUNT) as clients:
                    started = time.perf_counter()
                    list(clients.map(post, batches))
                    large[name] = count / (time.perf_counter() - started)
            finally:
                server.terminate()
    return {SMALL_HTTP: small, LARGE_HTTP: large}


def compute_ratios(rates):
    """Yield a description, a ratio and its target or None. Over HTTP, the peers run in Python."""
    for row, peer_row, target in [
        (TWEETS, TWEETS, 2),
        (LONG_TEXTS, LONG_TEXTS, 2),
        (ONE_TEXT, ONE_TEXT, None),
        (SMALL_COMMAND, SMALL_COMMAND, None),
        (LARGE_COMMAND, LARGE_COMMAND, None),
        (LARGE_HTTP, TWEETS, None),
    ]:
        fastest = max(rates[peer_row][name] for name in INT8_PEERS)
        yield (
            f"Default against the faster int8 MiniLM: {row}",
            rates[row][DEFAULT] / fastest,
            target,
        )
    for row, target in (TWEETS, 100), (LARGE_COMMAND, 50), (LARGE_HTTP, 50):
        ratio = rates[row][INSTANT] / rates[TWEETS][TRANSFORMERS]
        yield f"`instant` against sentence-transformers in Python: {row}", ratio, target
    for row in LARGE_COMMAND, LARGE_HTTP:
        ratio = rates[row][INSTANT] / rates[TWEETS][INSTANT]
        yield f"`instant` against itself in Python: {row}", ratio, 0.5
    for name in "model2vec", "fastText":
        for row in TWEETS, LARGE_COMMAND:
            yield f"`instant` against {name}: {row}", rates[row][INSTANT] / rates[row][name], None


def main(data, directory):
    train_file, dev_file, test_file = find_lewidi_files(data, "MD-Agreement")
    os.environ["DISSENSUS_CACHE"] = str(directory / "cache")
    paths = prepare_models(train_file, dev_file, directory)
    tweets = build_distinct_texts(dissensus.read(test_file).items.judged.to_list(), 100_000)
    rates = measure_python(paths, tweets, build_long_texts(tweets, 48 * STATIC_SCALE))
    rates |= measure_commands(paths, tweets, directory) | measure_http(paths, tweets)
    print_table(
        ["Texts per second", *paths],
        [
            [row, *(f"{values[name]:,.1f}" if name in values else "" for name in paths)]
            for row, values in rates.items()
        ],
    )
    ratios = list(compute_ratios(rates))
    print_table(
        ["Comparison", "Ratio", "Target"],
        [[name, f"{ratio:.2f}", str(target or "")] for name, ratio, target in ratios],
    )
    return all(ratio >= (target or 0) for _, ratio, target in ratios)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(0 if main(sys.argv[1], Path(temporary_directory)) else 1)
