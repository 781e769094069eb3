"""`fit`: validate the options and the corpus, and dispatch to a method."""

import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, concat
from dissensus.corpus.reading import Reading
from dissensus.formats import read
from dissensus.models import pairs
from dissensus.models.base import Model, UnsuitableDataError
from dissensus.models.config import (
    LoneaConfig,
    MethodConfig,
    MindConfig,
    PanelConfig,
    get_method_options,
    parse_config,
)


def _convert_to_corpus(
    source: Any, features: Sequence[str], remembered: Reading | None = None
) -> Corpus:
    if isinstance(source, Corpus):
        return source
    if isinstance(source, list | tuple) and source and isinstance(source[0], Corpus):
        return concat(source)
    return read(source, remembered=remembered, need_texts=True, attributes=features)


def _require_trainable(corpus: Corpus) -> None:
    if not corpus.items.fields:
        raise UnsuitableDataError(
            "The votes have no texts to learn from.\nName their column with --text, or their file "
            "with --texts."
        )
    has_votes = corpus.count_votes().sum(axis=0) > 0
    if (has_votes.sum(axis=-1) < 2).all():
        names = np.array(corpus.scale.classes)[corpus.scale.to_flat(has_votes[None] * 1.0)[0] > 0]
        raise UnsuitableDataError(
            f"Every vote is the same ({', '.join(names) or 'no label'}), so there is nothing to "
            "learn.\nA model needs votes for at least two classes. Check --label and --map."
        )


def _fit_method(method: str, train: Corpus, dev: Corpus | None, config: MethodConfig) -> Model:
    # Imported here, so that prediction does not pay for importing the training code.
    match config:
        case PanelConfig():
            from dissensus.models.panel.presets import fit_panel_model

            return fit_panel_model(train, dev, config)
        case MindConfig():
            from dissensus.models.mind.fitting import fit_mind_model

            return fit_mind_model(method, train, dev, config)
        case LoneaConfig():
            from dissensus.models.lonea.model import fit_lonea_model

            return fit_lonea_model(method, train, dev, config)
    raise TypeError(f"No fit function takes a {type(config).__name__}.")


def fit(
    corpus: Any,
    *,
    dev: Any = None,
    method: str = "panel",
    preset: str | None = None,
    encoders: str | Sequence[str] = (),
    time_limit: float | None = None,
    seed: int = 0,
    device: str = "auto",
    judges: Any = None,
    feature: str | Sequence[str] = (),
    **options: Any,
) -> Model:
    """Fit a model of how a panel votes.

    Args:
        corpus: A `Corpus`, a list of them, or anything that `read` takes without options.
        dev: More votes. `panel` learns from them too, and Lon-eå chooses its checkpoint on them.
        method: One of `METHODS`.
        preset: For `panel`: `fast` (the default) or `best`.
        encoders: Hub names or directories, which replace the method's default encoder.
        time_limit: The seconds that the `best` preset may take.
        seed: The same data and seed give the same model.
        device: `auto` uses a GPU, if there is one, to fine-tune and to encode a large corpus.
            With `cuda` or `mps`, the `panel` method always encodes there. `cpu` uses none.
        judges: For `panel`, other systems' labels or shares by item id, as further inputs.
        feature: For `panel`, columns with a number or a category of the item, as further inputs.
        options: The other fields of the method's class in `models.config`, such as `target`
            (`soft`, `majority` or `dawid-skene`) or `epochs`.

    Returns:
        The fitted model.

    Example:
        >>> dissensus.fit(corpus, encoders=tiny_encoder)
        <Model: panel, nominal scale (no, yes)>
    """
    start_time = time.monotonic()
    names = list(map(str, [encoders] if isinstance(encoders, str | os.PathLike) else encoders))
    options |= {"preset": preset, "encoders": names, "time_limit": time_limit, "seed": seed}
    if "device" in get_method_options(method):
        options["device"] = device
    config = parse_config(method, {k: value for k, value in options.items() if value is not None})
    features = list(dict.fromkeys([feature] if isinstance(feature, str) else feature))
    has_side_inputs = judges is not None or bool(features)
    if has_side_inputs and method != "panel":
        raise InputError(f"{method} reads only the text.\nLeave out --judges and --feature.")
    train = _convert_to_corpus(corpus, features)
    _require_trainable(train)
    if dev is not None:
        dev = _convert_to_corpus(dev, features, train.reading)
    if has_side_inputs:
        from dissensus.models.panel.side_fitting import attach_training_inputs

        (train, inputs), dev = attach_training_inputs(train, dev, judges, features), None
    if pair_fields := pairs.find_pair_fields(train):
        log_info("Training on each pair in both orders")
        dev = dev and pairs.add_swapped_pairs(dev.convert_to_scale(train.scale), pair_fields)
        train = pairs.add_swapped_pairs(train, pair_fields)
    model = _fit_method(method, train, dev, config)
    if has_side_inputs:
        model.side_inputs = model.side_inputs.record_training_texts(inputs)
    if pair_fields:
        model.metadata = pairs.remove_swapped_pairs(model.metadata, pair_fields)
    model.metadata = model.metadata.update_training(seconds=time.monotonic() - start_time)
    return model
