"""Tables in Markdown and LaTeX, in which every cell is literal text."""

import re
from collections.abc import Sequence

from dissensus.core.text_table import escape_unprintable

type Rows = Sequence[Sequence[str]]

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After `\\` or a rule, a bracket or an asterisk would be read as that command's argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "±": r"$\pm$",
        "−": "$-$",
    }
)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=\S)", r"\\\g<0>", escape_unprintable(text))


def _escape_latex(text: str) -> str:
    signed = re.sub(r"(?<![^ (])-(?=\d)", "−", escape_unprintable(text))
    return signed.translate(_LATEX_ESCAPES)


def format_markdown_table(header: Sequence[str], rows: Rows, caption: str) -> str:
    r"""Format a table whose first column is left-aligned, followed by `caption`.

    Example:
        >>> print(format_markdown_table(["a|b", "n"], [["*c*", "1"]], "A <i>."))
        | a\|b | n |
        |---|---:|
        | \*c\* | 1 |
        <BLANKLINE>
        A \<i\>.
    """
    first, *body = (f"| {' | '.join(map(_escape_markdown, row))} |" for row in [header, *rows])
    rule = "|---|" + "---:|" * (len(header) - 1)
    return "\n".join([first, rule, *body, "", _escape_markdown(caption)])


def format_latex_table(header: Sequence[str], rows: Rows, caption: str) -> str:
    """Format a `table` environment, which needs the package booktabs."""
    first, *body = (" & ".join(map(_escape_latex, row)) + r" \\" for row in [header, *rows])
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\small",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            *(r"\toprule", first, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            rf"\caption{{{_escape_latex(caption)}}}",
            r"\end{table}",
        ]
    )
