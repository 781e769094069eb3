"""The choice of PyTorch's device and precision."""

import warnings
from functools import cache

import torch

from dissensus.core.errors import InputError
from dissensus.core.progress import log_info


@cache
def find_device_error(name: str) -> str | None:
    """Run two kernels on the device `name`, and return the first line of any error.

    PyTorch reports a card as available even if it was built without kernels for that card.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            matrix = torch.ones(8, 8, device=name)
            (matrix @ matrix).cpu()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0]
    return None


def choose_device(name: str = "auto") -> torch.device:
    """Return the device `name`, or for `auto` the first of CUDA, MPS and the CPU that works."""
    availability = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    device_types = [device_type for device_type, available in availability.items() if available]
    if name == "auto":
        for device_type in device_types[:-1]:
            if (error := find_device_error(device_type)) is None:
                return torch.device(device_type)
            log_info(f"PyTorch can't use {device_type}: {error}")
        return torch.device("cpu")
    gpu_names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in device_types + gpu_names:
        raise InputError(
            f"There is no device {name!r} here.\nUse auto, {' or '.join(device_types)}."
        )
    if (error := find_device_error(name)) is not None:
        raise InputError(f"PyTorch can't use {name}: {error}\nUse --device cpu.")
    return torch.device(name)


def has_float16(device: torch.device) -> bool:
    """Whether `device` is a CUDA card with tensor cores, on which float16 is the fastest type."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` supports bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
