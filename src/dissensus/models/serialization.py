"""Splitting a nested state into JSON values and named arrays, and joining them again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

# JSON values and NumPy arrays in nested dicts and lists. Each class names its keys explicitly in
# `to_state` and `from_state`, so renaming a field does not change the stored format.
type StateDict = dict[str, Any]
type NamedArrays = dict[str, NDArray[Any]]


def extract_arrays(state: StateDict) -> tuple[StateDict, NamedArrays]:
    """Replace each array in `state` by a reference, and return the arrays by their paths.

    Example:
        >>> extract_arrays({"heads": [{"bias": np.zeros(1)}]})
        ({'heads': [{'bias': {'array': 'heads.0.bias'}}]}, {'heads.0.bias': array([0.])})
    """
    arrays: NamedArrays = {}

    def convert_node(node: Any, path: str) -> Any:
        if isinstance(node, np.ndarray):
            arrays[path] = node
            return {"array": path}
        if isinstance(node, dict):
            return {key: convert_node(value, f"{path}.{key}") for key, value in node.items()}
        if isinstance(node, list):
            return [convert_node(value, f"{path}.{index}") for index, value in enumerate(node)]
        return node

    return {key: convert_node(value, key) for key, value in state.items()}, arrays


def restore_arrays(node: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """Replace each reference in the JSON value `node` by its array: the inverse of extraction."""
    match node:
        case {"array": str(path)} if len(node) == 1 and path in arrays:
            return arrays[path]
        case dict():
            return {key: restore_arrays(value, arrays) for key, value in node.items()}
        case list():
            return [restore_arrays(value, arrays) for value in node]
    return node
