"""Fitting MIND's four models."""

from typing import Any

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, concat
from dissensus.encoders.hub import get_display_name
from dissensus.encoders.loading import load_sentence_encoder
from dissensus.models.base import UnsuitableDataError
from dissensus.models.binary import require_binary
from dissensus.models.config import MindConfig, Scaling
from dissensus.models.metadata import ModelMetadata
from dissensus.models.mind.classifier import NEGATIVE_SLOPE, Classifier
from dissensus.models.mind.levels import AgreementLevels, find_youden_threshold
from dissensus.models.mind.lexical_features import (
    METHODS_WITH_LEXICAL_FEATURES,
    LexicalFeatures,
    build_network_inputs,
)
from dissensus.models.mind.model import MindModel
from dissensus.models.mind.text_reader import TextReader
from dissensus.models.prediction import warn_truncated_texts

ENCODER = "sentence-transformers/distiluse-base-multilingual-cased-v2"


def fit_input_scaling(
    inputs: Floats, embedding_size: int, scaling: Scaling
) -> tuple[Floats, Floats]:
    """Compute the offset and the divisor of each input column.

    Args:
        inputs: The training matrix. Its first `embedding_size` columns are the embedding.
        embedding_size: The number of embedding columns, which only `standard-all` scales.
        scaling: As for `fit`.

    Returns:
        Offsets and divisors, such that `(inputs - offsets) / divisors` is scaled.

    Example:
        >>> fit_input_scaling(np.array([[1.0, 10.0], [5.0, 30.0]]), 1, "range")
        (array([ 0., 10.]), array([ 1., 20.]))
    """
    offsets, divisors = np.zeros(inputs.shape[1]), np.ones(inputs.shape[1])
    first_column = {"none": inputs.shape[1], "standard-all": 0}.get(scaling, embedding_size)
    scaled = inputs[:, first_column:]
    if scaling == "range":
        offsets[first_column:], divisors[first_column:] = scaled.min(axis=0), np.ptp(scaled, axis=0)
    else:
        offsets[first_column:], divisors[first_column:] = scaled.mean(axis=0), scaled.std(axis=0)
    return offsets, np.where(divisors > 1e-6, divisors, 1)


def _get_majority_labels(method: str, train: Corpus) -> Ints:
    labels = train.compute_targets().labels[:, 0]
    if labels.min() == labels.max():
        raise UnsuitableDataError(
            f"{method} learns from majority labels, and every item's is "
            f"{train.scale.classes[labels[0]]!r}.\n"
            "Use --method panel, which learns from minority votes too."
        )
    return labels


def fit_mind_model(method: str, train: Corpus, dev: Corpus | None, config: MindConfig) -> MindModel:
    """Fit one of MIND's models (Rizzi et al., 2023). M4 is M1 on concatenated corpora.

    Args:
        method: `mind-m1`, `mind-m2`, `mind-m3` or `mind-m4`.
        train: The training corpus, with two classes.
        dev: More training votes with `config.train_on_dev`, and otherwise ignored.
        config: The options, with at most one sentence encoder.

    Returns:
        The fitted model.
    """
    encoders = config.encoders
    require_binary(method, train.scale)
    if len(encoders) > 1:
        raise InputError(f"{method} takes one sentence encoder, and {len(encoders)} were given.")
    if config.train_on_dev:
        if dev is None:
            raise InputError(
                "train_on_dev is set, but there are no dev votes.\nName them with --dev."
            )
        train = concat([train, dev.convert_to_scale(train.scale)])
    elif dev is not None:
        log_info(f"{method} does no model selection, so the dev votes are ignored")
    reader = TextReader(config.text_fields)
    labels, shares = _get_majority_labels(method, train), train.compute_shares()[:, 0, 1]
    texts, name = reader.join_texts(train.items), encoders[0] if encoders else ENCODER
    details: dict[str, Any] = {
        "encoders": [get_display_name(name)],
        "scaling": config.scaling,
        "seed": config.seed,
    }
    lexical_features = None
    if method in METHODS_WITH_LEXICAL_FEATURES:
        lexical_features = LexicalFeatures.fit(method, texts, shares, config)
        details["lexicon, needed to predict"] = (
            lexical_features.lexicon.file or "the NRCLex package's"
        )
    elif config.lexicon is not None:
        log_info(f"{method} has no emotion features, so the lexicon is ignored")

    from dissensus.encoders.feature_cache import encode_cached
    from dissensus.encoders.torch.mind_network import EPOCHS, train_network

    encoder = load_sentence_encoder(name)
    embeddings, truncated = reader.encode_items(
        train.items, lambda batch: encode_cached(encoder, batch, "Encoding")
    )
    warn_truncated_texts(int(truncated.sum()), len(truncated))
    inputs = build_network_inputs(embeddings, texts, lexical_features)
    offsets, divisors = fit_input_scaling(inputs, embeddings.shape[1], config.scaling)
    parameters = train_network((inputs - offsets) / divisors, labels, NEGATIVE_SLOPE, config.seed)
    classifier = Classifier(offsets, divisors, *parameters)
    probabilities = classifier.predict_probabilities(inputs)
    threshold, levels = (
        find_youden_threshold(probabilities, labels),
        AgreementLevels.fit(probabilities, shares),
    )
    details |= {"inputs": inputs.shape[1], "epochs": EPOCHS, "threshold": threshold}
    metadata = ModelMetadata.from_corpus(method, train, details)
    model = MindModel(
        metadata, encoder, reader, lexical_features, classifier, threshold, levels, True, True
    )
    return model.with_steps(mapping=config.mapping, refinement=config.refinement)
