"""The methods to compare, as options of `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dissensus.core.errors import InputError
from dissensus.corpus import Corpus
from dissensus.models.binary import require_binary
from dissensus.models.config import get_method_options, parse_config

type Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Candidate:
    """A method's display `name`, and its arguments to `fit`."""

    name: str
    method: str
    options: Mapping[str, Any]


def list_distinct_names(names: Names) -> list[str]:
    return list(dict.fromkeys(map(str, [names] if isinstance(names, str) else names or ())))


def list_candidates(
    corpus: Corpus,
    target: Names,
    preset: Names,
    method: Names,
    options: Mapping[str, Any],
    inputs: Mapping[str, Any],
) -> list[Candidate]:
    """List the panel method with each preset and target, and then each other method.

    Args:
        corpus: The votes, which decide whether Dawid-Skene is among the default targets.
        target: By default `soft`, or every target if there would be nothing to compare it with.
        preset: By default `fast`.
        method: Further methods.
        options: Options of `fit`. Each goes to the methods that take it.
        inputs: `judges` and `feature`, if given. Each panel variant runs without and with them.
    """
    targets, presets = list_distinct_names(target), list_distinct_names(preset) or ["fast"]
    methods = [name for name in list_distinct_names(method) if name != "panel"]
    if not (targets or methods or presets[1:] or inputs):
        targets = ["soft", "majority", *["dawid-skene"] * bool(corpus.annotator_count)]
    if "dawid-skene" in targets and not corpus.annotator_count:
        raise InputError("--target dawid-skene requires annotator ids.\nGive --annotator COLUMN.")
    panels = [(name, label) for name in presets for label in targets or ["soft"]]
    variants = [(f"{p}/{t}", "panel", {"preset": p, "target": t}) for p, t in panels]
    candidates = []
    for name, method_name, own in [*variants, *((name, name, {}) for name in methods)]:
        names = get_method_options(method_name)
        selected = {k: v for k, v in options.items() if k in names and v is not None} | own
        parse_config(method_name, selected)  # Fails before any model is fitted.
        if method_name != "panel":
            require_binary(method_name, corpus.scale)
        candidates.append(Candidate(name, method_name, selected))
        if inputs and method_name == "panel":
            candidates.append(Candidate(f"{name}+inputs", method_name, {**selected, **inputs}))
    return candidates
