"""The result of `tune_thresholds`."""

from dataclasses import dataclass
from typing import Any

from dissensus.core.text_table import format_table
from dissensus.models import Model
from dissensus.models.thresholds import ActionThresholds


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdTuning:
    """A model with thresholds, and what they do to the held-out items.

    Attributes:
        model: A copy with the thresholds, whose predictions have the column `action`.
        thresholds: The thresholds and their targets.
        action_counts: The number of held-out items that get each action.
        correct_flag_count: The number of flagged items that are positive.
        positive_count: The number of items that are positive or tied.
        missed_count: The number of those that pass.
        tied_count: The number of items whose label ties between a positive class and another.
        notes: Which targets the items can't support.
    """

    model: Model
    thresholds: ActionThresholds
    action_counts: dict[str, int]
    correct_flag_count: int
    positive_count: int
    missed_count: int
    tied_count: int
    notes: tuple[str, ...]

    @property
    def action_shares(self) -> dict[str, float]:
        """The share of the held-out items that gets each action."""
        total = sum(self.action_counts.values())
        return {action: count / total for action, count in self.action_counts.items()}

    @property
    def held_out_precision(self) -> float | None:
        flagged_count = self.action_counts["flag"]
        return self.correct_flag_count / flagged_count if flagged_count else None

    @property
    def held_out_recall(self) -> float | None:
        return 1 - self.missed_count / self.positive_count if self.positive_count else None

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `tune-thresholds --json` prints."""
        return {
            **self.thresholds.to_state(),
            "items": sum(self.action_counts.values()),
            "positive_items": self.positive_count,
            "tied_items": self.tied_count,
            "held_out_precision": self.held_out_precision,
            "held_out_recall": self.held_out_recall,
            "action_shares": self.action_shares,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        thresholds, shares = self.thresholds, self.action_shares
        flag_cut, review_cut = thresholds.flag_cut, thresholds.review_cut
        precision, recall = self.held_out_precision, self.held_out_recall
        rows = [
            [
                "flag",
                "never" if flag_cut is None else f"from {flag_cut:.4f}",
                f"{shares['flag']:.1%}",
                "" if precision is None else f"precision at least {100 * thresholds.precision:g}%",
                "" if precision is None else f"{precision:.1%}",
            ],
            [
                "review",
                "none" if flag_cut == review_cut else f"from {review_cut:.4f}",
                f"{shares['review']:.1%}",
                f"recall at least {100 * thresholds.recall:g}%, with the flags",
                "" if recall is None else f"{recall:.1%}",
            ],
            [
                "pass",
                f"below {review_cut:.4f}" if review_cut else "never",
                f"{shares['pass']:.1%}",
                "",
                "",
            ],
        ]
        header = "Action", "Score", "Items", "Promise", "Held out"
        ties = f", counting {self.tied_count:,} ties" if self.tied_count else ""
        return (
            f"{self.positive_count:,} of {sum(self.action_counts.values()):,} held-out items are "
            f"{' or '.join(thresholds.classes)}{ties}.\n\n"
            f"{format_table(rows, header, right_aligned=(2, 4))}\n\n"
            f"{shares['review']:.1%} of such items go to people, and so does any text that is out "
            "of distribution.\nEach promise holds with 95% confidence, if new texts and panels "
            "are like the held-out ones."
        )
