import math

import pytest
import torch

from dissensus.activations import SinusoidalStep, Step, WideSigmoid, soft_cross_entropy

PANELS = pytest.mark.parametrize("annotators", [1, 2, 3, 5, 6, 11])


def to_tensor(*values):
    return torch.tensor(values, dtype=torch.float64)


def compute_gradients(activation, x):
    x = x.clone().requires_grad_()
    activation(x).sum().backward()
    return x.grad.tolist()


def compute_reference_ssf(x, a, theta):
    """Section 3.1.2, except its last case, which is discontinuous at 1."""
    if x < 0:
        return theta * x
    if x >= 1:
        return 1 + theta * (x - 1)
    n = math.floor(x * a)
    return (math.sin(math.pi * (2 * a * x - (2 * n + 1)) / 2) + (2 * n + 1)) / (2 * a)


@PANELS
@pytest.mark.parametrize(("slope", "width"), [(0.05, 1), (0.3, 5), (0, 1)])
def test_ssf_follows_the_papers_formula(annotators, slope, width):
    x = torch.linspace(-1, 2, 601, dtype=torch.float64)
    expected = [compute_reference_ssf(value, annotators, slope) for value in x.tolist()]
    assert SinusoidalStep(annotators, slope, width)(x * width).tolist() == pytest.approx(expected)


@PANELS
def test_ssf_is_continuous_and_monotonic(annotators):
    x = torch.linspace(-0.5, 1.5, 20_001, dtype=torch.float64)
    differences = SinusoidalStep(annotators)(x).diff()
    assert differences.min() >= 0
    assert differences.max() <= math.pi / 2 * 1e-4 + 1e-12


@PANELS
def test_ssf_fixes_each_share_and_each_midpoint(annotators):
    x = torch.arange(2 * annotators + 1, dtype=torch.float64) / (2 * annotators)
    assert SinusoidalStep(annotators)(x).tolist() == pytest.approx(x.tolist())


@PANELS
def test_ssf_is_flat_at_shares_steepest_between_them_and_a_line_outside(annotators):
    ssf = SinusoidalStep(annotators, slope=0.2)
    shares = torch.arange(annotators + 1, dtype=torch.float64) / annotators
    assert compute_gradients(ssf, shares[1:-1]) == pytest.approx([0] * (annotators - 1), abs=1e-9)
    assert compute_gradients(ssf, shares[1:] - 0.5 / annotators) == pytest.approx(
        [math.pi / 2] * annotators
    )
    assert compute_gradients(ssf, to_tensor(-3, -0.01, 1.01, 4)) == pytest.approx([0.2] * 4)


@PANELS
def test_ssf_gradient_matches_finite_differences(annotators):
    x = torch.linspace(-2.03, 7.01, 40, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(SinusoidalStep(annotators, width=5), x)


@pytest.mark.parametrize(("start", "share"), [(-2, 1 / 3), (-2, 1), (3, 2 / 3), (3, 0)])
def test_out_of_range_output_converges(start, share):
    def train_output(loss):
        ssf, x = SinusoidalStep(3), to_tensor(start).requires_grad_()
        optimizer = torch.optim.Adam([x], lr=0.02, betas=(0.5, 0.9))
        for _ in range(300):
            optimizer.zero_grad()
            loss(ssf(x), to_tensor(share)).sum().backward()
            optimizer.step()
        return ssf(x).item()

    def compute_clipped_loss(predicted, shares):
        return torch.nn.functional.binary_cross_entropy(predicted.clamp(1e-7, 1 - 1e-7), shares)

    assert train_output(soft_cross_entropy) == pytest.approx(share, abs=0.03)
    assert not 0 <= train_output(compute_clipped_loss) <= 1


def test_in_range_loss_matches_pytorch():
    predicted, shares = to_tensor(0.01, 0.3, 0.5, 0.99), to_tensor(0, 1 / 3, 1, 0.8)

    def compute_reference_loss(x):
        return torch.nn.functional.binary_cross_entropy(x, shares, reduction="none")

    def compute_loss(x):
        return soft_cross_entropy(x, shares)

    assert compute_loss(predicted).tolist() == pytest.approx(
        compute_reference_loss(predicted).tolist()
    )
    assert compute_gradients(compute_loss, predicted) == pytest.approx(
        compute_gradients(compute_reference_loss, predicted)
    )


def test_gradient_is_zero_if_clipped_output_equals_target():
    assert compute_gradients(
        lambda x: soft_cross_entropy(x, to_tensor(0, 1)), to_tensor(-0.2, 1.2)
    ) == [0, 0]


def test_wide_sigmoid():
    x = to_tensor(0, 5 * math.log(3), -5 * math.log(4))
    assert WideSigmoid()(x).tolist() == pytest.approx([1 / 2, 3 / 4, 1 / 5])


def test_step_gives_the_nearest_share():
    x = to_tensor(-1, 0.16, 0.17, 0.49, 0.51, 0.83, 0.84, 2)
    assert (Step(3)(x) * 3).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("module", [SinusoidalStep, Step])
@pytest.mark.parametrize("annotators", [0, -1, 2.5])
def test_panel_size_must_be_positive_integer(module, annotators):
    with pytest.raises(ValueError, match="must be an integer >= 1"):
        module(annotators)
