"""Reading and writing a benchmark's output directory."""

import json
from collections.abc import Sequence
from pathlib import Path

from dissensus.benchmark.cells import Cell, load_cells
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import Dataset
from dissensus.benchmark.results import Results
from dissensus.benchmark.submissions import write_zip
from dissensus.benchmark.tables import format_markdown
from dissensus.core.outputs import open_output
from dissensus.core.progress import log_info


def load_current_cells(
    directory: Path, data: BenchmarkData, datasets: Sequence[Dataset], methods: Sequence[str] = ()
) -> list[Cell]:
    """Load the cells of `datasets` and `methods` (empty: all) whose checksums match `data`."""
    by_name = {dataset.name: dataset for dataset in datasets}
    selected = [
        cell
        for cell in load_cells(directory)
        if cell.key.dataset in by_name and (not methods or cell.key.method in methods)
    ]
    current = [
        cell
        for cell in selected
        if data.matches_checksums(by_name[cell.key.dataset], cell.key.files)
    ]
    if len(current) < len(selected):
        log_info(
            f"Skipped {len(selected) - len(current):,} stored results that came from other data."
        )
    return current


def write_outputs(results: Results, directory: Path, *, overwrite: bool = False) -> None:
    """Write `results.json`, `results.md`, and a submission zip for each system."""
    content = json.dumps(results.to_dict(), indent=2, allow_nan=False)
    for name, text in {"results.json": content, "results.md": format_markdown(results)}.items():
        with open_output(directory / name, "benchmark", overwrite=overwrite) as output:
            output.write_bytes(text.encode())
    log_info(f"Wrote {directory / 'results.md'} and {directory / 'results.json'}")
    for system in results.systems:
        if any(cell.answers for cell in system.cells):
            path = directory / "submissions" / f"{system.file_stem}.zip"
            with open_output(path, "benchmark", overwrite=overwrite) as output:
                write_zip(system, results.data, results.datasets, output)
            log_info(f"Wrote {path}, the submission of {system.name}")
