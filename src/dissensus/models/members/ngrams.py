"""A linear head on TF-IDF weighted, hashed word and character n-grams."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from dissensus.core.arrays import Floats
from dissensus.corpus import Items
from dissensus.features.ngrams import TfIdf
from dissensus.models.linear.head import LinearHead, fit_linear_head
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.members.protocol import CrossValidatedMember, Member
from dissensus.models.serialization import StateDict

_MAX_NGRAMS = 200_000
_MAX_WEIGHTS = 6_000_000  # Bounds the optimizer's memory when there are many classes.
_PSEUDOCOUNT = 2.0
_MIN_RELATIVE_SCALE = 0.3


def compute_prior_scales(features: sparse.csr_array, targets: TrainingTargets) -> Floats:
    """Return the relative prior standard deviation of each n-gram's weights, `(n-grams, folds)`.

    It grows with the n-gram's naive Bayes log-count ratio, as in Wang and Manning (2012),
    "Baselines and bigrams". For any scale, that ratio is generalized to the standard deviation over
    outcomes of `log(votes on texts with the n-gram / mean share)`. A fold's scales use only the
    other folds' votes.
    """
    mean_shares = np.exp(targets.base_logits).astype(np.float32)
    votes = (targets.weights[:, None, None] * targets.shares).astype(np.float32)
    counts = np.empty((targets.fold_count, features.shape[1], *mean_shares.shape), np.float32)
    for fold in range(targets.fold_count):
        rows = np.flatnonzero(targets.folds == fold)
        occurrences = features[rows]
        occurrences.data[:] = 1
        fold_votes = votes[rows].reshape(len(rows), mean_shares.size)
        counts[fold] = (occurrences.T @ fold_votes).reshape(counts.shape[1:])
    ratios = np.log((counts.sum(axis=0) - counts) / mean_shares + _PSEUDOCOUNT)
    ratios -= np.einsum("fnqo,qo->fnq", ratios, mean_shares)[..., None]
    scales = np.sqrt(np.einsum("fnqo,qo->nf", ratios**2, mean_shares))
    count = max(len(scales), 1)
    scales += _MIN_RELATIVE_SCALE * scales.sum(axis=0) / count + 1e-6
    return np.asarray(scales / np.sqrt((scales**2).sum(axis=0) / count))


@dataclass(frozen=True, eq=False)
class NgramMember:
    """Reads the `judged` or the `context` text. `tfidf` and `head` are None until it is fitted."""

    tag: ClassVar[str] = "ngrams"

    selector: TextSelector = "judged"
    tfidf: TfIdf | None = None
    head: LinearHead | None = None

    @property
    def encoder_key(self) -> None:
        return None

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        counts = inputs.count_ngrams(self.selector)
        output_count = targets.fold_count * targets.score_count
        tfidf = TfIdf.fit(counts, min(_MAX_NGRAMS, _MAX_WEIGHTS // output_count))
        features = tfidf.transform(counts)
        result = fit_linear_head(features, targets, compute_prior_scales(features, targets))
        member = replace(self, tfidf=tfidf, head=result.head)
        fold_member = replace(member, head=result.fold_head)
        return CrossValidatedMember(member, result.out_of_fold, result.loss, fold_member)

    def predict(self, inputs: MemberInputs) -> Floats:
        assert self.tfidf is not None
        assert self.head is not None
        return self.head.predict_scores(self.tfidf.transform(inputs.count_ngrams(self.selector)))

    def to_state(self) -> StateDict:
        assert self.tfidf is not None
        assert self.head is not None
        return {
            "selector": self.selector,
            "buckets": self.tfidf.buckets,
            "idf": self.tfidf.idf,
            "head": self.head.to_state(),
        }

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        tfidf = TfIdf(state["buckets"], state["idf"])
        return cls(state["selector"], tfidf, LinearHead.from_state(state["head"]))


def create_ngram_members(items: Items) -> list[Member]:
    """Create an unfitted member for the judged text, and one for the context if there is any."""
    members: list[Member] = [NgramMember("judged"), NgramMember("context")]
    return members[: len(items.fields)]
