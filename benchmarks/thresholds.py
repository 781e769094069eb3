"""How often the promises of `tune-thresholds` hold on random splits.

    python benchmarks/thresholds.py MODEL CLASS [--test-share 0.2]

The model's out-of-fold predictions are split at random. One part sets the thresholds, and their
precision and recall are measured on the other. A tie counts against both.
"""

import argparse

import numpy as np
from measuring import print_table

import dissensus
from dissensus.corpus import build_targets
from dissensus.review.held_out import HeldOutItems
from dissensus.review.tuning import tune_on_held_out_items

SPLIT_COUNT = 20
TARGETS = (0.4, 0.8), (0.5, 0.9), (0.7, 0.8), (0.8, 0.9), (0.9, 0.95)


def iterate_splits(held_out, test_share):
    _, groups = np.unique(held_out.groups, return_inverse=True)
    for seed in range(SPLIT_COUNT):
        is_test = (np.random.default_rng(seed).random(groups.max() + 1) < test_share)[groups]
        yield (
            held_out.select_rows(np.flatnonzero(~is_test)),
            held_out.select_rows(np.flatnonzero(is_test)),
        )


def measure_actions(model, class_name, splits, precision, recall):
    index, results = model.classes_.index(class_name), []
    for calibration, test in splits:
        tuning = tune_on_held_out_items(model, calibration, (class_name,), precision, recall)
        actions = tuning.thresholds.choose_actions(
            test.prediction.shares[:, 0, index].astype(float), test.is_out_of_distribution
        ).to_numpy()
        weights = build_targets(test.counts, model.scale).label_weights[:, 0, index]
        is_flagged = actions == "flag"
        results.append(
            [
                (weights[is_flagged] == 1).mean() if is_flagged.any() else np.nan,
                (actions[weights > 0] != "pass").mean(),
                is_flagged.mean(),
                (actions == "review").mean(),
            ]
        )
    precisions, recalls, flagged, reviewed = np.transpose(results)
    # A split on which nothing is flagged makes no promise of precision.
    both_held = ~(precisions < precision) & (recalls >= recall)
    precisions = precisions[~np.isnan(precisions)]
    return [
        f"{precision:.0%}, {recall:.0%}",
        f"{(precisions >= precision).sum()} of {len(precisions)}"
        if len(precisions)
        else "No flags",
        f"{(recalls >= recall).sum()} of {len(recalls)}",
        f"{both_held.sum()} of {len(recalls)}",
        f"{precisions.mean():.1%}" if len(precisions) else "",
        *(f"{values.mean():.1%}" for values in (recalls, flagged, reviewed)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("class_name")
    parser.add_argument("--test-share", type=float, default=0.2)
    options = parser.parse_args()
    model = dissensus.load(options.model)
    splits = list(
        iterate_splits(HeldOutItems.from_model(model, None, "a file"), options.test_share)
    )
    print_table(
        [
            "Targets",
            "Precision held",
            "Recall held",
            "Both held",
            "Precision",
            "Recall",
            "Flagged",
            "Reviewed",
        ],
        [measure_actions(model, options.class_name, splits, *pair) for pair in TARGETS],
    )
