"""Fitting Lon-eå, and predicting with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, Items, concat, split
from dissensus.encoders.hub import get_display_name
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.tokens import TextInput
from dissensus.features.language import is_english
from dissensus.models.base import Model, UnsuitableDataError
from dissensus.models.binary import build_binary_blocks, require_binary, round_to_panel_share
from dissensus.models.config import LoneaConfig, TextFields
from dissensus.models.metadata import ModelMetadata, ModelState
from dissensus.models.prediction import BatchPrediction, warn_truncated_texts
from dissensus.models.text_fields import select_text_fields

ENGLISH_ENCODER = "google-bert/bert-base-uncased"
MULTILINGUAL_ENCODER = "google-bert/bert-base-multilingual-cased"


def _get_text_inputs(items: Items, text_fields: TextFields) -> Sequence[TextInput]:
    items = select_text_fields(items, text_fields)
    if len(items.fields) == 1:
        return items.judged.to_list()
    # Pairs are truncated longest first, so a long context does not displace the judged text.
    return list(zip(items.context, items.judged, strict=True))


def oversample_by_share(shares: Floats) -> Ints:
    """Repeat each index of `shares`, so that all distinct shares are about equally frequent.

    Args:
        shares: The vote share of each item.

    Returns:
        The sorted indices, each of which occurs at least once.

    Example:
        >>> oversample_by_share(np.array([0.0, 0.5, 0.0, 0.0])).tolist()
        [0, 1, 1, 1, 2, 3]
    """
    _, inverse, counts = np.unique(shares, return_inverse=True, return_counts=True)
    return np.repeat(np.arange(len(shares)), np.rint(counts.max() / counts).astype(int)[inverse])


def _require_fixed_panel_size(method: str, counts: Floats) -> int:
    sizes = counts[:, 0].sum(axis=-1).astype(int)
    if sizes.min() != sizes.max():
        raise UnsuitableDataError(
            f"{method} has a step for each annotator, so it needs one panel size. "
            f"Found items with {sizes.min()} to {sizes.max()} votes.\n"
            "Use --method lonea-sigmoid or --method panel."
        )
    return int(sizes[0])


@dataclass(eq=False, repr=False)
class LoneaModel(Model):
    """A fitted Lon-eå model: the exported `network` and the `text_fields` that it reads."""

    network: Encoder
    text_fields: TextFields

    def stepped(self) -> LoneaModel:
        """Return this sigmoid model as `lonea-step`, which uses the same weights."""
        if self.method == "lonea-ssf":
            raise UnsuitableDataError("stepped() requires a sigmoid model, got lonea-ssf.")
        _require_fixed_panel_size("lonea-step", self.training.counts)
        return replace(self, metadata=replace(self.metadata, method="lonea-step"))

    def compute_prediction(self, items: Items) -> BatchPrediction:
        outputs, truncated = self.network.encode(_get_text_inputs(items, self.text_fields))
        positive: Floats = outputs[:, 0].astype(np.float64).clip(0, 1)
        if self.method == "lonea-step":
            positive = round_to_panel_share(positive, self.training.panel_size)
        return BatchPrediction(
            build_binary_blocks(positive), (positive > 0.5).astype(int)[:, None], truncated
        )

    def to_state(self) -> ModelState:
        return ModelState({"text_fields": self.text_fields}, {"network": self.network})

    @classmethod
    def from_state(cls, metadata: ModelMetadata, state: ModelState) -> Self:
        return cls(metadata, state.encoders["network"], state.parameters["text_fields"])


def fit_lonea_model(
    method: str, train: Corpus, dev: Corpus | None, config: LoneaConfig
) -> LoneaModel:
    """Fine-tune Lon-eå (Hosseini et al., 2023), keeping the epoch with the lowest dev loss.

    Args:
        method: `lonea-sigmoid`, `lonea-ssf` or `lonea-step`.
        train: The training corpus, with two classes.
        dev: The validation corpus. If None, 15% of `train` is held out.
        config: The options, with at most one encoder, which replaces English or multilingual BERT.

    Returns:
        The fitted model.
    """
    encoders = config.encoders
    require_binary(method, train.scale)
    if len(encoders) > 1:
        raise InputError(f"{method} fine-tunes one encoder, and {len(encoders)} were given.")
    dev = dev and dev.convert_to_scale(train.scale)
    all_votes = train if dev is None else concat([train, dev])
    panel_size = (
        None
        if method == "lonea-sigmoid"
        else _require_fixed_panel_size(method, all_votes.count_votes())
    )
    if dev is None:
        train, dev = split(train, test_size=0.15, seed=config.seed)
        log_info(f"No dev file: holding out {len(dev):,} items to choose the checkpoint")
    fields = config.text_fields or ("all" if len(train.items.fields) == 2 else "judged")
    texts, shares = _get_text_inputs(train.items, fields), train.compute_shares()[:, 0, 1]
    rows = oversample_by_share(shares) if config.oversample else np.arange(len(shares))
    if config.oversample:
        log_info(f"Oversampling {len(shares):,} items to {len(rows):,} examples per epoch")
    default_encoder = (
        ENGLISH_ENCODER if is_english(train.items.join_texts().to_list()) else MULTILINGUAL_ENCODER
    )
    encoder = encoders[0] if encoders else default_encoder

    from dissensus.encoders.torch.finetune import Schedule
    from dissensus.encoders.torch.lonea_network import train_network

    schedule = Schedule(
        config.epochs,
        config.patience,
        config.batch_size,
        config.learning_rate,
        config.warmup,
        seed=config.seed,
    )
    network, history = train_network(
        encoder,
        (texts, shares),
        (_get_text_inputs(dev.items, fields), dev.compute_shares()[:, 0, 1]),
        training_rows=rows,
        ssf_annotators=panel_size if method == "lonea-ssf" else None,
        slope=config.slope,
        schedule=schedule,
        device=config.device,
        report_truncation=warn_truncated_texts,
    )
    details = {
        "encoders": [get_display_name(encoder)],
        "epochs": len(history.dev_losses),
        "best_epoch": history.best_epoch,
        "dev_losses": history.dev_losses,
        "seed": config.seed,
    }
    return LoneaModel(ModelMetadata.from_corpus(method, all_votes, details), network, fields)
