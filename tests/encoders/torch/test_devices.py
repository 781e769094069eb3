"""The choice of a device, with simulated cards."""

import math

import numpy as np
import pytest
import torch
from support import simulate_corpus, simulate_texts

import dissensus
from dissensus.core.errors import InputError
from dissensus.encoders import placement
from dissensus.encoders.loading import load_encoder, load_static_encoder
from dissensus.encoders.torch import devices
from dissensus.encoders.torch.batch_runner import BatchRunner

TEXTS = simulate_texts(100, seed=1)[0]
KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def small_threshold(monkeypatch):
    """Make `auto` try CUDA above 2,000 characters, which is about 45 simulated texts."""
    monkeypatch.setattr(placement, "is_cuda_installed", lambda: True)
    monkeypatch.setattr(placement, "_MAX_THRESHOLD", 2000)


@pytest.fixture
def unsupported_card(monkeypatch):
    def raise_kernel_error(*shape, device):
        raise RuntimeError(f"{KERNEL_ERROR}\nCompile with TORCH_USE_CUDA_DSA.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", raise_kernel_error)
    monkeypatch.setattr(devices, "find_device_error", devices.find_device_error.__wrapped__)


@pytest.fixture
def gpu_window_counts(monkeypatch):
    counts, fill_outputs = [], BatchRunner.fill_outputs

    def record_call(runner, windows, *arguments):
        counts.append(len(windows.offsets) - 1)
        fill_outputs(runner, windows, *arguments)

    monkeypatch.setattr(BatchRunner, "fill_outputs", record_call)
    return counts


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_accelerator_is_used_when_present(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "find_device_error", lambda name: None)
    assert devices.choose_device().type == expected


def test_absent_device_is_refused(tiny_encoder):
    with pytest.raises(InputError, match="no device 'tpu'"):
        dissensus.fit(simulate_corpus(60), encoders=tiny_encoder, device="tpu")


@pytest.mark.usefixtures("small_threshold", "unsupported_card")
def test_unsupported_card_is_skipped_by_auto_and_refused_by_name(saved_model, caplog):
    model = dissensus.load(saved_model)
    assert devices.choose_device("auto").type == "cpu"
    with caplog.at_level("INFO", "dissensus"):
        assert np.array_equal(model.on("auto").predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert f"Encoding on the CPU: PyTorch can't use cuda: {KERNEL_ERROR}" in caplog.text
    with pytest.raises(InputError, match=KERNEL_ERROR):
        model.on("cuda")


@pytest.mark.usefixtures("small_threshold", "device")
def test_auto_predicts_all_of_large_input_on_gpu(saved_model, gpu_window_counts):
    model = dissensus.load(saved_model).on("auto")
    batches = [model.parse_items(TEXTS[start : start + 10]) for start in range(0, 100, 10)]
    model.predict(TEXTS[:10])
    list(model.predict_batches(batches[:3]))
    assert gpu_window_counts == []
    assert sum(map(len, model.predict_batches(iter(batches)))) == 100
    assert gpu_window_counts[1:] == [10] * 10  # The first call is the check against the CPU.
    model.predict_proba(TEXTS)
    assert gpu_window_counts[-1] == 100


@pytest.mark.usefixtures("small_threshold", "device")
def test_auto_fits_large_corpus_on_gpu(tiny_encoder, gpu_window_counts):
    model = dissensus.fit(simulate_corpus(100), encoders=tiny_encoder)
    assert 100 in gpu_window_counts
    assert not any(encoder.is_batched for encoder in model.encoders.values())


def test_threshold_grows_with_cores_and_falls_with_depth(monkeypatch, tiny_encoder):
    def compute_threshold(encoder, core_count):
        monkeypatch.setattr(placement, "count_usable_cores", lambda: core_count)
        return placement.compute_gpu_threshold([encoder])

    monkeypatch.setattr(placement, "is_cuda_installed", lambda: True)
    monkeypatch.setattr(placement, "_MAX_THRESHOLD", math.inf)
    encoder = load_encoder(tiny_encoder)
    expected = pytest.approx(2 * compute_threshold(encoder, 1))
    assert compute_threshold(encoder, 2) == expected
    assert compute_threshold(encoder.select_outputs([1]), 1) == expected
    assert compute_threshold(load_static_encoder(tiny_encoder), 1) == math.inf


def test_cuda_needs_both_pytorch_and_driver(monkeypatch):
    def raise_missing_library(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(placement.ctypes, "CDLL", raise_missing_library)
    assert not placement.is_cuda_installed()
    monkeypatch.setattr(placement.ctypes, "CDLL", lambda name: None)
    assert placement.is_cuda_installed()
    monkeypatch.setattr(placement, "find_spec", lambda name: None)
    assert not placement.is_cuda_installed()
