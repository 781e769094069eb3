"""The output activations of Hosseini et al. (2023), as PyTorch modules for any network."""

import math

from dissensus.core.errors import import_extra

import_extra("torch", extra="torch", purpose="dissensus.activations")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402


def _validate_panel_size(annotators: int) -> int:
    if annotators < 1 or annotators != int(annotators):
        raise ValueError(f"annotators must be an integer >= 1, got {annotators}.")
    return int(annotators)


class WideSigmoid(nn.Module):
    """`sigmoid(x / width)`, which saturates more slowly than the standard sigmoid.

    Args:
        width: The divisor of the input.

    Example:
        >>> WideSigmoid()(torch.zeros(1)).tolist()
        [0.5]
    """

    def __init__(self, width: float = 5.0) -> None:
        super().__init__()
        self.width = width

    def forward(self, x: Tensor) -> Tensor:
        return torch.sigmoid(x / self.width)

    def extra_repr(self) -> str:
        return f"width={self.width}"


class SinusoidalStep(nn.Module):
    """The sinusoidal step function (SSF), which is flat at each share that a panel can produce.

    Between n/a and (n + 1)/a it is half a sine period, `(sin(pi * (ax - n - 1/2)) + 2n + 1) / 2a`.
    Outside [0, 1] it is linear with the given slope, so outputs can leave [0, 1]: clip its
    predictions, and train with `soft_cross_entropy`.

    Args:
        annotators: The panel size, a.
        slope: The slope outside [0, 1], which the paper calls theta.
        width: Divides the input first. The paper's formula has 1, and its authors trained with 5.

    Example:
        >>> SinusoidalStep(2)(torch.tensor([0.0, 0.5, 1.0])).tolist()
        [0.0, 0.5, 1.0]
    """

    def __init__(self, annotators: int, slope: float = 0.05, width: float = 1.0) -> None:
        super().__init__()
        self.annotators, self.slope, self.width = _validate_panel_size(annotators), slope, width

    def forward(self, x: Tensor) -> Tensor:
        x = x / self.width
        clamped = x.clamp(0, 1)
        votes = clamped * self.annotators
        step_index = votes.floor()
        rise = (1 - torch.cos(math.pi * (votes - step_index))) / 2
        return (step_index + rise) / self.annotators + self.slope * (x - clamped)

    def extra_repr(self) -> str:
        return f"annotators={self.annotators}, slope={self.slope}, width={self.width}"


class Step(nn.Module):
    """`round(a * clip(x, 0, 1)) / a`. Its gradient is zero, so apply it only after training.

    Args:
        annotators: The panel size, a.

    Example:
        >>> Step(4)(torch.tensor([0.3, 0.9])).tolist()
        [0.25, 1.0]
    """

    def __init__(self, annotators: int) -> None:
        super().__init__()
        self.annotators = _validate_panel_size(annotators)

    def forward(self, x: Tensor) -> Tensor:
        return (x.clamp(0, 1) * self.annotators).round() / self.annotators

    def extra_repr(self) -> str:
        return f"annotators={self.annotators}"


def soft_cross_entropy(predicted: Tensor, shares: Tensor) -> Tensor:
    """Compute `-(s log p + (1 - s) log(1 - p))`, with the prediction p clipped to [0, 1].

    Clipping has zero gradient outside the range, so an output there could never recover. Such
    outputs get the bounded gradient of the nearest end of the range instead.

    Args:
        predicted: The predicted shares, p.
        shares: The vote shares, s, with the same shape.

    Returns:
        The elementwise loss.

    Example:
        >>> round(soft_cross_entropy(torch.tensor([0.5]), torch.tensor([1.0])).item(), 3)
        0.693
    """
    detached = predicted.detach()
    clipped, interior = detached.clamp(1e-7, 1 - 1e-7), detached.clamp(1e-3, 1 - 1e-3)
    loss = nn.functional.binary_cross_entropy(clipped, shares, reduction="none")
    gradient = (detached.clamp(0, 1) - shares) / (interior * (1 - interior))
    return loss + gradient * (predicted - detached)
