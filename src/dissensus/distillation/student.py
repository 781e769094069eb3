"""Fitting the student: n-grams with a fine-tuned small encoder, or the `instant` preset."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.distillation.dataset import DistillationDataset
from dissensus.encoders.hub import get_display_name
from dissensus.models import Model
from dissensus.models.config import PanelConfig
from dissensus.models.linear.link import build_basis, convert_logits_to_shares
from dissensus.models.members.inputs import MemberInputs, TextSelector, get_text_inputs
from dissensus.models.members.ngrams import create_ngram_members
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.mixing import fit_mixture
from dissensus.models.panel.model import PanelModel
from dissensus.models.panel.pool import EncoderCandidate, select_default_encoder
from dissensus.models.panel.presets import apply_fast_preset
from dissensus.models.prediction import warn_truncated_texts

_LEARNING_RATE = 1.5e-4
_BATCH_SIZE = 32
_TARGET_EXAMPLE_COUNT, _MIN_EPOCHS, _MAX_EPOCHS = 30_000, 2, 8
_MIN_SIMULATED_PANEL_SIZE = 5
_NETWORK_PRIOR = 0.75


@dataclass(frozen=True, kw_only=True)
class StudentConfig:
    """The training options of `distill`, which documents them."""

    preset: str = "fast"
    encoder: str | None = None
    epochs: int | None = None
    time_limit: float | None = None
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.preset not in ("fast", "instant"):
            raise InputError(f"preset must be fast or instant, got {self.preset!r}.")
        if self.preset == "instant" and (self.epochs, self.time_limit) != (None, None):
            raise InputError(
                "epochs and time_limit set the fine-tuning, and the instant preset has none.\n"
                "Leave them out."
            )
        if self.epochs is not None and self.epochs < 1:
            raise InputError(f"epochs must be >= 1, got {self.epochs}.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"time_limit must be above 0 seconds, got {self.time_limit}.")


class _StudentResult(NamedTuple):
    builder: PanelModelBuilder
    validation_logits: Floats
    details: dict[str, Any]


def _fit_instant_student(
    builder: PanelModelBuilder, name: str, validation_set: DistillationDataset, seed: int
) -> _StudentResult:
    config = PanelConfig(preset="instant", seed=seed)
    builder = apply_fast_preset(builder, [EncoderCandidate(name)], config)
    inputs = MemberInputs(validation_set.items, builder.inputs.encoders)
    warn_truncated_texts(int(builder.inputs.truncated.sum()), len(builder.items))
    logits = builder.build_ensemble().predict_logits(inputs)
    return _StudentResult(builder, logits, {"preset": "instant"})


def _fit_fine_tuned_student(
    builder: PanelModelBuilder,
    name: str,
    validation_set: DistillationDataset,
    config: StudentConfig,
) -> _StudentResult:
    """Mix n-grams with a fine-tuned network, by weights cross-validated on `validation_set`."""
    from dissensus.encoders.torch.finetune import Schedule
    from dissensus.encoders.torch.scorer_training import train_scorer

    items, targets = builder.items, builder.targets
    builder = builder.add_members(create_ngram_members(items), prune=False)
    selector: TextSelector = "pair" if len(items.fields) == 2 else "judged"
    default_epochs = np.clip(round(_TARGET_EXAMPLE_COUNT / len(items)), _MIN_EPOCHS, _MAX_EPOCHS)
    epochs, seconds = config.epochs or int(default_epochs), config.time_limit or math.inf
    schedule = Schedule(epochs, 0, _BATCH_SIZE, _LEARNING_RATE, seconds=seconds, seed=config.seed)
    network = train_scorer(
        name, get_text_inputs(items, selector), targets, schedule, config.device, frozen_fraction=0
    )
    builder, key = builder.add_encoder(network, f"fine-tuned {get_display_name(name)}")

    inputs = MemberInputs(validation_set.items, builder.inputs.encoders)
    # The validation votes are excluded: they influenced the teacher, and through it the student.
    without_votes = replace(validation_set, counts=np.zeros_like(validation_set.counts))
    ensemble, validation_logits = fit_mixture(
        [key],
        selector,
        stack_logits=builder.build_ensemble().predict_logits(inputs),
        network_scores=inputs.encode_texts(key, selector).astype(np.float64),
        targets=without_votes.build_targets(targets.basis),
        center=targets.base_logits,
        network_prior=_NETWORK_PRIOR,
    )
    warn_truncated_texts(int(inputs.truncated.sum()), len(inputs.items))
    return _StudentResult(builder.add_fine_tuned(ensemble), validation_logits, {"epochs": epochs})


def fit_student(
    teacher: Model,
    train_set: DistillationDataset,
    validation_set: DistillationDataset,
    config: StudentConfig,
) -> tuple[PanelModel, Floats]:
    """Fit the student on `train_set`.

    Returns:
        The student, and its held-out shares for `validation_set`.
    """
    items, targets = train_set.items, train_set.build_targets(build_basis(teacher.scale))
    builder = PanelModelBuilder.from_targets(items, targets, "cpu")
    name = config.encoder or select_default_encoder(items).name
    builder, validation_logits, preset_details = (
        _fit_instant_student(builder, name, validation_set, config.seed)
        if config.preset == "instant"
        else _fit_fine_tuned_student(builder, name, validation_set, config)
    )
    details = {
        "distilled_from": {"method": teacher.method, **teacher.training.details},
        "encoders": list(builder.encoder_names.values()),
        "texts": len(items),
        **preset_details,
        "seed": config.seed,
    }
    # The teacher's training items are the student's too, but its out-of-fold shares are not.
    reading = replace(teacher.reading, hints=replace(teacher.reading.hints, features=()))
    metadata = replace(teacher.metadata, method="panel", reading=reading).update_training(
        out_of_fold=None, concentrations=None, details=details
    )
    panel_size = max(teacher.training.panel_size, _MIN_SIMULATED_PANEL_SIZE)
    student = builder.build_model(
        metadata,
        teacher.annotator_model if isinstance(teacher, PanelModel) else None,
        simulated_counts=train_set.simulate_vote_counts(panel_size, config.seed),
    )
    return student, convert_logits_to_shares(validation_logits)
