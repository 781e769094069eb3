"""Groups of related items, which must stay on one side of every split, fold and resample."""

from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.progress import emit_warning
from dissensus.corpus.duplicates import cluster_texts
from dissensus.corpus.items import Items, hash_text_rows

# A field with fewer values than this is a topic or a stock phrase, and does not identify an item.
MIN_DISTINCT_TEXTS = 20
_MAX_STOCK_REPLY_LENGTH = 40
# Duplicates may join two split groups, until the result has this share of the items.
_MAX_MERGED_SPLIT_GROUP_SHARE = 0.25

# One fit needs the groups for its folds, its sample weights and its training record.
_groups_cache = WeakKeyDictionary[Items, tuple[Ints, Ints]]()


def _factorize_rows(keys: Ints) -> Ints:
    """Number the distinct rows of a matrix in sorted order."""
    ranks = pl.DataFrame(keys, orient="row").select(pl.struct(pl.all()).rank("dense"))
    return ranks.to_series().to_numpy().astype(np.int64) - 1


def _merge_groups(groups: Ints, keys: Ints, is_link: Bools, max_size: float) -> tuple[Ints, bool]:
    """Merge the groups whose items share a key, without creating one of over `max_size` items.

    Where a merged group would be too large, its most frequent keys are ignored until it is not.

    Args:
        groups: The group index of each item.
        keys: Nonnegative integers, with shape `(items, fields)`.
        is_link: For each key, whether it merges the items that have it.
        max_size: The maximum number of items in a merged group.

    Returns:
        The new group indices, and whether every key of at most `max_size` items was applied.
    """
    # Imported here, because every command imports this module and SciPy doubles the start-up time.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    frequencies = np.bincount(keys.ravel(), minlength=len(is_link))
    rows, columns = np.nonzero((is_link & (frequencies > 1) & (frequencies <= max_size))[keys])
    edge_groups, edge_keys = groups[rows], keys[rows, columns]
    group_count, max_frequency = groups.max() + 1, max_size
    shape = (group_count + len(is_link),) * 2
    while True:
        edges = np.ones(len(edge_keys)), (edge_groups, group_count + edge_keys)
        components = connected_components(coo_array(edges, shape), directed=False)[1]
        is_oversized = np.bincount(components[groups])[components[edge_groups]] > max_size
        if not is_oversized.any():
            return components[groups].astype(np.int64), len(edge_keys) == len(rows)
        max_frequency /= 2
        keep = ~is_oversized | (frequencies[edge_keys] <= max_frequency)
        edge_groups, edge_keys = edge_groups[keep], edge_keys[keep]


def _merge_by_shared_fields(groups: Ints, keys: Ints, lengths: Ints) -> Ints:
    """Merge the groups that share a judged text or a context, given each field's cluster key."""
    item_count = len(groups)
    max_size = max(item_count / MIN_DISTINCT_TEXTS, min(10, item_count / 8))

    def mark_keys(selected_keys: Ints) -> Bools:
        return np.bincount(selected_keys, minlength=keys.max() + 1) > 0

    is_judged = mark_keys(keys[:, -1][lengths[:, -1] > 0])
    is_long_judged = mark_keys(keys[:, -1][lengths[:, -1] > _MAX_STOCK_REPLY_LENGTH])
    is_context = mark_keys(keys[:, :-1][lengths[:, :-1] > 0])
    # Contexts that partition the items, as prompts do, take precedence over short stock replies.
    # Contexts that connect most items, as a chatbot's recurring turns do, come last.
    _, is_partition = _merge_groups(groups, keys, is_context, max_size)
    priorities = (
        [is_long_judged, is_context, is_judged] if is_partition else [is_judged, is_context]
    )
    for is_link in priorities:
        groups, _ = _merge_groups(groups, keys, is_link, max_size)
    return groups


def _apply_split_groups(duplicate_groups: Ints, split_groups: pl.Series) -> Ints:
    """Group the items by `split_groups`, and merge the groups that contain duplicates."""
    ranks = split_groups.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    groups = _factorize_rows(np.column_stack([ranks, np.where(ranks, 0, duplicate_groups)]))
    spans = np.bincount(np.unique(np.column_stack([duplicate_groups, groups]), axis=0)[:, 0])
    max_size = _MAX_MERGED_SPLIT_GROUP_SHARE * len(groups)
    groups, _ = _merge_groups(groups, duplicate_groups[:, None], spans > 1, max_size)
    spans = np.bincount(np.unique(np.column_stack([duplicate_groups, groups]), axis=0)[:, 0])
    if separated_count := int((spans > 1)[duplicate_groups].sum()):
        emit_warning(
            f"{separated_count:,} items have a duplicate in another split group, and may fall on "
            "both sides of a split. Merging those groups would leave too few to split."
        )
    return groups


def _cluster_fields(items: Items) -> Ints:
    """Return the near-duplicate cluster of each text, `(items, fields)`, or else a key per id."""
    if not items.fields:
        return np.unique(hash_text_rows(zip(items.ids)), return_inverse=True)[1][:, None]
    # All the fields are clustered together, since one item's reply can be another's context.
    return cluster_texts(pl.concat(items.texts.get_columns())).reshape(len(items.fields), -1).T


def assign_text_groups(items: Items) -> Ints:
    """Assign equal group indices to the items that could leak each other's votes.

    These are near-duplicates, items with equal `split_groups`, and items that share a judged text
    or a context. Shared fields never create a group of over 5% of the items (at most 12.5%, below
    200 items), so that a few prompts or a stock opening turn leave enough groups to split.

    Args:
        items: The items. If they have no texts, their ids take the place of the texts.

    Returns:
        An index per item, from 0 without gaps. It does not depend on the order of the rows.

    Example:
        >>> texts = pl.Series("text", ["Late again", "Nice weather", "RT @ann: late again!"])
        >>> first, second, third = assign_text_groups(Items(texts, texts.to_frame())).tolist()
        >>> first == third != second
        True
    """
    return assign_nested_groups(items)[1]


def assign_nested_groups(items: Items) -> tuple[Ints, Ints]:
    """Return the groups of near-duplicates in every field, and those of `assign_text_groups`."""
    if items not in _groups_cache:
        _groups_cache[items] = _compute_nested_groups(items)
    duplicate_groups, groups = _groups_cache[items]
    return duplicate_groups.copy(), groups.copy()


def _compute_nested_groups(items: Items) -> tuple[Ints, Ints]:
    if not len(items):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    keys = _cluster_fields(items)
    groups = duplicate_groups = _factorize_rows(keys)
    if items.split_groups is not None:
        groups = _apply_split_groups(groups, items.split_groups)
    if len(items.fields) > 1:
        lengths = items.texts.select(pl.all().str.strip_chars().str.len_chars()).to_numpy()
        groups = _merge_by_shared_fields(groups, keys, lengths)
    return duplicate_groups, groups
