"""Following the suggestions of an `InputError`, as a user would."""

from dataclasses import fields

import pytest

from dissensus import InputError, read
from dissensus.formats.options import ReadOptions


def read_with_arguments(source, arguments):
    """Call `read` with the keywords that command-line `arguments` stand for."""
    options = ReadOptions().append_arguments(arguments)
    keywords = {field.name: getattr(options, field.name) for field in fields(options)}
    keywords["where"] = ["=".join(condition) for condition in options.where]
    return read(source, **{name: value for name, value in keywords.items() if value})


def iter_corpora(source, arguments=(), max_rounds=2):
    """Yield the corpus that `arguments` give or, if they stop, those of each suggestion."""
    try:
        corpus = read_with_arguments(source, arguments)
    except InputError as error:
        for suggestion in error.suggestions if max_rounds else ():
            yield from iter_corpora(source, [*arguments, *suggestion], max_rounds - 1)
    else:
        yield corpus


def get_suggestions(source, **options):
    """Assert that reading stops, and return the suggestions."""
    with pytest.raises(InputError) as raised:
        read(source, **options)
    return raised.value.suggestions
