"""The text fields that the published methods read."""

from dataclasses import replace

from dissensus.corpus import Items
from dissensus.models.config import TextFields


def select_text_fields(items: Items, text_fields: TextFields) -> Items:
    """Return `items` with only the fields that `text_fields` names, in reading order."""
    # The turns of a dialogue alternate between two speakers, and the last one is judged.
    names = {"all": items.fields, "judged": items.fields[-1:], "speaker": items.fields[::-2][::-1]}
    return replace(items, texts=items.texts[list(names[text_fields])])
