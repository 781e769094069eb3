"""Predicting with a fitted panel model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Corpus, Items
from dissensus.encoders.placement import move_encoders
from dissensus.encoders.protocol import Encoder
from dissensus.models.annotator_encoder import AnnotatorEncoder
from dissensus.models.base import Model
from dissensus.models.chunking import CHARACTERS_PER_CHUNK, map_distinct_items
from dissensus.models.device_selection import place_encoders
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.members.inputs import MemberInputs, split_into_chunks
from dissensus.models.members.protocol import Member
from dissensus.models.members.registry import deserialize_member, serialize_member
from dissensus.models.metadata import ModelMetadata, ModelState
from dissensus.models.panel.annotator_effects import AnnotatorModel
from dissensus.models.panel.dispersion import DispersionModel
from dissensus.models.panel.ensemble import StackedEnsemble
from dissensus.models.panel.segments import Segmenter
from dissensus.models.panel.side_ensemble import SideEnsemble
from dissensus.models.prediction import BatchExecutor, BatchPrediction, predict_sequentially
from dissensus.models.side_inputs import SideInputs
from dissensus.models.vote_distribution import Metric


class _TextOutputs(NamedTuple):
    """The outputs that depend on the text alone, and not on the panel."""

    logits: Floats
    concentrations: Floats
    truncated: Bools


@dataclass(eq=False, repr=False)
class PanelModel(Model):
    """The model of the `panel` method. `PanelModelBuilder` constructs it.

    Attributes:
        ensemble: Predicts the population's logits.
        disagreement_head: Scores how likely two annotators are to differ.
        dispersion: Predicts the concentration of the votes.
        annotator_model: Adjusts the logits for named annotators.
        encoders: The encoders that the members use, by key.
        segmenter: Splits long texts. Format 1 models have none.
        side_ensemble: Adjusts the logits for judges and features.
        is_device_automatic: Whether the size of each input decides the encoders' device.
    """

    ensemble: StackedEnsemble
    disagreement_head: Member
    dispersion: DispersionModel
    annotator_model: AnnotatorModel | None
    encoders: dict[str, Encoder]
    segmenter: Segmenter | None
    side_ensemble: SideEnsemble | None = None
    is_device_automatic: bool = False
    # The last batch's texts and outputs. None disables the cache.
    _output_cache: list[tuple[pl.DataFrame, _TextOutputs]] | None = None

    def on(self, device: str) -> Self:
        encoders = move_encoders(self.encoders, device)
        return replace(self, encoders=encoders, is_device_automatic=device == "auto")

    def _select_device(self, batches: Iterable[Items]) -> tuple[Self, Iterator[Items]]:
        encoders, batches = place_encoders(self.encoders, batches)
        return replace(self, encoders=encoders, is_device_automatic=False), batches

    def predict_block_batches(
        self,
        batches: Iterable[Items],
        metric: Metric | None = None,
        panel_size: int | None = None,
        forecaster: BatchExecutor = predict_sequentially,
    ) -> Iterator[tuple[Items, BatchPrediction]]:
        if not self.is_device_automatic:
            return super().predict_block_batches(batches, metric, panel_size, forecaster)
        model, batches = self._select_device(batches)
        return model.predict_block_batches(batches, metric, panel_size, forecaster)

    def cache_text_outputs(self) -> Self:
        return replace(self, _output_cache=[])

    def _get_text_outputs(self, items: Items) -> _TextOutputs:
        if self._output_cache is None:
            return self._compute_text_outputs(items)
        if not (self._output_cache and self._output_cache[0][0].equals(items.texts)):
            self._output_cache[:] = [(items.texts, self._compute_text_outputs(items))]
        return self._output_cache[0][1]

    def _predict_segment_shares(self, items: Items) -> Floats:
        # Each segment repeats its item's context, so the segments need chunks of their own.
        batches = [
            items.select_rows(np.arange(rows.start, rows.stop))
            for rows in split_into_chunks(items, CHARACTERS_PER_CHUNK)
        ]
        logits = [self.ensemble.predict_logits(MemberInputs(b, self.encoders)) for b in batches]
        return convert_logits_to_shares(np.concatenate(logits))

    def _compute_chunk_outputs(self, items: Items) -> _TextOutputs:
        truncated = np.zeros(len(items), bool)
        if self.segmenter is not None:
            items, truncated = self.segmenter.shorten_items(items, self._predict_segment_shares)
        inputs = MemberInputs(items, self.encoders)
        logits = self.ensemble.predict_logits(inputs)
        concentrations = self.dispersion.predict_concentrations(
            convert_logits_to_shares(logits), self.disagreement_head.predict(inputs)
        )
        return _TextOutputs(logits, concentrations, truncated | inputs.truncated)

    def _compute_text_outputs(self, items: Items) -> _TextOutputs:
        model = self._select_device([items])[0] if self.is_device_automatic else self
        return map_distinct_items(model._compute_chunk_outputs, items, model.encoders.values())

    def _compute_item_outputs(self, items: Items) -> _TextOutputs:
        outputs = self._get_text_outputs(items)
        if self.side_ensemble is None:
            return outputs
        items = self.side_inputs.attach_to_items(items)
        updated = self.side_ensemble.update_prediction(
            items, outputs.logits, outputs.concentrations
        )
        return _TextOutputs(*updated, outputs.truncated)

    def compute_prediction(self, items: Items) -> BatchPrediction:
        logits, concentrations, truncated = self._compute_item_outputs(items)
        if self.annotator_model is None or items.panels is None:
            shares = convert_logits_to_shares(logits)
        else:
            shares = self.annotator_model.predict_panel_shares(items, logits)
        return BatchPrediction(shares, shares.argmax(axis=-1), truncated, concentrations)

    def predict_annotator_votes(self, corpus: Corpus) -> Ints:
        """Predict each vote as its annotator's mode, or their median on an ordinal scale."""
        items = replace(self.parse_items(corpus), annotators=corpus.annotators)
        logits = self._compute_item_outputs(items).logits
        indices, names = corpus.votes["item"].to_numpy(), corpus.votes["annotator"]
        if self.annotator_model is None:
            shares = convert_logits_to_shares(logits[indices])
        else:
            shares = self.annotator_model.predict_vote_shares(items, logits, indices, names)
        if self.scale.kind == "ordinal":
            return np.asarray((shares.cumsum(axis=-1) < 0.5).sum(axis=-1))
        return np.asarray(shares.argmax(axis=-1))

    @property
    def annotator_encoder(self) -> AnnotatorEncoder | None:
        return self.annotator_model.encoder.annotators if self.annotator_model else None

    def to_state(self) -> ModelState:
        parameters = {
            "ensemble": self.ensemble.to_state(),
            "disagreement_head": serialize_member(self.disagreement_head),
            "dispersion": self.dispersion.to_state(),
            "annotators": self.annotator_model and self.annotator_model.to_state(),
            "segmenter": self.segmenter and self.segmenter.to_state(),
            "side_ensemble": self.side_ensemble and self.side_ensemble.to_state(),
            "judged_texts": dict(self.side_inputs.training_texts),
        }
        return ModelState(parameters, self.encoders)

    @classmethod
    def from_state(cls, metadata: ModelMetadata, state: ModelState) -> Self:
        parameters = state.parameters
        side_state = parameters.get("side_ensemble")
        side_ensemble = SideEnsemble.from_state(side_state) if side_state else None
        inputs = side_ensemble.inputs if side_ensemble else SideInputs()
        return cls(
            metadata,
            StackedEnsemble.from_state(parameters["ensemble"]),
            deserialize_member(parameters["disagreement_head"]),
            DispersionModel.from_state(parameters["dispersion"]),
            parameters["annotators"] and AnnotatorModel.from_state(parameters["annotators"]),
            state.encoders,
            parameters["segmenter"] and Segmenter.from_state(parameters["segmenter"]),
            side_ensemble=side_ensemble,
            side_inputs=replace(inputs, training_texts=parameters.get("judged_texts") or {}),
        )
