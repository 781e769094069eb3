"""Simulated corpora, predictions and annotator panels whose true properties are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri, softmax

from dissensus.corpus import Corpus, Items, Question, Scale, build_targets


@dataclass(frozen=True)
class Scenario:
    """A distribution of items.

    Attributes:
        rates: The class rates (label rates if multi-label) of an item whose latent values are 0.
        votes: The number of votes on an item is drawn from these.
        spread: The standard deviation of the latent logits. Larger values raise agreement.
        group_size: The number of near-duplicates that share latent values and predictions.
    """

    name: str
    items: int
    kind: str = "nominal"
    rates: tuple[float, ...] = (0.5, 0.5)
    votes: tuple[int, ...] = (5,)
    spread: float = 2.0
    group_size: int = 1

    @property
    def scale(self):
        return Scale(self.kind, tuple(map(str, range(len(self.rates)))))

    @property
    def groups(self):
        return np.arange(self.items) // self.group_size

    def draw_latents(self, rng, item_count):
        width = len(self.rates) if self.kind != "ordinal" and len(self.rates) > 2 else 1
        shape = (item_count // self.group_size, width)
        return rng.normal(size=shape).repeat(self.group_size, axis=0)

    def compute_probabilities(self, latents):
        """Return each item's vote distribution, as blocks."""
        logits, rates = self.spread * latents, np.array(self.rates)
        if self.kind == "multilabel":
            return self.scale.to_blocks(expit(logit(rates) + logits))
        if logits.shape[1] > 1:
            return softmax(np.log(rates) + logits, axis=1)[:, None]
        cumulative = expit(logit(rates.cumsum()[:-1]) - logits)
        return np.diff(cumulative, prepend=0, append=1)[:, None]

    def draw_counts(self, rng, latents):
        sizes = rng.choice(self.votes, (len(latents), 1))
        return rng.multinomial(sizes, self.compute_probabilities(latents)).astype(float)

    def draw_prediction(self, rng, latents, correlation):
        """Predict from a noisy copy of `latents`, with the given `correlation` to them."""
        noise = np.sqrt(1 - correlation**2) * self.draw_latents(rng, len(latents))
        shrinkage = correlation / np.sqrt(1 + 0.35 * self.spread**2 * (1 - correlation**2))
        shares = self.compute_probabilities(shrinkage * (correlation * latents + noise))
        return build_targets(shares, self.scale)

    def build_true_targets(self, counts):
        return build_targets(counts / counts.sum(axis=-1, keepdims=True), self.scale)

    def draw_rows(self, rng, population_size):
        """Sample whole groups from a population, and return the rows of `items` items."""
        starts = rng.integers(
            population_size // self.group_size, size=self.items // self.group_size
        )
        return (starts[:, None] * self.group_size + np.arange(self.group_size)).ravel()


@dataclass(frozen=True)
class Panel:
    """Annotators who compare a latent value plus noise with thresholds.

    Attributes:
        batch_rates: The positive rate of each batch. Annotators are divided evenly among batches.
        batch_noises: The noise level of each batch.
        mobility: The probability that a vote comes from an annotator of any batch.
        copies: The number of near-duplicates of each item. Its annotators repeat their votes.
    """

    name: str
    items: int
    votes: int
    annotators: int = 12
    kind: str = "binary"
    batch_rates: tuple[float, ...] = (0.4,)
    batch_noises: tuple[float, ...] = (0.5,)
    mobility: float = 0.0
    copies: int = 1

    def draw_corpus(self, rng, behaviour=None, shifts=0.0, attributes=None):
        """Draw votes in which annotator 0 has `behaviour`, and the others are interchangeable.

        Args:
            rng: The random generator.
            behaviour: None, or the name of the verdict that annotator 0 should get.
            shifts: The amount added to each annotator's perceived values.
            attributes: Columns of annotator attributes.
        """
        batch_count = len(self.batch_rates)
        batches = np.arange(self.items) % batch_count
        in_team = np.arange(self.annotators) % batch_count == batches[:, None]
        is_eligible = in_team | (rng.random(in_team.shape) < self.mobility)
        annotator = np.argsort(rng.random(in_team.shape) - is_eligible)[:, : self.votes].ravel()
        item = np.arange(self.items).repeat(self.votes)
        width = 3 if self.kind in ("nominal", "multilabel") else 1
        noise = np.resize(self.batch_noises, batch_count)[batches[item], None]
        latents = rng.normal(size=(self.items, width))[item]
        values = (latents + noise * rng.normal(size=latents.shape)) / np.hypot(1, noise)
        values[:, 0] += np.broadcast_to(shifts, self.annotators)[annotator]

        is_target = annotator == 0
        if behaviour in ("random", "noisy"):
            is_guess = is_target & (rng.random(len(item)) < (1 if behaviour == "random" else 0.45))
            values[is_guess] = rng.normal(size=(is_guess.sum(), width))
        elif behaviour == "minority view":
            values[is_target, 0] += 1.2
        elif behaviour == "constant":
            values[is_target] = -np.arange(5.0, 5 + 5 * width, 5)[::-1]
        values[:, 0] += ndtri(self.batch_rates)[batches[item]]
        texts = None
        if self.copies > 1:
            originals = [rng.bytes(12).hex() for _ in range(self.items)]
            texts = [f"RT @user{i}: {text}" for i in range(self.copies) for text in originals]
            item = (self.items * np.arange(self.copies)[:, None] + item).ravel()
            annotator, values = np.tile(annotator, self.copies), np.tile(values, (self.copies, 1))
        return self._build_corpus(item, annotator, values, attributes, texts)

    def _build_corpus(self, item, annotator, values, attributes, texts):
        if self.kind == "multilabel":
            subsets = [[bit for bit in range(3) if code >> bit & 1] for code in range(8)]
            labels = pl.Series(subsets, dtype=pl.List(pl.UInt16)).gather((values > 0) @ [1, 2, 4])
            scale = Scale("multilabel", tuple("abc"))
        elif self.kind == "nominal":
            labels, scale = values.argmax(axis=1), Scale("nominal", tuple("abc"))
        elif self.kind == "ordinal":
            labels = np.digitize(values[:, 0], [-1, -0.3, 0.3, 1])
            scale = Scale("ordinal", tuple("12345"))
        else:
            labels, scale = values[:, 0] > 0, Scale("nominal", ("no", "yes"))
        names = pl.Series("annotator", [f"{index:03}" for index in range(self.annotators)])
        votes = pl.DataFrame(
            {
                "item": pl.Series(item, dtype=pl.UInt32),
                "annotator": names.gather(annotator),
                "label": labels if self.kind == "multilabel" else labels.astype(np.uint16),
            }
        )
        ids = pl.int_range(self.items * self.copies, eager=True).cast(pl.String)
        return Corpus(
            Items(ids, pl.DataFrame(texts and {"text": texts})),
            Question(scale, votes),
            attributes and names.to_frame().with_columns(pl.DataFrame(attributes)),
        )


RARE = (0.99, 0.01)
TEN_CLASSES = (0.1,) * 10
RATINGS = (0.1, 0.2, 0.4, 0.2, 0.1)
LABELS = (0.4, 0.2, 0.1, 0.02)

SCENARIOS = (
    Scenario("binary, 10 items", 10),
    Scenario("binary, 30 items, 2 votes", 30, votes=(2,)),
    Scenario("binary, 100 items, 20 votes", 100, votes=(20,)),
    Scenario("binary, 50 items, high agreement", 50, spread=12),
    Scenario("binary, 300 items in groups of 10", 300, group_size=10),
    Scenario("binary, 2,000 items, 2 to 20 votes", 2000, votes=(2, 3, 5, 20)),
    Scenario("rare class, 30 items", 30, rates=RARE),
    Scenario("rare class, 100 items, 3 votes", 100, rates=RARE, votes=(3,)),
    Scenario("rare class, 1,000 items, 2 votes", 1000, rates=RARE, votes=(2,)),
    Scenario("10 classes, 30 items", 30, rates=TEN_CLASSES),
    Scenario("10 classes, 300 items, 3 votes", 300, rates=TEN_CLASSES, votes=(3,)),
    Scenario("ordinal, 20 items", 20, "ordinal", RATINGS),
    Scenario("ordinal, 300 items, 2 to 20 votes", 300, "ordinal", RATINGS, (2, 3, 5, 20)),
    Scenario("multi-label, 30 items, 3 votes", 30, "multilabel", LABELS, (3,)),
    Scenario("multi-label, 300 items", 300, "multilabel", LABELS),
    Scenario("confident errors, 100 items", 100, rates=(1 - 1e-5, 1e-5), spread=6),
    Scenario("ordinal, 2,000 items in groups of 10", 2000, "ordinal", RATINGS, group_size=10),
)

PANELS = (
    Panel("binary, 40 items, 5 votes", 40, 5),
    Panel("binary, 600 items, 5 votes", 600, 5),
    Panel("binary, 200 items, 20 votes", 200, 20, annotators=24),
    Panel("binary, 2,000 items, 2 votes", 2000, 2),
    Panel("rare class, 1,500 items, 3 votes", 1500, 3, batch_rates=(0.05,)),
    Panel("batches of 40% and 5%, 2 votes", 3000, 2, batch_rates=(0.4, 0.05)),
    Panel("the same, teams overlap", 3000, 2, batch_rates=(0.4, 0.05), mobility=0.2),
    Panel("batches of 40% and 5%, 3 votes", 1500, 3, batch_rates=(0.4, 0.05)),
    Panel("hard and easy batches, 2 votes", 3000, 2, 12, "binary", (0.4, 0.4), (1.0, 0.3), 0.1),
    Panel("3 classes, 600 items, 3 votes", 600, 3, kind="nominal"),
    Panel("ordinal, 1,500 items, 2 votes, uneven", 1500, 2, 12, "ordinal", (0.5, 0.1)),
    Panel("multi-label, 600 items, 3 votes", 600, 3, kind="multilabel"),
    Panel("binary, 100 items in 10 copies, 5 votes", 100, 5, copies=10),
)
