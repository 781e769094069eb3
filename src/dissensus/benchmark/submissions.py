"""A system's test predictions as the zip that the competition took."""

import json
import zipfile
from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.benchmark.cells import SplitPredictions
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import Dataset
from dissensus.benchmark.systems import System
from dissensus.core.files import convert_write_errors
from dissensus.core.outputs import OutputFile
from dissensus.corpus import Corpus, Scale
from dissensus.formats.writer import format_submission


def write_zip(
    system: System, data: BenchmarkData, datasets: Sequence[Dataset], output: OutputFile
) -> None:
    """Write each set's first seed, with the panel named where the model uses it."""
    with (
        convert_write_errors(output),
        zipfile.ZipFile(output.stream, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for dataset in datasets:
            for cell in system.get_finished_cells(dataset.name)[:1]:
                answers = cell.answers["test"].get("panel") or cell.answers["test"]["text"]
                corpus = data.load_corpus(dataset, "test")
                scale = Scale(corpus.scale.kind, tuple(cell.classes))
                if data.edition.scores_annotators:
                    tasks = {
                        "soft": _list_soft_labels(answers, scale, dataset),
                        "pe": _list_votes(answers, scale, corpus),
                    }
                    for task, lists in tasks.items():
                        archive.writestr(
                            f"{dataset.name}_test_{task}.tsv", _format_rows(corpus, lists)
                        )
                else:
                    shares = scale.to_flat(np.array(answers.shares))
                    content = format_submission(shares, np.array(answers.labels))
                    archive.writestr(f"{dataset.name}_results.tsv", content)


def _format_rows(corpus: Corpus, lists: Sequence[object]) -> str:
    rows = zip(corpus.items.ids, lists, strict=True)
    return "".join(f"{item}\t{json.dumps(values)}\n" for item, values in rows)


def _list_soft_labels(
    answers: SplitPredictions, scale: Scale, dataset: Dataset
) -> Sequence[object]:
    """Each item's shares: [no, yes] for each label by name, or else one for each rating."""
    blocks = np.array(answers.shares)
    if scale.kind == "multilabel":
        return blocks[:, np.argsort(scale.classes)].tolist()
    bins = np.array(dataset.ratings or scale.ratings)
    return (scale.to_flat(blocks) @ (scale.ratings[:, None] == bins)).tolist()


def _list_votes(answers: SplitPredictions, scale: Scale, corpus: Corpus) -> list[object]:
    """Each item's predicted votes in its annotators' order, per label if multi-label."""
    votes = np.array(answers.votes)
    panels = corpus.votes.with_row_index().group_by("item").agg(pl.col("index")).sort("item")
    if scale.kind == "multilabel":
        votes = votes[:, np.argsort(scale.classes)]
    else:
        votes = scale.ratings.astype(int)[votes[:, 0]]
    return [votes[rows].T.tolist() for rows in panels["index"].to_list()]
