"""Rendering result objects with the templates."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from dissensus import __version__
from dissensus.evaluation.diagnostics import PREDICTED_BIN_NAMES
from dissensus.evaluation.result import format_interval
from dissensus.inspection.position_bias import format_position_bias
from dissensus.inspection.summary import VERDICT_DESCRIPTIONS
from dissensus.reporting import listing, plots
from dissensus.reporting.browser_data import MAX_TEXT_LENGTH, BrowserData
from dissensus.reporting.results import Results
from dissensus.reporting.sharing import redact_corpus

# They are concatenated into one module, since a page that opens from a file can't import.
_SCRIPT_NAMES = "tables.js", "data.js", "query.js", "csv.js", "item_view.js", "browser.js"


def _read_static_file(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _truncate_middle(text: str, max_length: int = 60) -> str:
    """Drop the middle of a long text, since ids often differ only at the end."""
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[: half - 1]}…{text[-half:]}"


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        "count": lambda value: f"{value:,.1f}".removesuffix(".0"),
        "figure": lambda value, decimals=3: "–" if value is None else f"{value:z.{decimals}f}",
        "percent": lambda value, decimals=0: "–" if value is None else f"{value:z.{decimals}%}",
        "interval": format_interval,
        "short": _truncate_middle,
    }
    environment.filters.update(filters)
    return environment


def render_page(results: Results, title: str, with_texts: bool) -> str:
    """Return the HTML of the report."""
    corpus = results.corpus if with_texts else redact_corpus(results.corpus)
    script = "\n".join(map(_read_static_file, _SCRIPT_NAMES))
    ids, judges = results.corpus.items.ids, results.judges.judges if results.judges else []
    variables = {
        **vars(results),
        "corpus": corpus,
        "scale": corpus.scale,
        "title": title,
        "with_texts": with_texts,
        "version": __version__,
        "style": _read_static_file("report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "browser": BrowserData.from_results(results, corpus),
        "colours": plots.get_class_colours(corpus.scale),
        "position_bias": format_position_bias(results.inspection.position_bias),
        "judge_failure_rows": [
            np.flatnonzero(ids.is_in(judge.failure_table["id"].implode())) for judge in judges
        ],
        "Axes": plots.Axes,
        "listing": listing,
        "zip": zip,
        "MAX_TEXT_LENGTH": MAX_TEXT_LENGTH,
        "PREDICTED_BIN_NAMES": PREDICTED_BIN_NAMES,
        "VERDICT_DESCRIPTIONS": VERDICT_DESCRIPTIONS,
    }
    return _create_environment().get_template("report.html").render(variables)
