"""Groups of annotators by attribute, without values that identify a person, and pseudonyms.

Models, inspection, reports and the server see attributes only through `AnnotatorGroups`.
"""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus.scale import normalize_class_name

type Attributes = dict[str, str]

MIN_GROUP_SIZE = 3
_MAX_UNBINNED_VALUES = 6
_MAX_BIN_COUNT = 4
_EDGE_DIGITS = 4  # Enough significant digits for a year, and too few for a phone number.
_MAX_UNIQUE_FRACTION = 0.8  # Above this, a text column holds names or comments, not categories.
_MAX_GROUPS_PER_ATTRIBUTE = 20
# These match a column's name in lower case, with its words separated by spaces.
_IDENTIFYING_COLUMN = re.compile(
    r"\b(e ?mail|(tele)?phone|mobile|ip|address)( address| number)?$"
    r"|^(first|last|full|user|sur|nick|annotator|worker)? ?name$"
)
_CODE_COLUMN = re.compile(r"\b(id|no|number|code|zip|postcode)$")
_EMAIL_ADDRESS = re.compile(r"\S@[^\s@.]+\.\S")


def index_attributes(table: pl.DataFrame | None) -> dict[str, Attributes]:
    """Return the non-empty attributes by annotator, from a table like `Corpus.annotators`."""
    rows = [] if table is None else table.cast(pl.String).to_dicts()
    return {
        row["annotator"]: {k: v for k, v in row.items() if k != "annotator" and v and v.strip()}
        for row in reversed(rows)  # An annotator's first row takes precedence.
    }


def parse_number(value: str) -> float | None:
    """Return `value` as a finite number, or None."""
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _matches_column_name(pattern: re.Pattern[str], name: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(pattern.search(" ".join(words).lower()))


def is_identifying_column(name: str, values: Iterable[str]) -> bool:
    """Return whether a column's `name`, or an email address in `values`, shows it names people."""
    has_address = any(map(_EMAIL_ADDRESS.search, values))
    return has_address or _matches_column_name(_IDENTIFYING_COLUMN, name)


def round_bin_edges(edges: Iterable[float], numbers: Iterable[float]) -> list[float]:
    """Round `edges` to four significant digits, and down to `int` if all `numbers` are whole."""
    if all(number.is_integer() for number in numbers):
        return [int(float(f"{math.floor(edge):.{_EDGE_DIGITS}g}")) for edge in edges]
    return [float(f"{edge:.{_EDGE_DIGITS}g}") for edge in edges]


def _compute_bin_edges(numbers: Sequence[float]) -> list[float]:
    """Return quartiles, or fewer quantiles if a bin would be too small. No edges if none works."""
    for bin_count in range(_MAX_BIN_COUNT, 1, -1):
        quantiles = np.quantile(numbers, np.arange(1, bin_count) / bin_count).tolist()
        edges = sorted(set(round_bin_edges(quantiles, numbers)))
        sizes = np.bincount(np.searchsorted(edges, numbers), minlength=len(edges) + 1)
        if sizes.min() >= MIN_GROUP_SIZE:
            return edges
    return []


def format_bin_name(edges: Sequence[float], index: int) -> str:
    """Name a bin. The outer bins are open, since the minimum and maximum belong to one person."""
    if index == 0:
        return f"{edges[0]} or less"
    is_integer = isinstance(edges[0], int)
    lower = f"{edges[index - 1] + 1}" if is_integer else f"over {edges[index - 1]}"
    if index < len(edges):
        return f"{lower} to {edges[index]}"
    return f"{lower} or more" if is_integer else lower


def _bin_value(value: str, edges: Sequence[float] | None) -> str:
    if edges and (number := parse_number(value)) is not None:
        return format_bin_name(edges, int(np.searchsorted(edges, number)))
    return value


def _split_by_attribute(rows: Mapping[str, Attributes]) -> dict[str, dict[str, str]]:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for annotator, attributes in rows.items():
        for attribute, value in attributes.items():
            columns[attribute][annotator] = value
    return columns


def _select_group_names(values: Sequence[str], annotator_count: int) -> dict[str, str]:
    """Map each normalized value that forms a group to its most frequent spelling."""
    sizes = Counter(map(normalize_class_name, values))
    if sum(size == 1 for size in sizes.values()) > _MAX_UNIQUE_FRACTION * len(values):
        return {}
    names: dict[str, str] = {}
    for value, _ in Counter(sorted(values)).most_common():
        size = sizes[key := normalize_class_name(value)]
        # A group of nearly everyone would expose the few annotators outside it.
        exposes_others = 0 < annotator_count - size < MIN_GROUP_SIZE
        if size >= MIN_GROUP_SIZE and not exposes_others and not _EMAIL_ADDRESS.search(value):
            names.setdefault(key, value.strip())
    return names


@dataclass(frozen=True, eq=False)
class AnnotatorGroups:
    """Each annotator's groups. A group has at least three members, and excludes none or three.

    Attributes:
        memberships: For each annotator, the name of their group under each attribute.
        bin_edges: The inclusive upper bounds of the bins of each binned attribute.
    """

    memberships: dict[str, Attributes]
    bin_edges: dict[str, list[float]]

    @classmethod
    def from_table(
        cls, annotator_ids: Iterable[str], table: pl.DataFrame | None
    ) -> AnnotatorGroups:
        """Bin numeric attributes, and drop identifying columns and rare values.

        Args:
            annotator_ids: The annotators who voted. Only they count towards a group's size.
            table: Their attributes, as in `Corpus.annotators`.

        Returns:
            The groups.

        Example:
            >>> table = pl.DataFrame({"annotator": [*"abcdefg"], "team": [*"xxxyyyz"]})
            >>> AnnotatorGroups.from_table(table["annotator"], table).names_by_attribute
            {'team': ['x', 'y']}
        """
        known = index_attributes(table)
        rows = {annotator: known.get(annotator, {}) for annotator in annotator_ids}
        bin_edges = {}
        for attribute, column in _split_by_attribute(rows).items():
            numbers = [n for n in map(parse_number, column.values()) if n is not None]
            if len(set(numbers)) > _MAX_UNBINNED_VALUES:
                bin_edges[attribute] = _compute_bin_edges(numbers)
        return cls.from_bin_edges(rows, bin_edges)

    @classmethod
    def from_bin_edges(
        cls, rows: Mapping[str, Attributes], bin_edges: Mapping[str, list[float]]
    ) -> AnnotatorGroups:
        """Group the attributes in `rows`, with the given bins for the numeric ones."""
        memberships: dict[str, Attributes] = {annotator: {} for annotator in rows}
        used_edges = {}
        for attribute, column in _split_by_attribute(rows).items():
            if _matches_column_name(_IDENTIFYING_COLUMN, attribute):
                continue
            # A code is not a quantity, and its quantiles would be people's codes.
            is_code = _matches_column_name(_CODE_COLUMN, attribute)
            edges = None if is_code else bin_edges.get(attribute)
            values = [_bin_value(value, edges) for value in column.values()]
            names = _select_group_names(values, len(rows))
            for annotator, value in zip(column, values, strict=True):
                if name := names.get(normalize_class_name(value)):
                    memberships[annotator][attribute] = name
            if names and edges:
                used_edges[attribute] = edges
        return cls(memberships, used_edges)

    @cached_property
    def names_by_attribute(self) -> dict[str, list[str]]:
        """The sorted names of each attribute's groups."""
        columns = _split_by_attribute(self.memberships)
        return {attribute: sorted(set(column.values())) for attribute, column in columns.items()}

    @cached_property
    def _names_by_key(self) -> dict[tuple[str, str], str]:
        return {
            (attribute, normalize_class_name(name)): name
            for attribute, names in self.names_by_attribute.items()
            for name in names
        }

    def find_group_name(self, attribute: str, value: str) -> str | None:
        """Return the name of the group that `value` belongs to, if there is one."""
        binned = _bin_value(value, self.bin_edges.get(attribute))
        return self._names_by_key.get((attribute, normalize_class_name(binned)))

    def find_members(self, query: Mapping[str, str]) -> list[str]:
        """Return the annotators who are in every group of `query`.

        Args:
            query: Values by attribute, in any letter case. A binned number selects its whole bin.

        Returns:
            At least three annotators, or everyone if `query` is empty.

        Raises:
            InputError: If fewer match. The message is the same for no match, so that it does
                not reveal whether someone has a combination of values.
        """
        attributes = {normalize_class_name(name): name for name in self.names_by_attribute}
        members = list(self.memberships)
        for key, value in query.items():
            attribute = key if key in self.names_by_attribute else None
            attribute = attribute or attributes.get(normalize_class_name(key), key)
            name = self.find_group_name(attribute, str(value))
            if name and normalize_class_name(name) != normalize_class_name(str(value)):
                emit_warning(f"{key} is stored in ranges, so {value} selects the group {name}.")
            members = [m for m in members if name and self.memberships[m].get(attribute) == name]
        if query and len(members) < MIN_GROUP_SIZE:
            known = [
                f"{k}={name}" for k, names in self.names_by_attribute.items() for name in names
            ]
            description = ", ".join(f"{key}={value}" for key, value in query.items())
            raise InputError(
                f"No group has {description}. A group needs {MIN_GROUP_SIZE} annotators, and an "
                "attribute that identifies no one.\n"
                f"Known groups: {', '.join(known[:30]) or 'none'}."
            )
        return members


def iterate_annotator_groups(
    annotator_ids: pl.Series, table: pl.DataFrame | None
) -> Iterator[tuple[str, str, Bools]]:
    """Yield the attribute, name and membership mask of each group to compare with the others.

    Args:
        annotator_ids: The distinct annotators who voted, in the order of the masks.
        table: Their attributes, as in `Corpus.annotators`.

    Yields:
        At most the 20 largest groups of each attribute, with bins in ascending order.
    """
    groups = AnnotatorGroups.from_table(annotator_ids, table)
    for attribute in [] if table is None else table.columns:
        column = [groups.memberships[annotator].get(attribute) for annotator in annotator_ids]
        sizes = Counter(sorted(filter(None, column))).most_common(_MAX_GROUPS_PER_ATTRIBUTE)
        names = {name for name, size in sizes if size < len(column)}
        edges = groups.bin_edges.get(attribute, [])
        bins = [format_bin_name(edges, index) for index in range(len(edges) + 1) if edges]
        for name in [*(name for name in bins if name in names), *sorted(names.difference(bins))]:
            yield attribute, name, np.array([value == name for value in column])


def compute_salt(annotator_ids: Iterable[str]) -> str:
    """Derive a salt from the set of ids, so that fitting stays deterministic."""
    joined = "\0".join(sorted(annotator_ids)).encode()
    return hashlib.blake2b(joined, digest_size=16).hexdigest()


def compute_pseudonym(annotator_id: str, salt: str) -> str:
    """Compute a keyed BLAKE2b hash of an id. It can confirm a guessed id, but not reveal one.

    Args:
        annotator_id: The id in the votes.
        salt: The result of `compute_salt`.

    Returns:
        `annotator-` and 16 hexadecimal digits.

    Example:
        >>> len(compute_pseudonym("ana@example.org", compute_salt(["ana@example.org"])))
        26
    """
    key = bytes.fromhex(salt)
    digest = hashlib.blake2b(annotator_id.encode(errors="replace"), key=key, digest_size=8)
    return f"annotator-{digest.hexdigest()}"
