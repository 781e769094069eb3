"""Finding the header among a sheet's first rows."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from dissensus.formats import column_names as names
from dissensus.formats.cells import escape_column_name

HEADER_SEARCH_ROWS = 40


def find_header_index(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the header, which may be below titles and empty rows."""
    filled = {
        index: positions
        for index, row in enumerate(rows)
        if (positions := [position for position, cell in enumerate(row, 1) if cell.strip()])
    }
    if not filled:
        return 0
    indices = list(filled)
    typical_width = median_low(filled[index][-1] for index in indices[len(indices) // 2 :])
    min_filled = max(typical_width - 1, min(typical_width, 2))  # An index column has no name.
    name_counts = {index: names.count_conventional_names(rows[index][:50]) for index in indices}
    wide_rows = (
        index
        for index, positions in filled.items()
        if len(positions) >= min_filled and (name_counts[index] or positions[-1] >= typical_width)
    )
    first_wide = next(wide_rows, indices[0])
    conventional = next((index for index in indices if name_counts[index] >= 2), None)
    if conventional is not None:
        is_preferred = conventional < first_wide or not name_counts[first_wide]
        return conventional if is_preferred else first_wide
    single = [index for index in indices[:3] if is_text_header(rows[index])]
    if any(cell.startswith(" ") for cell in rows[first_wide]) and len(rows[indices[0]]) == 1:
        single.append(indices[0])  # The wide row is a sentence that was split at its comma.
    return single[0] if single else first_wide


def is_text_header(row: Sequence[str]) -> bool:
    return len(row) == 1 and bool(names.find_columns(row, names.TEXT))


def build_column_names(header: Sequence[str]) -> list[str]:
    """Return distinct names for the header's cells, numbering duplicates as pandas does."""
    columns: dict[str, None] = {}
    duplicate_counts = Counter[str]()
    for position, cell in enumerate(header, 1):
        name = stem = escape_column_name(cell.replace("\0", "").strip()) or f"unnamed_{position}"
        while name in columns:
            duplicate_counts[stem] += 1
            name = f"{stem}.{duplicate_counts[stem]}"
        columns[name] = None
    return list(columns)


def build_positional_names(width: int) -> list[str]:
    return [f"column_{position}" for position in range(1, width + 1)]
