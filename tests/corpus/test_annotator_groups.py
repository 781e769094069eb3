from collections import Counter

import numpy as np
import polars as pl
import pytest

from dissensus import DissensusWarning, InputError
from dissensus.corpus.annotator_groups import (
    AnnotatorGroups,
    compute_pseudonym,
    compute_salt,
    iterate_annotator_groups,
)


def build_table(**columns):
    ids = [f"a{index}" for index in range(len(next(iter(columns.values()))))]
    return pl.DataFrame({"annotator": ids, **columns}).cast(pl.String)


def build_groups(**columns):
    table = build_table(**columns)
    return AnnotatorGroups.from_table(table["annotator"], table)


def list_group_names(**columns):
    table = build_table(**columns)
    return [name for _, name, _ in iterate_annotator_groups(table["annotator"], table)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*"xxxyyy"], ["x", "y"]),
        ([*"xxxyyyzz"], ["x", "y"]),
        ([*"xxxxxy"], []),
        ([*"xxxxxx"], []),
        (["Day", "day ", "Day", *"yyy"], ["Day", "y"]),
        ([*"xxx", None, "", " "], ["x"]),
        (["lead@example.org"] * 3 + [*"yyy"], ["y"]),
        (["Ana"] * 3 + [f"Person {index}" for index in range(17)], []),
        ([*range(20, 35), None], ["23 or less", "24 to 27", "28 to 30", "31 or more"]),
        (range(1990, 1997), ["1993 or less", "1994 or more"]),
        ([0.5 * index for index in range(7)], ["1.5 or less", "over 1.5"]),
        (range(447700900001, 447700900021), []),
    ],
)
def test_group_names(values, expected):
    assert list_group_names(attribute=list(values)) == expected


@pytest.mark.parametrize("name", ["email", "E-mail Address", "fullName", "first_name", "IP"])
def test_identifying_column_is_dropped_even_if_values_repeat(name):
    assert list_group_names(**{name: [*"xxxyyy"]}) == []


def test_code_column_is_not_binned_but_can_form_groups():
    assert list_group_names(employee_id=list(range(100, 120))) == []
    assert list_group_names(team_id=[*"111222"], team_name=[*"xxxyyy"]) == [*"12xy"]


def test_annotators_without_votes_do_not_count_towards_group_size():
    groups = AnnotatorGroups.from_table(["a0", "a3", "a4", "a5"], build_table(team=[*"xxxyyy"]))
    assert groups.names_by_attribute == {}


@pytest.mark.parametrize("seed", range(20))
def test_no_group_or_complement_has_one_or_two_members(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 40)
    groups = build_groups(team=rng.geometric(0.5, size), age=rng.integers(18, 40, size))
    sizes = Counter(key for row in groups.memberships.values() for key in row.items())
    assert all(count >= 3 and size - count not in (1, 2) for count in sizes.values())


def test_combination_of_one_annotator_gets_same_error_as_combination_of_none():
    groups = build_groups(team=[*"xxxxyyyy"], shift=[*"dddnnnnn"])
    assert groups.find_members({"Team": "X", "shift": "d"}) == ["a0", "a1", "a2"]
    messages = set()
    for team, shift in "xn", "yd":
        with pytest.raises(InputError, match="needs 3 annotators") as error:
            groups.find_members({"team": team, "shift": shift})
        messages.add(str(error.value).replace(f"team={team}, shift={shift}", "", 1))
    assert len(messages) == 1


def test_binned_number_selects_its_range_with_warning():
    groups = build_groups(age=list(range(20, 35)))
    with pytest.warns(DissensusWarning, match="selects the group 24 to 27"):
        actual = groups.find_members({"age": "25"})
    assert actual == groups.find_members({"age": "24 to 27"}) == ["a4", "a5", "a6", "a7"]


def test_pseudonym_depends_on_annotator_set_but_not_its_order():
    first, reordered, other = (compute_pseudonym("a", compute_salt(s)) for s in ("ab", "ba", "ac"))
    assert first == reordered != other
