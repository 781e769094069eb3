"""Removing from the context biases what the stack's members have learned about the same contexts.

The biases are fitted on logits from folds that never saw the context. The saved members did see it,
so without this correction a known context's effect would count twice.
"""

from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.models.members.learned_features import LearnedFeatureMember
from dissensus.models.panel.annotator_effects import AnnotatorModel
from dissensus.models.panel.annotator_features import hash_contexts
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.stack import Stack, gather_scores


def _compute_learned_logits(builder: PanelModelBuilder) -> Floats:
    """Return what each item's logits gain when the members that read its context have seen it."""
    targets, held_out = builder.targets, gather_scores(builder.members)
    seen = held_out.copy()
    for index, result in enumerate(builder.members):
        if result.member.selector in ("judged", None):
            continue
        if isinstance(result.member, LearnedFeatureMember):  # Its own features need another pass.
            result = result.member.fit(builder.inputs, targets)
        scores = result.member.predict(builder.inputs).reshape(result.out_of_fold.shape)
        seen[:, index] += scores - result.out_of_fold
    stack = Stack.fit(held_out, targets)
    return stack.predict_logits(seen, targets.basis) - stack.predict_logits(held_out, targets.basis)


def discount_context_biases(model: AnnotatorModel, builder: PanelModelBuilder) -> AnnotatorModel:
    """Scale the context biases by the fraction of them that the stack has not learned."""
    known_hashes, effects = model.encoder.context_hashes, model.effects
    if not len(known_hashes):
        return model
    hashes, first_row = hash_contexts(builder.items), len(effects.biases) - len(known_hashes)
    is_known = np.isin(hashes, known_hashes)
    biases = effects.biases[first_row + np.searchsorted(known_hashes, hashes[is_known])]
    biases = biases - biases.mean(axis=-1, keepdims=True)
    learned = _compute_learned_logits(builder)[is_known]
    factors = np.ones((len(effects.biases), 1))
    factors[first_row:] = 1 - np.clip(
        np.vdot(learned, biases) / (np.vdot(biases, biases) + 1e-12), 0, 1
    )
    effects = replace(
        effects, biases=effects.biases * factors[..., None], slopes=effects.slopes * factors
    )
    return replace(model, effects=effects)
