import itertools
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import DissensusError, DissensusWarning
from dissensus.encoders.tokens import Tokens
from dissensus.encoders.torch import finetune
from dissensus.encoders.torch.backbone import average_tokens, load_backbone
from dissensus.encoders.torch.batching import pad_batch, sample_bucketed_batches
from dissensus.encoders.torch.finetune import (
    Examples,
    Schedule,
    finetune_network,
)
from dissensus.encoders.torch.lonea_network import LoneaNetwork

STEPS_PER_EPOCH = 4


def run_finetuning(*arguments):
    with finetune_network(*arguments) as history:
        return history


class BagOfTokens(nn.Module):
    def __init__(self):
        super().__init__()
        with finetune.seed_torch(0):
            self.embedding = nn.Sequential(nn.Embedding(10, 1), nn.Dropout(0.1))
        nn.init.zeros_(self.embedding[0].weight)

    def forward(self, ids, segments, mask=None):
        return average_tokens(self.embedding(ids), mask)

    @property
    def weights(self):
        return self.embedding[0].weight.detach()[:, 0].tolist()


def make_examples(target, seed=0):
    rng = np.random.default_rng(seed)
    rows = [rng.integers(1, 10, rng.integers(2, 12)) for _ in range(16 * STEPS_PER_EPOCH)]
    return Examples([Tokens(row, row * 0, False) for row in rows], np.full((len(rows), 1), target))


def compute_squared_error(outputs, targets):
    return (outputs - targets) ** 2


def make_interrupting_loss(call_count):
    counter = itertools.count()

    def compute_loss(outputs, targets):
        if next(counter) == call_count:
            raise KeyboardInterrupt
        return compute_squared_error(outputs, targets)

    return compute_loss


def train_network(loss=compute_squared_error, dev_target=0.4, **options):
    """Training moves the output from 0 to 1, so the dev loss has a minimum at `dev_target`."""
    network = BagOfTokens()
    schedule = Schedule(**{"epochs": 8, "learning_rate": 0.05, **options})
    history = run_finetuning(
        network, loss, make_examples(1.0), make_examples(dev_target, 1), schedule, "cpu"
    )
    return network, history


@pytest.fixture(autouse=True)
def _isolate_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))


@pytest.mark.parametrize("patience", [0, 2])
def test_best_epoch_weights_are_restored(patience):
    network, history = train_network(patience=patience)
    losses = history.dev_losses
    assert 1 < history.best_epoch < len(losses)
    assert len(losses) == (history.best_epoch + patience if patience else 8)
    outputs = network(*pad_batch(make_examples(0.4, 1).tokens, 12))
    assert compute_squared_error(outputs, 0.4).mean().item() == pytest.approx(min(losses), rel=1e-3)


def test_without_dev_examples_the_last_weights_are_kept():
    network, schedule = BagOfTokens(), Schedule(8, learning_rate=0.05)
    history = run_finetuning(
        network, compute_squared_error, make_examples(1.0), None, schedule, "cpu"
    )
    improving, improving_history = train_network(dev_target=1.0)
    assert improving_history.best_epoch == 8
    assert (network.weights, history.dev_losses) == (improving.weights, [])


# A batch of training or of validation is one call, so these interrupt both phases.
@pytest.mark.parametrize("call_count", [2, 5, 8, 27, 43])
def test_an_interrupted_run_resumes_to_the_same_weights(monkeypatch, call_count):
    uninterrupted, expected_history = train_network(dev_target=0.8)
    monkeypatch.setattr(finetune, "_CHECKPOINT_INTERVAL_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        train_network(make_interrupting_loss(call_count), dev_target=0.8)
    # A restart from step 0 would need one more call, and be interrupted.
    resumed, history = train_network(
        make_interrupting_loss(8 * 2 * STEPS_PER_EPOCH - 1), dev_target=0.8
    )
    assert resumed.weights == uninterrupted.weights
    assert history == expected_history
    assert not list(get_cache_directory("checkpoints").iterdir())


def test_failed_checkpoint_write_does_not_stop_training(monkeypatch):
    def raise_write_error(state, path):
        raise RuntimeError("PytorchStreamWriter failed writing file data/0: file write failed")

    expected, _ = train_network()
    monkeypatch.setattr(finetune, "_CHECKPOINT_INTERVAL_SECONDS", -1)
    monkeypatch.setattr(torch, "save", raise_write_error)
    with pytest.warns(DissensusWarning, match="without a new checkpoint"):
        assert train_network()[0].weights == expected.weights


def test_checkpoint_survives_failed_export_and_is_ignored_if_damaged(monkeypatch):
    uninterrupted, _ = train_network()
    monkeypatch.setattr(finetune, "_CHECKPOINT_INTERVAL_SECONDS", -1)
    arguments = (
        compute_squared_error,
        make_examples(1.0),
        make_examples(0.4, 1),
        Schedule(8, learning_rate=0.05),
    )
    for damaged in False, True:
        with (
            pytest.raises(OSError, match="disk"),
            finetune_network(BagOfTokens(), *arguments, "cpu"),
        ):
            raise OSError("the disk is full")
        if damaged:
            next(get_cache_directory("checkpoints").iterdir()).write_bytes(b"")
        assert (
            train_network(compute_squared_error if damaged else make_interrupting_loss(0))[
                0
            ].weights
            == uninterrupted.weights
        )


@pytest.mark.parametrize("change", [{"seed": 1}, {"dev_target": 0.6}, {"learning_rate": 0.02}])
def test_checkpoint_is_not_shared_between_configurations(monkeypatch, change):
    expected, _ = train_network(**change)
    monkeypatch.setattr(finetune, "_CHECKPOINT_INTERVAL_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        train_network(make_interrupting_loss(10))
    assert train_network(**change)[0].weights == expected.weights


def test_time_limit_compresses_schedule(monkeypatch):
    fake_time, rates, train_batch = SimpleNamespace(now=0), [], finetune._Trainer.train_batch

    def train_for_one_second(self, batch, rate):
        fake_time.now += 1
        rates.append(rate)
        train_batch(self, batch, rate)

    monkeypatch.setattr(finetune, "time", SimpleNamespace(monotonic=lambda: fake_time.now))
    monkeypatch.setattr(finetune._Trainer, "train_batch", train_for_one_second)
    _, history = train_network(epochs=1000, seconds=30)
    assert history.step_count == 30
    assert len(history.dev_losses) == 8  # The last, partial epoch is validated too.
    assert np.argmax(rates) == 3
    assert max(rates) == pytest.approx(0.05, rel=0.01)
    assert 0 < rates[-1] < 0.002


def test_learning_rate_warms_up_and_decays_linearly():
    rates = [
        Schedule(1).compute_learning_rate(progress) for progress in (0, 0.05, 0.1, 0.55, 1, 1.1)
    ]
    assert rates == pytest.approx([0, 1.5e-5, 3e-5, 1.5e-5, 0, 0])


@pytest.mark.parametrize(("warmup_fraction", "expected"), [(0, [4, 3, 1]), (1, [0, 1, 3])])
def test_schedule_without_warmup_or_without_decay(warmup_fraction, expected):
    schedule = Schedule(1, learning_rate=4, warmup_fraction=warmup_fraction)
    assert [schedule.compute_learning_rate(progress) for progress in (0, 0.25, 0.75)] == expected


def test_restricted_vocabulary_trains_like_the_whole_table(tiny_encoder, monkeypatch):
    def train_embeddings():
        with finetune.seed_torch(0):
            network = LoneaNetwork(load_backbone(tiny_encoder, 128), nn.Sigmoid())
        texts = ["awful plan", "the lovely plan", "stop"]
        examples = Examples(network.backbone.tokenizer.tokenize_texts(texts), np.eye(3)[:, :1])
        schedule = Schedule(3, learning_rate=1e-3)
        run_finetuning(network, compute_squared_error, examples, None, schedule, "cpu")
        return network.backbone.model.get_input_embeddings().weight.detach().numpy()

    initial = load_backbone(tiny_encoder, 128).model.get_input_embeddings().weight.detach().numpy()
    actual = train_embeddings()
    monkeypatch.setattr(finetune, "restrict_vocabulary", lambda *arguments: nullcontext())
    # The tolerance covers the weight decay that unused rows skip.
    assert actual == pytest.approx(train_embeddings(), rel=1e-4, abs=1e-6)
    assert 0 < (actual != initial).any(axis=1).sum() < 12


def test_batches_partition_examples_with_little_padding():
    lengths = np.random.default_rng(0).integers(3, 128, 2001)
    batches = sample_bucketed_batches(lengths, 16, np.random.default_rng(1))
    assert sorted(np.concatenate(batches)) == list(range(2001))
    assert sorted(map(len, batches)) == [1] + [16] * 125
    widths = np.array([lengths[rows].max() for rows in batches])
    assert widths @ list(map(len, batches)) < 1.05 * lengths.sum()
    assert abs(np.corrcoef(widths, np.arange(len(widths)))[0, 1]) < 0.25
    later = sample_bucketed_batches(lengths, 16, np.random.default_rng(2))
    assert not {frozenset(rows) for rows in batches} & {frozenset(rows) for rows in later}


def test_padding_is_masked_and_limited_to_max_length():
    tokens = [Tokens(np.array(ids), np.ones(len(ids), int), False) for ids in ([7, 8], [5] * 5)]
    ids, segments, mask = pad_batch(tokens, max_length=6)
    assert ids.tolist() == [[7, 8, 0, 0, 0, 0], [5, 5, 5, 5, 5, 0]]
    assert mask.tolist() == segments.tolist() == [[1, 1, 0, 0, 0, 0], [1, 1, 1, 1, 1, 0]]


def test_global_random_state_is_restored():
    before = torch.get_rng_state()
    train_network(epochs=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_divergence_is_an_error():
    with pytest.raises(DissensusError, match="diverged"):
        train_network(lambda outputs, targets: outputs * torch.nan)
