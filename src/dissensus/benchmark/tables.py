"""Results as tables of text, for the terminal and for Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.benchmark.results import Results, Row
from dissensus.benchmark.systems import describe_settings
from dissensus.evaluation.result import format_value

_TITLES_2023 = {
    "cross_entropy": "cross-entropy (lower is better)",
    "f1_micro": "micro-F1 (higher is better)",
    "f1_weighted": "weighted F1 (higher is better)",
    "manhattan": "Manhattan distance (lower is better)",
}
_TITLES_2025 = {
    "distance": "distance from the true distribution (lower is better)",
    "annotator_error": "error on each annotator's vote (lower is better)",
}
_LEGEND = (
    "Brackets hold a 95% bootstrap interval over the items. With several seeds, a figure is their "
    "mean, and ± is their standard deviation."
)


@dataclass(frozen=True)
class Table:
    """A titled table whose first `left` columns are left-aligned. Cells may be multiline."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1


def build_tables(results: Results) -> Iterator[Table]:
    """Yield one table per split and metric of `results`, and then the table of runs."""
    titles = _TITLES_2025 if results.data.edition.scores_annotators else _TITLES_2023
    for split, rows in results.rows.items():
        for metric, title in titles.items():
            lines = [
                [row.name, *(_format_estimate(row, column, metric) for column in results.columns)]
                for row in rows
                if any(metric in figures for figures in row.figures.values())
            ]
            yield Table(f"{split.capitalize()}: {title}", ["System", *results.columns], lines)
    if runs := list(_iter_run_rows(results)):
        header = ["Method", "Set", "Settings", "Trained on", "Details", "Seed", "Seconds"]
        yield Table("Runs", header, runs, left=5)


def collect_notes(results: Results) -> list[str]:
    """Return the legend, the caveats, and the reason for each refused run."""
    refusals = {
        f"{cell.key.method} can't take {cell.key.dataset}: {cell.refusal.splitlines()[0]}": None
        for system in results.systems
        for cell in system.cells
        if cell.refusal
    }
    return [_LEGEND, *results.notes, *refusals]


def format_markdown(results: Results) -> str:
    """Format the tables and notes of `results` as a Markdown document."""

    def format_row(cells: Sequence[str]) -> str:
        escaped = (cell.replace("\n", " ").replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    lines = [f"# {results.data.edition.name}"]
    for table in build_tables(results):
        rule = ["---"] * table.left + ["---:"] * (len(table.header) - table.left)
        lines += ["", f"## {table.title}", "", *map(format_row, [table.header, rule, *table.rows])]
    return "\n".join(
        [*lines, "", "## Notes", "", *(f"- {note}" for note in collect_notes(results)), ""]
    )


def _format_estimate(row: Row, column: str, metric: str) -> str:
    estimate = row.get_estimate(column, metric)
    if estimate is None:
        return "-"
    parts = [format_value(estimate.value)]
    if len(seeds := row.figures[column][metric]) > 1:
        parts.append(f"± {np.std([seed.values[0] for seed in seeds], ddof=1):.3f}")
    if row.source == "measured" and (interval := estimate.interval):
        parts.append(f"[{interval[0]:.3f}, {interval[1]:.3f}]")
    return "\n".join(parts)


def _iter_run_rows(results: Results) -> Iterator[list[str]]:
    for system in results.systems:
        for dataset in results.datasets:
            for cell in system.get_finished_cells(dataset.name):
                yield [
                    system.method,
                    dataset.name,
                    describe_settings(cell.key.settings),
                    " and ".join(cell.trained_on),
                    _format_run_details(cell.details),
                    str(cell.key.seed),
                    f"{cell.seconds:,.0f}",
                ]


def _format_run_details(details: Mapping[str, object]) -> str:
    """Format the epoch and encoder entries of `details`, which are needed to repeat a run."""
    names = [name for name in details if "epoch" in name or "encoder" in name]
    return describe_settings({name: details[name] for name in names})
