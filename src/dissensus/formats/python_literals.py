"""Lists and objects as Python and NumPy print them, which is how they reach a CSV file."""

import ast
import re
import warnings
from typing import Any

from dissensus.core.errors import InputError

_TOKEN = re.compile(
    r"""(?P<value>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?P<keyword>,\s*dtype=[^)]*)"
    r"|(?P<call>(?:array|list|np\.\w+)\()"
    r"|[\w.+-]+|\S"
)


def parse_python_literal(cell: str) -> Any:
    """Return the list or dict that `cell` is the `repr` of, or else `cell`."""
    tokens: list[str] = []
    for match in _TOKEN.finditer(cell):
        if match["keyword"]:
            continue
        token = "(" if match["call"] else "None" if match[0] == "nan" else match[0]
        # NumPy prints no commas, and Python would concatenate 'a' 'b' into one string.
        if tokens and tokens[-1] not in "[{(,:" and token not in "]}),:":
            tokens.append(",")
        tokens.append(token)
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            value = ast.literal_eval("".join(tokens))
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return cell
    if isinstance(value, list) and ... in value[1:]:
        raise InputError(
            f"The list {cell[:60]!r} was truncated when it was saved.\n"
            "Save the table as Parquet or JSON Lines."
        )
    if isinstance(value, set):
        return sorted(map(str, value))
    return value if isinstance(value, list | dict) else cell
