"""Predicates on the values of a column."""

import re
import unicodedata
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from dissensus.corpus import normalize_class_name
from dissensus.formats.cells import decode_cell

TURN_TEXT_KEYS = ("text", "content", "utterance", "message", "value")

_NUMBER = re.compile(r"[+-]?([0-9]{1,18}(\.[0-9]*)?|\.[0-9]+)")
_MAX_PROFILED_CLASSES = 250
_MAX_DECODED_CELLS = 100

# Two words, or a run of a script that is written without spaces.
_PROSE = r"\p{L}.*\s\S|\S\s.*\p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}"
_NOT_PROSE = (
    r"""^\s*(\[\s*(["'{\[\d-]|array\(|list\()|\{\s*["']"""  # A list or an object.
    r"|\w+ \w+ \d+ \d+:\d+|\d+[-/]\d+[-/]\d+ )"  # A timestamp.
)
_MAX_MULTIWORD_CLASSES = 12
_SAMPLE_SIZE = 1000


def sample_cells(cells: pl.Series) -> pl.Series:
    """Return a bounded number of cells, in runs that are spread over the whole column."""
    if len(cells) <= _SAMPLE_SIZE:
        return cells
    run_length = _SAMPLE_SIZE // 10
    starts = (index * (len(cells) - run_length) // 9 for index in range(10))
    return pl.concat([cells.slice(start, run_length) for start in starts], rechunk=True)


def is_prose(cells: pl.Series) -> bool:
    """Return whether a column holds texts, as opposed to ids, dates, lists or class names."""
    cells = sample_cells(cells)
    filled = cells.drop_nulls()
    if len(filled) * 2 <= len(cells) or filled.str.contains(_PROSE).sum() * 2 <= len(filled):
        return False
    is_multiword = filled.str.contains(_PROSE) & ~filled.str.contains(_NOT_PROSE)
    distinct_count = filled.n_unique()
    is_varied = distinct_count > _MAX_MULTIWORD_CLASSES or distinct_count * 8 >= len(filled)
    is_long = filled.str.len_chars().sum() > 30 * len(filled)
    return is_multiword.sum() * 2 > len(filled) and (is_varied or is_long)


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def parse_label_key(label: str) -> str:
    """`normalize_class_name`, which also parses numbers as spreadsheets and locales spell them."""
    number = unicodedata.normalize("NFKC", label).strip().replace("−", "-").replace(",", ".")
    if re.fullmatch(r"[+-]?[0-9]{1,18}(\.[0-9]+)?([eE][+-][0-9]{1,2})?", number):
        return normalize_class_name(format(Decimal(number), "f"))
    return normalize_class_name(label)


class ColumnProfile:
    """What a sample of a column's filled cells looks like. Parsing still validates every row."""

    def __init__(self, cells: pl.Series) -> None:
        self._cells = cells
        filled = cells.drop_nulls() if cells.has_nulls() else cells
        self.values = set(map(str.strip, sample_cells(filled).to_list())) - {""}
        self._joined_values = "".join(self.values)  # For tests that need no loop in Python.

    @cached_property
    def classes(self) -> set[str]:
        """The values as class names. Empty if they are too many to be classes."""
        if len(self.values) > _MAX_PROFILED_CLASSES:
            return set()
        return set(map(_parse_cached_key, self.values)) - {"nan", "-", "na", "n/a", "null"}

    @cached_property
    def nested_values(self) -> list[Any]:
        """Some of the non-empty lists and objects, decoded, if most cells hold such values."""
        if "[" not in self._joined_values and "{" not in self._joined_values:
            return []
        nested = sorted(value for value in self.values if value[0] in "[{")
        if len(nested) * 2 < len(self.values):
            return []
        decoded = map(decode_cell, nested[:: 1 + len(nested) // _MAX_DECODED_CELLS])
        return [value for value in decoded if value and not isinstance(value, str)]

    @cached_property
    def objects(self) -> list[dict[Any, Any]]:
        return [value for value in self.nested_values if isinstance(value, dict)]

    @cached_property
    def elements(self) -> list[Any]:
        """The elements of the lists."""
        lists = (value for value in self.nested_values if isinstance(value, list))
        return [element for value in lists for element in value if element is not None]

    @cached_property
    def element_keys(self) -> list[str]:
        """The keys of the objects in the lists."""
        objects = (element for element in self.elements if isinstance(element, dict))
        return list(dict.fromkeys(str(key) for element in objects for key in element))

    @cached_property
    def is_dialogue(self) -> bool:
        keys = set(self.element_keys)
        return bool(keys & {"author", "role", "speaker", "from"} and keys & set(TURN_TEXT_KEYS))

    @cached_property
    def is_prose(self) -> bool:
        has_words = " " in self._joined_values or not self._joined_values.isascii()
        return has_words and is_prose(self._cells)

    @cached_property
    def is_free_text(self) -> bool:
        """Whether the values are too many and too long to be the names of classes."""
        if " " not in self._joined_values:
            return False
        lengths = [len(value.split()) for value in self.values if not {*"|;[{"} & set(value)]
        has_sentences = len(lengths) > _MAX_MULTIWORD_CLASSES and sum(lengths) > 4 * len(lengths)
        return has_sentences and len(self.values) > 2 * _MAX_MULTIWORD_CLASSES

    @cached_property
    def is_numeric(self) -> bool:
        return self._is_full_match(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")

    @cached_property
    def is_percentage(self) -> bool:
        return self._is_full_match(r"\d+([.,]\d+)?%")

    @cached_property
    def is_count(self) -> bool:
        return self._is_full_match(r"\d{1,6}([.,]0*)?|[1-9]\d{0,2}(,\d{3})+")

    @cached_property
    def is_indicator(self) -> bool:
        return self._is_full_match(r"[01]([.,]0*)?|true|false|x|yes|no")

    def _is_full_match(self, pattern: str) -> bool:
        matcher = re.compile(rf"{pattern}|nan?|n/a|null|-", re.IGNORECASE)
        return all(map(matcher.fullmatch, self.values))


_parse_cached_key = lru_cache(2**12)(parse_label_key)
