"""How well `triage` ranks held-out items, and whether its target error rates hold on them.

python benchmarks/review.py MODEL TEST_FILE
"""

import sys

import numpy as np
from measuring import print_table
from sklearn.metrics import roc_auc_score

import dissensus
from dissensus.review.probabilities import is_overturned

TARGETS = 0.02, 0.05, 0.1, 0.15


def main(directory, file):
    model = dissensus.load(directory).cache_text_outputs()
    test = dissensus.read(file, remembered=model.reading).convert_to_scale(model.scale)
    counts, ids = test.count_votes(), test.items.ids
    probabilities = ids.to_frame("id").join(
        dissensus.triage(model, test, ignore_votes=True).table, "id", maintain_order="left"
    )
    is_split = ((counts > 0).sum(axis=-1) > 1).any(axis=-1)
    is_error = is_overturned(model.predict_blocks(test, use_panels=False).labels, counts)
    print_table(
        ["Ranked by", "AUROC for a split", "AUROC for an overturn"],
        [
            [
                f"`{by}`",
                *(
                    f"{roc_auc_score(y, probabilities[f'chance_{by}']):.3f}"
                    for y in (is_split, is_error)
                ),
            ]
            for by in ("either", "split", "overturn")
        ],
    )
    rows = []
    for target in TARGETS:
        queue = dissensus.triage(model, test, target_error=target, per_class=False)
        is_queued = ids.is_in(queue.table["id"].implode()).to_numpy()
        stated = "{:.1%} to {:.1%}".format(*queue.interval) if queue.interval else ""
        rows.append(
            [
                f"{target:.0%}",
                f"{np.mean(is_queued):.0%}",
                stated,
                f"{is_error[~is_queued].mean():.1%}",
            ]
        )
    print_table(["Target", "Sent to people", "Stated interval", "Error rate on test"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
