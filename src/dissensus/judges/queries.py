"""The queries that label one item, and how their answers combine.

A pair is asked in both orders and averaged, which cancels a model's preference for a position. A
multi-label item is asked about each label separately, so that each gets its own probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.corpus import Items, Scale
from dissensus.corpus.targets import decode_labels
from dissensus.judges.examples import ExampleSelection
from dissensus.judges.prompts import Messages, build_messages
from dissensus.judges.sampling import ItemLabel
from dissensus.models.pairs import choose_pair_labels, swap_classes
from dissensus.models.table import append_input_columns


@dataclass(frozen=True, eq=False)
class ItemQueries:
    """The `count` queries for each of `items`.

    Attributes:
        pair_fields: The fields of a pair's candidates, or none.
        selection: The examples to show, if any.
    """

    items: Items
    scale: Scale
    prompt: str
    pair_fields: tuple[str, ...] = ()
    selection: ExampleSelection | None = None

    @property
    def answers(self) -> tuple[str, ...]:
        """The permitted answers to a query."""
        return ("no", "yes") if self.scale.kind == "multilabel" else self.scale.classes

    @property
    def count(self) -> int:
        return 2 if self.pair_fields else self.scale.block_shape[0]

    def build_messages(self, row: int, index: int) -> Messages:
        """Return the messages of query `index` for the item at `row`."""
        prompt, texts = self.prompt, self.items.texts.row(row, named=True)
        if self.scale.kind == "multilabel":
            classes = self.scale.classes
            prompt += (
                f"\n\nAn item can have any number of the labels {', '.join(classes)}. "
                f'Does this one have the label "{classes[index]}"?'
            )
        elif index:
            first, second = self.pair_fields
            texts |= {first: texts[second], second: texts[first]}
        examples = self.selection.format_examples(row) if self.selection else ()
        return build_messages(prompt, self.answers, texts, examples)

    def combine_labels(self, labels: Sequence[ItemLabel]) -> ItemLabel:
        """Return an item's flat shares from its queries' results. They are missing if any is."""
        if missing := [label for label in labels if label.shares is None]:
            return missing[0]
        shares = np.array([label.shares for label in labels])
        if self.pair_fields:
            shares = (shares[:1] + swap_classes(shares[1:])) / 2
        source = "samples" if any(label.source == "samples" for label in labels) else "logprobs"
        return ItemLabel(self.scale.to_flat(shares[None])[0].tolist(), source)

    def build_table(self, judge: str, labels: Sequence[ItemLabel]) -> pl.DataFrame:
        """Return the `--judges` table of the first `len(labels)` items."""
        scale, items = self.scale, self.items.select_rows(np.arange(len(labels)))
        undefined = [np.nan] * len(scale.classes)
        shares = np.reshape([label.shares or undefined for label in labels], (-1, len(undefined)))
        blocks = scale.to_blocks(shares)
        outcomes = choose_pair_labels(blocks) if self.pair_fields else blocks.argmax(axis=-1)
        reasons = pl.Series([label.missing_reason for label in labels], dtype=pl.String)
        columns = {
            "id": items.ids,
            "judge": pl.Series([judge] * len(labels), dtype=pl.String),
            "label": decode_labels(scale, outcomes),
            **{f"p_{name}": shares[:, index] for index, name in enumerate(scale.classes)},
            "shares_from": pl.Series([label.source for label in labels], dtype=pl.String),
            "missing": reasons,
        }
        table = pl.DataFrame(columns, nan_to_null=True)
        table = table.with_columns(pl.when(pl.col("missing").is_null()).then("label"))
        # With the texts, `--judges` can verify that an id names the same item.
        return append_input_columns(table, items.texts)
