"""The result objects that a report renders."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dissensus.core.arrays import Ints
from dissensus.corpus import Corpus
from dissensus.corpus.slices import SliceIndex
from dissensus.evaluation import Evaluation, evaluate
from dissensus.evaluation.diagnostics import Diagnostics
from dissensus.inspection import Inspection, inspect
from dissensus.judges.evaluation import evaluate_judges
from dissensus.judges.result import JudgeEvaluation
from dissensus.models import Model
from dissensus.models.thresholds import ActionThresholds
from dissensus.reporting import sharing
from dissensus.review.review_budgets import BudgetResult, compute_budget_results


class NamedSlice(NamedTuple):
    name: str
    rows: Ints


@dataclass(frozen=True, eq=False)
class ModelResults:
    """The `evaluation`, its `held_out` part (or itself, without one), and that part's details."""

    evaluation: Evaluation
    held_out: Evaluation
    diagnostics: Diagnostics
    budgets: list[BudgetResult]
    thresholds: ActionThresholds | None

    @classmethod
    def from_model(
        cls, model: Model, corpus: Corpus, slice_by: str | None, with_texts: bool
    ) -> ModelResults:
        with warnings.catch_warnings():
            # That warning is about figures on training items, which the page replaces or marks.
            warnings.filterwarnings("ignore", "The model was trained on ")
            evaluation = evaluate(model, corpus, slice_by=slice_by)
        held_out = evaluation.held_out_part or evaluation
        assert held_out.predictions is not None
        diagnostics = Diagnostics.from_predictions(model, corpus, held_out.predictions)
        if not with_texts:  # An item's attribute can quote its text.
            groups = [group for group in diagnostics.groups if group.kind != "Items"]
            diagnostics = replace(diagnostics, groups=groups)
        budgets = compute_budget_results(model, corpus, held_out.predictions)
        return cls(evaluation, held_out, diagnostics, budgets, model.thresholds)


@dataclass(frozen=True, eq=False)
class Results:
    """The results for one `corpus`. Without texts, its annotators and judges have pseudonyms.

    Attributes:
        slices: Each slice by its value, which only `NamedSlice.name` may stand for on the page.
    """

    corpus: Corpus
    inspection: Inspection
    slices: dict[str | None, NamedSlice]
    model: ModelResults | None
    judges: JudgeEvaluation | None

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        model: Model | None,
        slice_by: str | None,
        judges: Any,
        with_texts: bool,
    ) -> Results:
        """Run `inspect`, and `evaluate` and `evaluate_judges` if their inputs are given."""
        slices = {}
        if slice_by:
            index = SliceIndex.from_items(corpus.items, slice_by)
            names = sharing.build_slice_names(index, with_texts)
            pairs = zip(index.values, index.list_rows(), strict=True)
            slices = {value: NamedSlice(names[value], rows) for value, rows in pairs}
        judge_results = None if judges is None else evaluate_judges(corpus, judges)
        model_results = None
        if model is not None:
            # Annotator effects need the real ids, so this precedes the pseudonyms.
            model = model.with_judges(judges if model.side_inputs.judges else None)
            model_results = ModelResults.from_model(model, corpus, slice_by, with_texts)
        if not with_texts:
            corpus = sharing.pseudonymize_annotators(corpus)
            judge_results = judge_results and sharing.pseudonymize_judges(judge_results)
        return cls(corpus, inspect(corpus, slice_by=slice_by), slices, model_results, judge_results)
