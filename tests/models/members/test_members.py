import json

import numpy as np
import pytest
from support import build_corpus, simulate_texts

from dissensus import ModelError, Scale
from dissensus.encoders.loading import load_encoder
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members import registry
from dissensus.models.members.embeddings import create_embedding_members
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.ngrams import create_ngram_members
from dissensus.models.members.pair_classifier import create_pair_classifier_members
from dissensus.models.members.sampling import extend_out_of_fold
from dissensus.models.serialization import extract_arrays, restore_arrays


def test_every_member_predicts_identically_after_serialization(tiny_encoder):
    texts = {"first": simulate_texts(40)[0], "second": simulate_texts(40, seed=1)[0]}
    votes = [(row, None, row % 3) for row in range(40)]
    corpus = build_corpus(texts, votes, Scale("nominal", ("a", "b", "c")))
    targets = TrainingTargets.from_corpus(corpus, seed=0)
    inputs = MemberInputs(corpus.items, {"1": load_encoder(tiny_encoder)})
    members = [
        *create_ngram_members(corpus.items),
        *create_embedding_members(corpus.items, "1"),
        *create_pair_classifier_members("1", logit_count=3),
    ]
    for member in members:
        result = member.fit(inputs, targets)
        assert result.out_of_fold.shape == (40, 1, 3)
        document, arrays = extract_arrays(registry.serialize_member(result.member))
        state = restore_arrays(json.loads(json.dumps(document)), arrays)
        actual = registry.deserialize_member(state).predict(inputs)
        assert np.array_equal(actual, result.member.predict(inputs))


def test_truncation_outside_the_sample_is_recorded(tiny_encoder):
    texts, rows = simulate_texts(60)[0], np.arange(40)
    texts[50] = "word " * 100_000
    votes = [(row, None, row % 2) for row in range(60)]
    corpus = build_corpus(texts, votes, Scale("nominal", ("a", "b")))
    targets = TrainingTargets.from_corpus(corpus, seed=0)
    inputs = MemberInputs(corpus.items, {"1": load_encoder(tiny_encoder)})
    (member,) = create_embedding_members(corpus.items, "1")
    result = member.fit(inputs.select_rows(rows), targets.select_rows(rows))
    extend_out_of_fold([result], rows, inputs, targets)
    assert np.flatnonzero(inputs.truncated).tolist() == [50]
    assert not inputs.replace_encoders({}).truncated.any()


def test_tags_are_unique():
    tags = [member_type.tag for member_type in registry.MEMBER_TYPES]
    assert len(set(tags)) == len(tags)


def test_unknown_tag_asks_for_upgrade():
    with pytest.raises(ModelError, match=r"'os\.system', which this release lacks"):
        registry.deserialize_member({"tag": "os.system"})
