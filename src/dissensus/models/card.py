"""The model card that is saved with a model."""

import json

from dissensus import __version__
from dissensus.models.metadata import ModelMetadata


def format_model_card(metadata: ModelMetadata) -> str:
    """Return the Markdown of a model's `README.md`."""
    training = metadata.training
    facts = {
        "method": metadata.method,
        "scale": metadata.scale.kind,
        "classes": metadata.scale.classes,
        "text fields": metadata.fields,
        "training items": len(training.counts),
        "training votes": int(training.counts[:, 0].sum()),
        "commonest panel size": training.panel_size,
        **training.details,
        **({"thresholds": metadata.thresholds.to_state()} if metadata.thresholds else {}),
    }
    # An indented block, so that no class or field name is read as Markdown or HTML.
    lines = (
        f"    {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in facts.items()
    )
    listing = "\n".join(lines)
    return f"""# A Dissensus model

Predicts how a panel like the one that it learnt from would vote on a text.
Saved by Dissensus {__version__}.

{listing}

## Use

    dissensus predict THIS_DIRECTORY texts.csv --out predictions.csv

## Limits

The shares are those of the training panel, with its views and its biases, on texts like the
training texts. Run `dissensus evaluate` on held-out votes before you rely on them elsewhere.

The directory holds hashes of the training texts and their vote counts, and no training text.
Someone who has a text can tell from its hash whether it was trained on. The encoders' licences
apply to the files under `encoders/`.

Any annotators are stored as pseudonyms, with their groups of at least three. Someone who has an
annotator's id can find that annotator's groups and effects.
"""
