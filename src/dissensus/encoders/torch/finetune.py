"""The fine-tuning loop of every method, with checkpoints."""

import hashlib
import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import DissensusError, OutputError
from dissensus.core.files import convert_write_errors, write_file_atomically
from dissensus.core.progress import emit_warning, log_info, track_progress
from dissensus.encoders.tokens import Tokens
from dissensus.encoders.torch.batching import pad_batch, sample_bucketed_batches
from dissensus.encoders.torch.devices import choose_device, has_bfloat16
from dissensus.encoders.torch.vocabulary import restrict_vocabulary

# Maps a batch's outputs and targets to the loss of each example.
type LossFunction = Callable[[Tensor, Tensor], Tensor]

_CHECKPOINT_INTERVAL_SECONDS = 180.0


@dataclass(frozen=True)
class Examples:
    """Tokenized texts, with a row of `targets` each."""

    tokens: Sequence[Tokens]
    targets: Floats


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a linear warm-up and then a linear decay to zero.

    Attributes:
        patience: Early stopping: the number of epochs without a lower dev loss. 0 disables it.
        seconds: A time limit. The schedule is compressed so that it ends within it.
    """

    epochs: int
    patience: int = 0
    batch_size: int = 16
    learning_rate: float = 3e-5
    warmup_fraction: float = 0.1
    seconds: float = math.inf
    seed: int = 0

    def compute_learning_rate(self, progress: float) -> float:
        """Return the learning rate after the fraction `progress` of the schedule."""
        if progress < self.warmup_fraction:
            return self.learning_rate * progress / self.warmup_fraction
        if progress >= 1:
            return 0.0
        return self.learning_rate * (1 - progress) / (1 - self.warmup_fraction)


@dataclass
class History:
    """The state of training. `progress` is the completed fraction, by steps or by time."""

    step_count: int = 0
    progress: float = 0.0
    dev_losses: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        return int(np.argmin(self.dev_losses)) + 1


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed PyTorch within the block, and restore the caller's random state afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


class _Trainer:
    """A network with its optimizer, and the state that resuming needs."""

    def __init__(
        self, network: nn.Module, loss_function: LossFunction, schedule: Schedule, device: str
    ) -> None:
        self.device = choose_device(device)
        self.network, self.loss_function = network.to(self.device), loss_function
        self.schedule, self.use_bfloat16 = schedule, has_bfloat16(self.device)
        self.parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        parameter_groups = [
            {"params": [p for p in self.parameters.values() if p.ndim > 1], "weight_decay": 0.01},
            {"params": [p for p in self.parameters.values() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(parameter_groups, fused=True)
        self.history, self.best_weights = History(), dict[str, Tensor]()

    def iterate_batches(
        self, examples: Examples, epoch: int, start: int = 0
    ) -> Iterator[tuple[Tensor, ...]]:
        """Yield `(ids, segments, mask, targets)` for the batches of `epoch`, from index `start`."""
        lengths: Ints = np.array([len(tokens.ids) for tokens in examples.tokens])
        rng, max_length = np.random.default_rng([self.schedule.seed, epoch]), int(lengths.max())
        for rows in sample_bucketed_batches(lengths, self.schedule.batch_size, rng)[start:]:
            inputs = pad_batch([examples.tokens[row] for row in rows], max_length)
            targets = torch.tensor(examples.targets[rows], dtype=torch.float32)
            yield tuple(tensor.to(self.device) for tensor in (*inputs, targets))

    def compute_losses(self, batch: tuple[Tensor, ...]) -> Tensor:
        *inputs, targets = batch
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.use_bfloat16):
            outputs = self.network(*inputs)
        return self.loss_function(outputs.float(), targets)

    def train_batch(self, batch: tuple[Tensor, ...], learning_rate: float) -> None:
        # A seed per step gives a resumed run the same dropout masks.
        torch.manual_seed(self.schedule.seed * 1_000_003 + self.history.step_count)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.network.train()
        self.compute_losses(batch).mean().backward()
        nn.utils.clip_grad_norm_(self.parameters.values(), 1.0, foreach=self.device.type != "mps")
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.history.step_count += 1

    @torch.no_grad()
    def validate_epoch(self, dev: Examples) -> None:
        self.network.eval()
        loss = float(torch.cat(list(map(self.compute_losses, self.iterate_batches(dev, 0)))).mean())
        if not math.isfinite(loss):
            raise DissensusError("Fine-tuning diverged.\nTry another --seed or --encoder.")
        self.history.dev_losses.append(loss)
        log_info(f"Epoch {len(self.history.dev_losses)}: dev loss {loss:.4f}")
        if self.history.best_epoch == len(self.history.dev_losses):
            self.best_weights = {
                name: parameter.detach().to("cpu", copy=True)
                for name, parameter in self.parameters.items()
            }

    @property
    def is_finished(self) -> bool:
        epoch_count, patience = len(self.history.dev_losses), self.schedule.patience
        stops_early = epoch_count > 0 and 0 < patience <= epoch_count - self.history.best_epoch
        return stops_early or self.history.progress >= 1

    def save_checkpoint(self, path: Path) -> None:
        state = {
            "history": asdict(self.history),
            "weights": self.parameters,
            "optimizer": self.optimizer.state_dict(),
            "best_weights": self.best_weights,
        }
        try:
            # PyTorch reports a failed write as a RuntimeError.
            with (
                write_file_atomically(path) as temporary_path,
                convert_write_errors(path, RuntimeError),
            ):
                torch.save(state, temporary_path)
        except OutputError as error:
            emit_warning(f"Training continues without a new checkpoint. {error}")

    def load_checkpoint(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except EOFError, OSError, RuntimeError, pickle.UnpicklingError:
            log_info("An interrupted run left a damaged checkpoint, so training starts again")
            return
        self.history, self.best_weights = History(**state["history"]), state["best_weights"]
        self.network.load_state_dict(state["weights"], strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
        log_info(f"Resuming an interrupted run at step {self.history.step_count:,}")


def _get_checkpoint_path(network: nn.Module, schedule: Schedule, *splits: Examples | None) -> Path:
    """Return a path keyed by the architecture, the initial weights, the schedule and the data."""
    digest = hashlib.sha256(f"{network!r}{replace(schedule, seconds=0)!r}".encode())
    for parameter in network.parameters():
        digest.update(parameter.detach().cpu().contiguous().numpy().data)
        digest.update(bytes([parameter.requires_grad]))
    for examples in filter(None, splits):
        digest.update(examples.targets.tobytes())
        for tokens in examples.tokens:
            digest.update(tokens.ids.tobytes())
    return get_cache_directory("checkpoints") / f"{digest.hexdigest()[:32]}.pt"


def _run_schedule(
    trainer: _Trainer, train: Examples, dev: Examples | None, checkpoint_path: Path
) -> History:
    """Train from the start or from the checkpoint, and load the weights of the best epoch."""
    schedule = trainer.schedule
    if checkpoint_path.exists():
        trainer.load_checkpoint(checkpoint_path)
    history, initial_progress = trainer.history, trainer.history.progress
    start_time = last_save_time = time.monotonic()
    steps_per_epoch = math.ceil(len(train.tokens) / schedule.batch_size)
    total_steps = steps_per_epoch * schedule.epochs
    with seed_torch(schedule.seed), track_progress("Fine-tuning", total_steps) as advance:
        advance(history.step_count)
        while not trainer.is_finished:
            epoch, first_batch = divmod(history.step_count, steps_per_epoch)
            for batch in trainer.iterate_batches(train, epoch, first_batch):
                if time.monotonic() - last_save_time > _CHECKPOINT_INTERVAL_SECONDS:
                    trainer.save_checkpoint(checkpoint_path)
                    last_save_time = time.monotonic()
                step_midpoint = history.progress + 0.5 / total_steps
                trainer.train_batch(batch, schedule.compute_learning_rate(step_midpoint))
                advance(1)
                time_fraction = (time.monotonic() - start_time) / schedule.seconds
                time_progress = initial_progress + (1 - initial_progress) * time_fraction
                history.progress = max(history.step_count / total_steps, time_progress)
                if history.progress >= 1:
                    break
            if dev is not None:
                trainer.validate_epoch(dev)
    if time.monotonic() - start_time > _CHECKPOINT_INTERVAL_SECONDS:
        trainer.save_checkpoint(checkpoint_path)
    trainer.network.load_state_dict(trainer.best_weights, strict=False)
    return history


@contextmanager
def finetune_network(
    network: nn.Module,
    loss_function: LossFunction,
    train: Examples,
    dev: Examples | None,
    schedule: Schedule,
    device: str = "auto",
) -> Iterator[History]:
    """Train `network` in place, and keep the weights with the lowest `dev` loss, or the last ones.

    The same call resumes an interrupted run from its checkpoint. The checkpoint is deleted only
    when the `with` block succeeds, so a failed export in that block loses no training.

    Yields:
        The history, once training has finished.
    """
    with restrict_vocabulary(network, [*train.tokens, *(dev.tokens if dev else ())]):
        checkpoint_path = _get_checkpoint_path(network, schedule, train, dev)
        # The trainer is not kept, which frees the optimizer's memory before the export.
        history = _run_schedule(
            _Trainer(network, loss_function, schedule, device), train, dev, checkpoint_path
        )
    network.cpu().eval()
    yield history
    checkpoint_path.unlink(missing_ok=True)
