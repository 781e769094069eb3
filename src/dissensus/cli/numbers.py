"""Parsing the numbers that options take."""

from dissensus.core.errors import InputError


def parse_count_or_share(value: str) -> float:
    """Parse `200` as an int, and `0.1` or `10%` as a float."""
    try:
        if value.endswith("%"):
            return round(float(value[:-1]) / 100, 12)
        return int(value) if value.isdecimal() else float(value)
    except ValueError as error:
        raise InputError(f"Can't read {value!r}.\nWrite it like 200, 0.1 or 10%.") from error
