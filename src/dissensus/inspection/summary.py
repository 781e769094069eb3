"""A short plain-text summary of `Inspection.to_dict()`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.inspection.position_bias import format_position_bias

type Report = Mapping[str, Any]

_MAX_ROWS = 20
_ROWS_PER_VERDICT = 5
_MAX_CELL_WIDTH = 28
VERDICT_DESCRIPTIONS = {
    "random": "answers are unrelated to everyone else's, on items where others agree",
    "constant": "gave the same answer throughout, while others did not",
    "minority view": "departs from the panel in a consistent way",
    "noisy": "follows the panel, but departs from it often and with no pattern found",
    "typical": "follows the panel",
    "unclear": "too few votes, or too little agreement, to tell",
}


def format_summary(report: Report) -> str:
    sections = [
        _format_overall(report),
        format_position_bias(report["position_bias"]),
        _format_annotators(report),
        _format_groups(report),
        report["notes"],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _format_overall(report: Report) -> list[str]:
    alpha = _format_coefficient(report["alpha"])
    if report["alpha_interval"]:
        alpha += " (95% interval {:.3f} to {:.3f})".format(*report["alpha_interval"])
    level = "mean over labels" if report["scale"] == "multilabel" else report["scale"]
    by_frequency = sorted(report["class_shares"].items(), key=lambda pair: -pair[1])
    shown = (
        by_frequency[:_ROWS_PER_VERDICT]
        if len(by_frequency) > 11
        else report["class_shares"].items()
    )
    rows = {
        f"Krippendorff's alpha ({level})": alpha,
        "Fleiss' kappa": _format_coefficient(report["fleiss_kappa"]),
        "Gwet's AC1": _format_coefficient(report["gwet_ac1"]),
        "Raw agreement": _format_coefficient(report["raw_agreement"]),
        f"{report['items']:,} items": f"{report['unanimous']:,} unanimous, "
        f"{report['split']:,} split, "
        f"{report['tied']:,} tied, {report['single_vote']:,} with one vote",
        f"{report['votes']:,} votes": ", ".join(
            f"{_format_cell(name)}: {p:.1%}" for name, p in shown
        )
        + (", …" if len(shown) < len(by_frequency) else ""),
    }
    return [format_table(rows.items())]


def _format_annotators(report: Report) -> list[str]:
    if not report["annotator_table"]:
        return []
    table = pl.DataFrame(report["annotator_table"], infer_schema_length=None).drop("compared")
    verdicts = table.group_by("verdict", maintain_order=True).len()
    lines = [f"{len(table):,} annotators"]
    lines += [
        f"  {count:,} {verdict}: {VERDICT_DESCRIPTIONS[verdict]}"
        for verdict, count in verdicts.rows()
    ]
    shown = table
    if len(table) > _MAX_ROWS:
        shown = table.filter(pl.int_range(pl.len()).over("verdict") < _ROWS_PER_VERDICT)
    return [
        *lines,
        "",
        *_format_frame(shown, len(table)),
        describe_leniency(report["scale"], report["classes"]),
    ]


def describe_leniency(scale: str, classes: Sequence[str]) -> str:
    if scale == "multilabel":
        return "Leniency above 0 means selecting more labels than others do on the same items."
    if scale == "nominal" and len(classes) > 2:
        return "Leniency is how much more often than others they choose the class they favour."
    return f"Leniency above 0 means votes nearer to {_format_cell(classes[-1])!r} than others'."


def _format_groups(report: Report) -> list[str]:
    if not report["group_table"]:
        return []
    table = (
        pl.DataFrame(report["group_table"], infer_schema_length=None)
        .drop("votes")
        .rename(
            {"annotators": "size", "agreement_within": "within", "agreement_with_rest": "with rest"}
        )
    )
    shown = table
    if len(table) > _MAX_ROWS:
        shown = table.sort("p_value", "size", descending=[False, True], nulls_last=True)
    heading = "Groups: alpha and raw agreement within each, and each against the rest"
    return [heading, *_format_frame(shown.head(_MAX_ROWS), len(table))]


def _format_frame(table: pl.DataFrame, total_rows: int) -> list[str]:
    table = table.select(column.name for column in table.iter_columns() if column.count())
    rows = ([_format_cell(value) for value in row] for row in table.iter_rows())
    numeric = [index for index, dtype in enumerate(table.dtypes) if dtype.is_numeric()]
    lines = [format_table(rows, table.columns, right_aligned=numeric)]
    if len(table) < total_rows:
        lines.append(f"… and {total_rows - len(table):,} more, which --json lists.")
    return lines


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        text = escape_unprintable(value)
        # Long ids often differ only at the end.
        half = _MAX_CELL_WIDTH // 2
        return text if len(text) <= _MAX_CELL_WIDTH else f"{text[: half - 1]}…{text[-half:]}"
    if value is None:
        return "-"
    return f"{value:z.3f}" if isinstance(value, float) else f"{value:,}"


def _format_coefficient(value: float | None) -> str:
    return "undefined" if value is None else _format_cell(value)
