"""Validating a request against the model, and converting it to items and prediction options."""

import json
from typing import Any

from dissensus import formats
from dissensus.core.errors import InputError
from dissensus.corpus import Items
from dissensus.formats.text_fields import MIN_DIALOGUE_FIELDS
from dissensus.models import Model
from dissensus.serve.schemas import (
    MAX_EXPLAIN_CHARACTERS,
    MAX_EXPLAIN_TEXTS,
    PredictRequest,
    Text,
    list_required_fields,
)
from dissensus.serve.side_inputs import attach_request_inputs


def parse_request(request: PredictRequest, model: Model) -> tuple[Items, dict[str, Any]]:
    """Return the request's items, and its keyword arguments for `Model.predict_batches`."""
    required_fields = list_required_fields(model)
    rows = [_order_fields(text, model.fields, required_fields) for text in request.texts]
    if request.explain:
        _require_explain_limits(rows)
    options = request.model_dump(include={"panel_size", "metric", "explain"})
    options["panel"] = _resolve_panel(request, model)
    items = formats.build_items(rows, model.fields)
    return attach_request_inputs(model, items, request.judges, request.features), options


def _order_fields(text: Text, fields: tuple[str, ...], required_fields: list[str]) -> list[str]:
    """Return a string for each of `fields`. Only a dialogue's list may omit its first turns."""
    if isinstance(text, dict):
        values, is_valid = text, set(text) <= set(fields)
    else:
        strings = [text] if isinstance(text, str) else text
        values = dict(zip(reversed(fields), reversed(strings), strict=False))
        is_dialogue = len(fields) >= MIN_DIALOGUE_FIELDS
        is_valid = len(strings) == len(fields) or (is_dialogue and len(strings) < len(fields))
    if not (is_valid and all(name in values for name in required_fields)):
        example = json.dumps(dict.fromkeys(fields, "..."), ensure_ascii=False)
        raise InputError(
            f"Each of texts must have the model's fields, as {example} or as a list in that order."
        )
    return [values.get(name, "") for name in fields]


def _require_explain_limits(rows: list[list[str]]) -> None:
    character_count = sum(len(text) for row in rows for text in row)
    if len(rows) > MAX_EXPLAIN_TEXTS or character_count > MAX_EXPLAIN_CHARACTERS:
        raise InputError(
            f"explain takes at most {MAX_EXPLAIN_TEXTS} texts and {MAX_EXPLAIN_CHARACTERS:,} "
            f"characters in total, got {len(rows):,} and {character_count:,}."
        )


def _resolve_panel(request: PredictRequest, model: Model) -> list[str] | None:
    if request.group:
        if request.panel:
            raise InputError("Give either panel or group, not both.")
        return model.annotators(request.group)
    # The library only warns of unknown annotators, and an HTTP caller can't see a warning.
    if request.panel and (unknown := set(model.find_unknown_annotators(request.panel))):
        positions = [str(i) for i, name in enumerate(request.panel, 1) if name in unknown]
        raise InputError(
            f"{len(positions)} of the panel's names did not occur in training: "
            f"number {', '.join(positions)} in the list."
        )
    return request.panel
