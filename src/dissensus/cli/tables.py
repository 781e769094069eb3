"""Results as tables on standard output."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from rich.console import Console

from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.evaluation.result import Evaluation, format_estimate_interval, format_value

_REFERENCE_TITLES = {
    "text_only": "Text only",
    "against": "Other",
    "constant": "Constant",
    "true_shares": "True shares",
}
# A wider confusion matrix is left to `--json`.
_MAX_MATRIX_CLASSES = 8
_MAX_FLIPS = 10
_MAX_FLIP_CELL_LENGTH = 60


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """Print a table whose first `left` columns are left-aligned. It wraps only in a terminal."""
    console = Console()
    width = console.width if console.is_terminal else None
    numeric = range(left, len(header))
    print(format_table(rows, header, right_aligned=numeric, header_rule=True, max_width=width))


def print_evaluation(evaluation: Evaluation) -> None:
    """Print the figures, then those that are held out if these aren't, and last the verdict."""
    _print_metrics(evaluation)
    if held_out := evaluation.held_out_part:
        _print_metrics(held_out)
    _print_classes(held_out or evaluation)
    if "against" in evaluation.reference_estimates:
        _print_differences(held_out or evaluation)
    if evaluation.flips is not None:
        _print_flips(evaluation.flips)
    if evaluation.slicing:
        print(f"Slices of the {(held_out or evaluation).items:,} held-out predictions:")
        print(evaluation.slicing, end="\n\n")
    print(f"↓ lower is better, ↑ higher is better. The constant is the {evaluation.constant}.")
    for name, reason in evaluation.undefined.items():
        print(f"{name} is undefined: {reason}.")
    print(*(held_out or evaluation).notes, evaluation.verdict, sep="\n")


def _print_metrics(evaluation: Evaluation) -> None:
    title = "Panel named" if "text_only" in evaluation.reference_estimates else "Score"
    rows = [
        [
            f"{name} {'↑' if estimate.higher_is_better else '↓'}",
            format_value(estimate.value),
            format_estimate_interval(estimate),
            *(
                format_value(other[name].value) if name in other else ""
                for other in evaluation.reference_estimates.values()
            ),
        ]
        for name, estimate in evaluation.estimates.items()
    ]
    print(evaluation.heading, end="\n\n")
    print_table(
        [
            "Metric",
            title,
            "95% interval",
            *map(_REFERENCE_TITLES.__getitem__, evaluation.reference_estimates),
        ],
        rows,
    )
    print()


def _format_count(count: float | None) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def _print_classes(evaluation: Evaluation) -> None:
    """Print a row for each true class: its figures, then the labels that its items were given."""
    classes, matrix = evaluation.classes, evaluation.confusion_matrix
    if matrix is None or len(matrix) > _MAX_MATRIX_CLASSES:
        keys = {"Missed": "false_negatives", "False alarms": "false_positives"}
        counts = {title: [row[key] for row in classes.values()] for title, key in keys.items()}
    else:
        counts = {f"As {name}": [row[name] for row in matrix.values()] for name in matrix}
    rows = [
        [
            name,
            _format_count(figures["support"]),
            *(format_value(figures[key]) for key in ("precision", "recall", "average_precision")),
            *(_format_count(column[index]) for column in counts.values()),
        ]
        for index, (name, figures) in enumerate(classes.items())
    ]
    print_table(["True class", "Items", "Precision", "Recall", "Average precision", *counts], rows)
    print()


def _print_differences(evaluation: Evaluation) -> None:
    rows = [
        [
            name,
            format_value(difference.value),
            format_estimate_interval(difference),
            "" if difference.p_value is None else f"{difference.p_value:.3f}",
            difference.outcome,
        ]
        for name, difference in evaluation.compute_differences("against").items()
        if difference.value is not None
    ]
    print_table(["This minus the other", "Difference", "95% interval", "p", "This is"], rows)
    print()


def _format_flip_cell(value: str | list[str]) -> str:
    text = value if isinstance(value, str) else ", ".join(value)
    ellipsis = "…" * (len(text) > _MAX_FLIP_CELL_LENGTH)
    return escape_unprintable(text[:_MAX_FLIP_CELL_LENGTH]) + ellipsis


def _print_flips(flips: pl.DataFrame) -> None:
    better, worse = ((flips["outcome"] == outcome).sum() for outcome in ("better", "worse"))
    print(f"{len(flips):,} labels flipped: {better:,} for the better, {worse:,} for the worse.")
    if len(flips):
        rows = [list(map(_format_flip_cell, row)) for row in flips.head(_MAX_FLIPS).iter_rows()]
        print_table(["Id", "Other", "This", "Votes", "This is", "Text"], rows, left=flips.width)
    if len(flips) > _MAX_FLIPS:
        print(f"… and {len(flips) - _MAX_FLIPS:,} more, which --json lists.")
    print()
