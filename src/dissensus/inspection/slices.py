"""Agreement by slice."""

import numpy as np

from dissensus.agreement.pairs import compute_item_agreement
from dissensus.core.arrays import Floats
from dissensus.corpus import Items, Scale
from dissensus.inspection.coefficients import AgreementFigures
from dissensus.metrics.slice_differences import Measure
from dissensus.metrics.slices import Slicing


def build_agreement_measures(counts: Floats, scale: Scale) -> dict[str, Measure]:
    """Return the means that are tested. Nominal alpha is a function of them."""
    sizes = counts[:, 0].sum(axis=-1)
    is_pairable = (sizes > 1).astype(float)
    agreements = np.nan_to_num(compute_item_agreement(counts)).mean(axis=-1)
    measures = {"raw_agreement": Measure(agreements, is_pairable)}
    shares = scale.to_flat(counts) / sizes[:, None]
    if scale.kind == "ordinal":
        # Two votes are as many steps apart as there are thresholds between them.
        below = counts[:, 0].cumsum(axis=-1)
        step_totals = 2 * (below * (sizes[:, None] - below)).sum(axis=-1)
        mean_steps = step_totals / np.maximum(sizes * (sizes - 1), 1)
        measures["steps_between_votes"] = Measure(mean_steps, is_pairable)
        measures["mean_rating"] = Measure(shares @ scale.ratings, sizes)
    # On a binary scale, one class's share determines the other's.
    for index in range(int(scale.is_binary), len(scale.classes)):
        measures[f"p_{scale.classes[index]}"] = Measure(shares[:, index], sizes)
    return measures


def slice_agreement(
    items: Items, counts: Floats, scale: Scale, column: str
) -> Slicing[AgreementFigures]:
    """Compute the agreement for each value of the attribute `column`, and test the slices."""
    return Slicing.from_items(
        items,
        column,
        build_agreement_measures(counts, scale),
        lambda rows, groups: AgreementFigures.from_counts(counts[rows], scale, groups),
    )
