"""The figures of a set of items that depend on their vote counts alone."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dissensus import agreement
from dissensus.core.arrays import Floats, Ints
from dissensus.core.numeric import average_defined
from dissensus.corpus import Scale
from dissensus.inspection.items import classify_items


@dataclass(frozen=True, eq=False)
class AgreementFigures:
    """The agreement on some items. `Inspection` documents the attributes."""

    items: int
    votes: int
    class_shares: dict[str, float]
    alpha: float | None
    alpha_interval: tuple[float, float] | None
    alpha_by_label: dict[str, float | None] | None
    fleiss_kappa: float | None
    gwet_ac1: float | None
    raw_agreement: float | None
    unanimous: int
    split: int
    tied: int
    single_vote: int

    @classmethod
    def from_counts(cls, all_counts: Floats, scale: Scale, groups: Ints | None) -> AgreementFigures:
        """Compute the figures from vote counts, `(items, questions, outcomes)`, and groups."""
        counts, is_ordinal = agreement.select_pairable_items(all_counts), scale.kind == "ordinal"
        alphas = agreement.compute_krippendorff_alpha(counts, ordinal=is_ordinal)
        by_label = None
        if scale.kind == "multilabel":
            values = map(_average_questions, alphas[:, None])
            by_label = dict(zip(scale.classes, values, strict=True))
        vote_count = int(all_counts[:, 0].sum())
        shares = scale.to_flat(all_counts).sum(axis=0) / vote_count
        return AgreementFigures(
            items=len(all_counts),
            votes=vote_count,
            class_shares=dict(zip(scale.classes, shares.tolist(), strict=True)),
            alpha=_average_questions(alphas),
            alpha_interval=agreement.compute_alpha_interval(
                all_counts, ordinal=is_ordinal, groups=groups
            ),
            alpha_by_label=by_label,
            fleiss_kappa=_average_questions(agreement.compute_fleiss_kappa(counts)),
            gwet_ac1=_average_questions(agreement.compute_gwet_ac1(counts)),
            raw_agreement=_average_questions(agreement.compute_raw_agreement(counts)),
            **{name: int(mask.sum()) for name, mask in classify_items(all_counts, scale).items()},
        )

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(AgreementFigures)}
        return values | {"alpha_interval": self.alpha_interval and list(self.alpha_interval)}

    def format_cells(self) -> dict[str, str]:
        """Return the main figures as a table row, by column title."""
        interval = self.alpha_interval
        return {
            "Items": f"{self.items:,}",
            "Votes": f"{self.votes:,}",
            "Alpha": "undefined" if self.alpha is None else f"{self.alpha:z.3f}",
            "95% interval": "{:z.3f} to {:z.3f}".format(*interval) if interval else "unknown",
            "Raw agreement": "" if self.raw_agreement is None else f"{self.raw_agreement:.3f}",
        }


def _average_questions(by_question: Floats) -> float | None:
    mean = float(average_defined(by_question))
    return None if np.isnan(mean) else mean
