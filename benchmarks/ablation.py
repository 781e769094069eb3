"""What each part of `best` is worth, from the out-of-fold losses that its fits recorded.

    python benchmarks/ablation.py RESULTS

RESULTS is the `--out` directory of `dissensus benchmark --preset best`. No test figure is read.
"""

import sys
from pathlib import Path

from measuring import print_table

from dissensus.benchmark.cells import load_cells


def main(results):
    columns = {
        cell.key.dataset: cell.details["ablation"]
        for directory in sorted(Path(results).iterdir())
        for cell in load_cells(directory)
        if "ablation" in cell.details
    }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [
        [name, *(f"{column[name]:.4f}" if name in column else "" for column in columns.values())]
        for name in names
    ]
    print_table(["Out-of-fold cross-entropy", *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
