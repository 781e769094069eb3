"""The predictions that an evaluation scored."""

from dataclasses import dataclass

from dissensus.core.arrays import Floats, Ints
from dissensus.corpus import Targets


@dataclass(frozen=True, eq=False)
class ItemPredictions:
    """A model's predictions for some items of a corpus.

    Attributes:
        rows: The indices of the items in the evaluated corpus.
        scored: The predictions that the metrics are of, with any annotator effects.
        text_only: The predictions without annotator ids.
        concentrations: Those of `text_only`, if the method predicts them.
    """

    rows: Ints
    scored: Targets
    text_only: Targets
    concentrations: Floats | None

    def select_rows(self, rows: Ints) -> ItemPredictions:
        """Return the predictions at the indices `rows`."""
        return ItemPredictions(
            self.rows[rows],
            self.scored.select_rows(rows),
            self.text_only.select_rows(rows),
            None if self.concentrations is None else self.concentrations[rows],
        )
