"""The migration of earlier formats to the current one. No other module knows their keys."""

from contextlib import suppress

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.corpus import normalize_class_name
from dissensus.corpus.annotator_groups import (
    AnnotatorGroups,
    compute_pseudonym,
    parse_number,
    round_bin_edges,
)
from dissensus.models.annotator_encoder import AnnotatorEncoder
from dissensus.models.serialization import StateDict

_MEMBER_TAGS = {"verdict": "pair_logits", "reasons": "pair_states"}


def _migrate_member(member: StateDict) -> StateDict:
    view = member["view"]
    tag = _MEMBER_TAGS.get(view["kind"], view["kind"])
    state = {"tag": tag, "selector": view["part"], "head": member["head"]}
    if tag == "ngrams":
        return state | {"buckets": member["tfidf"]["buckets"], "idf": member["tfidf"]["rarities"]}
    return state | {"encoder": view["encoder"], "logit_count": view["verdicts"]}


def _migrate_fine_tuned(tuned: StateDict) -> StateDict:
    return {
        "encoders": [view["encoder"] for view in tuned["views"]],
        "selector": tuned["views"][0]["part"],
        "weights": tuned["weights"],
        "center": tuned["centre"],
    }


def _get_level(attribute: str, value: str, tertiles: StateDict) -> tuple[str, str]:
    """Return the key of an attribute value's feature in format 1."""
    if attribute in tertiles:
        with suppress(ValueError):
            return attribute, f"third {np.searchsorted(tertiles[attribute], float(value))}"
    return attribute, normalize_class_name(value)


def _build_annotator_encoder(rows: StateDict, tertiles: StateDict) -> AnnotatorEncoder:
    bin_edges = {}
    for attribute, edges in tertiles.items():
        numbers = (parse_number(row.get(attribute, "")) for row in rows.values())
        bin_edges[attribute] = round_bin_edges(edges, (n for n in numbers if n is not None))
    return AnnotatorEncoder.from_groups(AnnotatorGroups.from_bin_edges(rows, bin_edges))


def _migrate_annotators(annotators: StateDict) -> StateDict:
    """Pseudonymize the ids and drop identifying values, keeping each annotator's total effect.

    A group keeps its coefficients. Those of a dropped value are added to its holders' own.
    """
    rows, tertiles = annotators["roster"]["people"], annotators["roster"]["cuts"]
    levels = {
        name: {key: _get_level(key, value, tertiles) for key, value in row.items()}
        for name, row in rows.items()
    }
    old_keys = [*rows, *sorted({level for row in levels.values() for level in row.values()})]
    old_indices = {key: index for index, key in enumerate(old_keys)}
    encoder = _build_annotator_encoder(rows, tertiles)

    def convert_coefficients(old: Floats) -> Floats:
        new, indices = (
            np.zeros((len(encoder.feature_indices), *old.shape[1:])),
            encoder.feature_indices,
        )
        assigned: set[tuple[str, str]] = set()
        for name, row in levels.items():
            pseudonym = compute_pseudonym(name, encoder.salt)
            groups = encoder.groups.memberships[pseudonym].items()
            for group in set(groups) - assigned:
                new[indices[group]] = old[old_indices[row[group[0]]]]
                assigned.add(group)
            total = old[[old_indices[key] for key in (name, *row.values())]].sum(axis=0)
            new[indices[pseudonym]] = total - new[[indices[group] for group in groups]].sum(axis=0)
        return new

    effects = annotators["effects"]
    return {
        "encoder": encoder.to_state(),
        "biases": convert_coefficients(effects["biases"]),
        "slopes": convert_coefficients(effects["slopes"]),
        "center": effects["centre"],
    }


def _migrate_panel(settings: StateDict) -> StateDict:
    population, annotators = settings["population"], settings["annotators"]
    return {
        "ensemble": {
            "members": [_migrate_member(member) for member in population["members"]],
            "stack": population["stack"],
            "basis": population["basis"],
            "fine_tuned": population["tuned"] and _migrate_fine_tuned(population["tuned"]),
        },
        "disagreement_head": _migrate_member(settings["splitter"]),
        "dispersion": settings["spread"],
        "segmenter": None,
        "annotators": annotators and _migrate_annotators(annotators),
    }


def _migrate_mind(settings: StateDict) -> StateDict:
    classifier = dict(settings["classifier"])
    classifier["input_offset"] = classifier.pop("centre")
    classifier["input_scale"] = classifier.pop("spread")
    return settings | {"classifier": classifier}


def migrate_format_1(document: StateDict) -> StateDict:
    """Convert the contents of a format 1 `model.json`, with its arrays restored, to format 2."""
    document = dict(document)
    parameters = document.pop("settings")
    if document["method"] == "panel":
        parameters = _migrate_panel(parameters)
    elif document["method"].startswith("mind-"):
        parameters = _migrate_mind(parameters)
    # Format 1 does not record whether several vote columns are named after annotators.
    reading = document["reading"]
    reading = reading | {"has_annotator_ids": len(reading.get("label", ())) > 1}
    return document | {"parameters": parameters, "reading": reading}


def _migrate_format_2(document: StateDict) -> StateDict:
    """Add format 3's annotator keys, with the values that leave the predictions unchanged."""
    parameters = document["parameters"]
    if document["method"] != "panel" or not (annotators := parameters["annotators"]):
        return document
    added = {"mean_shares": None, "context_hashes": np.empty(0, np.uint64), "panel_weight": 1.0}
    return document | {"parameters": parameters | {"annotators": annotators | added}}


def migrate_document(document: StateDict, format_version: int) -> StateDict:
    """Convert the contents of a `model.json` from `format_version` to the current format."""
    for migrate in (migrate_format_1, _migrate_format_2)[format_version - 1 :]:
        document = migrate(document)
    return document
