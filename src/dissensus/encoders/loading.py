"""From an encoder's name to an `Encoder`. PyTorch is imported only where there is no other way."""

from pathlib import Path

from dissensus.core.arrays import Floats
from dissensus.encoders import hub
from dissensus.encoders.checkpoints import (
    Checkpoint,
    is_standard_bert,
    read_bert_checkpoint,
    read_config,
)
from dissensus.encoders.export_cache import get_cached_export, is_exported
from dissensus.encoders.memo import EncoderMemo, get_active_memo
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.settings import (
    DEFAULT_MAX_TOKENS,
    MAX_TEXT_TOKENS,
    GraphSettings,
    choose_pooled_layers,
)
from dissensus.encoders.static import TABLES_FILE, StaticEncoder

_SENTENCE_MAX_TOKENS = 512


def load_checkpoint(name: str, max_tokens: int = DEFAULT_MAX_TOKENS) -> Checkpoint | None:
    """Return the checkpoint of a standard BERT, or None for another architecture."""
    directory = hub.fetch_encoder(name)
    checkpoint = read_bert_checkpoint(directory, max_tokens)
    if checkpoint or not is_standard_bert(read_config(directory)):
        return checkpoint
    from dissensus.encoders.torch.backbone import load_backbone

    return load_backbone(name, max_tokens).to_checkpoint(directory)


def _build_bert_encoder(checkpoint: Checkpoint) -> OnnxEncoder:
    from dissensus.encoders.bert_graph import build_graph, quantize_weights

    config, layer_count = checkpoint.config, checkpoint.config["num_hidden_layers"]
    settings: GraphSettings = {
        "window_length": checkpoint.max_tokens,
        "max_text_tokens": MAX_TEXT_TOKENS,
        "hidden_size": config["hidden_size"],
        "head_count": config["num_attention_heads"],
        "epsilon": config.get("layer_norm_eps", 1e-12),
        "pooled_layers": choose_pooled_layers(layer_count),
    }
    tensors = quantize_weights(checkpoint.read_weight, layer_count, checkpoint.positions)
    return OnnxEncoder(build_graph(tensors, settings), checkpoint.tokenizer_json)


def _format_variant(max_tokens: int, classifier: bool) -> str:
    return f"{'classifier' if classifier else 'pooled'}-{max_tokens}"


def is_encoder_cached(
    name: str, max_tokens: int = DEFAULT_MAX_TOKENS, classifier: bool = False
) -> bool:
    """Whether `load_encoder` with these arguments needs neither a download nor an export."""
    return is_exported(name, _format_variant(max_tokens, classifier))


def load_encoder(
    name: str, max_tokens: int = DEFAULT_MAX_TOKENS, classifier: bool = False
) -> Encoder:
    """Load a frozen encoder in int8, downloading and converting it on first use.

    Args:
        name: A hub name, `name@revision`, or a directory.
        max_tokens: The window length, unless the model's own limit is lower.
        classifier: Keep the published classification head.

    Returns:
        An encoder whose features are the means of three layers, and for a causal model also the
        last token's state. For a `classifier`, they are the logits and then the input of the last
        linear layer.
    """

    def build_encoder() -> Encoder:
        if not classifier and (checkpoint := load_checkpoint(name, max_tokens)):
            return _build_bert_encoder(checkpoint)
        from dissensus.encoders.torch.export import export_pretrained

        return export_pretrained(name, max_tokens, classifier)

    return get_cached_export(name, _format_variant(max_tokens, classifier), build_encoder)


def load_sentence_encoder(name: str) -> Encoder:
    """Load an encoder with the features that sentence-transformers computes.

    It runs in float32, since int8 error can move MIND's prediction to another agreement level.
    """

    def build_encoder() -> Encoder:
        from dissensus.encoders.torch.sentences import export_sentence_encoder

        return export_sentence_encoder(name, _SENTENCE_MAX_TOKENS)

    return get_cached_export(name, "sentences", build_encoder)


def load_word_embeddings(name: str) -> tuple[Floats, bytes]:
    """Return an encoder's `(vocabulary, hidden_size)` embedding table, and its `tokenizer.json`."""
    if checkpoint := read_bert_checkpoint(hub.fetch_encoder(name), DEFAULT_MAX_TOKENS):
        table = checkpoint.read_weight("embeddings.word_embeddings.weight")
        return table, checkpoint.tokenizer_json
    from dissensus.encoders.torch.backbone import load_backbone

    backbone = load_backbone(name, DEFAULT_MAX_TOKENS)
    table = backbone.model.get_input_embeddings().weight.detach().numpy()
    return table, backbone.tokenizer.tokenizer_json


def load_static_encoder(name: str) -> Encoder:
    """Load only the word embeddings of the encoder `name`, as an encoder with no transformer."""
    (encoder,) = (get_active_memo() or EncoderMemo()).map_inputs(
        lambda names: [StaticEncoder.from_embeddings(*load_word_embeddings(n)) for n in names],
        [name],
        StaticEncoder,
        lambda encoder: encoder.embeddings.values.nbytes,
    )
    return encoder


def read_encoder(directory: Path) -> Encoder:
    """Load the encoder whose `write_files` method saved it in `directory`."""
    is_static = (directory / TABLES_FILE).is_file()
    return StaticEncoder.read(directory) if is_static else OnnxEncoder.read(directory)
