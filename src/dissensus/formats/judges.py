"""`--judges` files: labels or shares from language models or other systems, by judge and item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import InputError
from dissensus.corpus import Items, Scale, normalize_class_name
from dissensus.corpus.reading import Reading
from dissensus.formats import column_names as names
from dissensus.formats import loaders
from dissensus.formats.cells import strip_cells
from dissensus.formats.inference.hints import get_saved_map
from dissensus.formats.parsing.labels import build_label_mapping
from dissensus.formats.parsing.steps import apply_step, filter_rows
from dissensus.formats.plan import Transpose, Unnest
from dissensus.formats.predictions import (
    LABEL_NAMES,
    Predictions,
    PredictionTable,
    find_id_columns,
    find_share_columns,
)
from dissensus.formats.table import ROW_NUMBER, Table

_JUDGE_NAMES = ("judge", *names.ANNOTATOR, "llm", *names.SYSTEM)
# The omitted names can hold a judge's own explanation.
_TEXT_NAMES = tuple(name for name in names.TEXT if name not in ("comment", "content", "message"))


def read_judges(
    source: Any, scale: Scale, remembered: Reading | None = None, allow_unknown: bool = False
) -> dict[str, Predictions]:
    """Read each judge's predictions. A judge need not cover every item.

    The source has a row per judge and item (`id`, `judge`, and `label` or `p_<class>` columns), a
    row per item with a column of labels per judge, or is JSON keyed by judge and then by item.
    Without a `judge` column, a table of `label` or `p_<class>` is one judge, named after the file.

    Args:
        source: A path, a list of paths, or a table.
        scale: The scale of the votes.
        remembered: The `reading` of the votes, for its map and its item columns.
        allow_unknown: Read a label outside `scale` as -1, with shares of 0, and not as an error.

    Returns:
        Each judge's predictions, with ids. `Predictions.find_rows` aligns them with items.

    Example:
        >>> table = {"id": [7, 8], "gpt": ["no", None]}
        >>> judge = read_judges(table, Scale("nominal", ("no", "yes")))["gpt"]
        >>> judge.find_rows(pl.Series(["8", "7"])).tolist(), judge.has_shares
        ([-1, 0], False)
    """
    is_path_list = isinstance(source, list | tuple) and all(map(loaders.is_path, source))
    judges: dict[str, Predictions] = {}
    for part in source if is_path_list else [source]:
        added = _read_table(part, scale, remembered or Reading(), allow_unknown)
        if repeated := sorted(judges.keys() & added.keys()):
            raise InputError(
                f"Several files have a judge named {repeated[0]!r}.\nRename one, or merge them."
            )
        judges |= added
    return judges


def require_matching_ids(judges: Mapping[str, Predictions], ids: pl.Series) -> None:
    """Raise `InputError` if no judge has a prediction for any of the items `ids`."""
    if not any((judge.find_rows(ids) >= 0).any() for judge in judges.values()):
        given = [i for judge in judges.values() if judge.ids is not None for i in judge.ids[:1]]
        raise InputError(
            f"No id in --judges (such as {given[:1]}) is an item's id (such as "
            f"{ids[:1].to_list()}).\nName the items' id column with --item."
        )


def match_items(
    name: str, judge: Predictions, items: Items, pair_fields: Sequence[str] = ()
) -> tuple[Predictions, Bools]:
    """Select a judge's prediction for each item by id, and verify any texts in the judge's file.

    Args:
        name: The judge's name, for the error message.
        judge: The result of `read_judges`.
        items: The items to match.
        pair_fields: The candidates' fields. If the file has them in the other order, the first two
            classes are exchanged.

    Returns:
        A prediction for each item, and whether it has one. The other rows are zeros.

    Raises:
        InputError: If the file has another text than the item with the same id.
    """
    rows = judge.find_rows(items.ids)
    is_matched = rows >= 0
    is_swapped = np.zeros(len(items), bool)
    if judge.text_hashes is not None and items.fields and is_matched.any():
        matched = items.select_rows(np.flatnonzero(is_matched))
        is_swapped[is_matched] = _find_swapped(
            name, judge.text_hashes[rows[is_matched]], matched, pair_fields
        )
    shares = np.zeros((len(items), judge.shares.shape[1]))
    shares[is_matched] = judge.shares[rows[is_matched]]
    shares[is_swapped, :2] = shares[is_swapped, 1::-1]
    labels: Ints | None = None
    if judge.labels is not None:
        labels = np.zeros((len(items), judge.labels.shape[1]), np.int64)
        labels[is_matched] = judge.labels[rows[is_matched]]
        labels[is_swapped[:, None] & (labels >= 0) & (labels < 2)] ^= 1
    return Predictions(items.ids, shares, labels, judge.has_shares), is_matched


def _hash_texts(texts: pl.DataFrame) -> pl.DataFrame:
    """Hash each cell's letters, digits and emoji, which survive an export. None gives null."""
    cells = pl.all().cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    key = cells.str.replace_all(r"[^\p{L}\p{N}\p{Extended_Pictographic}]+", "")
    return texts.select(pl.when(key != "").then(key.hash()))


def _find_swapped(name: str, given: pl.DataFrame, items: Items, pair: Sequence[str]) -> Bools:
    """Return where `given` has the items' pair in the other order. Other differences raise."""
    own = _hash_texts(items.texts)
    columns = {
        field: next(iter(_find_named(given.columns, [field])), None) for field in own.columns
    }
    if own.width == 1 and not any(columns.values()):  # The model's field can have another name.
        columns[own.columns[0]] = next(iter(names.find_columns(given.columns, _TEXT_NAMES)), None)

    def find_differences(renamed: Mapping[str, str]) -> Bools:
        masks = [
            (own[renamed.get(field, field)] != given[column]).fill_null(False).to_numpy()
            for field, column in columns.items()
            if column
        ]
        return np.asarray(np.any([np.zeros(len(items), bool), *masks], axis=0))

    differs = find_differences({})
    is_swapped = differs & ~find_differences(dict(zip(pair, pair[::-1], strict=True)))
    if len(ids := items.ids.filter(differs & ~is_swapped)):
        raise InputError(
            f"The judge {name!r} labelled another text than the item with the same id, such as "
            f"{ids[0]!r}. A file without ids is numbered from 1.\nGive the labels of these items, "
            "with the same id column in both files. If the texts were only edited, remove them "
            "from --judges."
        )
    return is_swapped


def _find_named(columns: Sequence[str], expected: Sequence[str]) -> list[str]:
    keys = set(map(names.simplify_name, expected))
    return [column for column in columns if names.simplify_name(column) in keys]


def _find_text_columns(table: Table, reading: Reading) -> list[str]:
    return _find_named(table.columns, (*reading.hints.text, *names.ANY_TEXT))


def _read_table(
    source: Any, scale: Scale, reading: Reading, allow_unknown: bool
) -> dict[str, Predictions]:
    judges = {}
    for name, table, id_columns in _iter_judges(loaders.load_table(source), scale, reading):
        columns = [
            *names.find_columns(table.columns, LABEL_NAMES)[:1],
            *find_share_columns(table).values(),
        ]
        table = table.replace_frame(table.frame.drop(c for c in columns if not table[c].count()))
        if not (columns := [column for column in columns if table.has_columns(column)]):
            continue
        cells = table[columns[0]].fill_null("")
        rules = (
            get_saved_map(cells, reading.hints.label, reading)
            if not find_share_columns(table)
            else {}
        )
        if not find_share_columns(table):  # A blank or discarded label is no prediction.
            mapping = build_label_mapping(cells, rules, scale.classes, table.name).frame
            table = filter_rows(
                table, ~cells.is_in(mapping.drop_nulls("drop_reason")["raw_label"].implode())
            )
        else:
            table = filter_rows(table, table.hash_rows(*columns).is_not_null())
        for row in table.hash_rows(*id_columns).is_duplicated().arg_true().head(1):
            raise table.build_error(
                f"has several predictions by {name!r} for {table[id_columns[0]][row]!r}.",
                "Give one row for each judge and item.",
            )
        judge = PredictionTable(table, id_columns, rules, allow_unknown).convert_to_scale(scale)
        texts = [c for c in _find_text_columns(table, reading) if c not in columns]
        hashes = _hash_texts(table.frame.select(texts)) if texts else None
        judges[name] = replace(judge, text_hashes=hashes)
    if not judges:
        raise table.build_error("has no predictions.", table.describe_columns())
    return judges


def _iter_judges(
    table: Table, scale: Scale, reading: Reading
) -> Iterator[tuple[str, Table, tuple[str, ...]]]:
    """Yield each judge's name, their rows, and the id columns."""
    has_predictions = bool(
        names.find_columns(table.columns, LABEL_NAMES) or find_share_columns(table)
    )
    if table.spec.is_keyed and not has_predictions:
        table = apply_step(table, Transpose("id", tuple(table.columns[1:]), ()))
        table = table.replace_frame(
            table.frame.select(ROW_NUMBER, "label", id="item", judge="annotator")
        )
        if objects := table.get_profile("label").objects:  # Shares by class.
            table = _unnest_shares(
                table, tuple({str(k): None for value in objects for k in value}), scale
            )
        has_predictions = True
    if not (id_columns := find_id_columns(table, reading.hints.item)):
        raise table.build_error(
            "has no column of item ids.", f"{table.describe_columns()} Name it 'id'."
        )
    judge = next(iter(names.find_columns(set(table.columns) - set(id_columns), _JUDGE_NAMES)), None)
    if has_predictions and judge:
        frame = table.frame.with_columns(strip_cells(judge).fill_null("judge"))
        for (name,), part in frame.partition_by(judge, as_dict=True).items():
            yield str(name), table.replace_frame(part), id_columns
    elif has_predictions:
        yield names.get_file_stem(table.name) if table.spec.path else "judge", table, id_columns
    else:
        kept = dict.fromkeys([*id_columns, *_find_text_columns(table, reading)])
        if not (columns := [column for column in table.columns if column not in kept]):
            raise table.build_error("has no predictions.", table.describe_columns())
        for column in columns:
            frame = table.frame.select(ROW_NUMBER, *kept, label=column)
            yield column, table.replace_frame(frame), id_columns


def _unnest_shares(table: Table, keys: tuple[str, ...], scale: Scale) -> Table:
    present = set(map(normalize_class_name, keys))
    keys += tuple(name for name in scale.classes if normalize_class_name(name) not in present)
    frame = apply_step(table, Unnest("label", keys)).frame
    shares = (pl.col(f"label.{key}").fill_null("0").alias(f"p_{key}") for key in keys)
    return table.replace_frame(frame.select(ROW_NUMBER, "id", "judge", *shares))
