"""Draw Lon-eå's three activations for a panel of three.

python benchmarks/plot_activations.py docs/images/activations.png

It requires the `benchmarks` extra.
"""

import sys

import torch
from matplotlib.figure import Figure

from dissensus.activations import SinusoidalStep, Step, WideSigmoid

PANEL = 3
CURVES = [
    ("WideSigmoid()", WideSigmoid(), (-25, 25)),
    (f"SinusoidalStep({PANEL}, slope=0.05)", SinusoidalStep(PANEL), (-0.75, 1.75)),
    (f"Step({PANEL})", Step(PANEL), (0, 1)),
]


def main(path: str) -> None:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    plots = figure.subplots(1, len(CURVES), sharey=True)
    for plot, (title, activation, span) in zip(plots, CURVES, strict=True):
        x = torch.linspace(*span, 1001)
        plot.plot(x, activation(x), color="#0072b2", linewidth=2)
        plot.set_title(title, family="monospace", fontsize=10)
        plot.set_xlabel("The sigmoid's output" if isinstance(activation, Step) else "Input")
        plot.grid(axis="y", color="0.88")
        plot.spines[["top", "right"]].set_visible(False)
    shares = range(PANEL + 1)
    plots[0].set_yticks([n / PANEL for n in shares], [f"{n}/{PANEL}" for n in shares])
    plots[0].set_ylabel("Share of the panel")
    figure.savefig(path, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main(sys.argv[1])
