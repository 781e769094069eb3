"""The prior of the `model` method: what each item's text predicts, without its own votes."""

from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus
from dissensus.evaluation.overlap import TrainingOverlap
from dissensus.features.out_of_distribution import find_empty_texts
from dissensus.models import Model, fit
from dissensus.models.text_checks import check_items

_MIN_PSEUDOCOUNT = 1e-6


def fit_text_model(corpus: Corpus, **options: Any) -> Model:
    """Fit a model on the items of `corpus` that have a text. `options` are those of `fit`."""
    if corpus.items.fields:
        corpus = corpus.select_rows(np.flatnonzero(~find_empty_texts(corpus.items)))
    return fit(corpus, **options)


def predict_text_prior(model: Model, corpus: Corpus, pooled_prior: Floats) -> Floats:
    """Return Dirichlet pseudocounts for each item, `(items, questions, outcomes)`.

    A training item's are out of fold. An item whose prediction is unreliable, or could depend on
    its own votes, gets `pooled_prior`.
    """
    if (target := model.training.target) != "soft":
        raise InputError(
            f"This model was fitted with --target {target}, so it overstates how far further votes "
            "would agree.\nLeave out --model, or fit it with --target soft."
        )
    overlap = TrainingOverlap.from_model(model, corpus.items)
    prediction = overlap.predict_with_model(model)
    if prediction.concentrations is None or (
        model.training.out_of_fold is None and overlap.in_training_set.any()
    ):
        raise InputError(
            "This model gives no held-out distribution of these items' votes.\n"
            "Leave out --model, to fit one by cross-validation."
        )
    # The second concentration is that of the cumulative votes, which decide a median.
    concentrations = prediction.concentrations[..., int(model.scale.kind == "ordinal"), None]
    pseudocounts = np.maximum(concentrations * prediction.shares, _MIN_PSEUDOCOUNT, dtype=float)
    is_unusable = check_items(model.training, overlap.items).is_flagged & ~overlap.in_training_set
    is_unusable |= ~overlap.is_held_out
    if is_unusable.any():
        emit_warning(
            f"{is_unusable.sum():,} of {len(corpus):,} items are labelled from their votes alone: "
            "each text is empty, out of distribution, or a near-duplicate of a training text."
        )
    pseudocounts[is_unusable] = pooled_prior
    return pseudocounts
