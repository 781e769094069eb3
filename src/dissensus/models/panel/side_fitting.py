"""Reading a training corpus's side inputs, and keeping those that cross-validation supports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from dissensus import formats
from dissensus.core.arrays import Floats
from dissensus.core.errors import InputError
from dissensus.core.progress import log_info
from dissensus.corpus import Corpus, Items, concat
from dissensus.formats.column_names import find_column_pairs
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.item_features import (
    FeatureMember,
    is_numeric_feature,
    require_independent_judge,
    require_independent_of_votes,
)
from dissensus.models.members.judges import JudgeMember
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.pairs import find_pair_fields
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.dispersion import DispersionModel
from dissensus.models.panel.model import PanelModel
from dissensus.models.panel.side_ensemble import (
    SideEnsemble,
    SideMember,
    compute_disagreement_scores,
    compute_second_moments,
    convert_logits_to_scores,
    find_present,
    impute_scores,
)
from dissensus.models.panel.stack import Stack, cross_validate_stack
from dissensus.models.side_inputs import FEATURE_PREFIX, JUDGE_PREFIX, SideInputs, list_names

_MIN_ITEMS = 20
_MIN_GAIN = 0.001
# An input is removed if the others come this close to the loss with it.
_REMOVAL_TOLERANCE = 0.0002


def attach_training_inputs(
    train: Corpus, dev: Corpus | None, judges: Any, features: Sequence[str]
) -> tuple[Corpus, SideInputs]:
    """Return `train` and `dev` as one corpus with validated side inputs, and their source."""
    parts = [train] if dev is None else [train, dev]
    hints = train.reading.hints
    for name in features:
        if name in (*hints.label, *hints.counts):
            raise InputError(f"The feature {name!r} holds the votes.\nLeave it out.")
        if any(p.items.attributes is None or name not in p.items.attributes for p in parts):
            raise InputError(
                f"The items have no column {name!r}.\nRead them with attributes=[{name!r}]."
            )
    corpus, predictions = concat(parts), {}
    items = corpus.items
    if judges is not None:
        predictions = formats.read_judges(judges, corpus.scale, corpus.reading, allow_unknown=True)
        formats.require_matching_ids(predictions, items.ids)
        keys = pl.DataFrame({"id": items.ids, "text": items.compute_fingerprints()}).unique()
        if len(repeated := keys.filter(pl.col("id").is_duplicated())):
            raise InputError(
                f"Different items have the id {repeated['id'].min()!r}, so --judges can't be "
                "matched to them.\nGive every item its own id, across all the files."
            )
    inputs = SideInputs(tuple(predictions), tuple(features))
    inputs = inputs.with_predictions(predictions, find_pair_fields(train))
    raw = inputs.attach_to_items(items).side_inputs
    assert raw is not None
    numeric = tuple(name for name in features if is_numeric_feature(raw[FEATURE_PREFIX + name]))
    items = replace(inputs, numeric_features=numeric).attach_to_items(items)
    assert items.side_inputs is not None
    for name in features:
        values = items.side_inputs[FEATURE_PREFIX + name]
        require_independent_of_votes(name, values, corpus.count_votes())
    for name in predictions:
        require_independent_judge(
            name, items.side_inputs[JUDGE_PREFIX + name], corpus.count_votes()
        )
    return replace(corpus, items=items), inputs


def _fit_column(
    values: pl.Series, items: Items, targets: TrainingTargets
) -> list[tuple[SideMember, Floats]]:
    """Fit a side input's members, and return each with out-of-fold scores that have NaNs."""
    rows = np.flatnonzero(values.is_not_null())
    if len(rows) < _MIN_ITEMS or values.drop_nulls().n_unique() < 2:
        return []
    inputs = MemberInputs(items.select_rows(rows))
    members: list[SideMember] = [JudgeMember(values.name, False), JudgeMember(values.name, True)]
    if values.name.startswith(FEATURE_PREFIX):
        feature = FeatureMember(values.name, is_numeric_feature(values))
        members = [feature] if len(feature.find_levels(inputs)) > 1 else []
    fitted = []
    for member in members:
        result = member.fit(inputs, targets.select_rows(rows))
        scores = np.full((len(items), *targets.score_shape), np.nan)
        scores[rows] = result.out_of_fold
        fitted.append((cast("SideMember", result.member), scores))
    return fitted


def add_side_ensemble(model: PanelModel, builder: PanelModelBuilder) -> PanelModel:
    """Stack the side inputs of the builder's items onto `model`, which was built from it.

    Inputs are removed one at a time while that costs nothing, and the rest are kept if together
    they lower the out-of-fold cross-entropy by `_MIN_GAIN`.
    """
    items, targets = builder.items, builder.targets
    if items.side_inputs is None:
        return model
    fitted = {values.name: _fit_column(values, items, targets) for values in items.side_inputs}
    text_scores = convert_logits_to_scores(builder.logits, targets.base_logits, targets.basis)

    def gather_scores(columns: Sequence[str]) -> Floats:
        return np.stack([text_scores, *(s for c in columns for _, s in fitted[c])], axis=1)

    def cross_validate_columns(columns: Sequence[str]) -> Floats:
        if not columns:
            return builder.logits
        scores = gather_scores(columns)
        imputed = impute_scores(scores, compute_second_moments(scores))
        member = fitted[columns[0]][0][0]  # `cross_validate_stack` reads only the scores.
        results = [CrossValidatedMember(member, part, 0) for part in imputed.swapaxes(0, 1)]
        has_input = find_present(scores)[:, 1:].any(axis=1)[:, None, None]
        return np.where(has_input, cross_validate_stack(results, targets), builder.logits)

    kept = [column for column in fitted if fitted[column]]
    logits = cross_validate_columns(kept)
    for column in kept[::-1]:
        # A pair's swap exchanges `length_a` and `length_b`, so those stay or go together.
        removed = next((pair for pair in find_column_pairs(kept) if column in pair), (column,))
        others = [other for other in kept if other not in removed]
        trial = cross_validate_columns(others)
        if targets.compute_loss(trial) < targets.compute_loss(logits) + _REMOVAL_TOLERANCE:
            kept, logits = others, trial
    gain = builder.loss - targets.compute_loss(logits)
    kept = kept if gain >= _MIN_GAIN else []
    decisions = [
        f"Left out {column!r}: "
        + (
            "cross-validation does not support it"
            if members
            else "it has too few values, or only one"
        )
        for column, members in fitted.items()
        if column not in kept
    ]
    if kept:
        decisions.append(f"Kept {kept}: they lower the out-of-fold cross-entropy by {gain:.4f}")
    for decision in decisions:
        log_info(decision)
    details = dict(model.training.details)
    details["decisions"] = [*details.get("decisions", ()), *decisions]
    details["judges"] = list(list_names(kept, JUDGE_PREFIX))
    details["features"] = list(list_names(kept, FEATURE_PREFIX))
    model = replace(model, metadata=model.metadata.update_training(details=details))
    if not kept:
        return model
    members = [member for column in kept for member, _ in fitted[column]]
    return _assemble_model(model, members, gather_scores(kept), logits, targets)


def _assemble_model(
    model: PanelModel,
    members: Sequence[SideMember],
    scores: Floats,
    logits: Floats,
    targets: TrainingTargets,
) -> PanelModel:
    """Fit the second stack and its dispersion, and record their out-of-fold predictions."""
    text_concentrations = model.training.concentrations
    assert text_concentrations is not None
    moments, shares = compute_second_moments(scores), convert_logits_to_shares(logits)
    disagreement = compute_disagreement_scores(text_concentrations)
    votes = replace(targets, counts=model.training.counts)
    dispersion = DispersionModel.fit(shares, disagreement, votes)
    stack = Stack.fit(impute_scores(scores, moments), targets)
    ensemble = SideEnsemble(members, stack, dispersion, moments, targets.basis, targets.base_logits)
    has_input = find_present(scores)[:, 1:].any(axis=1)[:, None, None]
    concentrations = dispersion.predict_concentrations(shares, disagreement)
    metadata = model.metadata.update_training(
        out_of_fold=shares, concentrations=np.where(has_input, concentrations, text_concentrations)
    )
    hints = replace(model.reading.hints, features=ensemble.inputs.features)
    metadata = replace(metadata, reading=replace(model.reading, hints=hints))
    return replace(model, metadata=metadata, side_ensemble=ensemble, side_inputs=ensemble.inputs)
