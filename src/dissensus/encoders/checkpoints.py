"""Pretrained weights and tokenizers as NumPy arrays and JSON, read without PyTorch if possible."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from dissensus.core.arrays import Floats
from dissensus.core.errors import EncoderError
from dissensus.encoders.tokens import configure_tokenizer

# These differ from BERT only in their first position.
_ROBERTA_MODEL_TYPES = ("roberta", "xlm-roberta", "camembert")
_BERT_MODEL_TYPES = ("bert", "distilbert", "electra", *_ROBERTA_MODEL_TYPES)
# DistilBERT's names for BERT's configuration keys, and for parts of its weight names.
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "hidden_act": "activation",
    "num_attention_heads": "n_heads",
    "num_hidden_layers": "n_layers",
}
_DISTILBERT_MODULES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}
# Transformers lets these options of tokenizer_config.json override tokenizer.json.
_NORMALIZER_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained encoder.

    Attributes:
        config: The result of `read_config`.
        read_weight: Returns a float32 weight, given its name in Transformers' `BertModel`.
        tokenizer_json: The tokenizer, which truncates at `max_tokens`.
        max_tokens: The most tokens in one run of the network.
    """

    config: Mapping[str, Any]
    read_weight: Callable[[str], Floats]
    tokenizer_json: bytes
    max_tokens: int

    @classmethod
    def from_weights(
        cls,
        directory: Path,
        weight_names: Iterable[str],
        read_stored_weight: Callable[[str], Floats],
        tokenizer_json: bytes,
        max_tokens: int,
    ) -> Checkpoint:
        """Present the weights of the standard BERT in `directory` under BERT's own names."""
        config = read_config(directory)
        stored_names = {_normalize_weight_name(name): name for name in weight_names}

        def read_weight(name: str) -> Floats:
            if name in stored_names:
                return np.asarray(read_stored_weight(stored_names[name]), np.float32)
            if config["model_type"] == "distilbert" and "token_type" in name:  # It has no segments.
                return np.zeros((1, config["hidden_size"]), np.float32)
            raise EncoderError(
                f"The encoder in {directory} lacks the weight {name}.\n"
                "Check that its weights belong with config.json."
            )

        return cls(config, read_weight, tokenizer_json, max_tokens)

    @property
    def positions(self) -> slice:
        """The rows of the position table that tokens 0, 1, ... use."""
        is_roberta = self.config["model_type"] in _ROBERTA_MODEL_TYPES
        start = self.config.get("pad_token_id", 1) + 1 if is_roberta else 0
        return slice(start, start + self.max_tokens)


def read_json(path: Path) -> Any:
    """Parse an encoder's JSON file. A missing file gives an empty dict."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise EncoderError(
            f"The encoder's file {path} is not valid JSON: {error}\nDownload or copy it again."
        ) from error


def read_config(directory: Path) -> dict[str, Any]:
    """Parse `config.json`, and add the keys that an early BERT or a DistilBERT lacks."""
    config: dict[str, Any] = read_json(directory / "config.json")
    if any(name.startswith("BertFor") for name in config.get("architectures") or ()):
        config.setdefault("model_type", "bert")
    if config.get("model_type") == "distilbert":
        config |= {key: config[alias] for key, alias in _DISTILBERT_KEYS.items() if alias in config}
    return config


def is_standard_bert(config: Mapping[str, Any]) -> bool:
    """Whether `bert_graph` implements the architecture in `config`, a result of `read_config`."""
    # A small ELECTRA projects its embeddings to the hidden size.
    has_projection = config.get("model_type") == "electra" and (
        config.get("embedding_size") != config.get("hidden_size")
    )
    return (
        config.get("model_type") in _BERT_MODEL_TYPES
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and not has_projection
    )


def compute_token_limit(max_tokens: int, position_count: int | None, tokenizer_limit: float) -> int:
    """Lower `max_tokens` to what a model supports. RoBERTa's positions start at 2."""
    return int(min(max_tokens, (position_count or max_tokens + 2) - 2, tokenizer_limit))


def _normalize_weight_name(stored_name: str) -> str:
    """Remove a task model's prefix, and replace DistilBERT's and TensorFlow's names."""
    name = re.sub(r"^(bert|distilbert|electra|roberta)\.", "", stored_name)
    for stored_part, part in _DISTILBERT_MODULES.items():
        name = name.replace(stored_part, part)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _apply_tokenizer_options(tokenizer: dict[str, Any], options: Mapping[str, Any]) -> None:
    normalizer = tokenizer.get("normalizer") or {}
    if normalizer.get("type") == "BertNormalizer":
        normalizer |= {v: options[k] for k, v in _NORMALIZER_OPTIONS.items() if k in options}
    pre_tokenizer = tokenizer.get("pre_tokenizer") or {}
    if pre_tokenizer.get("type") == "ByteLevel" and "add_prefix_space" in options:
        pre_tokenizer["add_prefix_space"] = options["add_prefix_space"]


def read_bert_checkpoint(directory: Path, max_tokens: int) -> Checkpoint | None:
    """Read a BERT from `model.safetensors` and `tokenizer.json`.

    Returns:
        None if the architecture or the files need Transformers.
    """
    config, weights_path = read_config(directory), directory / "model.safetensors"
    if not (is_standard_bert(config) and weights_path.is_file()):
        return None
    if not (tokenizer := read_json(directory / "tokenizer.json")):
        return None
    try:
        weights: Any = safe_open(weights_path, "numpy")
    except SafetensorError as error:
        raise EncoderError(
            f"The encoder's file {weights_path} is damaged: {error}\nDownload or copy it again."
        ) from error
    names = weights.offset_keys()
    if any(weights.get_slice(name).get_dtype() == "BF16" for name in names):
        return None  # NumPy has no bfloat16.
    options = read_json(directory / "tokenizer_config.json")
    _apply_tokenizer_options(tokenizer, options)
    limits = config.get("max_position_embeddings"), options.get("model_max_length") or max_tokens
    max_tokens = compute_token_limit(max_tokens, *limits)
    tokenizer_json = configure_tokenizer(json.dumps(tokenizer).encode(), max_tokens)
    return Checkpoint.from_weights(directory, names, weights.get_tensor, tokenizer_json, max_tokens)
