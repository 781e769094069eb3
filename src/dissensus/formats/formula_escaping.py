"""Reversible escaping of cells that a spreadsheet would evaluate as formulas."""

import polars as pl

_FORMULA_PATTERN = r"^'*[=+\-@\t\r]"
_SIGNED_NUMBER_PATTERN = r"^[+-](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?$"


def escape_formulas(cells: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to each cell that could start a formula, except a signed number.

    Example:
        >>> frame = pl.DataFrame({"text": ["=1+1", "-3"]})
        >>> frame.select(escape_formulas(pl.col("text")))["text"].to_list()
        ["'=1+1", '-3']
    """
    is_formula = cells.str.contains(_FORMULA_PATTERN) & ~cells.str.contains(_SIGNED_NUMBER_PATTERN)
    return pl.when(is_formula).then("'" + cells).otherwise(cells).name.keep()


def unescape_formulas(cells: pl.Series) -> pl.Series:
    """Remove the apostrophes that `escape_formulas` added."""
    has_apostrophe = cells.str.starts_with("'")
    if not has_apostrophe.any():
        return cells
    return cells.str.slice(1).zip_with(has_apostrophe & cells.str.contains(_FORMULA_PATTERN), cells)
