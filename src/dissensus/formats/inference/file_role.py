"""How votes are merged when several sources have the same items."""

from collections.abc import Sequence
from pathlib import PurePath

import polars as pl

from dissensus.formats.column_names import format_source_names, get_file_stem
from dissensus.formats.messages import ReadError, format_names, suggest_options
from dissensus.formats.parsing.merging import select_anonymous_votes
from dissensus.formats.plan import FileRole, TablePlan

_MIN_CONFLICTS = 5
_MIN_CONFLICT_SHARE = 0.25


def infer_file_role(votes: pl.DataFrame, source_names: Sequence[str]) -> FileRole:
    """Return `snapshot` for copies of a file, `batch` if the data rule that out, or else stop."""
    if len(source_names) < 2:
        return "batch"
    anonymous = select_anonymous_votes(votes)
    counts = anonymous.group_by("item", "file").len()
    shared = counts.filter(pl.len().over("item") > 1)
    if shared.is_empty():
        return "batch"
    union = anonymous.unique(["item", "label", "copy"])
    largest = anonymous["file"].unique_counts().max()
    has_single_votes = (counts["len"] == 1).all()
    if len(union) == largest and (not has_single_votes or len(set(source_names)) == 1):
        return "snapshot"
    # In a snapshot, one file has all of the others' votes on a shared item.
    sizes = (
        shared.group_by("item")
        .agg(pl.col("len").max())
        .join(union.group_by("item").len("union"), on="item")
    )
    could_be_snapshots = (sizes["len"] == sizes["union"]).all()
    if not could_be_snapshots and not (has_single_votes and len(shared) * 2 >= len(counts)):
        return "batch"
    overlapping = [source_names[index] for index in sorted(shared["file"].unique())]
    raise ReadError(
        f"{format_source_names(overlapping)} share {len(sizes):,} items, and don't say who voted.",
        *[suggest_options("If each is one annotator's", file_role="annotator")] * has_single_votes,
        suggest_options("If they are exports of one project", file_role="snapshot"),
        suggest_options("If all their votes are separate", file_role="batch"),
    )


def check_conflicts(votes: pl.DataFrame, plans: Sequence[TablePlan]) -> None:
    """Stop if annotators often vote differently in two sources, which may ask two questions."""
    is_named = pl.col("annotator").is_not_null() & pl.col("drop_reason").is_null()
    groups = votes.filter(is_named).group_by("item", "annotator")
    shared = groups.agg(pl.col("file").n_unique(), pl.col("label").hash().n_unique())
    shared = shared.filter(pl.col("file") > 1)
    conflict_count = (shared["label"] > 1).sum()
    if conflict_count >= max(_MIN_CONFLICTS, _MIN_CONFLICT_SHARE * len(shared)):
        raise ReadError(
            f"{format_source_names([plan.name for plan in plans])} have {conflict_count:,} "
            "different votes by the same annotator on the same item.",
            "If they answer different questions, read one at a time.",
            *(suggest_options("", sheet=plan.spec.sheet) for plan in plans if plan.spec.sheet),
            suggest_options("If the later votes replace the others", file_role="snapshot"),
        )


def derive_annotator_ids(source_names: Sequence[str]) -> list[str]:
    """Name each source's annotator by its sheet, file or directory, whichever differs."""
    paths = [PurePath(name) for name in source_names]
    components = [(*path.parts[:-1], get_file_stem(path.name)) for path in paths]
    for depth in range(1, min(map(len, components)) + 1):
        if len({parts[-depth] for parts in components}) > 1:
            candidates = [parts[-depth] for parts in components]
            break
    else:
        return [
            path.name if len(set(paths)) > 1 else parts[-1]
            for path, parts in zip(paths, components, strict=True)
        ]
    if len(set(candidates)) == len(set(paths)):
        return candidates
    raise ReadError(
        "Can't tell whether the files or the directories name the annotators of "
        f"{format_names(source_names, 4, max_length=200)}.",
        "Give each annotator one file, or add a column of annotator ids.",
    )
