"""A tiny encoder and simulated panels, for tests that need a model but not an accurate one."""

import string
import subprocess
import sys
import time

import numpy as np
import polars as pl

from dissensus.corpus import Corpus, Items, Question, Scale

# The simulated vocabulary, by tone.
KIND = ["thanks", "lovely", "welcome", "glad", "helpful"]
HARSH = ["wrong", "useless", "never", "awful", "stop"]
PLAIN = ["the", "report", "is", "this", "meeting", "you", "and", "today", "with", "plan", "it"]


def build_tiny_encoder(directory, seed=0):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = string.ascii_lowercase + string.digits
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    subwords = [f"##{character}" for character in characters]
    tokens = [*special_tokens, *KIND, *HARSH, *PLAIN, *characters, *subwords]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=66,
    )
    BertModel(config).save_pretrained(directory)
    return directory


def simulate_texts(count, seed=0):
    """Return texts and their harshness: the count of `HARSH` words minus that of `KIND` words."""
    rng = np.random.default_rng(seed)
    rows = [rng.choice(KIND + HARSH + PLAIN, size=8) for _ in range(count)]
    harshness = np.array([np.isin(row, HARSH).sum() - np.isin(row, KIND).sum() for row in rows])
    return [" ".join(row) for row in rows], harshness


def build_corpus(texts, votes, scale):
    """Build a corpus from texts (or a dict of fields) and rows of (item, annotator, label)."""
    table = pl.DataFrame(texts if isinstance(texts, dict) else {"text": texts})
    label_dtype = pl.List(pl.UInt16) if scale.kind == "multilabel" else pl.UInt16
    schema = {"item": pl.UInt32, "annotator": pl.String, "label": label_dtype}
    items = Items(pl.Series([str(row + 1) for row in range(len(table))]), table)
    return Corpus(items, Question(scale, pl.DataFrame(votes, schema=schema, orient="row")))


def simulate_corpus(count=120, classes=("no", "yes"), kind="nominal", biases=(0,) * 5, seed=0):
    """Simulate votes by thresholding harshness + annotator bias + logistic noise."""
    texts, harshness = simulate_texts(count, seed)
    rng = np.random.default_rng([seed, 1])
    thresholds = np.linspace(-3, 3, len(classes) + 1)[1:-1]
    votes = []
    for item, level in enumerate(harshness):
        for annotator, bias in enumerate(biases):
            score = level + bias + rng.logistic()
            if kind == "multilabel":
                label = [k for k in range(len(classes)) if score * (-1) ** k > k / 2]
            else:
                label = int(np.searchsorted(thresholds, score))
            votes.append((item, f"a{annotator}", label))
    return build_corpus(texts, votes, Scale(kind, tuple(classes)))


def build_vote_table(corpus):
    """Convert a single-label corpus to a table with one row per vote."""
    votes, classes = corpus.votes, pl.Series(corpus.scale.classes)
    return votes.with_columns(corpus.items.judged[votes["item"]], label=classes[votes["label"]])


def start_cli_process(*arguments, **options):
    """Start the command line in a subprocess."""
    command = [sys.executable, "-m", "dissensus", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(0.01)
