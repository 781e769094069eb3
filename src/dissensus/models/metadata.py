"""What every model has: its task, a record of its training, and the state that it saves."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus, Items, Scale
from dissensus.corpus.duplicates import DuplicateIndex
from dissensus.corpus.groups import assign_text_groups
from dissensus.corpus.items import hash_text_rows
from dissensus.corpus.reading import Reading
from dissensus.encoders.protocol import Encoder
from dissensus.features.out_of_distribution import OutOfDistributionDetector
from dissensus.models.serialization import NamedArrays, StateDict
from dissensus.models.thresholds import ActionThresholds


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    """What a model stores about its training items. It has no text.

    Attributes:
        fingerprints: The items' hashes, which distinguish a training item from a new one.
        counts: Their vote counts, `(items, questions, outcomes)`.
        out_of_fold: Their out-of-fold shares, if the method cross-validates.
        concentrations: The concentrations for `out_of_fold`.
        judged: The hashes of the judged texts alone, if the items have context too.
        groups: Their indices from `assign_text_groups`. Format 1 models have none.
        seconds: The duration of the fit.
        details: JSON values that describe the fit.
        duplicate_index: Finds their near-duplicates. None in format 1.
        out_of_distribution_detector: None in format 1, and for too few items.
    """

    fingerprints: NDArray[np.uint64]
    counts: Floats
    out_of_fold: Floats | None = None
    concentrations: Floats | None = None
    judged: NDArray[np.uint64] | None = None
    groups: Ints | None = None
    seconds: float = 0.0
    details: Mapping[str, Any] = field(default_factory=dict)
    duplicate_index: DuplicateIndex | None = None
    out_of_distribution_detector: OutOfDistributionDetector | None = None

    @property
    def mean_shares(self) -> Floats:
        return np.asarray((self.counts / self.counts.sum(axis=-1, keepdims=True)).mean(axis=0))

    @property
    def panel_size(self) -> int:
        """The most frequent number of votes on an item."""
        return int(np.bincount(self.counts[:, 0].sum(axis=-1).astype(int)).argmax())

    def get_panel_sizes(self, items: Items) -> Ints:
        """Return each item's panel size, with `panel_size` as the default."""
        sizes = np.zeros(len(items), int) if items.panel_sizes is None else items.panel_sizes
        return np.where(sizes > 0, sizes, self.panel_size)

    @property
    def target(self) -> str:
        """The `--target` of the fit, or of a student's teacher."""
        details = self.details
        while "distilled_from" in details:
            details = details["distilled_from"]
        return str(details.get("target", "soft"))

    def find_rows(self, items: Items) -> Ints:
        """Return the row of each item's last exact duplicate in the training set, or -1."""
        hashes, order = items.compute_fingerprints(), np.argsort(self.fingerprints, kind="stable")
        rows = order[np.searchsorted(self.fingerprints, hashes, side="right", sorter=order) - 1]
        return np.where(self.fingerprints[rows] == hashes, rows, -1)

    def to_arrays(self) -> dict[str, NDArray[Any] | None]:
        """Return the contents of `training.safetensors`."""
        index, detector = self.duplicate_index, self.out_of_distribution_detector
        return {
            "fingerprints": self.fingerprints,
            "counts": self.counts,
            "out_of_fold": self.out_of_fold,
            "concentrations": self.concentrations,
            "judged": self.judged,
            "groups": self.groups,
            **(index.to_arrays() if index else {}),
            **(detector.to_arrays() if detector else {}),
        }

    @classmethod
    def from_arrays(
        cls, arrays: NamedArrays, seconds: float, details: Mapping[str, Any]
    ) -> TrainingRecord:
        return cls(
            fingerprints=arrays["fingerprints"],
            counts=arrays["counts"],
            out_of_fold=arrays.get("out_of_fold"),
            concentrations=arrays.get("concentrations"),
            judged=arrays.get("judged"),
            groups=arrays.get("groups"),
            seconds=seconds,
            details=details,
            duplicate_index=DuplicateIndex.from_arrays(arrays),
            out_of_distribution_detector=OutOfDistributionDetector.from_arrays(arrays),
        )


@dataclass(frozen=True, eq=False)
class ModelMetadata:
    """A model's task and training record, whatever its method."""

    method: str
    scale: Scale
    fields: tuple[str, ...]
    reading: Reading
    training: TrainingRecord
    thresholds: ActionThresholds | None = None

    @classmethod
    def from_corpus(
        cls,
        method: str,
        corpus: Corpus,
        details: Mapping[str, Any],
        out_of_fold: Floats | None = None,
    ) -> ModelMetadata:
        """Create the metadata of a model that is trained on every item of `corpus`."""
        items = corpus.items
        record = TrainingRecord(
            fingerprints=items.compute_fingerprints(),
            counts=corpus.count_votes(),
            out_of_fold=out_of_fold,
            judged=hash_text_rows(zip(items.judged)) if len(items.fields) > 1 else None,
            groups=assign_text_groups(items),
            details=details,
            duplicate_index=DuplicateIndex.from_items(items),
            out_of_distribution_detector=OutOfDistributionDetector.fit(items),
        )
        return cls(method, corpus.scale, items.fields, corpus.reading, record)

    def update_training(self, **changes: Any) -> ModelMetadata:
        """Return a copy in which these fields of `training` are replaced.

        It has no thresholds, since those hold only for the fit that they were chosen on.
        """
        return replace(self, training=replace(self.training, **changes), thresholds=None)


@dataclass(frozen=True)
class ModelState:
    """Everything that a method saves: JSON values and arrays, and its encoders by key."""

    parameters: StateDict
    encoders: dict[str, Encoder]
