"""Predicting with MIND."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.corpus import Items
from dissensus.encoders.protocol import EncodedTexts, Encoder
from dissensus.features.emotions import find_lexicon
from dissensus.features.hashtags import HashtagScores
from dissensus.models.base import Model
from dissensus.models.binary import build_binary_blocks, round_to_panel_share
from dissensus.models.metadata import ModelMetadata, ModelState
from dissensus.models.mind.classifier import Classifier
from dissensus.models.mind.levels import AgreementLevels
from dissensus.models.mind.lexical_features import (
    METHOD_WITH_STYLE_FEATURES,
    LexicalFeatures,
    build_network_inputs,
)
from dissensus.models.mind.text_reader import TextReader
from dissensus.models.prediction import BatchPrediction


@dataclass(eq=False, repr=False)
class MindModel(Model):
    """A fitted MIND model. `threshold` decides the label, which may have the smaller share."""

    encoder: Encoder
    reader: TextReader
    lexical_features: LexicalFeatures | None
    classifier: Classifier
    threshold: float
    levels: AgreementLevels
    mapping: bool
    refinement: bool
    uses_feature_cache: bool = False

    def with_steps(self, *, mapping: bool, refinement: bool) -> Self:
        """Enable or disable the two postprocessing steps, without training again.

        Args:
            mapping: Predict the training share whose mean probability is nearest.
            refinement: Round the prediction to a share that the item's panel size allows.

        Returns:
            A model that shares this model's weights.
        """
        details = {**self.training.details, "mapping": mapping, "refinement": refinement}
        metadata = self.metadata.update_training(details=details)
        return replace(self, metadata=metadata, mapping=mapping, refinement=refinement)

    def compute_soft_labels(self, probabilities: Floats, panel_sizes: Ints | None) -> Floats:
        """Apply the enabled steps to `probabilities`, giving shares of shape `(items, 1, 2)`."""
        positive = self.levels.find_nearest_shares(probabilities) if self.mapping else probabilities
        if self.refinement:
            default_size = self.training.panel_size
            sizes = (
                default_size
                if panel_sizes is None
                else np.where(panel_sizes > 0, panel_sizes, default_size)
            )
            positive = round_to_panel_share(positive, sizes)
        return build_binary_blocks(positive)

    def enable_feature_cache(self) -> Self:
        """Return a model that stores its embeddings in the disk cache, as fitting does."""
        return replace(self, uses_feature_cache=True)

    def _encode_texts(self, texts: Sequence[str]) -> EncodedTexts:
        if not self.uses_feature_cache:
            return self.encoder.encode(texts)
        from dissensus.encoders.feature_cache import encode_cached

        return encode_cached(self.encoder, texts, "Encoding")

    def predict_probabilities(self, items: Items) -> tuple[Floats, Bools]:
        """Return the classifier's output for each item, and whether its text was truncated."""
        embeddings, truncated = self.reader.encode_items(items, self._encode_texts)
        texts = self.reader.join_texts(items)
        inputs = build_network_inputs(embeddings, texts, self.lexical_features)
        return self.classifier.predict_probabilities(inputs), truncated

    def compute_prediction(self, items: Items) -> BatchPrediction:
        probabilities, truncated = self.predict_probabilities(items)
        labels = (probabilities >= self.threshold).astype(int)[:, None]
        return BatchPrediction(
            self.compute_soft_labels(probabilities, items.panel_sizes), labels, truncated
        )

    def to_state(self) -> ModelState:
        parameters: dict[str, Any] = {
            "reader": asdict(self.reader),
            "threshold": self.threshold,
            "mapping": self.mapping,
            "refinement": self.refinement,
            "classifier": self.classifier.to_state(),
            "levels": {"shares": self.levels.shares, "means": self.levels.means},
        }
        if self.lexical_features is not None:
            hashtags = self.lexical_features.hashtags
            parameters["lexicon"] = self.lexical_features.lexicon.get_reference()
            parameters["emotions"] = self.lexical_features.emotions
            parameters["hashtags"] = {"hashes": hashtags.hashes, "scores": hashtags.scores}
        return ModelState(parameters, {"sentences": self.encoder})

    @classmethod
    def from_state(cls, metadata: ModelMetadata, state: ModelState) -> Self:
        parameters, lexical_features = state.parameters, None
        if "lexicon" in parameters:
            lexical_features = LexicalFeatures(
                find_lexicon(parameters["lexicon"]),
                HashtagScores(parameters["hashtags"]["hashes"], parameters["hashtags"]["scores"]),
                metadata.method == METHOD_WITH_STYLE_FEATURES,
                parameters.get("emotions", "shares"),
            )
        reader = parameters.get("reader", {"text_fields": "all", "keeps_judged_text": False})
        return cls(
            metadata,
            state.encoders["sentences"],
            TextReader(**reader),
            lexical_features,
            Classifier.from_state(parameters["classifier"]),
            parameters["threshold"],
            AgreementLevels(parameters["levels"]["shares"], parameters["levels"]["means"]),
            parameters["mapping"],
            parameters["refinement"],
        )
