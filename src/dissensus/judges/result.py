"""The results of `evaluate_judges`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dissensus.core.text_table import escape_unprintable, format_table
from dissensus.judges.alternative_annotator import MIN_ANNOTATORS, MIN_ITEMS, PASSING_RATE
from dissensus.judges.constant_baseline import PassingConstant

_PRINTED_FAILURE_COUNT = 5
_PRINTED_TEXT_LENGTH = 60


class Fidelity(NamedTuple):
    """How a judge, or a left-out person, compares with the other people's votes.

    Attributes:
        agreement: The share of those votes that match the answer.
        distance: The distance from their shares: Manhattan, or Wasserstein on an ordinal scale.
        bias: The total variation distance between the class frequencies, or on an ordinal scale
            the absolute difference in mean rating.
    """

    agreement: float
    distance: float
    bias: float


@dataclass(frozen=True, eq=False)
class JudgeResult:
    """One judge's figures. Those of the test are None if too few annotators can be tested.

    Attributes:
        items: The number of voted items that the judge answered.
        missing_items: The number that it did not answer, which no figure includes.
        invalid_answers: The number of its answers that are outside the scale.
        fidelity, person_fidelity: The judge's, and a left-out person's on the same votes.
        class_bias: The judge's frequency of each class minus the people's.
        annotator_table: The test against each annotator.
        passing_constant: A constant answer that passes on the same items, if one does.
        failure_table: The items on which nobody gave the judge's answer.
    """

    judge: str
    epsilon: float
    items: int
    missing_items: int
    invalid_answers: int
    fidelity: Fidelity | None
    person_fidelity: Fidelity | None
    class_bias: dict[str, float]
    annotator_table: pl.DataFrame
    passing_constant: PassingConstant | None
    failure_table: pl.DataFrame

    def _average_annotators(self, column: str) -> float | None:
        if len(self.annotator_table) < MIN_ANNOTATORS:
            return None
        return float(np.mean(self.annotator_table[column].to_numpy()))

    @property
    def winning_rate(self) -> float | None:
        """The share of the annotators that the judge is significantly as good as."""
        return self._average_annotators("judge_wins")

    @property
    def advantage_probability(self) -> float | None:
        """The share of the items on which the judge is at least as good, averaged over people."""
        return self._average_annotators("advantage_probability")

    @property
    def passed(self) -> bool | None:
        return None if self.winning_rate is None else self.winning_rate >= PASSING_RATE

    @property
    def inconclusive(self) -> bool:
        """Whether it passes, but so does a constant answer that it is not clearly better than."""
        constant = self.passing_constant
        return bool(self.passed and constant and not constant.is_outperformed)

    def format_passed(self) -> str:
        """Return the cell of a table's column "Passed"."""
        if self.inconclusive:
            return "inconclusive"
        return {True: "yes", False: "no", None: "unknown"}[self.passed]

    @property
    def verdict(self) -> str:
        name, tested_count = escape_unprintable(self.judge), len(self.annotator_table)
        if self.passed is None:
            return (
                f"Too few annotators or items to test {name}: that needs {MIN_ANNOTATORS} named "
                f"annotators who each share {MIN_ITEMS} items with it and with another person, "
                f"and there are {tested_count}."
            )
        total = self.items + self.missing_items
        scope = f" on the {self.items:,} of {total:,} items that it answered"
        claim = "can" if self.passed and not self.inconclusive else "is not shown to be able to"
        finding = (
            f"{name} {claim} replace an annotator{scope if self.missing_items else ''}: it is as "
            f"good as {self.annotator_table['judge_wins'].sum()} of {tested_count} people, "
            f"within a margin of {self.epsilon:g}"
        )
        if not (self.inconclusive and (constant := self.passing_constant)):
            return f"{finding}."
        answer = escape_unprintable(", ".join(constant.labels))
        return (
            f"{finding}, but always answering {f'“{answer}”' if answer else 'with no label'} "
            f"passes too, and {name} is not clearly better than that (items on which it is better: "
            f"{constant.better_items:,}, worse: {constant.worse_items:,})."
        )

    def to_dict(self) -> dict[str, Any]:
        undefined = dict.fromkeys(Fidelity._fields)
        return {
            "judge": self.judge,
            "winning_rate": self.winning_rate,
            "advantage_probability": self.advantage_probability,
            "passed": self.passed,
            "inconclusive": self.inconclusive,
            "passing_constant": self.passing_constant._asdict() if self.passing_constant else None,
            "verdict": self.verdict,
            "items": self.items,
            "missing_items": self.missing_items,
            "invalid_answers": self.invalid_answers,
            **(self.fidelity._asdict() if self.fidelity else undefined),
            "person": self.person_fidelity._asdict() if self.person_fidelity else undefined,
            "class_bias": self.class_bias,
            "annotators": self.annotator_table.to_dicts(),
            "failures": self.failure_table.drop("text", strict=False).to_dicts(),
        }


@dataclass(frozen=True, eq=False, repr=False)
class JudgeEvaluation:
    """A result for each judge: clear passes, inconclusive ones, the rest; then by advantage."""

    judges: list[JudgeResult]
    epsilon: float
    items: int
    distance_metric: str

    @property
    def verdict(self) -> str:
        """The verdict on the best judge."""
        return self.judges[0].verdict

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "verdict": self.verdict,
            "epsilon": self.epsilon,
            "items": self.items,
            "distance_metric": self.distance_metric,
            "judges": [result.to_dict() for result in self.judges],
        }

    def __repr__(self) -> str:
        header = ["Judge", "Items", "Invalid", "Passed", "Winning rate", "Advantage"]
        header += ["Agreement ↑", f"{self.distance_metric.title()} ↓", "Bias ↓"]
        rows = map(_format_row, self.judges)
        sections = [
            format_table(rows, header, right_aligned=range(1, len(header)), header_rule=True),
            "In parentheses: a left-out person, on the same items.",
            _format_failures(self.judges[0]),
            self.verdict,
        ]
        return "\n\n".join(filter(None, sections))


def _format_row(result: JudgeResult) -> list[str]:
    rates = result.winning_rate, result.advantage_probability
    pairs = zip(result.fidelity or (), result.person_fidelity or (), strict=True)
    return [
        escape_unprintable(result.judge),
        f"{result.items:,}",
        f"{result.invalid_answers:,}",
        result.format_passed(),
        *("-" if rate is None else f"{rate:.2f}" for rate in rates),
        *(f"{judge:.2f} ({person:.2f})" for judge, person in pairs),
    ]


def _format_failures(result: JudgeResult) -> str:
    rows = []
    for row in result.failure_table.head(_PRINTED_FAILURE_COUNT).to_dicts():
        item_id, label, text = row.pop("id"), row.pop("label"), row.pop("text", "")
        votes = ", ".join(f"{n} {name.removeprefix('votes_')}" for name, n in row.items() if n)
        cells = item_id, label or "-", votes, text
        rows.append([escape_unprintable(cell[:_PRINTED_TEXT_LENGTH]) for cell in cells])
    title = (
        f"Nobody gave the answer of {escape_unprintable(result.judge)} on "
        f"{len(result.failure_table):,} items, which --json lists. The clearest:"
    )
    return f"{title}\n{format_table(rows, ['Item', 'Judge', 'Votes', ''])}" if rows else ""
