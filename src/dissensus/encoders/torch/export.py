"""Export of a PyTorch network to an `OnnxEncoder`."""

import gc
import io
import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from dissensus.core.errors import EncoderError
from dissensus.encoders.export_cache import MAX_GRAPH_BYTES
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.settings import MAX_TEXT_TOKENS, SETTINGS_KEY, GraphSettings
from dissensus.encoders.tokens import TextInput, TextTokenizer
from dissensus.encoders.torch.backbone import load_backbone, summarize_error
from dissensus.encoders.torch.int8 import prepare_for_int8
from dissensus.encoders.torch.networks import (
    CausalPooledLayers,
    Network,
    PairClassifier,
    PooledLayers,
    describe_architecture,
)
from dissensus.encoders.torch.validation import (
    PROBE_SENTENCE,
    PROBE_TEXTS,
    Precision,
    matches_expected_features,
)
from dissensus.encoders.torch.weight_map import attach_weight_map

# It has the maximum length, because some architectures take another branch for short inputs.
_EXAMPLE_INPUT = (PROBE_SENTENCE * 50, "And a reply to it.")


@contextmanager
def _suppress_library_output() -> Iterator[None]:
    """Hide the exporter's and the quantizer's output, which can be a dump of the whole graph."""
    disabled_level, handlers = logging.root.manager.disable, logging.root.handlers[:]
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(disabled_level)
        logging.root.handlers[:] = handlers


def _build_inputs(tokenizer: TextTokenizer, text: TextInput) -> tuple[Tensor, Tensor]:
    (tokens,) = tokenizer.tokenize_texts([text])
    return torch.from_numpy(tokens.ids[None]), torch.from_numpy(tokens.segments[None])


def _require_serializable_size(network: nn.Module) -> None:
    size = sum(tensor.nbytes for tensor in chain(network.parameters(), network.buffers()))
    if size > MAX_GRAPH_BYTES:
        raise ValueError(f"its weights take {size / 2**30:.1f} GiB, and the limit is 2 GiB")


def _write_graph(
    network: nn.Module,
    example_inputs: tuple[Tensor, Tensor],
    path: Path,
    architecture_config: dict[str, Any] | None,
    settings: GraphSettings,
) -> None:
    token_axis = {1: torch.export.Dim.AUTO}
    program: Any = torch.onnx.export(
        network,
        example_inputs,
        input_names=["ids", "segments"],
        output_names=["features"],
        dynamic_shapes=(token_axis, token_axis),
        verbose=False,
    )
    ClearMetadataAndDocStringPass()(program.model)  # Stack traces there hold this machine's paths.
    model: onnx.ModelProto = program.model_proto
    del program
    gc.collect()  # The program's transposed weights are in reference cycles.
    del model.graph.value_info[:]  # The quantizer infers shapes again, after changing some.
    shape = network(*example_inputs).shape
    features = onnx.helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, shape)
    model.graph.output[0].CopyFrom(features)
    model.metadata_props.add(key=SETTINGS_KEY, value=json.dumps(settings))
    if architecture_config is not None:
        attach_weight_map(model, network, architecture_config)
    network.to("meta")  # Serialization and quantization each make copies of the weights.
    onnx.save(model, path)


def _quantize_graph(path: Path) -> None:
    gc.collect()
    quantize_dynamic(
        path,
        path,
        op_types_to_quantize=["MatMul"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # Seven bits, for the reason in `bert_graph`.
    )


def export_to_onnx(
    network: nn.Module,
    tokenizer: TextTokenizer,
    precision: Precision,
    architecture_config: dict[str, Any] | None = None,
    settings: GraphSettings | None = None,
) -> OnnxEncoder:
    """Export a network, and check the result on `PROBE_TEXTS`. Frees the network's weights.

    Args:
        network: Maps `(ids, segments)` to a row of features.
        tokenizer: Is saved with the graph.
        precision: The type of the graph's weights.
        architecture_config: If given, it and a weight map are stored, for the GPU runtime.
        settings: Are stored for the runtime.
    """
    network, settings = network.cpu().eval(), settings or {}
    prompt, texts = settings.get("prompt", ""), PROBE_TEXTS
    if "window_length" in settings:  # The network alone would truncate a text of several windows.
        texts = [text for text in texts if not tokenizer.tokenize_texts([text])[0].truncated]
    try:
        with (
            tempfile.TemporaryDirectory() as directory,
            _suppress_library_output(),
            torch.no_grad(),
        ):
            inputs = (_build_inputs(tokenizer, prompt + text) for text in texts)
            expected = np.vstack([network(*text_inputs) for text_inputs in inputs])
            if precision == "int8":
                prepare_for_int8(network)
            _require_serializable_size(network)
            path, example_inputs = (
                Path(directory, "model.onnx"),
                _build_inputs(tokenizer, _EXAMPLE_INPUT),
            )
            _write_graph(network, example_inputs, path, architecture_config, settings)
            if precision == "int8":
                _quantize_graph(path)
            encoder = OnnxEncoder(path.read_bytes(), tokenizer.tokenizer_json)
        actual = encoder.encode([*texts, ""]).features[:-1]  # An empty text must not fail.
        if not matches_expected_features(actual, expected, precision):
            raise ValueError("the export gives other features than the network")
    except Exception as error:  # Each architecture fails with its own exception types.
        reason = summarize_error(error.__cause__ or error)  # The exporter wraps the actual error.
        raise EncoderError(
            f"The encoder could not be exported to ONNX: {reason}\n"
            "Choose another with --encoder. BERT, RoBERTa and MPNet models are known to work."
        ) from error
    return encoder


def export_network(network: Network, settings: GraphSettings | None = None) -> OnnxEncoder:
    """Export one of the default method's networks in int8, with what the GPU runtime needs."""
    architecture_config = describe_architecture(network)
    return export_to_onnx(
        network, network.backbone.tokenizer, "int8", architecture_config, settings
    )


def export_pretrained(name: str, max_tokens: int, classifier: bool) -> OnnxEncoder:
    """Export a frozen encoder. `loading.load_encoder` documents the arguments."""
    backbone = load_backbone(name, max_tokens, classifier=classifier)
    if classifier:
        return export_network(PairClassifier(backbone))
    settings: GraphSettings = {
        "window_length": backbone.tokenizer.max_tokens,
        "max_text_tokens": MAX_TEXT_TOKENS,
        "pooled_count": 4 if backbone.is_causal else 3,
    }
    network_class = CausalPooledLayers if backbone.is_causal else PooledLayers
    return export_network(network_class(backbone), settings)
