import pytest
import torch

from dissensus.encoders.torch import gpu_runtime

REQUIRES_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=REQUIRES_CUDA)])
def device(request, monkeypatch):
    """The device that the GPU runtime uses, in half precision, whichever one is requested."""
    monkeypatch.setattr(gpu_runtime, "choose_device", lambda name: torch.device(request.param))
    monkeypatch.setattr(gpu_runtime, "has_float16", lambda device: True)
    return request.param
