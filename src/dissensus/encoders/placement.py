"""Whether a job is large enough for a GPU. Deciding against one never imports PyTorch."""

import ctypes
import math
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec

from dissensus.core.cores import count_usable_cores
from dissensus.core.errors import DissensusError
from dissensus.core.progress import log_info
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.static import StaticEncoder

# About the time to import PyTorch and to initialize CUDA.
GPU_STARTUP_SECONDS = 10.0
_CHARACTERS_PER_TOKEN = 4
_MULTIPLICATIONS_PER_CORE_SECOND = 1e11
# Bounds the input that is read ahead to find the size of a job.
_MAX_THRESHOLD = 1 << 26


def _count_weights(encoder: Encoder) -> int:
    """Estimate the multiplications per token."""
    if not encoder.hidden_size:  # An exported graph has about one weight per byte.
        return len(encoder.graph)
    return 12 * encoder.layer_count * encoder.hidden_size**2


def is_cuda_installed() -> bool:
    """Whether both PyTorch and NVIDIA's driver are installed."""
    if find_spec("torch") is None:
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def compute_gpu_threshold(encoders: Iterable[Encoder]) -> float:
    """Return the character count that takes the CPU as long as a GPU takes to start.

    It is infinite if CUDA is not installed, or if no encoder has a transformer.
    """
    weight_count = sum(map(_count_weights, encoders))
    if not weight_count or not is_cuda_installed():
        return math.inf
    tokens_per_second = _MULTIPLICATIONS_PER_CORE_SECOND * count_usable_cores() / weight_count
    return min(GPU_STARTUP_SECONDS * tokens_per_second * _CHARACTERS_PER_TOKEN, _MAX_THRESHOLD)


def move_encoders(
    encoders: Mapping[str, Encoder], device: str, character_count: int = 0
) -> dict[str, Encoder]:
    """Return `encoders` on `device`.

    Args:
        encoders: Encoders on any device, by key.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`. `auto` is CUDA if `character_count`
            exceeds `compute_gpu_threshold` and the encoders work there, and otherwise the CPU.
        character_count: The total length of the texts to encode.
    """
    if device == "auto":
        device = "cpu"
        if character_count and character_count > compute_gpu_threshold(encoders.values()):
            try:
                moved = move_encoders(encoders, "cuda")
            except DissensusError as error:
                log_info(f"Encoding on the CPU: {str(error).splitlines()[0]}")
            else:
                log_info("Encoding on the GPU")
                return moved
    return {key: _move_to_device(encoder, device) for key, encoder in encoders.items()}


def move_encoder(encoder: Encoder, device: str, character_count: int = 0) -> Encoder:
    """Apply `move_encoders` to one encoder."""
    return move_encoders({"": encoder}, device, character_count)[""]


def _move_to_device(encoder: Encoder, device: str) -> Encoder:
    if isinstance(encoder, StaticEncoder):  # Table look-ups gain nothing from a GPU.
        return encoder
    if device == "cpu":
        is_on_cpu = type(encoder) is OnnxEncoder
        return encoder if is_on_cpu else OnnxEncoder(encoder.graph, encoder.tokenizer_json)
    from dissensus.encoders.torch.gpu_runtime import TorchEncoder

    return TorchEncoder.from_encoder(encoder, device)
