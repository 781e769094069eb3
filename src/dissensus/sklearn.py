"""A scikit-learn estimator for texts with votes. It needs the `sklearn` extra."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus import models
from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError, import_extra
from dissensus.corpus import Corpus, Items, Question, Scale, ScaleKind, Targets
from dissensus.metrics import METRICS

if not TYPE_CHECKING:
    import_extra("sklearn", extra="sklearn", purpose="PanelClassifier")

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

type VoteFormat = Literal["auto", "labels", "votes", "counts"]


class PanelClassifier(ClassifierMixin, BaseEstimator):
    """Predicts how a panel would split on a text.

    `X` has a text for each item, or a column for each text field with the judged one last.

    Args:
        method, preset, target, encoders, time_limit, device: As for `dissensus.fit`.
        scale: `nominal`, `ordinal` or `multilabel`. A multi-label vote is a list of labels.
        classes: Every class, in the order of an ordinal scale or of the columns of counts.
        y_format: `y` has `labels` (one vote for each item), lists of `votes`, or a matrix of
            `counts`. With `auto`, a numeric 2-D array or data frame holds counts.
        random_state: The seed of the fit.

    Attributes:
        classes_: The classes in sorted order, which is that of `predict_proba`.
        model_: The fitted `dissensus.Model`.

    Example:
        >>> texts = ["thanks lovely", "wrong awful", "glad welcome", "useless stop"] * 20
        >>> votes = [["ok", "ok"], ["rude", "rude", "ok"]] * 40
        >>> classifier = PanelClassifier(preset="instant", encoders=tiny_encoder).fit(texts, votes)
        >>> classifier.classes_.tolist(), classifier.predict_proba(["thanks"]).shape
        (['ok', 'rude'], (1, 2))
    """

    def __init__(
        self,
        *,
        method: str = "panel",
        preset: str | None = None,
        target: str | None = None,
        encoders: str | Sequence[str] = (),
        time_limit: float | None = None,
        device: str = "auto",
        scale: ScaleKind = "nominal",
        classes: Sequence[Any] | None = None,
        y_format: VoteFormat = "auto",
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.preset = preset
        self.target = target
        self.encoders = encoders
        self.time_limit = time_limit
        self.device = device
        self.scale = scale
        self.classes = classes
        self.y_format = y_format
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on the texts `X` and their labels, votes or counts `y`, and return `self`."""
        if y is None:
            raise InputError("PanelClassifier requires y to be passed, but the target y is None.")
        items = self._parse_items(X, reset=True)
        votes, columns = self._parse_votes(y, self.classes)
        labels = (
            _flatten_rows(_flatten_rows(votes))
            if self.scale == "multilabel"
            else _flatten_rows(votes)
        )
        if columns is None and not labels:
            raise InputError("y has no label.")
        ordered = np.unique(labels) if columns is None else np.asarray(columns)
        check_classification_targets(ordered[:1] if ordered.dtype.kind in "OU" else ordered)
        if self.scale == "ordinal" and columns is None and ordered.dtype.kind in "OU":
            raise InputError("An ordinal scale of names requires classes=, to give their order.")
        self._scale_classes = ordered.tolist()
        self.model_ = models.fit(
            self._build_corpus(items, votes),
            method=self.method,
            preset=self.preset,
            target=self.target,
            encoders=self.encoders,
            time_limit=self.time_limit,
            device=self.device,
            seed=self.random_state,
        )
        self.classes_ = np.sort(ordered)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Predict the vote shares, with the columns in the order of `classes_`."""
        shares = self._predict_targets(X).shares
        return self.model_.scale.to_flat(shares)[:, np.argsort(self._scale_classes)]

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each item's label, or on a multi-label scale a 0 or 1 for each of `classes_`."""
        labels: Ints = self._predict_targets(X).labels
        if self.scale == "multilabel":
            return labels[:, np.argsort(self._scale_classes)]
        return np.asarray(self._scale_classes, self.classes_.dtype)[labels[:, 0]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy against the majority labels of `y`, as `evaluate` computes it."""
        return float(np.average(self._compute_metric("accuracy", X, y), weights=sample_weight))

    def _compute_metric(self, name: str, X: Any, y: Any) -> Floats:
        predicted = self._predict_targets(X)
        votes, _ = self._parse_votes(y, self._scale_classes)
        corpus = self._build_corpus(self._parse_items(X, reset=False), votes)
        return METRICS[name].statistics(predicted, corpus.compute_targets(), corpus.scale)

    def _predict_targets(self, X: Any) -> Targets:
        check_is_fitted(self, "model_")
        prediction = self.model_.predict_blocks(self._parse_items(X, reset=False))
        return Targets(prediction.shares, prediction.labels)

    def _parse_items(self, X: Any, *, reset: bool) -> Items:
        cells = np.asarray(X, dtype=object)
        if cells.ndim not in (1, 2) or not all(isinstance(cell, str) for cell in cells.flat):
            raise InputError("X must hold a string, or a row of strings, for each item.")
        cells = cells[:, None] if cells.ndim == 1 else cells
        validate_data(
            self, X if hasattr(X, "columns") else cells, reset=reset, skip_check_array=True
        )
        texts = {f"text_{index + 1}": column.tolist() for index, column in enumerate(cells.T)}
        ids = pl.int_range(1, len(cells) + 1, eager=True).cast(pl.String)
        return Items(ids, pl.DataFrame(texts, dict.fromkeys(texts, pl.String)))

    def _parse_votes(self, y: Any, classes: Any) -> tuple[list[list[Any]], Any]:
        """Return each item's votes, and the classes if `classes` or `y`'s columns give them."""
        rows = y if isinstance(y, list | tuple) else np.asarray(y)
        y_format = self.y_format
        if y_format == "auto":
            y_format = _infer_format(rows, self.scale)
        if y_format == "votes":
            return [list(row) for row in rows], classes
        if y_format == "labels" and self.scale != "multilabel":
            return [[label] for label in column_or_1d(y, warn=True).tolist()], classes
        if y_format != ("labels" if self.scale == "multilabel" else "counts"):
            raise InputError(f"A {self.scale} scale can't have y_format={y_format!r}.")
        counts = np.asarray(y, dtype=float)
        if counts.ndim != 2 or not (np.isfinite(counts) & (counts == np.abs(counts.round()))).all():
            raise InputError("A matrix y must hold whole numbers >= 0, with a column per class.")
        names = getattr(y, "columns", None)
        if names is None or (classes is not None and not set(names) <= set(classes)):
            names = range(counts.shape[1]) if classes is None else classes
        if len(names) != counts.shape[1]:
            raise InputError(
                f"y has {counts.shape[1]} columns, but {len(names)} classes are known."
            )
        votes = [np.repeat(list(names), row).tolist() for row in counts.astype(int)]
        if self.scale == "multilabel":
            votes = [[labels] for labels in votes]
        return votes, list(names) if classes is None else classes

    def _build_corpus(self, items: Items, votes: Sequence[Sequence[Any]]) -> Corpus:
        if len(votes) != len(items) or not all(votes):
            raise InputError(
                f"y must have at least one vote for each of the {len(items)} items of X, got "
                f"{len(votes)} rows, {sum(not row for row in votes)} of them empty."
            )
        indices = {label: index for index, label in enumerate(self._scale_classes)}
        is_multilabel = self.scale == "multilabel"
        try:
            labels = [
                sorted({indices[label] for label in vote}) if is_multilabel else indices[vote]
                for vote in _flatten_rows(votes)
            ]
        except KeyError as error:
            raise InputError(
                f"y has the label {error}, but the classes are {self._scale_classes}.\n"
                "Give every class in classes=."
            ) from None
        table = pl.DataFrame(
            {"item": np.repeat(np.arange(len(votes)), list(map(len, votes))), "label": labels},
            {"item": pl.UInt32, "label": pl.List(pl.UInt16) if is_multilabel else pl.UInt16},
        ).with_columns(annotator=pl.lit(None, pl.String))
        return Corpus(items, Question(Scale(self.scale, tuple(self._scale_classes)), table))


def score_negative_cross_entropy(estimator: Any, X: Any, y: Any) -> float:
    """Score the predicted shares against the votes. Pass it as `scoring=`.

    Args:
        estimator: A fitted `PanelClassifier`, or a `Pipeline` that ends in one.
        X: The texts.
        y: Their labels, votes or counts.

    Returns:
        Minus the mean cross-entropy, so that higher is better.
    """
    while hasattr(estimator, "steps"):
        X, estimator = estimator[:-1].transform(X) if estimator.steps[1:] else X, estimator[-1]
    return -float(estimator._compute_metric("cross_entropy", X, y).mean())


def _flatten_rows(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return [value for row in rows for value in row]


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _infer_format(rows: Any, scale: ScaleKind) -> VoteFormat:
    if not all(map(_is_collection, rows)):
        return "labels"
    values = _flatten_rows(rows)
    if scale == "multilabel":
        if all(map(_is_collection, values)):
            return "votes"
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf" and set(values) <= {0, 1}:
            return "labels"
        raise InputError("A multi-label y is an array of 0 and 1, or lists of lists of labels.")
    widths = set(map(len, rows))
    if len(widths) > 1 or np.asarray(values).dtype.kind not in "iuf":
        return "votes"
    if widths == {1}:
        return "labels"
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return "counts"
    if min(values, default=0) < 0 or not all(map(any, rows)):
        return "votes"
    raise InputError(
        "y has lists of numbers of one length, which could be votes or counts.\n"
        'Give y_format="votes" or y_format="counts".'
    )
