"""Predictions from any system: labels, shares or both, by item."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Items, Scale, normalize_class_name
from dissensus.formats import column_names as names
from dissensus.formats import loaders
from dissensus.formats.cells import hash_cells, parse_numbers
from dissensus.formats.messages import format_names
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing.items import format_ids
from dissensus.formats.parsing.labels import build_label_mapping
from dissensus.formats.parsing.lists import parse_label_lists
from dissensus.formats.parsing.steps import add_record_numbers
from dissensus.formats.plan import ItemKey
from dissensus.formats.table import ROW_NUMBER, Table

# Beside a column that is named as a prediction, `label` is the reference label.
LABEL_NAMES = ("prediction", "predicted_label", "predicted", "pred", "label", "hard_label")
_ROUNDING_ERROR = 0.005  # Per class, for shares that were rounded to two decimals.


@dataclass(frozen=True, eq=False)
class Predictions:
    """One system's predictions, a row per item.

    Attributes:
        ids: The items' ids, if the source has them.
        shares: Flat shares, `(items, classes)`, in the scale's order. One-hot unless `has_shares`.
        labels: The outcome chosen for each question, `(items, questions)`, if the source has them.
        has_shares: False if the source has only hard labels.
        text_hashes: For a judge, the hashes of each text column in the source. See `match_items`.
    """

    ids: pl.Series | None
    shares: Floats
    labels: Ints | None
    has_shares: bool = True
    text_hashes: pl.DataFrame | None = None

    def find_rows(self, ids: pl.Series) -> Ints:
        """Return the row for each of `ids`, or -1. `1.0` matches `1`, as in a file of votes."""
        assert self.ids is not None
        known = hash_cells(self.ids).to_frame("id").with_row_index().unique("id", keep="last")
        return (
            hash_cells(ids)
            .replace_strict(known["id"], known["index"], default=-1, return_dtype=pl.Int64)
            .to_numpy()
        )


@dataclass(frozen=True, eq=False)
class PredictionTable:
    """A table with a `p_<class>` column for each class, a `label` column, or both.

    Attributes:
        item_columns: The columns whose cells, joined by `|`, are the ids.
        map: Rules of `--map` to apply to the labels.
        allows_unknown: Whether a label outside the scale is read as -1, with shares of 0.
    """

    table: Table
    item_columns: tuple[str, ...] = ()
    map: Mapping[str, str] | None = None
    allows_unknown: bool = False

    @classmethod
    def load(cls, source: Any, item_columns: Sequence[str] = ()) -> PredictionTable:
        """Load a path or table. `item_columns` identify the items if it has them and no `id`."""
        table = loaders.load_table(source)
        if _is_headerless(table) and loaders.can_reopen(source):
            table = loaders.load_table(source, ReadOptions(no_header=True))
        return cls(table, find_id_columns(table, item_columns))

    @property
    def name(self) -> str:
        return self.table.name if self.table.spec.path else "The predictions"

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(column[2:] for column in find_share_columns(self.table).values())

    @property
    def in_training_set(self) -> Bools:
        """Whether `predict` marked each row as a training item. False if the column is absent."""
        if "in_training_set" not in self.table.columns:
            return np.zeros(len(self.table.frame), bool)
        cells = self.table["in_training_set"].cast(pl.String).fill_null("")
        return cells.str.strip_chars().str.to_lowercase().is_in(["true", "1", "1.0"]).to_numpy()

    def check_row_order(self, items: Items) -> None:
        """Stop if a table without ids has the ids or texts of `items` in another order."""
        table = self.table
        if len(table) != len(items):
            return
        judged_texts = items.texts.get_columns()[-1:]
        for expected in map(hash_cells, (items.ids, *judged_texts)):
            if expected.n_unique() <= max(2, len(items) / 2):
                continue
            for column in table.columns:
                actual = table.hash_rows(column)
                is_permutation = actual.sort().equals(expected.sort())
                if is_permutation and not actual.equals(expected):
                    raise table.build_error(
                        f"has no column 'id', and {column!r} has the items in another order than "
                        "the votes.",
                        "Put the items' ids in a column named 'id'.",
                    )

    def convert_to_scale(self, scale: Scale) -> Predictions:
        """Validate every row, and order the shares as `scale` orders its classes."""
        table, item_columns = self.table, self.item_columns
        if table.spec.format in ("delimited", "excel") and table.spec.header_row is None:
            table = _rename_positional_columns(table, scale)
            item_columns = find_id_columns(table, ())
        label_column = next(iter(names.find_columns(table.columns, LABEL_NAMES)), None)
        labels = (
            _parse_labels(table, label_column, scale, self.map or {}, self.allows_unknown)
            if label_column
            else None
        )
        shares, ids = _parse_shares(table, scale), None
        if item_columns:
            ids = format_ids(add_record_numbers(table).frame, ItemKey(item_columns, item_columns))
        if shares is not None:
            return Predictions(ids, shares, labels)
        if labels is None:
            raise table.build_error(
                f"has no predictions. {table.describe_columns()}",
                f"It needs {format_names(f'p_{name}' for name in scale.classes)}, or 'label'.",
            )
        one_hot = labels[..., None] == np.arange(scale.block_shape[1])
        return Predictions(ids, scale.to_flat(one_hot.astype(float)), labels, has_shares=False)


def find_id_columns(table: Table, item_columns: Sequence[str]) -> tuple[str, ...]:
    stated = tuple(filter(None, map(table.find_column, item_columns)))
    if stated and len(stated) == len(item_columns) and not table.has_columns("id"):
        return stated
    return tuple(names.find_columns(table.columns, ("id", *names.ITEM))[:1])


def find_share_columns(table: Table) -> dict[str, str]:
    return {normalize_class_name(c[2:]): c for c in table.columns if re.match("[pP][_ ]", c)}


def _is_headerless(table: Table) -> bool:
    if table.spec.format == "lines":
        return table["text"][0] not in LABEL_NAMES
    is_named = find_share_columns(table) or names.find_columns(table.columns, LABEL_NAMES)
    has_names = is_named or (
        table.spec.header_row and names.count_conventional_names(table.columns)
    )
    return table.spec.format in ("delimited", "excel") and not has_names


def _rename_positional_columns(table: Table, scale: Scale) -> Table:
    """Name the columns of a submission: any id, any label, and then any shares in class order."""
    classes, columns = scale.classes, table.columns
    keys = set(map(normalize_class_name, classes))
    if keys == {"0", "1"}:
        classes = ("0", "1")  # LeWiDi's order, whatever the scale's.
    last_columns = map(table.get_profile, columns[-len(classes) :])
    has_shares = len(columns) >= len(classes) and all(p.is_numeric for p in last_columns)
    if len(columns) == 2:
        # Two whole numbers are an id and a label, unless they add up to 1.
        totals = table.frame.select(pl.sum_horizontal(map(parse_numbers, columns))).to_series()
        has_shares &= ((totals - 1).abs() < 0.1).all() or scale.kind == "multilabel"
    shares = [f"p_{name}" for name in classes] if has_shares else []
    leading = columns[: len(columns) - len(shares)]
    if len(leading) > 2:
        raise table.build_error(
            f"has no header and {len(columns)} columns.",
            f"Give a label and then the shares of {format_names(classes)}, or add a header.",
        )
    header, frame = ["id", "label"][2 - len(leading) :], table.frame
    if leading and shares and not (values := table.get_profile(leading[-1]).classes) <= keys:
        indices = {str(index): name for index, name in enumerate(classes)}
        if values <= set(indices):  # The label is the class's position.
            frame = frame.with_columns(pl.col(leading[-1]).replace(indices))
        elif len(leading) == 1 and table[leading[0]].is_unique().all():
            header = ["id"]
    return table.replace_frame(frame.rename(dict(zip(columns, header + shares, strict=True))))


def _parse_shares(table: Table, scale: Scale) -> Floats | None:
    if not (columns := find_share_columns(table)):
        return None
    keys = [normalize_class_name(name) for name in scale.classes]
    absent = [name for name, key in zip(scale.classes, keys, strict=True) if key not in columns]
    if absent and not (scale.is_binary and len(absent) == len(columns) == 1):
        raise table.build_error(
            f"has no column {format_names(f'p_{name}' for name in absent)}.",
            f"The votes' classes are {format_names(scale.classes)}, and it has "
            f"{format_names(columns.values())}.",
        )
    values = {key: _parse_probabilities(table, c) for key, c in columns.items() if key in keys}
    complement = 1 - next(iter(values.values()))
    shares = np.column_stack([values.get(key, complement) for key in keys])
    totals = shares.sum(axis=1)
    is_invalid = np.abs(totals - 1) > _ROUNDING_ERROR * len(keys) + 1e-9
    for row in np.flatnonzero(is_invalid)[:1] if scale.kind != "multilabel" else ():
        extra = format_names(column[2:] for key, column in columns.items() if key not in keys)
        raise table.build_error(
            f"has probabilities that add up to {totals[row]:.3g} "
            f"on row {table[ROW_NUMBER][int(row)]}.",
            f"Nobody voted for {extra}. Declare it with --classes." if extra else "Make that 1.",
        )
    return shares


def _parse_probabilities(table: Table, column: str) -> Floats:
    values = table.frame.select(parse_numbers(column)).to_series()
    for row in (~values.is_between(0, 1 + 1e-6)).fill_null(True).arg_true().head(1):
        raise table.build_error(
            f"has {table[column][row] or ''!r} in {column!r} on row {table[ROW_NUMBER][row]}.",
            "Each prediction must be a probability from 0 to 1.",
        )
    return values.to_numpy()


def _parse_labels(
    table: Table, column: str, scale: Scale, rules: Mapping[str, str], allows_unknown: bool
) -> Ints:
    class_to_index = {normalize_class_name(name): i for i, name in enumerate(scale.classes)}
    is_multilabel = scale.kind == "multilabel"
    cells = (
        parse_label_lists(table[column], True, scale.classes)
        if is_multilabel
        else table[column].fill_null("")
    )
    chosen = cells.alias("label").to_frame().with_row_index()
    chosen = chosen.explode("label").drop_nulls() if is_multilabel else chosen
    mapping = build_label_mapping(chosen["label"], rules, scale.classes, table.name).frame
    indices = {
        raw: class_to_index.get(normalize_class_name(name or ""))
        for raw, name in mapping.select("raw_label", "class_name").iter_rows()
    }
    outcomes = chosen["label"].replace_strict(indices, default=None, return_dtype=pl.Int64)
    if allows_unknown and not is_multilabel:
        outcomes = outcomes.fill_null(-1)
    for row, name in chosen.filter(outcomes.is_null()).head(1).rows():
        raise table.build_error(
            f"has {name!r} in {column!r} on row {table[ROW_NUMBER][row]}.",
            f"The votes' classes are {format_names(scale.classes)}. Declare others with --classes.",
        )
    if not is_multilabel:
        return outcomes.to_numpy()[:, None]
    indicators = np.zeros((len(table), len(class_to_index)), dtype=np.int64)
    indicators[chosen["index"].to_numpy(), outcomes.to_numpy()] = 1
    return indicators
