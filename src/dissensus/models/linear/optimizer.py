"""Preconditioned L-BFGS (Nocedal and Wright, 2006, algorithms 7.4 and 7.5).

SciPy's implementation works only in float64, takes no preconditioner, and with a million
parameters spends longer on its own updates than on the objective.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from dissensus.core.arrays import Floats

type Objective = Callable[[Floats], tuple[float, Floats]]

_HISTORY_SIZE = 6
_MAX_BACKTRACKING_STEPS = 20


def minimize_lbfgs(
    objective: Objective,
    initial: Floats,
    hessian_diagonal: Floats | float = 1.0,
    tolerance: float = 1e-6,
    max_iterations: int = 200,
) -> Floats:
    """Minimize a smooth convex function, with a backtracking (Armijo) line search.

    Args:
        objective: Returns the loss and its gradient.
        initial: The starting parameters, of any shape. Their dtype sets the working precision.
        hessian_diagonal: An estimate of the Hessian's diagonal, used as the preconditioner.
        tolerance: Stop when a step's expected decrease in the loss is below this.
        max_iterations: Stop after this many steps.

    Returns:
        The parameters at the minimum.

    Example:
        >>> minimize_lbfgs(lambda x: (float((x - 3) @ (x - 3)), 2 * (x - 3)), np.zeros(1)).round(3)
        array([3.])
    """
    parameters, (loss, gradient) = initial, objective(initial)
    # Each entry is (s, y, s @ y) for a step s and the change y in the gradient.
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_HISTORY_SIZE)
    gamma = 1.0
    for _ in range(max_iterations):
        step, alphas = -gradient, []
        for s, y, sy in reversed(history):
            alphas.append(float(np.vdot(s, step)) / sy)
            step -= alphas[-1] * y
        step *= gamma / hessian_diagonal
        for (s, y, sy), alpha in zip(history, reversed(alphas), strict=True):
            step += (alpha - float(np.vdot(y, step)) / sy) * s
        slope = float(np.vdot(gradient, step))
        if -slope < tolerance and (history or slope == 0):
            break
        for _ in range(_MAX_BACKTRACKING_STEPS):
            new_loss, new_gradient = objective(parameters + step)
            if new_loss <= loss + 1e-4 * slope:
                break
            step, slope = step * 0.3, slope * 0.3
        else:
            break
        y = new_gradient - gradient
        if (sy := float(np.vdot(step, y))) > 0:
            history.append((step, y, sy))
            gamma = sy / float(np.vdot(y, y / hessian_diagonal))
        parameters, loss, gradient = parameters + step, new_loss, new_gradient
    return parameters
