"""The words that move a prediction most, by deletion (Li, Monroe and Jurafsky, 2016).

A word's effect on a class is the class's share for the item, minus its share for the item without
any occurrence of that word.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.corpus import Items, Scale
from dissensus.models.prediction import PredictFunction

MAX_WORDS = 5
MIN_EFFECT = 0.001
# Longer texts are narrowed to this many distinct words, so that the time is not quadratic.
_MAX_CANDIDATES = 64
_BLOCK_COUNT, _KEPT_BLOCK_COUNT = 20, 5
_CHARACTERS_PER_CALL = 1 << 20

# In scripts without spaces, and for emoji, one character is a word.
_SINGLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Extended_Pictographic}]"
_LETTERS = rf"[\w--{_SINGLE}]+"
_WORD = rf"{_SINGLE}\p{{M}}*|{_LETTERS}(?:['’]{_LETTERS})*"
_DTYPE = pl.List(pl.Struct({"word": pl.String, "class": pl.String, "effect": pl.Float64}))

type _Pieces = Sequence[Sequence[str]]


def explain_predictions(predict: PredictFunction, items: Items, scale: Scale) -> pl.Series:
    """Return the column `explanation`: each item's strongest words, the strongest first.

    Args:
        predict: The model's prediction function.
        items: The items, with the model's fields. A word is deleted from every field.
        scale: The model's scale.

    Returns:
        For each item, up to `MAX_WORDS` structs of a `word`, the `class` whose share it moves
        most, and its signed `effect` on that share.
    """
    explanations = []
    for row, shares in enumerate(scale.to_flat(predict(items).shares)):
        words, effects = _measure_words(predict, items.select_rows(np.array([row])), scale, shares)
        # On a binary scale, the tolerance selects the class whose share the word raises.
        classes = (np.abs(effects) + 1e-6 * (effects > 0)).argmax(axis=1)
        strongest = effects[np.arange(len(words)), classes]
        explanations.append(
            [
                {"word": words[i], "class": scale.classes[classes[i]], "effect": effect}
                for i in np.argsort(-np.abs(strongest), kind="stable")[:MAX_WORDS]
                if abs(effect := round(float(strongest[i]), 4)) >= MIN_EFFECT
            ]
        )
    return pl.Series("explanation", explanations, _DTYPE)


def _measure_words(
    predict: PredictFunction, item: Items, scale: Scale, shares: Floats
) -> tuple[list[str], Floats]:
    """Return the candidate words of one item, and their effects, `(words, classes)`."""
    texts = pl.Series(item.texts.row(0), dtype=pl.String)
    pieces = texts.str.extract_all(rf"{_WORD}|(?s:.)").to_list()
    spellings: dict[str, str] = {}
    for word in chain.from_iterable(texts.str.extract_all(_WORD).to_list()):
        spellings.setdefault(word.casefold(), word)
    batch_size = max(_CHARACTERS_PER_CALL // (int(texts.str.len_chars().sum()) + 1), 1)

    def compute_effects(deletions: Sequence[Collection[str]]) -> Floats:
        parts: list[Floats] = [np.empty((0, len(shares)))]
        for start in range(0, len(deletions), batch_size):
            rows = [_delete_words(pieces, words) for words in deletions[start : start + batch_size]]
            frame = pl.DataFrame(rows, item.texts.schema, orient="row")
            variants = replace(item.select_rows(np.zeros(len(rows), int)), texts=frame)
            parts.append(shares - scale.to_flat(predict(variants).shares))
        return np.concatenate(parts)

    keys = list(spellings)
    while len(keys) > _MAX_CANDIDATES:
        bounds = np.linspace(0, len(keys), _BLOCK_COUNT + 1).astype(int)
        blocks = [keys[bounds[index] : bounds[index + 1]] for index in range(_BLOCK_COUNT)]
        sizes = np.abs(compute_effects(list(map(set, blocks)))).max(axis=1)
        keys = [key for index in np.argsort(-sizes)[:_KEPT_BLOCK_COUNT] for key in blocks[index]]
    return [spellings[key] for key in keys], compute_effects([{key} for key in keys])


def _delete_words(fields: _Pieces, keys: Collection[str]) -> list[str]:
    """Join each field's pieces without the words in `keys`, or the space that each would leave."""
    texts = []
    for pieces in fields:
        kept: list[str] = []
        follows_deletion = False
        for piece in pieces:
            is_gap = follows_deletion and piece == " " and (not kept or kept[-1].isspace())
            follows_deletion = piece.casefold() in keys
            if not (follows_deletion or is_gap):
                kept.append(piece)
        texts.append("".join(kept).rstrip(" ") if follows_deletion else "".join(kept))
    return texts
