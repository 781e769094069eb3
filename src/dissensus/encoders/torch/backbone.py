"""A pretrained Transformers model as a PyTorch module with one signature for every architecture."""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from dissensus.core.errors import EncoderError
from dissensus.encoders import hub
from dissensus.encoders.checkpoints import Checkpoint, compute_token_limit, read_config, read_json
from dissensus.encoders.tokens import TextTokenizer, configure_tokenizer

_MAX_ERROR_LENGTH = 160
_MODEL_OPTIONS: dict[str, Any] = {
    "dtype": torch.float32,
    "attn_implementation": "eager",
    "trust_remote_code": False,
}


class Backbone(nn.Module):
    """Takes `(ids, segments, mask)`, as every network here does. No `mask` means no padding.

    The attribute name `model` is stored in saved graphs: see `weight_map`.
    """

    def __init__(self, model: Any, tokenizer: TextTokenizer) -> None:
        super().__init__()
        self.model, self.tokenizer = model, tokenizer
        self.hidden_size: int = model.config.hidden_size
        self._uses_segments = (
            getattr(model.config, "type_vocab_size", 0) > 1
            and "token_type_ids" in inspect.signature(model.forward).parameters
        )

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor | None = None) -> Any:
        inputs = {"token_type_ids": segments} if self._uses_segments else {}
        return self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True, **inputs)

    @property
    def is_causal(self) -> bool:
        """Whether each token attends only to the tokens before it."""
        return any(getattr(module, "is_causal", False) for module in self.model.modules())

    def get_config(self) -> dict[str, Any]:
        """Return the model's configuration without its private keys, which hold a local path."""
        return {key: value for key, value in self.model.config.to_dict().items() if key[0] != "_"}

    def enable_fused_attention(self) -> None:
        """Use PyTorch's attention kernels, if the architecture supports them."""
        if getattr(self.model, "_supports_sdpa", False):
            self.model.set_attn_implementation("sdpa")

    def to_checkpoint(self, directory: Path) -> Checkpoint:
        """Return a view of the standard BERT from `directory` that does not expose PyTorch."""
        weights, tokenizer = self.model.state_dict(), self.tokenizer
        return Checkpoint.from_weights(
            directory,
            weights,
            lambda name: weights[name].numpy(),
            tokenizer.tokenizer_json,
            tokenizer.max_tokens,
        )

    def freeze_lower_layers(self, fraction: float) -> None:
        """Freeze the embeddings and the lowest `fraction` of the transformer blocks."""
        layer_count = self.model.config.num_hidden_layers
        module_lists = (m for m in self.model.modules() if isinstance(m, nn.ModuleList))
        layers = next((modules for modules in module_lists if len(modules) == layer_count), None)
        if layers is not None:
            self.model.requires_grad_(False)
            layers[int(layer_count * fraction) :].requires_grad_(True)


def average_tokens(states: Tensor, mask: Tensor | None) -> Tensor:
    """Return the mean of `(batch, tokens, hidden)` states over the tokens that `mask` keeps."""
    if mask is None:
        return states.mean(dim=1)
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def summarize_error(error: BaseException) -> str:
    """Return the first line of a library's error message, shortened and without colour codes."""
    lines = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip().splitlines() or [type(error).__name__]
    return textwrap.shorten(lines[0], _MAX_ERROR_LENGTH, placeholder=" ...")


def load_backbone(name: str, max_tokens: int, *, classifier: bool = False) -> Backbone:
    """Load a pretrained encoder.

    Args:
        name: A hub name, `name@revision`, or a directory.
        max_tokens: The truncation length, unless the encoder's own limit is lower.
        classifier: Keep the published classification head.
    """
    directory = hub.fetch_encoder(name)
    try:
        return _read_backbone(directory, max_tokens, classifier)
    except Exception as error:  # Transformers has no common base class for its errors.
        raise EncoderError(
            f"The encoder {name!r} could not be loaded: {summarize_error(error)}\n"
            "Give --encoder a text model that Transformers can load, with its tokenizer."
        ) from error


def build_backbone(config: dict[str, Any], tokenizer: TextTokenizer, classifier: bool) -> Backbone:
    """Build the architecture of `config`, with random weights that the caller replaces."""
    model_config = transformers.AutoConfig.for_model(**config)
    model = _get_model_class(classifier).from_config(model_config, **_MODEL_OPTIONS)
    return Backbone(_select_encoder(model, classifier), tokenizer)


def _get_model_class(classifier: bool) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForSequenceClassification if classifier else transformers.AutoModel


def _select_encoder(model: Any, classifier: bool) -> Any:
    """Drop the decoder of an encoder-decoder model, unless its classification head needs it."""
    encoder = model.get_encoder() if model.config.is_encoder_decoder and not classifier else model
    encoder.config.use_cache = False
    return encoder.eval()


def _read_backbone(directory: Path, max_tokens: int, classifier: bool) -> Backbone:
    options: dict[str, Any] = {}
    config = read_config(directory)
    if config.get("model_type") != read_json(directory / "config.json").get("model_type"):
        options["config"] = transformers.AutoConfig.for_model(**config)  # It was inferred.
    model, loading_info = _get_model_class(classifier).from_pretrained(
        directory, output_loading_info=True, **_MODEL_OPTIONS, **options
    )
    model = _select_encoder(model, classifier)
    # Transformers initializes missing weights at random. Only a pooler or a decoder is optional.
    missing = [k for k in loading_info["missing_keys"] if not k.startswith(("pooler.", "decoder."))]
    if missing:
        raise ValueError(f"its files lack {len(missing)} weights, such as {min(missing)}")
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
        directory, trust_remote_code=False, **options
    )
    if tokenizer.backend_tokenizer.get_vocab_size() <= len(tokenizer.all_special_tokens):
        raise ValueError("it has no tokenizer files")
    position_count = getattr(model.config, "max_position_embeddings", None)
    max_tokens = compute_token_limit(max_tokens, position_count, tokenizer.model_max_length)
    tokenizer_json = configure_tokenizer(tokenizer.backend_tokenizer.to_str().encode(), max_tokens)
    return Backbone(model, TextTokenizer(tokenizer_json))
