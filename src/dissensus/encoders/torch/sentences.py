"""A sentence-transformers model as a PyTorch module, without that library's slow import."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from dissensus.core.errors import EncoderError
from dissensus.encoders import hub
from dissensus.encoders.checkpoints import read_json
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.tokens import TextTokenizer, configure_tokenizer
from dissensus.encoders.torch.backbone import Backbone, load_backbone
from dissensus.encoders.torch.export import export_to_onnx

# Older versions of sentence-transformers store a flag per pooling mode.
_POOLING_FLAGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_ACTIVATIONS = {module.__name__: module for module in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU)}


class _L2Normalize(nn.Module):
    def forward(self, embeddings: Tensor) -> Tensor:
        return nn.functional.normalize(embeddings, dim=-1)


class _SentenceNetwork(nn.Module):
    """The backbone, a `pooling` of the tokens from `first_token` on, and the `head` modules."""

    def __init__(self, backbone: Backbone, pooling: str, first_token: int, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.pooling, self.first_token = pooling, first_token

    def forward(self, ids: Tensor, segments: Tensor) -> Tensor:
        states = self.backbone(ids, segments).last_hidden_state[:, self.first_token :]
        embeddings: Tensor = self.head(states[:, 0] if self.pooling == "cls" else states.mean(1))
        return embeddings


def _parse_pooling_mode(config: dict[str, Any]) -> str:
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    modes = config.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in _POOLING_FLAGS.values():
        raise ValueError(f"its pooling is {mode or 'not configured'}")
    return mode


def _load_dense(directory: Path) -> nn.Module:
    config = read_json(directory / "config.json")
    activation = config["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise ValueError(f"its dense layer has the activation {activation}")
    if (directory / "model.safetensors").is_file():
        weights = safetensors.torch.load_file(directory / "model.safetensors")
    else:
        weights = torch.load(directory / "pytorch_model.bin", map_location="cpu", weights_only=True)
    linear = nn.utils.skip_init(
        nn.Linear, config["in_features"], config["out_features"], config["bias"]
    )
    linear.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
    return nn.Sequential(linear, _ACTIVATIONS[activation]())


def _apply_text_options(tokenizer: TextTokenizer, directory: Path) -> TextTokenizer:
    config = read_json(directory / "sentence_bert_config.json")
    max_tokens = min(config.get("max_seq_length") or tokenizer.max_tokens, tokenizer.max_tokens)
    lowercase = bool(config.get("do_lower_case"))
    return TextTokenizer(configure_tokenizer(tokenizer.tokenizer_json, max_tokens, lowercase))


def _read_default_prompt(directory: Path) -> str:
    config = read_json(directory / "config_sentence_transformers.json")
    prompts, prompt_name = config.get("prompts", {}), config.get("default_prompt_name")
    if prompt_name and prompt_name not in prompts:
        raise ValueError(f"its default_prompt_name {prompt_name!r} is not among its prompts")
    return prompts.get(prompt_name) or ""


def _build_network(backbone: Backbone, directory: Path, prompt: str) -> _SentenceNetwork:
    pooling, first_token, head = "mean", 0, nn.Sequential()
    for module in read_json(directory / "modules.json"):
        match module["type"].rpartition(".")[2]:
            case "Transformer":
                backbone.tokenizer = _apply_text_options(backbone.tokenizer, directory)
            case "Pooling":
                config = read_json(directory / module["path"] / "config.json")
                pooling = _parse_pooling_mode(config)
                if prompt and not config.get("include_prompt", True):
                    first_token = backbone.tokenizer.count_prefix_tokens(prompt)
            case "Dense":
                head.append(_load_dense(directory / module["path"]))
            case "Normalize":
                head.append(_L2Normalize())
            case module_type:
                raise ValueError(f"it has a {module_type} module")
    return _SentenceNetwork(backbone, pooling, first_token, head)


def export_sentence_encoder(name: str, max_tokens: int) -> OnnxEncoder:
    """Export the modules of `modules.json`, with the default prompt. Without it, mean-pool."""
    backbone, directory = load_backbone(name, max_tokens), hub.fetch_encoder(name)
    try:
        prompt = _read_default_prompt(directory)
        network = _build_network(backbone, directory, prompt)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise EncoderError(
            f"The sentence encoder {name!r} can't be used: {error}.\n"
            "Give --encoder one with mean or CLS pooling, then only dense and normalising layers."
        ) from error
    return export_to_onnx(network, backbone.tokenizer, "float32", settings={"prompt": prompt})
