"""`Model`: the facade that every method's model has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike
from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus, Items, Scale
from dissensus.corpus.reading import Reading
from dissensus.formats import build_items
from dissensus.models import batching
from dissensus.models.annotator_encoder import AnnotatorEncoder
from dissensus.models.explanation import explain_predictions
from dissensus.models.metadata import ModelMetadata, ModelState, TrainingRecord
from dissensus.models.prediction import BatchExecutor, BatchPrediction, predict_sequentially
from dissensus.models.side_inputs import SideInputs
from dissensus.models.store import write_model_directory
from dissensus.models.table import build_prediction_table
from dissensus.models.text_checks import TextMonitor
from dissensus.models.thresholds import ActionThresholds, compute_class_scores
from dissensus.models.vote_distribution import Metric

type AnnotatorIds = str | Sequence[str] | None


class UnsuitableDataError(InputError):
    """A corpus that the chosen method cannot be trained on."""


@dataclass(eq=False, repr=False)
class Model(ABC):
    """Predicts how a panel would split on a text.

    Texts can be given as strings, as tuples or dicts of a model's `fields`, as a pandas, Polars or
    Hugging Face table, or as a `Corpus`. A method implements the three abstract methods.

    Attributes:
        side_inputs: The names of the `judges` and `features` that it takes besides the text.
    """

    metadata: ModelMetadata
    side_inputs: SideInputs = field(default_factory=SideInputs, kw_only=True)

    @abstractmethod
    def compute_prediction(self, items: Items) -> BatchPrediction:
        """Predict a non-empty batch whose fields are the model's."""

    @abstractmethod
    def to_state(self) -> ModelState:
        """Return what `save` writes besides the metadata."""

    @classmethod
    @abstractmethod
    def from_state(cls, metadata: ModelMetadata, state: ModelState) -> Self:
        """Rebuild the model from the result of `to_state`."""

    def __repr__(self) -> str:
        return f"<Model: {self.method}, {self.scale.kind} scale ({', '.join(self.scale.classes)})>"

    @property
    def method(self) -> str:
        return self.metadata.method

    @property
    def scale(self) -> Scale:
        return self.metadata.scale

    @property
    def classes_(self) -> list[str]:
        return list(self.scale.classes)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of an item's texts, with the judged one last."""
        return self.metadata.fields

    @property
    def reading(self) -> Reading:
        """How the training file was read, for `read(..., remembered=model.reading)`."""
        return self.metadata.reading

    @property
    def training(self) -> TrainingRecord:
        return self.metadata.training

    @property
    def thresholds(self) -> ActionThresholds | None:
        """The thresholds from `tune_thresholds`, with which `predict` gives `action`."""
        return self.metadata.thresholds

    @property
    def annotator_encoder(self) -> AnnotatorEncoder | None:
        """The training annotators, if the model has effects for them."""
        return None

    @property
    def annotator_groups(self) -> dict[str, list[str]]:
        """The names of the groups that `annotators` accepts, by attribute."""
        return (
            dict(self.annotator_encoder.groups.names_by_attribute) if self.annotator_encoder else {}
        )

    @property
    def uses_panels(self) -> bool:
        """Whether naming an item's annotators changes its prediction."""
        return self.annotator_encoder is not None

    def on(self, device: str) -> Self:
        """Return this model with its encoders on `device`: `cpu`, `cuda`, `mps` or `auto`."""
        if device not in ("cpu", "auto"):
            raise InputError(
                f"{self.method} predicts on the CPU only, since a small numerical difference can "
                "change its rounded shares.\nLeave out --device."
            )
        return self

    def with_judges(self, judges: Any) -> Self:
        """Return a model that looks up each item's id in `judges` whenever it predicts.

        Args:
            judges: What `--judges` takes: a path, a list of paths or a table. None changes nothing.

        Returns:
            A copy. `judges` must name only judges that the model was fitted with.

        Example:
            >>> model.with_judges(None) is model
            True
        """
        if judges is None:
            return self
        inputs = self.side_inputs.read_judges(judges, self.scale, self.reading)
        return replace(self, side_inputs=inputs)

    def cache_text_outputs(self) -> Self:
        """Return a model that encodes the texts once for repeated calls on the same items."""
        return self

    def _require_annotator_encoder(self) -> AnnotatorEncoder:
        if self.annotator_encoder is None:
            raise InputError(
                "This model does not tell annotators apart.\n"
                "Fit with --preset best or --annotator-effects, on votes with annotator ids. If "
                "you did, they did not differ enough for cross-validation to support it."
            )
        return self.annotator_encoder

    def annotators(self, group: Mapping[str, str] | None = None) -> list[str]:
        """Return the training annotators' pseudonyms. `panel=` accepts these, and their ids.

        Args:
            group: Attribute values, such as `{"team": "night"}`, that at least three annotators
                have together. By default, every annotator is returned.

        Returns:
            The pseudonyms, in sorted order.

        Example:
            >>> from support import simulate_corpus
            >>> votes = simulate_corpus(biases=(-2, 0, 2))
            >>> options = {"preset": "instant", "encoders": tiny_encoder}
            >>> len(dissensus.fit(votes, annotator_effects=True, **options).annotators())
            3
        """
        return self._require_annotator_encoder().groups.find_members(group or {})

    def find_pseudonym(self, annotator_id: str) -> str | None:
        """Return the pseudonym of a training annotator, or None for any other id."""
        return self._require_annotator_encoder().find_pseudonym(annotator_id)

    def find_unknown_annotators(self, names: Iterable[str]) -> list[str]:
        """Return those of `names` that are neither a training annotator's id nor a pseudonym."""
        encoder = self._require_annotator_encoder()
        return [name for name in names if encoder.find_pseudonym(name) is None]

    def parse_items(self, texts: Any, panel: AnnotatorIds = None) -> Items:
        """Convert `texts` to items with the model's fields, and assign them `panel` if given."""
        items = build_items(texts, self.fields, self.reading)
        if panel is None:
            return items
        annotator_ids = [panel] if isinstance(panel, str) else list(map(str, panel))
        if unknown := self.find_unknown_annotators(annotator_ids):
            emit_warning(f"Not seen in training, so taken to be typical: {', '.join(unknown)}.")
        return batching.assign_panel(items, annotator_ids)

    def _create_predictor(
        self, metric: Metric | None = None, panel_size: int | None = None
    ) -> batching.BatchPredictor:
        return batching.BatchPredictor(self.metadata, self.compute_prediction, metric, panel_size)

    def predict(
        self,
        texts: Any,
        *,
        panel: AnnotatorIds = None,
        panel_size: int | None = None,
        metric: Metric | None = None,
        judges: Any = None,
        explain: bool = False,
    ) -> pl.DataFrame:
        """Predict the vote shares of `texts`.

        Args:
            texts: The texts, in any form that the class docstring lists.
            panel: Predict the votes of this annotator, or of these, such as a group from
                `annotators`. By default, of those that `texts` names, or else of the population.
            panel_size: Add `chance_unanimous`, the probability that a panel of this size agrees.
            metric: Predict the shares that minimize this distance's expectation, not the mean.
            judges: The judges' labels by item id, for a model that was fitted with them.
            explain: Add `explanation`, the words whose deletion moves the mean shares most.

        Returns:
            A row per text, with `id`, `label`, `p_<class>` for each class, `disagreement`,
            `out_of_distribution`, `in_training_set` and, with `thresholds`, `action`.

        Example:
            >>> model.predict(["thanks lovely", "wrong useless awful"])["label"].to_list()
            ['no', 'yes']
        """
        model, batches = self.with_judges(judges), [self.parse_items(texts)]
        (table,) = model.predict_batches(
            batches, panel=panel, panel_size=panel_size, metric=metric, explain=explain
        )
        return table

    def predict_proba(
        self,
        texts: Any,
        *,
        panel: AnnotatorIds = None,
        metric: Metric | None = None,
        judges: Any = None,
    ) -> Floats:
        """Predict the vote shares as an array. The arguments are those of `predict`.

        Returns:
            `(texts, classes)`, with the columns in the order of `classes_`.

        Example:
            >>> model.predict_proba(["thanks"]).shape
            (1, 2)
        """
        items = self.parse_items(texts, panel)
        return self.scale.to_flat(
            self.with_judges(judges).predict_blocks(items, metric=metric).shares
        )

    def predict_votes(self, texts: Any, panel_size: int, *, panel: AnnotatorIds = None) -> Floats:
        """Predict the distribution of each class's vote count. See `predict` for the arguments.

        Returns:
            The probability of 0 to `panel_size` votes, `(texts, classes, panel_size + 1)`.

        Example:
            >>> model.predict_votes(["thanks"], panel_size=5).shape
            (1, 2, 6)
        """
        predictor = self._create_predictor(panel_size=panel_size)
        (items,) = self.side_inputs.attach_to_batches([self.parse_items(texts, panel)])
        prediction = batching.predict_one_batch(predictor, items)
        pmf = batching.predict_vote_count_pmf(self.method, prediction, panel_size)
        return self.scale.to_flat(pmf)

    def predict_blocks(
        self, texts: Any, use_panels: bool = True, metric: Metric | None = None
    ) -> BatchPrediction:
        """Predict shares of shape `(texts, questions, outcomes)`, which the metrics take."""
        (items,) = self.side_inputs.attach_to_batches([self.parse_items(texts)])
        items = items if use_panels else items.drop_panels()
        return batching.predict_one_batch(self._create_predictor(metric), items)

    def predict_annotator_votes(self, corpus: Corpus) -> Ints:
        """Predict the outcome of each row of `corpus.votes`, from its item and annotator alone."""
        prediction = self._create_predictor()(self.parse_items(corpus))
        return prediction.labels[corpus.votes["item"].to_numpy()]

    def predict_batches(
        self,
        batches: Iterable[Items],
        *,
        panel: AnnotatorIds = None,
        panel_size: int | None = None,
        metric: Metric | None = None,
        forecaster: BatchExecutor = predict_sequentially,
        summarize_input: bool = True,
        explain: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """Yield the table of `predict` for each batch. See `predict` for its arguments.

        Args:
            batches: The items, such as the result of `read_items`.
            forecaster: Executes the batches, in this process by default.
            summarize_input: After the last batch, log the counts of marked rows and warn of drift.

        Yields:
            One table per batch, in input order.

        Example:
            >>> [len(table) for table in model.predict_batches([model.parse_items(["a", "b"])])]
            [2]
        """
        if panel is not None:
            batches = (self.parse_items(items, panel) for items in batches)
        elif self.uses_panels:
            batches = batching.log_named_panels(batches)
        monitor = TextMonitor(self.training)
        for items, result in self.predict_block_batches(batches, metric, panel_size, forecaster):
            pmf = None
            if panel_size:
                pmf = batching.predict_vote_count_pmf(self.method, result, panel_size)
            checks = monitor.compute_columns(items)
            missing_counts = self.side_inputs.count_missing(items)
            if self.side_inputs.columns:
                checks.append(pl.Series("missing_inputs", missing_counts))
            if thresholds := self.thresholds:
                shares = self._get_text_only_shares(items, result, panel_size)
                scores = compute_class_scores(shares, self.scale, thresholds.classes)
                is_flagged = checks[0].fill_null(False).to_numpy() | (missing_counts > 0)
                checks.append(thresholds.choose_actions(scores, is_flagged))
            if explain:
                predictor = self._create_predictor(panel_size=panel_size)
                checks.append(explain_predictions(predictor, items, self.scale))
            yield build_prediction_table(
                items, self.scale, result.shares, result.labels, pmf, checks
            )
        if summarize_input:
            monitor.log_counts()
            monitor.emit_warnings()

    def _get_text_only_shares(
        self, items: Items, result: BatchPrediction, panel_size: int | None
    ) -> Floats:
        """Return the mean shares from the text alone, which thresholds are chosen on."""
        has_sizes = panel_size is not None or items.panel_sizes is not None
        # A method without concentrations can round its shares to the panel size.
        if (self.uses_panels and items.panels is not None) or (
            result.concentrations is None and has_sizes
        ):
            result = self._create_predictor()(replace(items, panels=None, panel_sizes=None))
        return result.shares if result.means is None else result.means

    def predict_block_batches(
        self,
        batches: Iterable[Items],
        metric: Metric | None = None,
        panel_size: int | None = None,
        forecaster: BatchExecutor = predict_sequentially,
    ) -> Iterator[tuple[Items, BatchPrediction]]:
        """Yield each batch with its prediction, holding one batch in memory at a time."""
        predictor = self._create_predictor(metric, panel_size)
        batches = self.side_inputs.attach_to_batches(batches)
        return batching.iterate_predictions(predictor, batches, forecaster)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as a directory, atomically.

        Args:
            path: A new or empty directory, or an earlier model, which is replaced.
            overwrite: Also replace a regular file at `path`, or a model whose card was edited.

        Example:
            >>> model.save("saved")
            >>> dissensus.load("saved").classes_ == model.classes_
            True
        """
        write_model_directory(path, self.metadata, self.to_state(), overwrite=overwrite)
