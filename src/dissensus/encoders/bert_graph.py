"""An int8 ONNX graph of BERT (Devlin et al., 2019), built from its weights without PyTorch.

The graph has the inputs `ids` and `segments`, each `(1, tokens)`, and the outputs `features` and
`states.<layer>`. Its initializers keep the names of `quantize_weights`, so a saved graph can be
rebuilt with other outputs, or as a PyTorch module. Those names are part of the model format.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from dissensus.encoders.protocol import TokenProjection
from dissensus.encoders.quantization import quantize_rows
from dissensus.encoders.settings import (
    SETTINGS_KEY,
    GraphSettings,
    get_projection_layers,
    list_branch_blocks,
)

type Tensors = Mapping[str, NDArray[Any]]

# Seven-bit weights cannot saturate int16 sums on processors without VNNI, so a saved model
# predicts the same on every machine.
_MAX_LINEAR_LEVEL = 64
_MAX_EMBEDDING_LEVEL = 127
_CONTRIB_DOMAIN = "com.microsoft"
# Each layer's name in the graph, with the Transformers modules that are concatenated into it.
_BLOCK_SOURCES = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention_output": ["attention.output.dense"],
    "intermediate": ["intermediate.dense"],
    "output": ["output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "output_norm": ["output.LayerNorm"],
}


class Branch(NamedTuple):
    """Fine-tuned copies of the blocks above `input_layer`, in the form of `read_block_tensors`.

    It shares the lower blocks with the frozen network. Its features are the first token's output.
    """

    input_layer: int
    tensors: Tensors


def quantize_weights(
    read_weight: Callable[[str], NDArray[Any]], layer_count: int, positions: slice
) -> Tensors:
    """Convert a BERT's weights to the tensors of `build_graph`.

    Args:
        read_weight: Returns a float32 weight, given its name in Transformers' `BertModel`.
        layer_count: The number of transformer blocks.
        positions: The rows of the position table that tokens 0, 1, ... use.
    """
    table = read_weight("embeddings.word_embeddings.weight")
    values, scales = quantize_rows(table, _MAX_EMBEDDING_LEVEL)
    tensors = {
        "words.weight": values,
        "words.scale": scales[:, None],
        "positions.weight": read_weight("embeddings.position_embeddings.weight")[positions],
        "segments.weight": read_weight("embeddings.token_type_embeddings.weight"),
    }
    for part in ("weight", "bias"):
        tensors[f"embedding_norm.{part}"] = read_weight(f"embeddings.LayerNorm.{part}")
    for block in range(layer_count):
        tensors |= quantize_blocks(read_block_tensors(read_weight, block))
    return tensors


def read_block_tensors(read_weight: Callable[[str], NDArray[Any]], block: int) -> Tensors:
    """Return one block's tensors in float32, with each matrix as `(inputs, outputs)`."""
    return {
        f"blocks.{block}.{name}.{part}": np.concatenate(
            [read_weight(f"encoder.layer.{block}.{source}.{part}") for source in sources]
        ).T
        for name, sources in _BLOCK_SOURCES.items()
        for part in ("weight", "bias")
    }


def quantize_blocks(tensors: Tensors) -> Tensors:
    """Quantize each matrix of `read_block_tensors`, and add its scales."""
    quantized = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.ndim == 2:
            values, scales = quantize_rows(tensor.T, _MAX_LINEAR_LEVEL)
            quantized |= {name: values.T, name.removesuffix("weight") + "scale": scales}
    return quantized


def read_tensors(graph: bytes) -> Tensors:
    """Return the initializers of a serialized graph, by name."""
    initializers = onnx.load_from_string(graph).graph.initializer
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in initializers}


class _GraphBuilder:
    """Each method appends nodes, and returns the name of their output."""

    def __init__(self, tensors: Tensors, settings: GraphSettings) -> None:
        self.tensors, self.settings = tensors, settings
        self.nodes: list[onnx.NodeProto] = []

    def add_node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"value.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_linear(self, name: str, inputs: str, with_bias: bool = True) -> str:
        operands = [inputs, f"{name}.weight", f"{name}.scale"]
        operands += ["", f"{name}.bias"] if with_bias else []  # The weights have no zero point.
        return self.add_node("DynamicQuantizeMatMul", *operands, domain=_CONTRIB_DOMAIN)

    def add_row_scaled_linear(self, name: str, inputs: str) -> str:
        """Divide each token's inputs by their largest magnitude, and multiply its outputs by it.

        Feed-forward activations have outliers on a few tokens. With one quantization scale for
        the whole text, the other tokens would use only a few of the 256 levels.
        """
        magnitudes = self.add_node("ReduceMax", self.add_node("Abs", inputs), "last_axis")
        scales = self.add_node("Add", magnitudes, "min_scale")
        outputs = self.add_linear(name, self.add_node("Div", inputs, scales), with_bias=False)
        return self.add_node("Add", self.add_node("Mul", outputs, scales), f"{name}.bias")

    def add_residual_norm(self, name: str, inputs: str, residual: str, output: str = "") -> str:
        operands = self.add_node("Add", inputs, residual), f"{name}.weight", f"{name}.bias"
        epsilon = self.settings["epsilon"]
        return self.add_node("LayerNormalization", *operands, output=output, epsilon=epsilon)

    def add_embeddings(self) -> None:
        values = self.add_node("Gather", "words.weight", "ids")
        values = self.add_node("Cast", values, to=TensorProto.FLOAT)
        words = self.add_node("Mul", values, self.add_node("Gather", "words.scale", "ids"))
        segments = "segments.weight"  # RoBERTa has one row, which broadcasts.
        if len(self.tensors[segments]) > 1:
            segments = self.add_node("Gather", segments, "segments")
        token_count = self.add_node("Shape", "ids", start=1)
        positions = self.add_node("Slice", "positions.weight", "first_position", token_count)
        inputs = self.add_node("Add", words, segments)
        self.add_residual_norm("embedding_norm", inputs, positions, "states.0")

    def add_block(self, prefix: str, states: str, output: str = "") -> str:
        projected = self.add_linear(f"{prefix}.qkv", states)
        parts = [f"{prefix}.{part}" for part in ("query", "key", "value")]
        self.nodes.append(helper.make_node("Split", [projected], parts, axis=-1, num_outputs=3))
        attention = {"domain": _CONTRIB_DOMAIN, "num_heads": self.settings["head_count"]}
        context = self.add_node("MultiHeadAttention", *parts, **attention)  # type: ignore[arg-type]
        attended = self.add_linear(f"{prefix}.attention_output", context)
        states = self.add_residual_norm(f"{prefix}.attention_norm", attended, states)
        activations = self.add_node("Gelu", self.add_linear(f"{prefix}.intermediate", states))
        outputs = self.add_row_scaled_linear(f"{prefix}.output", activations)
        return self.add_residual_norm(f"{prefix}.output_norm", outputs, states, output)

    def add_features(self) -> None:
        features = [
            self.add_node("ReduceMean", f"states.{layer}", "token_axis", keepdims=0)
            for layer in self.settings["pooled_layers"]
        ]
        for layer, prefixes in list_branch_blocks(self.settings):
            states = f"states.{layer}"
            for prefix in prefixes:
                states = self.add_block(prefix, states)
            features.append(self.add_node("Gather", states, "first_token", axis=1))
        for name, layer in get_projection_layers(self.settings).items():
            projected = self.add_node("MatMul", f"states.{layer}", f"{name}.weight")
            maxima = self.add_node("ReduceMax", projected, "token_axis", keepdims=0)
            features.append(self.add_node("Add", maxima, f"{name}.bias"))
        self.add_node("Concat", *features, output="features", axis=1)


def build_graph(
    tensors: Tensors, settings: GraphSettings, projections: Sequence[TokenProjection] = ()
) -> bytes:
    """Build a graph with only the blocks that its features use.

    Args:
        tensors: The result of `quantize_weights` or `read_tensors`.
        settings: The architecture, the windows and `pooled_layers`.
        projections: Their features follow the means of `pooled_layers`.

    Returns:
        The serialized ONNX model, with the completed settings in its metadata.
    """
    settings, tensors = settings.copy(), dict(tensors)
    settings.pop("projection_layer", None)
    settings["maximum_count"] = sum(len(projection.bias) for projection in projections)
    settings["projection_layers"] = [int(projection.layer) for projection in projections]
    for name, projection in zip(get_projection_layers(settings), projections, strict=True):
        tensors[f"{name}.weight"] = projection.weights.astype(np.float32)
        tensors[f"{name}.bias"] = projection.bias.astype(np.float32)
    settings["layer_count"] = max(settings["pooled_layers"] + settings["projection_layers"])
    tensors |= {
        "first_position": np.array([0], np.int64),
        "first_token": np.array(0, np.int64),
        "token_axis": np.array([1], np.int64),
        "last_axis": np.array([-1], np.int64),
        "min_scale": np.array(1e-6, np.float32),
    }
    builder = _GraphBuilder(tensors, settings)
    builder.add_embeddings()
    for block in range(settings["layer_count"]):
        builder.add_block(f"blocks.{block}", f"states.{block}", f"states.{block + 1}")
    builder.add_features()
    return _serialize_graph(builder.nodes, tensors, settings)


def add_branches(graph: bytes, settings: GraphSettings, branches: Sequence[Branch]) -> bytes:
    """Rebuild a `graph` that has no projection, with the features of `branches` after its means."""
    tensors = dict(read_tensors(graph))
    for index, branch in enumerate(branches):
        tensors |= {f"branches.{index}.{k}": v for k, v in quantize_blocks(branch.tensors).items()}
    return build_graph(tensors, settings | {"branch_layers": [b.input_layer for b in branches]})


def _serialize_graph(
    nodes: list[onnx.NodeProto], tensors: Tensors, settings: GraphSettings
) -> bytes:
    declare, hidden_size = helper.make_tensor_value_info, settings["hidden_size"]
    vector_count = len(settings["pooled_layers"]) + len(list_branch_blocks(settings))
    width = vector_count * hidden_size + settings["maximum_count"]
    inputs = [declare(name, TensorProto.INT64, [1, "tokens"]) for name in ("ids", "segments")]
    outputs = [declare("features", TensorProto.FLOAT, [1, width])] + [
        declare(f"states.{layer}", TensorProto.FLOAT, [1, "tokens", hidden_size])
        for layer in range(settings["layer_count"] + 1)
    ]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
    graph = helper.make_graph(nodes, "bert", inputs, outputs)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    used_names = {name for node in nodes for name in node.input} & tensors.keys()
    model.graph.initializer.extend(
        numpy_helper.from_array(tensors[name], name) for name in sorted(used_names)
    )
    model.metadata_props.add(key=SETTINGS_KEY, value=json.dumps(settings, sort_keys=True))
    return bytes(model.SerializeToString())
