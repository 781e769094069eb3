"""The `judges` and `features` of a request."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from dissensus.core.errors import InputError
from dissensus.corpus import Items
from dissensus.models import Model

type Value = str | bool | int | float | None
type JudgeValues = list[Value] | list[list[str] | None] | list[dict[str, float] | None]


def count_side_input_tokens(model: Model) -> int:
    """Return an upper bound on the JSON tokens that one text's side inputs take."""
    inputs = model.side_inputs
    return 4 * len(inputs.features) + (4 + 3 * len(model.classes_)) * len(inputs.judges)


def attach_request_inputs(
    model: Model,
    items: Items,
    judges: Mapping[str, JudgeValues],
    features: Mapping[str, Sequence[Value]],
) -> Items:
    """Validate a request's side inputs, which have a value or null for each of `items`."""
    inputs = model.side_inputs
    for key, given, known in (
        ("judges", judges, inputs.judges),
        ("features", features, inputs.features),
    ):
        if not set(given) <= set(known):
            raise InputError(f"The keys of {key} must be among the model's: {list(known)}.")
        if any(len(values) != len(items) for values in given.values()):
            raise InputError(f"Each list in {key} must have a value or null for each text.")
    records: list[dict[str, Any]] = [
        {"id": item_id, "judge": name, **_convert_answer(value)}
        for name, values in judges.items()
        for item_id, value in zip(items.ids, values, strict=True)
        if value is not None
    ]
    inputs = replace(inputs, predictions={})
    if records:
        inputs = inputs.read_judges(records, model.scale, model.reading)
    columns = {
        name: pl.Series(
            [None if value is None else str(value) for value in values], dtype=pl.String
        )
        for name, values in features.items()
    }
    attached = inputs.attach_to_items(replace(items, attributes=pl.DataFrame(columns)))
    return replace(attached, attributes=None)


def _convert_answer(value: Value | list[str] | dict[str, float]) -> dict[str, Any]:
    if isinstance(value, dict):
        return {f"p_{name}": share for name, share in value.items()}
    return {"label": json.dumps(value) if isinstance(value, list) else str(value)}
