"""Plain-text tables."""

from collections.abc import Collection, Iterable, Sequence
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table

_UNLIMITED_WIDTH = 1000


def escape_unprintable(text: str) -> str:
    """Replace each unprintable character, such as a terminal escape, with its Python escape."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_table(
    rows: Iterable[Sequence[str]],
    header: Sequence[str] = (),
    *,
    right_aligned: Collection[int] = (),
    header_rule: bool = False,
    max_width: int | None = None,
) -> str:
    """Align `rows` in columns. Cells are literal text, never markup.

    Args:
        rows: The cells of each row.
        header: The column titles, if any.
        right_aligned: The indices of the right-aligned columns.
        header_rule: Whether to draw a line under the header.
        max_width: The width beyond which cells wrap. By default they do not wrap.

    Returns:
        The lines of the table, without trailing whitespace.

    Example:
        >>> print(format_table([["alpha", "0.5"]], ["name", "value"], right_aligned=[1]))
        name   value
        alpha    0.5
    """
    table = Table(
        *header,
        box=box.SIMPLE_HEAD if header_rule else None,
        show_header=bool(header),
        show_edge=False,
        pad_edge=False,
        collapse_padding=header_rule,
    )
    for row in rows:
        table.add_row(*row)
    for index, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if index in right_aligned else "left", "fold"
    output = StringIO()
    Console(
        file=output,
        width=max_width or _UNLIMITED_WIDTH,
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
    ).print(table)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())
