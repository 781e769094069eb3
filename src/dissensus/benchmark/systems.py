"""Grouping stored cells into systems, each of which is one row of a results table."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dissensus.benchmark.cells import Cell, hash_identity

# One system may need other values of these on a larger set, or on one in another language.
_DATASET_SPECIFIC_SETTINGS = ("encoders", "epochs", "patience", "time_limit")


@dataclass(frozen=True, eq=False)
class System:
    """One method's cells, with one choice of settings for each set, and any number of seeds."""

    cells: Sequence[Cell]

    @property
    def method(self) -> str:
        return self.cells[0].key.method

    @property
    def name(self) -> str:
        """The method, with the settings that all of its cells share."""
        settings = self.cells[0].key.settings
        shared = {
            name: value
            for name, value in settings.items()
            if all(cell.key.settings.get(name) == value for cell in self.cells)
        }
        return f"{self.method} {describe_settings(shared)}".strip()

    @property
    def file_stem(self) -> str:
        return f"{self.method}.{hash_identity(self.name)}"

    def get_finished_cells(self, dataset: str) -> list[Cell]:
        """The set's cells that hold predictions, by seed."""
        cells = [cell for cell in self.cells if cell.key.dataset == dataset and cell.answers]
        return sorted(cells, key=lambda cell: cell.key.seed)


def group_into_systems(cells: Iterable[Cell]) -> list[System]:
    """Group `cells` by method and settings, ignoring settings that vary only between datasets."""

    def describe_variant(cell: Cell) -> str:
        settings = cell.key.settings.items()
        chosen = {name: value for name, value in settings if name not in _DATASET_SPECIFIC_SETTINGS}
        return f"{cell.key.method} {describe_settings(chosen)}"

    systems: list[System] = []
    for variant_cells in _group_cells(cells, describe_variant):
        runs = _group_cells(variant_cells, lambda cell: describe_settings(cell.key.settings))
        datasets = [name for run in runs for name in {cell.key.dataset for cell in run}]
        systems += (
            [System(variant_cells)] if len(set(datasets)) == len(datasets) else map(System, runs)
        )
    return sorted(systems, key=lambda system: system.name)


def describe_settings(settings: Mapping[str, Any]) -> str:
    """Format settings as sorted `name=value` pairs.

    Args:
        settings: JSON values by name.

    Returns:
        The pairs, separated by spaces.

    Example:
        >>> describe_settings({"preset": "best", "mapping": False})
        'mapping=false preset=best'
    """

    def format_setting(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(format_setting, value))
        return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")

    return " ".join(f"{name}={format_setting(value)}" for name, value in sorted(settings.items()))


def _group_cells(cells: Iterable[Cell], key: Callable[[Cell], Hashable]) -> list[list[Cell]]:
    groups: dict[Hashable, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return list(groups.values())
