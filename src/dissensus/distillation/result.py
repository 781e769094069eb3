"""The result of `distill`."""

from dataclasses import dataclass
from typing import Any

from dissensus.evaluation.result import format_interval
from dissensus.metrics import Estimate
from dissensus.models import Model


@dataclass(frozen=True, eq=False, repr=False)
class Distillation:
    """A student, and how it compares with its teacher on texts that it was not trained on.

    Attributes:
        model: The student.
        held_out: The number of those texts.
        distance: The mean Manhattan distance between the two models' shares.
        same_label: The share of the texts on which their labels agree.
        divergence: The mean Kullback-Leibler divergence of the student from the teacher.
        voted: The number of test items, whose votes neither model was trained on.
        cross_entropy: The teacher's and the student's on those items, if there are any.
        speed: The teacher's and the student's texts per second.
    """

    model: Model
    held_out: int
    distance: float
    same_label: float
    divergence: float
    voted: int
    cross_entropy: tuple[Estimate, Estimate] | None
    speed: tuple[float, float]

    def to_dict(self) -> dict[str, Any]:
        losses = None
        if self.cross_entropy:
            teacher, student = self.cross_entropy
            losses = {"teacher": teacher.value, "student": student.value}
            losses |= student.compare_with(teacher).to_dict()
        return {
            "held_out": self.held_out,
            "distance": self.distance,
            "same_label": self.same_label,
            "divergence": self.divergence,
            "voted": self.voted,
            "cross_entropy": losses,
            "texts_a_second": {"teacher": self.speed[0], "student": self.speed[1]},
        }

    def _format_losses(self) -> str:
        if not self.cross_entropy:
            return (
                f"Cross-entropy lost: {self.divergence:.3f}, if the teacher's shares are true. "
                "Give --test to measure it on votes."
            )
        teacher, student = self.cross_entropy
        change = student.compare_with(teacher)
        interval = f" (95% interval {format_interval(change.interval)})" if change.interval else ""
        return (
            f"Cross-entropy on {self.voted:,} held-out items: {teacher.value:.3f} for the "
            f"teacher and {student.value:.3f} for the student, {change.value:+.3f}{interval}."
        )

    def __repr__(self) -> str:
        teacher_speed, student_speed = self.speed
        return (
            f"{self._format_losses()}\n"
            f"On {self.held_out:,} held-out texts, {self.same_label:.1%} of labels are "
            f"the teacher's, and the shares differ by {self.distance:.3f} (Manhattan).\n"
            f"Speed: {student_speed:,.0f} texts a second against {teacher_speed:,.0f}, "
            f"{student_speed / teacher_speed:.1f}x."
        )
