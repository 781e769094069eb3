"""Encoding annotators as indicator features: one per pseudonym, and one per group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from dissensus.corpus.annotator_groups import (
    AnnotatorGroups,
    Attributes,
    compute_pseudonym,
    compute_salt,
    index_attributes,
)
from dissensus.models.serialization import StateDict


@dataclass(frozen=True, eq=False)
class AnnotatorEncoder:
    """The training annotators. It holds no id, and no attribute value but the names of groups.

    Attributes:
        groups: The annotators' groups, by pseudonym.
        salt: The salt of the pseudonyms.
    """

    groups: AnnotatorGroups
    salt: str

    @classmethod
    def from_groups(cls, groups: AnnotatorGroups) -> AnnotatorEncoder:
        """Replace the ids in `groups` with pseudonyms."""
        salt = compute_salt(groups.memberships)
        rows = {compute_pseudonym(name, salt): row for name, row in groups.memberships.items()}
        # Sorted by pseudonym, so that the order reveals nothing about the ids.
        return cls(replace(groups, memberships=dict(sorted(rows.items()))), salt)

    @classmethod
    def fit(cls, annotator_ids: Sequence[str], table: pl.DataFrame | None) -> AnnotatorEncoder:
        return cls.from_groups(AnnotatorGroups.from_table(annotator_ids, table))

    @property
    def annotator_count(self) -> int:
        return len(self.groups.memberships)

    @cached_property
    def feature_indices(self) -> dict[str | tuple[str, str], int]:
        """The column of each pseudonym, and then of each `(attribute, group name)`."""
        rows = self.groups.memberships
        group_keys = sorted({key for row in rows.values() for key in row.items()})
        keys: list[str | tuple[str, str]] = [*rows, *group_keys]
        return {key: index for index, key in enumerate(keys)}

    def find_pseudonym(self, name: str) -> str | None:
        """Return the pseudonym of the training annotator whose id or pseudonym is `name`."""
        candidates = compute_pseudonym(name, self.salt), name
        return next((key for key in candidates if key in self.groups.memberships), None)

    def _find_feature_indices(self, name: str, attributes: Attributes) -> list[int]:
        indices, group_keys = [], []
        if pseudonym := self.find_pseudonym(name):
            indices.append(self.feature_indices[pseudonym])
            group_keys = list(self.groups.memberships[pseudonym].items())
        if not group_keys:
            names = {key: self.groups.find_group_name(key, v) for key, v in attributes.items()}
            group_keys = [(attribute, group) for attribute, group in names.items() if group]
        return indices + [self.feature_indices[key] for key in group_keys]

    def encode_annotators(self, names: pl.Series, table: pl.DataFrame | None) -> sparse.csr_array:
        """Return a row of features for each of `names`.

        Args:
            names: Ids or pseudonyms. A null has no features.
            table: Attributes, which are used for annotators who had no group in training.
        """
        distinct = names.drop_nulls().unique(maintain_order=True).to_list()
        attributes, rows, columns = index_attributes(table), [], []
        for row, name in enumerate(distinct):
            indices = self._find_feature_indices(name, attributes.get(name, {}))
            rows.extend([row] * len(indices))
            columns.extend(indices)
        shape = len(distinct) + 1, len(self.feature_indices)
        matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
        row_by_name = dict(zip(distinct, range(len(distinct)), strict=True))
        return matrix[names.replace_strict(row_by_name, default=len(distinct)).to_numpy()]

    def to_state(self) -> StateDict:
        groups = self.groups
        return {"salt": self.salt, "groups": groups.memberships, "bin_edges": groups.bin_edges}

    @classmethod
    def from_state(cls, state: StateDict) -> AnnotatorEncoder:
        return cls(AnnotatorGroups(state["groups"], state["bin_edges"]), state["salt"])
