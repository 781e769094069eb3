"""The JSON files of the Learning With Disagreements shared tasks, 2023 and 2025."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dissensus.corpus import NO_LABEL, Scale, Targets, normalize_class_name
from dissensus.formats.annotator_table import read_annotators
from dissensus.formats.cells import decode_cell, encode_cell
from dissensus.formats.options import ReadOptions
from dissensus.formats.table import (
    DROP_REASON,
    NOT_A_VOTE,
    ROW_NUMBER,
    Record,
    SourceSchema,
    Table,
    build_frame,
)

NAME = "LeWiDi"
SUPPORTS_BATCHES = False

_BINARY = Scale("nominal", ("0", "1"))
_SEVERITY = Scale("ordinal", ("-3", "-2", "-1", "0", "1"))
_CONVABUSE_TURNS = ("prev_agent", "prev_user", "agent", "user")
_SIDE_VOTE_KEYS = ("other annotations", "other_annotations")
_ITEM_ATTRIBUTES = ("domain", "bot", "source", "level", "language_variety")
_MAX_PANEL_SIZE = 1000


def matches_table(table: Table) -> bool:
    return table.has_columns("id", "text") and (
        table.has_columns("annotation task")
        or table.has_columns("annotations", "annotators", "soft_label")
    )


def flatten_table(table: Table, options: ReadOptions) -> Table:
    records = list(table.iter_records("other_info", "soft_label", "annotations"))
    for record in records:
        texts = decode_cell(record["text"])
        record["text"] = texts if isinstance(texts, dict) and texts else {"text": record["text"]}
        for key in ("other_info", "soft_label"):
            record[key] = record[key] if isinstance(record[key], dict) else {}
    fields = tuple(dict.fromkeys(name for record in records for name in record["text"]))
    scale = _infer_scale(records)
    side_scales = {name: _BINARY for record in records for name in _get_side_votes(record)}
    if is_convabuse := set(fields) == set(_CONVABUSE_TURNS):
        fields, side_scales = _CONVABUSE_TURNS, side_scales | {"severity": _SEVERITY}
    rows = [row for record in records for row in _iter_vote_rows(table, record, is_convabuse)]
    schema = SourceSchema(
        item=("id",),
        annotator="annotator",
        texts=fields,
        answers=("label", *side_scales),
        default_answer="label",
        scales=side_scales | ({"label": scale} if scale else {}),
        is_sparse=True,
        keep_duplicate_votes=True,
        side_questions=tuple(side_scales),
        published=_build_published_targets(records, scale) if scale else None,
        annotator_attributes=_find_annotator_attributes(table.spec.path, records),
    )
    return table.replace_frame(build_frame(rows), schema).add_null_columns(schema.answers or ())


def _get_side_votes(record: Record) -> Record:
    return next(filter(None, map(record["other_info"].get, _SIDE_VOTE_KEYS)), {})


def _split_list(cell: Any) -> list[Any]:
    if isinstance(value := decode_cell(cell) if isinstance(cell, str) else cell, list):
        return value
    return [part.strip() for part in str(cell).split(",")] if cell else []


def _iter_vote_rows(table: Table, record: Record, is_convabuse: bool) -> Iterator[Record]:
    votes, info = record["annotations"], record["other_info"]
    panel: list[Any]
    if isinstance(votes, dict):
        panel = list(votes)
        votes = [_split_list(v) if isinstance(v, str) and "," in v else v for v in votes.values()]
    else:
        panel, votes = _split_list(record.get("annotators")), _split_list(votes)
        if not (votes or "text" in record["text"]):
            panel = list(dict.fromkeys(panel))  # 2025 files list an annotator once per label.
        size = str(record.get("number of annotations"))
        if not panel:  # A panel of known size, but without names.
            panel = [None] * (
                len(votes) or min(int(size) if size.isdecimal() else 0, _MAX_PANEL_SIZE)
            )
    answers = {name: _split_list(cell) for name, cell in _get_side_votes(record).items()}
    if is_convabuse:  # A severity below 0 is abuse.
        answers["severity"], votes = votes, [vote and int(str(vote)[0] == "-") for vote in votes]
    answers["label"] = votes
    for name, values in answers.items():
        if values and len(values) != len(panel):
            raise table.build_error(
                f"has {len(values)} votes in {name!r} but {len(panel)} annotators on item "
                f"{record['id']!r}."
            )
    shared = {ROW_NUMBER: record[ROW_NUMBER], "id": record["id"], **record["text"]}
    shared |= {name: info[name] for name in _ITEM_ATTRIBUTES if name in info}
    shared |= {name: record[name] for name in ("lang", "split") if name in record}
    if not panel:
        yield shared | {"annotator": None, DROP_REASON: NOT_A_VOTE}
    for index, annotator in enumerate(panel):
        labels = {name: encode_cell(v[index]) or "" for name, v in answers.items() if v}
        yield shared | {"annotator": annotator} | labels


def _infer_scale(records: list[Record]) -> Scale | None:
    shares = {
        normalize_class_name(name): share
        for record in records
        for name, share in record["soft_label"].items()
    }
    if not shares:
        return None
    if any(isinstance(share, dict) for share in shares.values()):
        return Scale("multilabel", tuple(sorted(shares)))
    if not Scale("nominal", tuple(shares)).is_numeric:
        return Scale("nominal", tuple(sorted(shares)))
    return Scale("ordinal" if len(shares) > 2 else "nominal", tuple(sorted(shares, key=float)))


def _build_published_targets(records: list[Record], scale: Scale) -> Targets | None:
    def order_shares(shares: Record, outcomes: Scale) -> list[float]:
        by_class = {normalize_class_name(name): share for name, share in shares.items()}
        return [float(by_class.get(name, 0)) for name in outcomes.classes]

    def build_blocks(soft_label: Record) -> list[list[float]]:
        if scale.kind == "multilabel":
            return [order_shares(soft_label[name], _BINARY) for name in scale.classes]
        return [order_shares(soft_label, scale)]

    if not all(record["soft_label"] for record in records):
        return None
    shares = np.array([build_blocks(record["soft_label"]) for record in records])
    labels = np.full(shares.shape[:2], NO_LABEL)
    for row, record in enumerate(records):
        hard_label = normalize_class_name(record.get("hard_label") or "")
        if hard_label in scale.classes and scale.kind != "multilabel":
            labels[row] = scale.classes.index(hard_label)
    return Targets(shares, labels)


def _find_annotator_attributes(path: str | None, records: list[Record]) -> pl.DataFrame | None:
    """Read the 2025 metadata file beside `path`, or else the groups that 2023 records hold."""
    dataset = Path(path or "").stem.partition("_")[0]
    if path and (file := Path(path).with_name(f"{dataset}_annotators_meta.json")).is_file():
        # One dataset's file numbers the annotators that its votes call Ann0, Ann1 and so on.
        return read_annotators(file).with_columns(
            pl.col("annotator").str.replace(r"^(\d+)$", "Ann${1}"),
            pl.exclude("annotator").replace(["DATA_EXPIRED", "CONSENT_REVOKED", "nan"], None),
        )
    groups: dict[str, str | None] = {}
    for record in records:
        info, panel = record["other_info"], _split_list(record.get("annotators"))
        codes = zip(panel, _split_list(info.get("annotators group")), strict=False)
        groups |= {annotator: encode_cell(info.get(code, code)) for annotator, code in codes}
        groups |= {name: encode_cell(info[name]) for name in panel if name in info}
    return pl.DataFrame({"annotator": [*groups], "group": [*groups.values()]}) if groups else None
