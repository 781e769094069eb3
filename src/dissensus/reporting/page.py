"""`report`: one HTML file with the results of `inspect`, `evaluate` and `evaluate_judges`."""

from pathlib import Path
from typing import Any

from dissensus import formats
from dissensus.core.files import PathLike
from dissensus.core.output_checks import find_input_paths
from dissensus.core.outputs import open_output
from dissensus.corpus import Corpus
from dissensus.evaluation.overlap import read_votes_for_model
from dissensus.formats import is_path
from dissensus.formats.options import request_attribute
from dissensus.formats.writer import get_output_suffix
from dissensus.models import Model
from dissensus.reporting.rendering import render_page
from dissensus.reporting.results import Results


def report(
    source: Any,
    out: PathLike,
    *,
    model: Model | None = None,
    slice_by: str | None = None,
    judges: Any = None,
    with_texts: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> None:
    """Write one HTML file that opens offline.

    Args:
        source: A `Corpus`, or anything that `read` takes.
        out: The file to write.
        model: Add how well this model predicts the votes.
        slice_by: A per-item column, or `@file`, whose values divide the items into slices.
        judges: Other systems' labels by item id, to test. A model that takes them gets them too.
        with_texts: False, for sharing, omits the items' texts, ids and other columns, and numbers
            the annotators, slices and judges.
        title: By default, the names of the files.
        overwrite: Replace a file that is not an unmodified report.
        reading: Options of `read`.

    Example:
        >>> report(corpus, "report.html", with_texts=False)
    """
    get_output_suffix(out, (".html", ".htm"))
    files = [path for path in (source if isinstance(source, list) else [source]) if is_path(path)]
    inputs = find_input_paths(files, judges, reading)
    with open_output(out, "report", inputs=inputs, overwrite=overwrite) as output:
        reading = request_attribute(reading, slice_by)
        if model is not None:
            corpus = read_votes_for_model(model, source, reading)
        else:
            corpus = source if isinstance(source, Corpus) else formats.read(source, **reading)
        results = Results.from_corpus(corpus, model, slice_by, judges, with_texts)
        # A file can be named for a person.
        file_names = ", ".join(Path(file).name for file in files[:3]) if with_texts else ""
        page = render_page(results, title or file_names or "Votes", with_texts)
        output.write_bytes(page.encode(errors="replace"))
