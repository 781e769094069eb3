"""Metadata in an exported graph that maps each PyTorch weight's name to its ONNX initializer.

With it, the exported module can be rebuilt from a saved model alone, to run on a GPU. The keys
here, and the modules' attribute paths that name the weights, are part of the model format.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.numpy_helper import to_array
from torch import nn

_METADATA_KEY = "dissensus"
_SIGNATURE_SIZE = 512
_MAX_FOLDED_SIZE = 8192  # The exporter folds no larger constant.


def _iterate_weights(network: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    yield from network.named_parameters()
    yield from network.named_buffers()


def _compute_signature(values: NDArray[Any]) -> tuple[tuple[int, ...], bytes]:
    indices = np.linspace(0, values.size - 1, min(values.size, _SIGNATURE_SIZE)).astype(int)
    return values.shape, values.flat[indices].tobytes()


def attach_weight_map(
    model: onnx.ModelProto, network: nn.Module, architecture_config: dict[str, Any]
) -> None:
    """Add the map to `model`, the unquantized export of `network`.

    The exporter renames the weights that it transposes, so they are matched by their values. It
    also folds expressions such as Gemma's `1 + weight`, so small unmatched parameters are stored.
    """
    initializers = {_compute_signature(to_array(t)): t.name for t in model.graph.initializer}
    initializer_names = {}
    for name, weight in _iterate_weights(network):
        values = weight.detach().numpy()
        signature, transposed = _compute_signature(values), _compute_signature(values.T)
        if match := initializers.get(signature) or initializers.get(transposed):
            initializer_names[name] = match
    folded_values = {
        name: parameter.tolist()
        for name, parameter in network.named_parameters()
        if name not in initializer_names and parameter.numel() <= _MAX_FOLDED_SIZE
    }
    metadata = {
        "design": architecture_config,
        "tensors": initializer_names,
        "values": folded_values,
    }
    model.metadata_props.add(key=_METADATA_KEY, value=json.dumps(metadata))


class OnnxWeightMap:
    """The map in a serialized graph, with the `architecture_config` that was stored beside it."""

    def __init__(self, graph: bytes) -> None:
        model = onnx.load_from_string(graph)
        metadata = json.loads({p.key: p.value for p in model.metadata_props}[_METADATA_KEY])
        self.architecture_config: dict[str, Any] = metadata["design"]
        self._initializer_names: dict[str, str] = metadata["tensors"]
        self._folded_values: dict[str, Any] = metadata.get("values", {})  # Older graphs have none.
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}

    @torch.no_grad()
    def load_weights(self, network: nn.Module) -> None:
        """Copy every weight that the graph uses into `network`, dequantizing those in int8."""
        for name, weight in _iterate_weights(network):
            if name in self._folded_values:
                weight.copy_(torch.tensor(self._folded_values[name]))
            if (initializer := self._initializer_names.get(name)) is None:
                continue
            if f"{initializer}_Transposed_quantized" in self._initializers:
                initializer += "_Transposed"  # The quantizer turned a Gemm into a MatMul.
            if quantized := self._initializers.get(f"{initializer}_quantized"):
                values = to_array(quantized) * to_array(self._initializers[f"{initializer}_scale"])
                is_linear = isinstance(network.get_submodule(name.rpartition(".")[0]), nn.Linear)
                values = values.T if is_linear else values
            else:
                values = to_array(self._initializers[initializer])
            weight.copy_(torch.tensor(values))
