"""Small simulated sets in the shape of the LeWiDi files."""

import json
from collections import Counter

import pytest
from support import simulate_corpus

from dissensus import models
from dissensus.benchmark.editions import LEWIDI_2023, LEWIDI_2025

SIZES = {"train": 60, "dev": 20, "test": 24}
SCALES_2025 = {
    "MP": ("nominal", ("0", "1")),
    "CSC": ("ordinal", tuple("123456")),
    "Paraphrase": ("ordinal", tuple(map(str, range(-5, 6)))),
    "VariErrNLI": ("multilabel", ("contradiction", "entailment", "neutral")),
}


def iter_items(split, seed, kind="nominal", classes=("0", "1")):
    """Each item's text, and its annotators' answers as lists of class names."""
    corpus = simulate_corpus(SIZES[split], classes, kind, (-2, 0, 2), seed)
    for text, votes in zip(corpus.items.judged, corpus.votes.iter_slices(3), strict=True):
        labels = [label if kind == "multilabel" else [label] for label in votes["label"].to_list()]
        names = [[classes[index] for index in label] or [classes[-1]] for label in labels]
        yield text, dict(zip(("Ann1", "Ann2", "Ann3"), names, strict=True))


def compute_label_shares(answers, classes):
    counts = Counter(name for names in answers.values() for name in names)
    return {name: round(counts[name] / len(answers), 2) for name in classes}


def iter_records_2023(name, split, seed):
    for row, (text, answers) in enumerate(iter_items(split, seed)):
        if name == "ConvAbuse" and row % 2:
            del answers["Ann3"]
        shares = compute_label_shares(answers, "01")
        yield {
            "text": text,
            "annotations": ",".join(names[0] for names in answers.values()),
            "annotators": ",".join(answers),
            "hard_label": str(int(shares["1"] > 0.5)),
            "soft_label": shares,
        }


def iter_records_2025(name, split, seed):
    kind, classes = SCALES_2025[name]
    for text, answers in iter_items(split, seed, kind, classes):
        shares = compute_label_shares(answers, classes)
        if kind == "multilabel":
            shares = {label: {"0": 1 - share, "1": share} for label, share in shares.items()}
        yield {
            "text": {"context": "the report", "response": text},
            "annotations": {annotator: ",".join(names) for annotator, names in answers.items()},
            "annotators": ",".join(answers),
            "soft_label": shares,
        }


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A directory with both editions. As in the download, MP and CSC have no training file."""
    root = tmp_path_factory.mktemp("simulated")
    for edition, records in ((LEWIDI_2023, iter_records_2023), (LEWIDI_2025, iter_records_2025)):
        for number, dataset in enumerate(edition.datasets):
            directory = root / edition.name / dataset.directory
            directory.mkdir(parents=True)
            for offset, split in enumerate(SIZES):
                if split == "train" and dataset.name in ("MP", "CSC"):
                    continue
                common = {"annotation task": "harshness", "split": split, "other_info": {}}
                entries = records(dataset.name, split, 10 * number + offset)
                content = {str(100 - row): common | record for row, record in enumerate(entries)}
                (directory / f"{dataset.name}_{split}.json").write_text(json.dumps(content))
    return root


@pytest.fixture
def fits(monkeypatch):
    """Every model that is fitted during the test."""
    fitted, fit = [], models.fit

    def record_fit(*arguments, **options):
        fitted.append(fit(*arguments, **options))
        return fitted[-1]

    monkeypatch.setattr(models, "fit", record_fit)
    return fitted
