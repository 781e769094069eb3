"""The inputs of MIND's M2 and M3 in addition to the sentence embedding."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.progress import emit_warning, log_info
from dissensus.features.emotions import Lexicon, cache_lexicon, load_packaged_lexicon, read_lexicon
from dissensus.features.hashtags import HashtagScores
from dissensus.features.style import compute_stylometry, count_pragmatic_markers
from dissensus.models.config import EmotionValues, MindConfig

METHODS_WITH_LEXICAL_FEATURES = ("mind-m2", "mind-m3")
METHOD_WITH_STYLE_FEATURES = "mind-m3"
_MIN_LEXICON_COVERAGE = 0.1


@dataclass(frozen=True, eq=False)
class LexicalFeatures:
    """Eight emotion values and the hashtag score, plus seven style features if `with_style`."""

    lexicon: Lexicon
    hashtags: HashtagScores
    with_style: bool
    emotions: EmotionValues

    @classmethod
    def fit(cls, method: str, texts: pl.Series, shares: Floats, config: MindConfig) -> Self:
        """Load `config.lexicon` (None: NRCLex's), and score hashtags by the vote `shares`."""
        path = config.lexicon
        lexicon = load_packaged_lexicon() if path is None else read_lexicon(path, texts)
        if lexicon.file:
            cache_lexicon(lexicon)
        if lexicon.language:
            log_info(f"Reading the lexicon's column {lexicon.language!r}")
        covered_count = int(lexicon.transform(texts).any(axis=1).sum())
        if covered_count < _MIN_LEXICON_COVERAGE * len(texts):
            emit_warning(
                f"Only {covered_count:,} of {len(texts):,} training texts contain a word of the "
                "emotion lexicon, so the emotion features are mostly 0. For a language other than "
                "English, set the option lexicon to an EmoLex file with translations."
            )
        with_style = method == METHOD_WITH_STYLE_FEATURES
        return cls(lexicon, HashtagScores.fit(texts, shares), with_style, config.emotions)

    def transform(self, texts: pl.Series) -> Floats:
        """Return the feature matrix, with one row per text."""
        lexicon = self.lexicon
        score_emotions = (
            lexicon.count_associations if self.emotions == "counts" else lexicon.transform
        )
        columns = [score_emotions(texts), self.hashtags.transform(texts)]
        if self.with_style:
            columns += [count_pragmatic_markers(texts), compute_stylometry(texts)]
        return np.hstack(columns)


def build_network_inputs(
    embeddings: Floats, texts: pl.Series, lexical_features: LexicalFeatures | None
) -> Floats:
    """Append the lexical features of `texts`, if the method has any, to their `embeddings`."""
    return (
        embeddings
        if lexical_features is None
        else np.hstack([embeddings, lexical_features.transform(texts)])
    )
