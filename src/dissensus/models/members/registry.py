"""The closed list of member classes. A saved model selects one by tag, and names no code."""

from dissensus.core.errors import ModelError
from dissensus.models.members import (
    embeddings,
    item_features,
    judges,
    learned_features,
    ngrams,
    pair_classifier,
    token_head,
)
from dissensus.models.members.protocol import Member
from dissensus.models.serialization import StateDict

MEMBER_TYPES: tuple[type[Member], ...] = (
    ngrams.NgramMember,
    embeddings.EmbeddingMember,
    learned_features.FineTunedMember,
    embeddings.ComparisonMember,
    embeddings.SimilarityMember,
    token_head.TokenHeadMember,
    pair_classifier.PairLogitsMember,
    pair_classifier.PairStatesMember,
    judges.JudgeMember,
    item_features.FeatureMember,
)


def serialize_member(member: Member) -> StateDict:
    """Return the member's state with its tag."""
    return {"tag": member.tag, **member.to_state()}


def deserialize_member(state: StateDict) -> Member:
    """Rebuild a member from the result of `serialize_member`."""
    for member_type in MEMBER_TYPES:
        if member_type.tag == state["tag"]:
            return member_type.from_state(state)
    raise ModelError(
        f"The model has a member of type {state['tag']!r}, which this release lacks.\n"
        "Upgrade Dissensus to open it."
    )
