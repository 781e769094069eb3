"""The options that say how to read a file, declared once for every command."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_STRING, _STRINGS, _PATH = str | None, list[str] | None, Path | None
# Each keyword of `read`, with its type, metavar and help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "item": (_STRINGS, "COLUMN", "The items' ids. Repeat it if several columns name an item."),
    "annotator": (_STRING, "COLUMN", "The annotators' ids."),
    "text": (_STRINGS, "COLUMN", "The text. Repeat it for pairs or turns, the judged one last."),
    "label": (_STRINGS, "COLUMN", "The votes. Repeat it for one column per annotator."),
    "counts": (_STRINGS, "COLUMN", "A class's count or share of votes. Repeat it for each class."),
    "question": (_STRING, "NAME", "Which of the file's questions to read."),
    "where": (_STRINGS, "COLUMN=VALUE", "Keep only the matching rows. != leaves them out."),
    "pair": (tuple[str, str] | None, "COLUMN COLUMN", "Two candidates in no fixed order."),
    "transpose": (bool, None, "Rows are annotators, and columns are items."),
    "no_header": (bool, None, "The first row is data. Columns are column_1 and so on."),
    "sheet": (_STRING, "NAME", "The sheet of a workbook to read."),
    "encoding": (_STRING, "NAME", "The text encoding, such as cp1251."),
    "file_role": (_STRING, "ROLE", "What each file is: annotator, snapshot or batch."),
    "exclude_annotator": (_STRINGS, "NAME", "Drop this annotator's votes. Repeatable."),
    "split_group": (_STRING, "COLUMN", "Items with one value stay on one side of every split."),
    "texts": (_PATH, "FILE", "A second file with the items' ids and texts."),
    "annotators": (_PATH, "FILE", "A file with the annotators' ids and attributes."),
    "scale": (_STRING, "KIND", "nominal, ordinal or multilabel."),
    "classes": (_STRINGS, "A,B,C", "Every class, in order."),
    "map": (_STRINGS, "OLD=NEW", "Merge a class into another, or bin a range: 1..3=low."),
}
SliceByOption = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Compare the items by a column, such as the week, or by @file."
    ),
]

JudgesOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Other systems' labels by item id, as inputs. Repeatable."),
]


def add_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options in place of its keyword parameter `reading`.

    That parameter receives the options that were given, ready for `read(files, **reading)`.
    """
    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "reading"]
    for name, (value_type, metavar, description) in _OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        option = typer.Option(
            flag, metavar=metavar, help=description, rich_help_panel="Reading the file"
        )
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if value_type is bool else None,
                annotation=Annotated[value_type, option],
            )
        )

    @functools.wraps(command)
    def run_command(*arguments: Any, **options: Any) -> None:
        values = {name: options.pop(name, None) for name in _OPTIONS}
        command(*arguments, **options, reading={k: value for k, value in values.items() if value})

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
