"""The data of the item browser, which `static/data.js` decodes."""

import base64
import gzip
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Corpus
from dissensus.corpus.annotator_groups import iterate_annotator_groups
from dissensus.reporting.listing import find_right_to_left
from dissensus.reporting.plots import get_class_colours
from dissensus.reporting.results import Results

MAX_TEXT_LENGTH = 100_000
MAX_DATA_BYTES = 24_000_000  # Before compression. The file is then about half as large.
_BYTES_PER_ITEM, _BYTES_PER_VOTE, _BYTES_PER_SHARE = 10, 5, 4
_PRIORITY_ITEM_COUNT = 1000


@dataclass(eq=False)
class BrowserData:
    """The items that fit in the file, and the selections of items that the page links to.

    Attributes:
        corpus: The items as they may be shown.
        rows: The ascending indices of the embedded items.
        truncated_count: How many of those have a text over `MAX_TEXT_LENGTH`.
    """

    results: Results
    corpus: Corpus
    rows: Ints
    truncated_count: int
    _selections: list[tuple[str, Ints]] = field(default_factory=list)

    @classmethod
    def from_results(cls, results: Results, corpus: Corpus) -> BrowserData:
        """Embed the most contested and worst predicted items, then random ones, up to the limit."""
        sizes = _BYTES_PER_ITEM + _BYTES_PER_VOTE * corpus.count_votes_per_item()
        is_truncated = np.zeros(len(corpus), bool)
        for column in corpus.items.ids, *corpus.items.texts.iter_columns():
            sizes += column.str.head(MAX_TEXT_LENGTH).str.len_bytes().to_numpy()
            is_truncated |= (column.str.len_chars() > MAX_TEXT_LENGTH).to_numpy()
        priorities = np.random.default_rng(0).permutation(len(corpus)) + _PRIORITY_ITEM_COUNT
        disagreement = results.inspection.item_agreement.disagreement
        scores: list[tuple[Ints, Floats]] = [(np.arange(len(corpus)), disagreement)]
        if model := results.model:
            sizes += _BYTES_PER_SHARE * len(corpus.scale.classes)
            scores.append((model.diagnostics.predictions.rows, model.diagnostics.errors))
        for rows, values in scores:
            top = rows[np.argsort(-values, kind="stable")[:_PRIORITY_ITEM_COUNT]]
            priorities[top] = np.minimum(priorities[top], np.arange(len(top)))
        order = np.argsort(priorities, kind="stable")
        rows = np.sort(order[sizes[order].cumsum() <= MAX_DATA_BYTES])
        return cls(results, corpus, rows, int(is_truncated[rows].sum()))

    def add_selection(self, caption: str, rows: Ints) -> int:
        """Register the items at the indices `rows` of the corpus, and return their key."""
        self._selections.append((str(caption), rows))
        return len(self._selections) - 1

    def encode(self) -> str:
        """Return gzipped JSON in Base64, in which no user's text can be parsed as markup."""
        items = self.corpus.items.select_rows(self.rows)
        # An embedded item's index, or -1, by its row in the corpus.
        indices = np.full(len(self.corpus), -1)
        indices[self.rows] = np.arange(len(self.rows))
        disagreement = self.results.inspection.item_agreement.disagreement
        data = {
            "classes": self.corpus.scale.classes,
            "colours": get_class_colours(self.corpus.scale),
            "isMultilabel": self.corpus.scale.kind == "multilabel",
            "ids": items.ids.to_list(),
            "fields": list(map(_serialize_field, items.texts.iter_columns())),
            "disagreementRanks": _rank_scores(disagreement[self.rows]),
            **self._serialize_votes(indices),
            "model": self._serialize_model(indices),
            "selections": [
                {"caption": caption, "size": len(rows), "gaps": _encode_gaps(indices[rows])}
                for caption, rows in self._selections
            ],
        }
        serialized = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        compressed = gzip.compress(serialized.encode(errors="replace"), compresslevel=4, mtime=0)
        return base64.b64encode(compressed).decode()

    def _serialize_votes(self, indices: Ints) -> dict[str, Any]:
        inspection, votes = self.results.inspection, self.corpus.votes
        names = inspection.annotator_table["annotator"]
        labels = votes["label"]
        if self.corpus.scale.kind == "multilabel":
            labels = labels.list.sort().list.eval(pl.element().cast(pl.String)).list.join(",")
        answers = labels.cast(pl.String).unique().sort()
        table = pl.DataFrame(
            {
                "item": indices[votes["item"].to_numpy()],
                "annotator": votes["annotator"].cast(pl.Enum(names)).to_physical().cast(pl.Int64),
                "answer": labels.cast(pl.String).cast(pl.Enum(answers)).to_physical(),
                "dissent": inspection.item_agreement.is_dissenting.astype(np.int8),
            }
        )
        table = table.filter(pl.col("item") >= 0).sort("item", maintain_order=True)
        return {
            "annotators": names.to_list(),
            # In the order of `group_table`.
            "groups": [
                np.flatnonzero(is_member).tolist()
                for *_, is_member in iterate_annotator_groups(names, self.corpus.annotators)
            ],
            "answers": [[int(index) for index in key.split(",") if index] for key in answers],
            "voteCounts": self.corpus.count_votes_per_item()[self.rows].tolist(),
            "voteAnnotators": table["annotator"].fill_null(-1).to_list(),
            "voteAnswers": table["answer"].to_list(),
            "voteDissents": table["dissent"].to_list(),
        }

    def _serialize_model(self, indices: Ints) -> dict[str, Any] | None:
        if self.results.model is None:
            return None
        diagnostics = self.results.model.diagnostics
        predicted = indices[diagnostics.predictions.rows]
        shares = self.corpus.scale.to_flat(diagnostics.predictions.scored.shares)[predicted >= 0]
        return {
            "gaps": _encode_gaps(predicted),
            "percentages": (shares.astype(float) * 100).round().astype(int).tolist(),
            "errorRanks": _rank_scores(diagnostics.errors[predicted >= 0]),
        }


def _serialize_field(texts: pl.Series) -> dict[str, Any]:
    truncated = texts.str.head(MAX_TEXT_LENGTH)
    truncated = (truncated + "…").zip_with(texts != truncated, truncated)
    return {
        "name": texts.name,
        "texts": truncated.to_list(),
        "rightToLeftGaps": _encode_gaps(find_right_to_left(truncated).arg_true().to_numpy()),
    }


def _rank_scores(scores: Floats) -> Any:
    return np.unique(scores, return_inverse=True)[1].tolist()


def _encode_gaps(indices: Ints) -> Any:
    """Return the differences between the sorted non-negative `indices`, which compress well."""
    return np.diff(np.sort(indices[indices >= 0]).astype(np.int64), prepend=0).tolist()
