"""Random votes in every layout read back the same or stop. DISSENSUS_TEST_SEEDS runs more."""

import os
from collections import Counter, defaultdict

import pytest
from formats.error_suggestions import iter_corpora, read_with_arguments
from formats.random_layouts import LAYOUTS, generate_sample

from dissensus import InputError

SEEDS = range(int(os.environ.get("DISSENSUS_TEST_SEEDS", "1")))

pytestmark = [
    pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning"),
    pytest.mark.parametrize("seed", SEEDS),
    pytest.mark.parametrize("layout", LAYOUTS),
]


def summarize_votes(votes, annotators):
    """Reduce `(text, annotator, label)` to what a layout keeps, in a form that ignores order."""
    if annotators is None:
        return Counter((text, label) for text, _, label in votes)
    by_annotator = defaultdict(Counter)
    for text, annotator, label in votes:
        by_annotator[annotator][text, label] += 1
    if annotators == "names":
        return dict(by_annotator)
    return sorted(sorted(counts.items()) for counts in by_annotator.values())


def summarize_corpus(corpus, annotators):
    classes = corpus.scale.classes
    texts = ["|".join(map(str, row)) for row in corpus.items.texts.rows()] or [""] * len(corpus)
    votes = [
        (
            texts[item],
            annotator,
            tuple(sorted(classes[i] for i in label)) if isinstance(label, list) else classes[label],
        )
        for item, annotator, label in corpus.votes.select("item", "annotator", "label").rows()
    ]
    return corpus.scale.kind, len(corpus), summarize_votes(votes, annotators)


def write_sample(layout, seed, directory):
    """Return a source, its arguments, its summary, and what it keeps of annotators."""
    writer, kinds, annotators = LAYOUTS[layout]
    sample = generate_sample(f"{layout}-{seed}", directory, kinds)
    source, arguments = writer(sample)
    votes = summarize_votes([vote[1:] for vote in sample.votes], annotators)
    return source, arguments, (sample.kind, len(sample.list_items()), votes), annotators


def test_stated_layout_reads_back_the_same(layout, seed, tmp_path):
    source, arguments, expected, annotators = write_sample(layout, seed, tmp_path)
    corpus = read_with_arguments(source, [*arguments, "--scale", expected[0]])
    assert summarize_corpus(corpus, annotators) == expected


def test_inferred_layout_reads_back_the_same_or_suggests_how(layout, seed, tmp_path):
    source, _, expected, annotators = write_sample(layout, seed, tmp_path)
    try:
        corpus = read_with_arguments(source, [])
    except InputError as error:
        summaries = (summarize_corpus(c, annotators) for c in iter_corpora(source, max_rounds=3))
        if expected not in summaries:
            pytest.fail(f"No suggestion reads it back: {error}")
    else:
        assert summarize_corpus(corpus, annotators) == expected, corpus
