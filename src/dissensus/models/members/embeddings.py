"""Members on an encoder's mean-pooled hidden states."""

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.corpus import Items
from dissensus.features.ngrams import compute_ngram_overlap
from dissensus.models.members.encoder_member import EncoderMember
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.members.protocol import Member


def _compute_unit_embeddings(inputs: MemberInputs, key: str, selector: TextSelector) -> Floats:
    """Return each pooled layer with a norm of 1, `(items, layers, hidden size)`."""
    layers = inputs.get_pooled_layers(key, selector)
    return np.asarray(layers / (np.linalg.norm(layers, axis=-1, keepdims=True) + 1e-9))


class EmbeddingMember(EncoderMember):
    """Reads the pooled states of the selected text."""

    tag = "embedding"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        return inputs.get_pooled_layers(self.encoder_key, self.selector).reshape(
            len(inputs.items), -1
        )


class ComparisonMember(EncoderMember):
    """Reads `[|u - v|, u * v]` for the two texts' embeddings (Conneau et al., 2017)."""

    tag = "comparison"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        context = _compute_unit_embeddings(inputs, self.encoder_key, "context")[:, 0]
        judged = _compute_unit_embeddings(inputs, self.encoder_key, "judged")[:, 0]
        return np.hstack([np.abs(context - judged), context * judged])


class SimilarityMember(EncoderMember):
    """Reads the two texts' cosine similarity in each pooled layer, and their n-gram overlap."""

    tag = "similarity"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        context = _compute_unit_embeddings(inputs, self.encoder_key, "context")
        judged = _compute_unit_embeddings(inputs, self.encoder_key, "judged")
        cosines = (context * judged).sum(axis=-1, dtype=np.float64)
        overlap = compute_ngram_overlap(
            inputs.count_ngrams("context"), inputs.count_ngrams("judged")
        )
        return np.hstack([cosines, cosines**3, overlap, overlap.prod(axis=1, keepdims=True)])


def create_embedding_members(items: Items, encoder_key: str) -> list[Member]:
    """Create an unfitted member for the judged text, and three more if the items have context."""
    members: list[Member] = [EmbeddingMember(encoder_key, "judged")]
    if len(items.fields) > 1:
        members += [
            EmbeddingMember(encoder_key, "context"),
            ComparisonMember(encoder_key, "pair"),
            SimilarityMember(encoder_key, "pair"),
        ]
    return members
