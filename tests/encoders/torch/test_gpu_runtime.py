"""The GPU runtime is plain PyTorch, so its logic is tested on the CPU too."""

import threading

import numpy as np
import pytest
import torch
from support import simulate_corpus, simulate_texts
from transformers import AutoModelForSequenceClassification

import dissensus
from dissensus.core.errors import EncoderError
from dissensus.encoders import runtime
from dissensus.encoders.loading import load_encoder
from dissensus.encoders.placement import move_encoder
from dissensus.encoders.protocol import TokenProjection
from dissensus.encoders.torch import gpu_runtime
from dissensus.encoders.torch.backbone import load_backbone
from dissensus.encoders.torch.batch_runner import BatchRunner
from dissensus.encoders.torch.batching import pad_batch
from dissensus.encoders.torch.gpu_runtime import TorchEncoder
from dissensus.encoders.torch.networks import PairClassifier
from dissensus.encoders.windows import tokenize_windows

TEXTS = ["thanks", "plan " * 300, "", *simulate_texts(30)[0]]


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture
def moved(tiny_encoder, device):
    return TorchEncoder.from_encoder(load_encoder(tiny_encoder), device)


def record_batch_shapes(encoder, max_tokens=np.inf, error=None):
    """Return a list of the shapes of the batches that run. Larger batches raise `error`."""
    shapes = []

    def check_batch(module, inputs):
        if inputs[0].numel() > max_tokens:
            raise error
        shapes.append(tuple(inputs[0].shape))

    encoder.runner.network.register_forward_pre_hook(check_batch)
    return shapes


@pytest.mark.parametrize("model_type", ["bert", "roberta", "default"])
def test_rebuilt_module_matches_cpu_runtime(save_tiny_model, model_type, device):
    name, max_error = "sentence-transformers/all-MiniLM-L6-v2", 0.15
    if model_type != "default":
        segment_count = 2 if model_type == "bert" else 1
        name, max_error = save_tiny_model(model_type, type_vocab_size=segment_count)[0], 0.02
    encoder, rng = load_encoder(name), np.random.default_rng(0)
    projection = TokenProjection(1, rng.normal(size=(encoder.hidden_size, 8)), rng.normal(size=8))
    encoder = encoder.select_outputs([2, 0], projection, window_length=64)
    moved, texts = TorchEncoder.from_encoder(encoder, device), [*TEXTS[:6], ("the plan", "stop")]
    actual, expected = (runtime.encode_tokens(texts, [2, 1]) for runtime in (moved, encoder))
    assert compute_relative_error(actual.features, expected.features) < max_error
    assert compute_relative_error(actual.states, expected.states) < max_error
    assert np.array_equal(actual.offsets, expected.offsets)
    assert compute_relative_error(moved.encode(texts[:1]).features, actual.features[:1]) < 0.005
    assert {parameter.dtype for parameter in moved.runner.network.parameters()} == {torch.float16}
    assert moved.digest != encoder.digest == move_encoder(moved, "cpu").digest


def test_batches_are_limited_by_token_count(moved):
    shapes, moved.runner.max_batch_tokens = record_batch_shapes(moved), 130
    moved.encode(TEXTS)
    # The long text has five windows of 62 tokens, and a simulated text has 10 tokens.
    assert shapes == [(2, 62), (2, 62), (2, 62), (13, 10), (13, 10), (5, 10)]


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("MPS backend out of memory")],
)
def test_batch_is_halved_until_it_fits_in_memory(moved, error):
    expected = moved.encode_tokens(TEXTS, [1])
    record_batch_shapes(moved, 300, error)
    actual = moved.encode_tokens(TEXTS, [1])
    assert compute_relative_error(actual.features, expected.features) < 0.005
    assert compute_relative_error(actual.states, expected.states) < 0.005
    assert 150 <= moved.runner.max_batch_tokens <= 300
    record_batch_shapes(moved, 20, error)
    with pytest.raises(EncoderError, match="too little free memory"):
        moved.encode(TEXTS)


def test_other_errors_are_not_retried(moved):
    record_batch_shapes(moved, 300, RuntimeError("an illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal memory access"):
        moved.encode(TEXTS)


def test_overflow_in_float16_is_recomputed_in_float32(tiny_encoder, device):
    projection = TokenProjection(1, np.full((32, 1), 3e4) * np.eye(32)[:, :1], np.full(1, 5e4))
    encoder = load_encoder(tiny_encoder).select_outputs([1], projection)
    moved = TorchEncoder.from_encoder(encoder, device)
    actual, expected = (runtime.encode(TEXTS).features for runtime in (moved, encoder))
    assert expected.max() > torch.finfo(torch.float16).max
    assert compute_relative_error(actual, expected) < 0.02


def test_next_task_is_tokenized_while_network_runs(moved, monkeypatch):
    monkeypatch.setattr("dissensus.core.parallel.count_usable_cores", lambda: 2)
    monkeypatch.setattr(gpu_runtime, "_TEXTS_PER_TASK", 1)
    network_started, tokenized = threading.Event(), threading.Event()

    def tokenize_during_network(tokenizer, texts, *limits):
        if texts == ("stop",):
            assert network_started.wait(30)
            tokenized.set()
        return tokenize_windows(tokenizer, texts, *limits)

    def wait_for_tokenizer(module, inputs):
        network_started.set()
        assert tokenized.wait(30)

    expected = moved.encode(["plan", "stop"]).features
    monkeypatch.setattr(runtime, "tokenize_windows", tokenize_during_network)
    moved.runner.network.register_forward_pre_hook(wait_for_tokenizer)
    assert np.array_equal(moved.encode(["plan", "stop"]).features, expected)


def test_bart_batch_accepts_text_with_end_of_sequence_token(save_tiny_model, device):
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 48}
    token_ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}  # 3 is [SEP].
    name, _ = save_tiny_model(
        "bart", AutoModelForSequenceClassification, encoder_ffn_dim=48, **sizes, **token_ids
    )
    network = PairClassifier(load_backbone(name, 64, classifier=True)).requires_grad_(False)
    tokenizer = network.backbone.tokenizer
    pairs = [("the plan", "stop"), ("it [SEP] plan", "thanks"), ("it", "no"), ("[SEP]", "[SEP]")]
    tokens = tokenizer.tokenize_texts(pairs)
    with pytest.raises((ValueError, RuntimeError), match="same number of <eos>"):
        network(*pad_batch(tokens, 64))
    expected = np.vstack([network(*pad_batch([row], len(row.ids))) for row in tokens])
    network.backbone.enable_fused_attention()
    actual, runner = np.empty_like(expected), BatchRunner(network, torch.device(device), True)
    runner.fill_outputs(tokenize_windows(tokenizer, pairs, 64, 64), [], actual, np.empty(0))
    assert compute_relative_error(actual, expected) < 0.01


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_fit_and_predict_match_cpu(tiny_encoder, device):
    corpus = simulate_corpus(200)
    model = dissensus.fit(corpus, encoders=tiny_encoder)
    expected = model.predict_proba(TEXTS)
    for moved in model.on("cuda"), dissensus.fit(corpus, encoders=tiny_encoder, device="cuda"):
        assert 0 < np.abs(moved.predict_proba(TEXTS) - expected).mean() < 0.02


def test_module_with_wrong_weights_is_refused(tiny_encoder, monkeypatch):
    read_tensors = gpu_runtime.read_tensors
    monkeypatch.setattr(
        gpu_runtime,
        "read_tensors",
        lambda graph: {k: v[::-1].copy() if v.ndim else v for k, v in read_tensors(graph).items()},
    )
    with pytest.raises(EncoderError, match="does not agree"):
        TorchEncoder.from_encoder(load_encoder(tiny_encoder), "cpu")
