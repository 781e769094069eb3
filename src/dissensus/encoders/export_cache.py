"""ONNX graphs of pretrained encoders, cached between fits."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import EncoderError
from dissensus.core.files import write_directory_atomically
from dissensus.core.progress import log_info
from dissensus.encoders import hub
from dissensus.encoders.checkpoints import is_standard_bert, read_config
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.runtime import OnnxEncoder

# Increment this when the graph built for an existing variant changes.
_EXPORT_VERSION = 4
MAX_GRAPH_BYTES = 2**31 - 1  # The limit of a protobuf message.


def _get_export_directory(source_directory: Path, variant: str) -> Path:
    source_key = hub.compute_directory_key(source_directory)
    return get_cache_directory("encoders") / f"{source_key}-{variant}-{_EXPORT_VERSION}"


def is_exported(name: str, variant: str) -> bool:
    """Whether the cache holds this `variant` of the encoder `name`."""
    directory = hub.find_local_encoder(name)
    return directory is not None and _get_export_directory(directory, variant).is_dir()


def _require_exportable_size(name: str, directory: Path) -> None:
    """Refuse an encoder if `config.json` alone shows that its float32 graph is too large."""
    config = read_config(directory)
    match config:
        case {
            "num_hidden_layers": int(layer_count),
            "hidden_size": int(hidden_size),
            "intermediate_size": int(intermediate_size),
        } if not (is_standard_bert(config) or config.get("model_type") == "albert"):
            # A lower bound. A standard BERT is built in int8, and ALBERT's layers share weights.
            min_weight_count = layer_count * 2 * hidden_size * (hidden_size + intermediate_size)
            if 4 * min_weight_count > MAX_GRAPH_BYTES:
                raise EncoderError(
                    f"The encoder {name!r} is too large: its ONNX graph would exceed 2 GiB.\n"
                    "Give --encoder a model with at most about 0.6 billion parameters."
                )


def get_cached_export(name: str, variant: str, build_encoder: Callable[[], Encoder]) -> Encoder:
    """Return the cached result of `build_encoder`, calling it if the entry is absent or damaged.

    Args:
        name: The pretrained encoder. A change to any of its files invalidates the entry.
        variant: Distinguishes the graphs that are built from one encoder.
        build_encoder: Builds the graph.
    """
    source_directory = hub.fetch_encoder(name, partial(_require_exportable_size, name))
    directory = _get_export_directory(source_directory, variant)
    with suppress(OSError):
        cached = OnnxEncoder.read(directory)
        if (directory / "sha256").read_text() == cached.digest:
            return cached
    log_info(f"Exporting {hub.get_display_name(name)}, which later fits will reuse")
    encoder = build_encoder()
    with write_directory_atomically(directory) as temporary_directory:
        encoder.write_files(temporary_directory)
        (temporary_directory / "sha256").write_text(encoder.digest)
    return encoder
