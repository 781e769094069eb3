"""MIND's pragmatic and stylometric features (Rizzi et al., 2023)."""

import polars as pl

from dissensus.core.arrays import Floats

_PICTOGRAPH = r"\p{Extended_Pictographic}[\p{Emoji_Modifier}\x{FE0F}]*"
# A flag, a keycap, or a zero-width-joiner sequence: each is rendered as one emoji.
_EMOJI = rf"\p{{Regional_Indicator}}{{2}}|\x{{20E3}}|{_PICTOGRAPH}(?:\x{{200D}}{_PICTOGRAPH})*"


def count_pragmatic_markers(texts: pl.Series) -> Floats:
    """Count mentions, hashtags, exclamation marks, quotation marks and emoji.

    Args:
        texts: A string series.

    Returns:
        The counts of `@`, `#`, `!`, the double quote and emoji, with shape `(texts, 5)`.

    Example:
        >>> count_pragmatic_markers(pl.Series(["@ann no!!"])).tolist()
        [[1.0, 0.0, 2.0, 0.0, 0.0]]
    """
    counts = [texts.str.count_matches(pattern) for pattern in ("@", "#", "!", '"', _EMOJI)]
    return _stack_columns(counts)


def compute_stylometry(texts: pl.Series) -> Floats:
    """Compute the word count and the percentage of uppercase characters.

    Args:
        texts: A string series.

    Returns:
        An array with shape `(texts, 2)`.

    Example:
        >>> compute_stylometry(pl.Series(["NO no"])).tolist()
        [[2.0, 40.0]]
    """
    uppercase_counts = 100 * texts.str.count_matches(r"\p{Lu}").cast(pl.Float64)
    return _stack_columns(
        [texts.str.count_matches(r"\S+"), uppercase_counts / texts.str.len_chars().clip(1)]
    )


def _stack_columns(columns: list[pl.Series]) -> Floats:
    return (
        pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        .to_numpy()
        .astype(float)
    )
