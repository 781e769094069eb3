"""Fitting the `panel` method with its `instant`, `fast` or `best` preset."""

from collections.abc import Sequence
from dataclasses import replace

from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus, concat
from dissensus.encoders.loading import load_static_encoder
from dissensus.models.base import UnsuitableDataError
from dissensus.models.config import PanelConfig
from dissensus.models.hard_labels import compute_label_counts
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.ngrams import create_ngram_members
from dissensus.models.metadata import ModelMetadata
from dissensus.models.panel.ablation import compute_ablation
from dissensus.models.panel.annotator_contexts import discount_context_biases
from dissensus.models.panel.annotator_fitting import (
    estimate_annotator_fit_seconds,
    fit_annotator_model,
)
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.depth import add_frozen_encoder
from dissensus.models.panel.model import PanelModel
from dissensus.models.panel.pool import (
    EncoderCandidate,
    select_default_encoder,
    select_encoder_pool,
)
from dissensus.models.panel.search.deadline import Deadline
from dissensus.models.panel.side_fitting import add_side_ensemble
from dissensus.models.prediction import warn_truncated_texts

DEFAULT_TIME_LIMIT = 1800.0
_MAX_TIME_LIMIT = 3e7  # About a year. It keeps the arithmetic on an infinite limit finite.
_MAX_OVERRUN = 0.05  # The fraction of the time limit that annotator effects may always take.
_MIN_ITEMS_WITHOUT_WARNING = 50
# The fraction of its gain over the mean shares that `fast` gives up for fewer encoder layers.
_DEPTH_TOLERANCE = 0.04


def apply_fast_preset(
    builder: PanelModelBuilder, candidates: Sequence[EncoderCandidate], config: PanelConfig
) -> PanelModelBuilder:
    """Stack n-grams and the frozen `candidates`, or for `instant` only their word embeddings."""
    is_instant = config.preset == "instant"
    encoders = [
        load_static_encoder(candidate.name) if is_instant else candidate.load_encoder()
        for candidate in candidates
    ]
    builder = builder.add_members(create_ngram_members(builder.items), prune=False)
    tolerance = 0 if config.preset == "best" else _DEPTH_TOLERANCE
    for candidate, encoder in zip(candidates, encoders, strict=True):
        name = candidate.display_name + " (word embeddings)" * is_instant
        builder = add_frozen_encoder(builder, encoder, name, tolerance, config.seed)
    return builder


def _apply_best_preset(
    builder: PanelModelBuilder,
    initial_encoders: Sequence[EncoderCandidate],
    corpus: Corpus,
    config: PanelConfig,
    deadline: Deadline,
) -> PanelModelBuilder:
    """Extend a `fast` builder with whatever lowers its held-out loss before `deadline`."""
    from dissensus.models.panel.search.scheduler import run_search  # It imports PyTorch.

    builder = builder.log_decision(
        f"The fast preset has an out-of-fold cross-entropy of {builder.loss:.4f}"
    )
    time_limit = _get_time_limit(config)
    elapsed = time_limit - deadline.remaining_seconds
    if elapsed > time_limit:
        emit_warning(f"The fast preset alone took {elapsed:.0f} s, which is over the time limit.")
        return builder
    # The dispersion model refits two linear heads, which is a small part of what `fast` did.
    final_seconds = 0.03 * time_limit + 0.15 * elapsed + estimate_annotator_fit_seconds(corpus)
    deadline = deadline.reserve_seconds(final_seconds)
    candidates = _list_candidates(corpus, config)
    # The initial encoders' token states were not kept, so fine-tuning them needs another pass.
    if any(encoder.hidden_size for encoder in builder.inputs.encoders.values()):
        candidates += [entry for entry in initial_encoders if entry not in candidates]
    searched = run_search(builder, candidates, deadline, config.seed)
    return replace(searched, ablation=compute_ablation(searched, builder.loss))


def _list_candidates(corpus: Corpus, config: PanelConfig) -> list[EncoderCandidate]:
    """List the user's encoders and then the pool's. Without the pool, they are the initial ones."""
    if not config.pool:
        return []
    pool = select_encoder_pool(corpus.items, config.allow_noncommercial)
    pool_names = {entry.name for entry in pool}
    added = [name for name in dict.fromkeys(config.encoders) if name not in pool_names]
    by_request = sorted(pool, key=lambda entry: entry.name not in config.encoders)
    return [*map(EncoderCandidate, added), *by_request]


def _get_time_limit(config: PanelConfig) -> float:
    return min(config.time_limit or DEFAULT_TIME_LIMIT, _MAX_TIME_LIMIT)


def _select_initial_encoders(corpus: Corpus, config: PanelConfig) -> list[EncoderCandidate]:
    if config.encoders and (config.preset != "best" or not config.pool):
        return [EncoderCandidate(name) for name in dict.fromkeys(config.encoders)]
    return [select_default_encoder(corpus.items)]


def fit_panel_model(train: Corpus, dev: Corpus | None, config: PanelConfig) -> PanelModel:
    """Fit a panel model on `train` and `dev` together, making every choice by cross-validation."""
    if config.preset == "best":
        import dissensus.encoders.torch  # noqa: F401 (without the extra, fail before any work)
    deadline = Deadline.from_timeout(_get_time_limit(config))
    corpus = train if dev is None else concat([train, dev])
    targets = TrainingTargets.from_corpus(corpus, config.seed)
    if targets.fold_count < 2:
        raise UnsuitableDataError(
            "All the items have the same text, so nothing can be held out.\nCheck --text."
        )
    if len(corpus) < _MIN_ITEMS_WITHOUT_WARNING:
        emit_warning(
            f"{len(corpus)} items are few to learn from. Expect little more than the mean shares."
        )
    builder = PanelModelBuilder.from_targets(corpus.items, targets, config.device)
    if config.target != "soft":
        label_targets = replace(targets, counts=compute_label_counts(corpus, config.target))
        builder = replace(builder, targets=label_targets).log_decision(
            f"Training on {config.target} labels. The choices of encoders are scored against "
            "those labels, and the evaluation against the votes"
        )
    encoders = _select_initial_encoders(corpus, config)
    builder = apply_fast_preset(builder, encoders, config)
    fits_annotators = config.annotator_effects
    if config.preset == "best":
        builder = _apply_best_preset(builder, encoders, corpus, config, deadline)
        if fits_annotators is None:
            # The search's last step may have used up the time that was reserved for this.
            remaining = max(deadline.remaining_seconds, _MAX_OVERRUN * _get_time_limit(config))
            fits_annotators = estimate_annotator_fit_seconds(corpus) <= remaining
            if not fits_annotators:
                builder = builder.log_decision("Left out annotator effects: no time to fit them")

    annotator_model = None
    if fits_annotators and corpus.annotator_count > 1:
        annotator_model, gain = fit_annotator_model(corpus, builder.logits, targets)
        annotator_model = annotator_model and discount_context_biases(annotator_model, builder)
        builder = builder.log_decision(
            f"{'Kept' if annotator_model else 'Left out'} annotator effects: they lower the "
            f"cross-entropy of a held-out vote by {gain:.4f}"
        )
        if annotator_model and (weight := annotator_model.panel_weight) < 1:
            builder = builder.log_decision(
                f"A panel's annotator effects have a weight of {weight}: held-out panels support "
                "no more"
            )
    details = {
        "preset": config.preset,
        "target": config.target,
        "seed": config.seed,
        **builder.describe_training(),
    }
    warn_truncated_texts(int(builder.inputs.truncated.sum()), len(corpus))
    metadata = ModelMetadata.from_corpus("panel", corpus, details)
    return add_side_ensemble(builder.build_model(metadata, annotator_model), builder)
