"""Near-duplicate texts: retweets, other links or mentions, other letter case, and small edits.

Candidate pairs are neighbors when the MinHash signatures are sorted by a few of their bins (Bawa,
Condie and Ganesan, 2005). Each text has a fixed number of candidates, so the time is O(n log n).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Bools, Ints
from dissensus.corpus.items import Items
from dissensus.corpus.minhash import BIN_COUNT, Signatures, compute_signatures, find_boilerplate
from dissensus.corpus.shingles import (
    Hashes,
    ItemShingles,
    iter_shingle_batches,
)

type SortKeys = NDArray[np.uint64]

# Grouping two different texts costs little, so its threshold is below that of `DuplicateIndex`.
_MIN_GROUP_SIMILARITY = 0.35
_MIN_QUERY_SIMILARITY = 0.5
# Every text of a cluster is at least this similar to one central text, which prevents chaining.
_MIN_CENTER_SIMILARITY = 0.2
# The bins of each sort key, from the least significant byte. The top byte is overwritten.
_SORT_BINS = (2 * np.arange(32)[:, None] + [60, 53, 46, 35, 27, 1, 0, 0]) % BIN_COUNT


def _build_sort_keys(fields: Sequence[Signatures], sort_bins: Ints) -> SortKeys:
    """Pack each row of `sort_bins` into an integer per text, alternating between the `fields`."""
    columns = sort_bins + BIN_COUNT * (np.arange(sort_bins.shape[1]) % len(fields))
    key_bytes = np.hstack([field.minima for field in fields]).take(columns, axis=1)
    # The top byte is the index of the sort, so that one sorted array can hold every sort.
    key_bytes[..., -1] = np.arange(len(sort_bins))
    return key_bytes.view("<u8")[..., 0]


def _are_candidates(left: SortKeys, right: SortKeys) -> Bools:
    """Test whether the keys are of the same sort and agree in their first two bins."""
    return np.asarray(left ^ right < 1 << 40)


def _find_similar_pairs(signatures: Signatures) -> tuple[Ints, Ints]:
    """Return the row indices of the near-duplicate pairs, the most similar pair first."""
    row_count, pair_ids = len(signatures.hashes), []
    for keys in _build_sort_keys([signatures], _SORT_BINS).T:
        order = np.argsort(keys := keys.copy(), kind="stable")
        adjacent = np.flatnonzero(_are_candidates(keys[order[:-1]], keys[order[1:]]))
        left, right = order[adjacent], order[adjacent + 1]
        is_similar = (
            signatures.estimate_similarity(left, signatures, right) >= _MIN_GROUP_SIMILARITY
        )
        pair_ids.append((np.minimum(left, right) * row_count + np.maximum(left, right))[is_similar])
    left, right = np.divmod(np.unique(np.concatenate(pair_ids)), row_count)
    order = np.argsort(-signatures.estimate_similarity(left, signatures, right), kind="stable")
    return left[order], right[order]


def _cluster_signatures(signatures: Signatures) -> Ints:
    """Merge similar pairs as in Kruskal's algorithm, unless a text is unlike the new center."""
    centers = list(range(len(signatures.hashes)))
    members: dict[int, list[int]] = {}
    rejected: set[tuple[int, int]] = set()
    left_rows, right_rows = _find_similar_pairs(signatures)
    for left, right in zip(left_rows.tolist(), right_rows.tolist(), strict=True):
        center, other = centers[left], centers[right]
        if center == other:
            continue
        if len(members.get(center, ())) < len(members.get(other, ())):
            center, other = other, center
        if (center, other) in rejected:
            continue
        moved = members.get(other, [other])
        if signatures.are_all_similar(center, moved, _MIN_CENTER_SIMILARITY):
            members.setdefault(center, [center]).extend(moved)
            members.pop(other, None)
            for row in moved:
                centers[row] = center
        else:
            rejected.add((center, other))
    return np.array(centers, dtype=np.int64)


def cluster_texts(texts: pl.Series) -> Ints:
    """Assign equal cluster indices to near-duplicate texts.

    Args:
        texts: Strings without nulls.

    Returns:
        An index per text, from 0 without gaps. It does not depend on the order of `texts`.

    Example:
        >>> texts = ["The train is late again", "Nice weather", "RT @ann: the train is late again!"]
        >>> first, second, third = cluster_texts(pl.Series(texts)).tolist()
        >>> first == third != second
        True
    """
    signatures = compute_signatures(iter_shingle_batches(texts.to_list()), find_boilerplate(texts))
    _, rows, inverse = np.unique(signatures.hashes, return_index=True, return_inverse=True)
    centers = _cluster_signatures(signatures.select_rows(rows))
    return np.unique(centers, return_inverse=True)[1][inverse]


@dataclass(frozen=True, eq=False)
class DuplicateIndex:
    """Finds near-duplicates of some items, of which it holds only hashes.

    An item is a near-duplicate if both its judged text and its context are.

    Attributes:
        signatures: The indexed items' signatures, for `judged` and for any `context`.
        boilerplate: The 5-grams that those signatures ignore.

    Example:
        >>> def build_items(*texts):
        ...     return Items(pl.Series(texts), pl.DataFrame({"text": texts}))
        >>> index = DuplicateIndex.from_items(build_items("The train is late again today"))
        >>> from dissensus.corpus.shingles import compute_item_shingles
        >>> new_items = build_items("The train was late again today", "Nice weather")
        >>> index.contains_items(compute_item_shingles(new_items)).tolist()
        [True, False]
    """

    signatures: Mapping[str, Signatures]
    boilerplate: Mapping[str, Hashes]

    @classmethod
    def from_items(cls, items: Items) -> DuplicateIndex:
        """Index `items`, which have at least one text field."""
        fields = items.get_judged_and_context()
        boilerplate = {name: find_boilerplate(texts) for name, texts in fields.items()}
        signatures = {
            name: compute_signatures(iter_shingle_batches(texts.to_list()), boilerplate[name])
            for name, texts in fields.items()
        }
        return cls(signatures, boilerplate)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays to store, by key."""
        arrays: dict[str, NDArray[Any]] = {}
        for name, signatures in self.signatures.items():
            arrays[f"duplicates.{name}.hashes"] = signatures.hashes
            arrays[f"duplicates.{name}.minima"] = signatures.minima
            arrays[f"duplicates.{name}.boilerplate"] = self.boilerplate[name]
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> DuplicateIndex | None:
        """Restore the index that `to_arrays` stored, or return None if `arrays` has none."""
        signatures, boilerplate = {}, {}
        for name in "judged", "context":
            if f"duplicates.{name}.hashes" in arrays:
                signatures[name] = Signatures(
                    arrays[f"duplicates.{name}.hashes"], arrays[f"duplicates.{name}.minima"]
                )
                boilerplate[name] = arrays[f"duplicates.{name}.boilerplate"]
        return cls(signatures, boilerplate) if signatures else None

    @staticmethod
    def _build_keys(fields: Sequence[Signatures]) -> SortKeys:
        """Return each item's sort keys, and then one that finds equal texts of any length."""
        item_hashes = fields[0].hashes + 2 * fields[-1].hashes
        exact_keys = item_hashes | np.uint64(0xFF << 56)
        return np.column_stack([_build_sort_keys(fields, _SORT_BINS[::2]), exact_keys])

    @cached_property
    def _sorted_keys(self) -> tuple[SortKeys, Ints]:
        keys = self._build_keys(list(self.signatures.values()))
        sorted_keys, positions = np.unique(keys, return_index=True)
        return sorted_keys, (positions // keys.shape[1]).astype(np.int32)

    def contains_items(self, shingles: ItemShingles) -> Bools:
        """Test whether each item, given its `shingles`, is a near-duplicate of an indexed item."""
        queries = [compute_signatures(shingles[name], self.boilerplate[name]) for name in shingles]
        sorted_keys, indexed_rows = self._sorted_keys
        key_table = self._build_keys(queries)
        order = np.argsort(key_table, axis=None)  # Binary search is faster on sorted queries.
        keys = key_table.take(order)
        positions = np.searchsorted(sorted_keys, keys)
        is_duplicate = np.zeros(len(key_table), bool)
        for neighbors in positions - 1, positions.clip(max=len(sorted_keys) - 1):
            candidates = np.flatnonzero(_are_candidates(keys, sorted_keys[neighbors]))
            rows = order[candidates] // key_table.shape[1]
            other_rows = indexed_rows[neighbors[candidates]]
            similarities = [
                query.estimate_similarity(rows, indexed, other_rows)
                for query, indexed in zip(queries, self.signatures.values(), strict=True)
            ]
            is_duplicate[rows[np.min(similarities, axis=0) >= _MIN_QUERY_SIMILARITY]] = True
        return is_duplicate
