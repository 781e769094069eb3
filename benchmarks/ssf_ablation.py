"""Train Lon-eå with one setting changed at a time, and print a Markdown table of dev figures.

    python benchmarks/ssf_ablation.py [VARIANT...] [--dataset ArMIS] [--encoder NAME] [--data DIR]

Each variant sees about `--epochs` times the training split's item count, so an oversampled run has
fewer epochs. There is no early stopping, and the epoch with the lowest dev loss is scored.
"""

import argparse

import numpy as np
import torch
from measuring import print_table

from dissensus.activations import soft_cross_entropy
from dissensus.benchmark.data import BenchmarkData
from dissensus.benchmark.editions import LEWIDI_2023
from dissensus.corpus import Corpus
from dissensus.encoders.torch.batching import pad_batch
from dissensus.encoders.torch.finetune import Examples, Schedule, finetune_network
from dissensus.encoders.torch.lonea_network import MAX_TOKENS, build_network
from dissensus.models.config import LoneaConfig
from dissensus.models.lonea.model import MULTILINGUAL_ENCODER, oversample_by_share

VARIANTS = {
    "sigmoid": LoneaConfig(),
    "ssf": LoneaConfig(),
    "ssf-slope": LoneaConfig(slope=0.01),
    "ssf-rate": LoneaConfig(learning_rate=9.4e-6, warmup=1, batch_size=32),
    "ssf-oversample": LoneaConfig(oversample=True),
}
HEADER = ["Variant", "Dev loss by epoch", "Micro-F1", "5%", "50%", "95%", "Outside [0, 1]"]


def run_variant(name: str, train: Corpus, dev: Corpus, arguments: argparse.Namespace) -> list[str]:
    config, seed = VARIANTS[name], arguments.seed
    panel_size = None if name == "sigmoid" else int(train.count_votes_per_item().max())
    network = build_network(arguments.encoder, panel_size, config.slope, seed)
    tokens, dev_tokens = (
        network.backbone.tokenizer.tokenize_texts(corpus.items.judged.to_list())
        for corpus in (train, dev)
    )
    shares = train.compute_shares()[:, 0, 1]
    rows = oversample_by_share(shares) if config.oversample else np.arange(len(shares))
    epochs = max(1, round(arguments.epochs * len(shares) / len(rows)))
    with (
        finetune_network(
            network,
            soft_cross_entropy,
            Examples([tokens[row] for row in rows], shares[rows, None]),
            Examples(dev_tokens, dev.compute_shares()[:, 0, 1:]),
            Schedule(epochs, 0, config.batch_size, config.learning_rate, config.warmup, seed=seed),
        ) as history,
        torch.no_grad(),
    ):
        outputs = np.array([network(*pad_batch([text], MAX_TOKENS)).item() for text in dev_tokens])
    micro_f1 = np.mean((outputs > 0.5) == dev.compute_targets().labels[:, 0])
    figures = micro_f1, *np.quantile(outputs, [0.05, 0.5, 0.95]), np.mean(abs(outputs - 0.5) > 0.5)
    losses = ", ".join(f"{loss:.3f}" for loss in history.dev_losses)
    return [name, losses, *(f"{figure:.3f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", choices=VARIANTS)
    parser.add_argument(
        "--dataset", default="ArMIS", choices=["HS-Brexit", "ArMIS", "MD-Agreement"]
    )
    parser.add_argument("--encoder", default=MULTILINGUAL_ENCODER)
    parser.add_argument("--data", help="A copy of the data. By default it is downloaded.")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = BenchmarkData(LEWIDI_2023, arguments.data)
    (dataset,) = LEWIDI_2023.select_datasets([arguments.dataset])
    train, dev = (data.load_corpus(dataset, split) for split in ("train", "dev"))
    names = arguments.variants or VARIANTS
    print_table(HEADER, [run_variant(name, train, dev, arguments) for name in names])


if __name__ == "__main__":
    main()
