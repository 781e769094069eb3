"""A member that reads one number or category of an item, and the check that it is no leak."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import InputError
from dissensus.corpus import normalize_class_name
from dissensus.corpus.items import hash_text_rows
from dissensus.models.linear.head import LinearHead, fit_linear_head
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.serialization import StateDict
from dissensus.models.side_inputs import get_side_input, parse_finite_numbers

_KNOT_COUNT = 9
_MAX_CATEGORIES = 200
_MIN_CATEGORY_ITEMS = 3
_MIN_NUMERIC_FRACTION = 0.9
# A feature is a function of the votes only if this many items could have contradicted that.
_MIN_EVIDENCE_ITEMS = 10
_MIN_CONTESTED_ITEMS = 30
_MAX_UNEXPLAINED_VARIANCE = 0.002  # Allows for a mean that was rounded.


def is_numeric_feature(values: pl.Series) -> bool:
    """Return whether the strings are numbers, apart from a few markers such as `NA`."""
    return parse_finite_numbers(values).count() > _MIN_NUMERIC_FRACTION * values.count()


def _hash_categories(values: pl.Series) -> Ints:
    """Hash the values, so that a saved model holds none of them."""
    return hash_text_rows(zip(map(normalize_class_name, values)))


@dataclass(frozen=True, eq=False)
class FeatureMember:
    """A linear head on one feature. Every item must have a value.

    A number becomes a ramp between each two neighboring quantiles, so its effect is piecewise
    linear, and constant beyond the training range. A category is one-hot, or all zeros if rare.

    Attributes:
        column: The column of `Items.side_inputs`.
        is_numeric: Whether the values are numbers.
        levels: The quantiles, or the categories' hashes, once it is fitted.
        head: The weights, once it is fitted.
    """

    tag: ClassVar[str] = "feature"
    encoder_key: ClassVar[None] = None
    selector: ClassVar[None] = None

    column: str
    is_numeric: bool
    levels: Floats | Ints | None = None
    head: LinearHead | None = None

    def _extract_features(self, inputs: MemberInputs) -> Floats:
        assert self.levels is not None
        values = get_side_input(inputs.items, self.column)
        if not self.is_numeric:
            return np.asarray(_hash_categories(values)[:, None] == self.levels, np.float64)
        offsets = parse_finite_numbers(values).to_numpy()[:, None] - self.levels[:-1]
        return np.asarray(np.clip(offsets / np.diff(self.levels), 0, 1))

    def find_levels(self, inputs: MemberInputs) -> Floats | Ints:
        """Return the `levels` that `fit` would use. It needs at least two."""
        values = get_side_input(inputs.items, self.column)
        if self.is_numeric:
            numbers = parse_finite_numbers(values).to_numpy()
            return np.unique(np.quantile(numbers, np.linspace(0, 1, _KNOT_COUNT)))
        hashes, counts = np.unique(_hash_categories(values), return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        return hashes[order[counts[order] >= _MIN_CATEGORY_ITEMS]]

    def fit(self, inputs: MemberInputs, targets: TrainingTargets) -> CrossValidatedMember:
        member = replace(self, levels=self.find_levels(inputs))
        result = fit_linear_head(member._extract_features(inputs), targets)
        return CrossValidatedMember(
            replace(member, head=result.head), result.out_of_fold, result.loss
        )

    def predict(self, inputs: MemberInputs) -> Floats:
        assert self.head is not None
        return self.head.predict_scores(self._extract_features(inputs))

    def to_state(self) -> StateDict:
        assert self.head is not None
        return {
            "column": self.column,
            "is_numeric": self.is_numeric,
            "levels": self.levels,
            "head": self.head.to_state(),
        }

    @classmethod
    def from_state(cls, state: StateDict) -> Self:
        head = LinearHead.from_state(state["head"])
        return cls(state["column"], state["is_numeric"], state["levels"], head)


def _is_determined_by(values: pl.Series, keys: Floats | Ints) -> bool:
    """Return whether items with equal rows of `keys` have equal `values`, beyond coincidence."""
    if not len(values):
        return False
    groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    table = pl.DataFrame({"group": groups, "value": values})
    repeats = table.filter(~pl.col("group").is_first_distinct())["value"]
    if table.n_unique() > table["group"].n_unique() or repeats.is_empty():
        return False
    return len(repeats) - int(repeats.unique_counts().to_numpy().max()) >= _MIN_EVIDENCE_ITEMS


def _is_linear_in(numbers: Floats, shares: Floats) -> bool:
    design = np.column_stack([np.ones(len(shares)), shares])
    if len(numbers) < design.shape[1] + _MIN_EVIDENCE_ITEMS:
        return False
    residuals = numbers - design @ np.linalg.lstsq(design, numbers)[0]
    return bool(residuals.var() < _MAX_UNEXPLAINED_VARIANCE * numbers.var())


def _is_function_of_votes(values: pl.Series, counts: Floats) -> bool:
    """Ignores items with a tied majority, since ties may have been broken at random."""
    is_present = values.is_not_null().to_numpy()
    values, counts = values.drop_nulls(), counts[is_present]
    is_untied = ((counts == counts.max(axis=-1, keepdims=True)).sum(axis=-1) == 1).all(axis=-1)
    flat_counts = counts.reshape(len(counts), counts.shape[1] * counts.shape[2])
    numbers = parse_finite_numbers(values)
    shares = flat_counts / flat_counts.sum(axis=1, keepdims=True)
    return (
        _is_determined_by(values.filter(is_untied), flat_counts[is_untied])
        or _is_determined_by(values.filter(is_untied), counts.argmax(axis=-1)[is_untied])
        or (not numbers.has_nulls() and _is_linear_in(numbers.to_numpy(), shares))
    )


def _build_leak_error(subject: str) -> InputError:
    return InputError(
        f"{subject} is a function of the votes, as their majority or mean is. A new item would not "
        "have it, and every figure would be too good.\nLeave it out."
    )


def require_independent_of_votes(name: str, values: pl.Series, counts: Floats) -> None:
    """Raise `InputError` if a feature is a function of the vote `counts`, such as the majority."""
    if _is_function_of_votes(values, counts):
        raise _build_leak_error(f"The feature {name!r}")


def require_independent_judge(name: str, shares: pl.Series, counts: Floats) -> None:
    """Raise `InputError` if a judge's flat `shares` are a function of the vote `counts`.

    A good judge can match every clear majority, so there must be many items that one vote decides.
    """
    is_present = shares.is_not_null().to_numpy()
    margins = np.diff(np.sort(counts, axis=-1)[..., -2:])[..., 0]
    is_contested = is_present & (margins == 1).any(axis=1) & (counts[:, 0].sum(axis=-1) > 1)
    if is_contested.sum() < _MIN_CONTESTED_ITEMS:
        return
    keys = np.unique(shares.drop_nulls().to_numpy().round(9), axis=0, return_inverse=True)[1]
    if _is_function_of_votes(pl.Series([f"row {key}" for key in keys.ravel()]), counts[is_present]):
        raise _build_leak_error(f"The judge {name!r}")
