"""The eight emotions of the NRC Word-Emotion Association Lexicon (Mohammad and Turney, 2013).

Its license forbids redistribution, and hashes of dictionary words are reversible. So a saved
model stores only a reference to its lexicon, which `find_lexicon` resolves.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.cache import get_cache_directory
from dissensus.core.errors import InputError, ModelError, import_extra
from dissensus.core.files import PathLike, convert_write_errors, write_file_atomically

EMOTIONS = ("anger", "fear", "anticipation", "trust", "surprise", "sadness", "joy", "disgust")
LEXICON_VARIABLE = "DISSENSUS_LEXICON"

_SENTIMENTS = ("positive", "negative")
# Translations have Arabic diacritics and tatweel, which most texts omit.
_OPTIONAL_MARKS = r"[\x{064B}-\x{0652}\x{0640}]"


def _normalize_texts(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(_OPTIONAL_MARKS, "")


def _extract_words(texts: pl.Series) -> pl.DataFrame:
    """Return a table with the text's `row` index and the `word`, for each word of `texts`."""
    words = _normalize_texts(texts).str.extract_all(r"[\p{L}\p{M}]+")
    return words.to_frame("word").with_row_index("row").explode("word").drop_nulls()


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Words and their emotions.

    Attributes:
        associations: Sorted rows of a `word` and an `emotion` (an index into `EMOTIONS`).
        file: The name of the user's file, or None for the NRCLex package's.
        language: The column that was read, if the file has one for each language.
    """

    associations: pl.DataFrame
    file: str | None = None
    language: str | None = None

    @property
    def checksum(self) -> str:
        return hashlib.sha256(json.dumps(self.associations.rows()).encode()).hexdigest()

    def get_reference(self) -> dict[str, str | None]:
        """Return the argument of `find_lexicon`, which contains no entry of the lexicon."""
        return {"file": self.file, "language": self.language, "checksum": self.checksum}

    def count_associations(self, texts: pl.Series) -> Floats:
        """Return the number of words of each text that are associated with each emotion."""
        matches = _extract_words(texts).join(self.associations, on="word")
        counts = np.zeros((len(texts), len(EMOTIONS)))
        np.add.at(counts, (matches["row"].to_numpy(), matches["emotion"].to_numpy()), 1)
        return counts

    def transform(self, texts: pl.Series) -> Floats:
        """Return each emotion's share of each text's associations, or zeros if it has none."""
        counts = self.count_associations(texts)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True).clip(1))


def _build_associations(words: pl.Series, emotions: pl.Series) -> pl.DataFrame:
    emotion_to_index = {emotion: index for index, emotion in enumerate(EMOTIONS)}
    emotion_indices = emotions.replace_strict(emotion_to_index, default=None, return_dtype=pl.Int64)
    table = pl.DataFrame(
        {"word": _normalize_texts(words).str.strip_chars(), "emotion": emotion_indices}
    )
    return table.drop_nulls().unique().sort("word", "emotion")


def load_packaged_lexicon() -> Lexicon:
    """Load the English lexicon of the NRCLex package, which the `emotions` extra installs."""
    purpose = "Without an EmoLex file of your own, MIND's emotion feature"
    data = import_extra("nrclex.data", extra="emotions", purpose=purpose)
    entries = json.loads((files(data) / "nrc_en.json").read_bytes())
    table = pl.DataFrame({"word": entries.keys(), "emotion": entries.values()}).explode("emotion")
    return Lexicon(_build_associations(table["word"], table["emotion"]))


def _build_format_error(path: PathLike, reason: str) -> InputError:
    return InputError(
        f"{path} can't be read as an EmoLex file: {reason}.\n"
        "Expected UTF-8 with tabs: rows of a word, an emotion and 0 or 1, or a header with the "
        "eight emotions and a column for each language."
    )


def _read_cells(path: PathLike) -> pl.DataFrame:
    try:
        content = Path(path).read_bytes().strip()
        return pl.read_csv(
            content, separator="\t", has_header=False, infer_schema=False, quote_char=None
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _build_format_error(path, str(error).splitlines()[0]) from error


def _select_language(columns: Mapping[str, pl.Series], texts: pl.Series) -> str:
    # One language only, since "die" and "gift" have different meanings in different languages.
    vocabulary = _extract_words(texts)["word"].unique().implode()
    return max(
        columns, key=lambda name: _normalize_texts(columns[name]).unique().is_in(vocabulary).sum()
    )


def _parse_wide_table(
    cells: pl.DataFrame, language: pl.Series | str
) -> tuple[pl.DataFrame, str | None]:
    columns = {str(column[0]).strip().lower(): column[1:] for column in cells.get_columns()}
    languages = {
        name: column for name, column in columns.items() if name not in EMOTIONS + _SENTIMENTS
    }
    if not languages:
        return pl.DataFrame(), None
    if not isinstance(language, str):
        language = _select_language(languages, language)
    # A file for one language has "Arabic Word" where the file for all has "Arabic".
    words = columns.get(language, columns.get(f"{language} word", next(iter(languages.values()))))
    flags = pl.DataFrame({"word": words, **{name: columns[name] for name in EMOTIONS}})
    associated = flags.unpivot(index="word").filter(pl.col("value").str.strip_chars() == "1")
    return _build_associations(associated["word"], associated["variable"]), language.removesuffix(
        " word"
    )


def read_lexicon(path: PathLike, language: pl.Series | str) -> Lexicon:
    """Read EmoLex's word-level file, or one of its files with translations.

    Args:
        path: A tab-separated UTF-8 file.
        language: The name of a translation column, or texts, which select the column that covers
            the most of their words.

    Returns:
        The lexicon.
    """
    cells, column, associations = _read_cells(path), None, pl.DataFrame()
    if set(EMOTIONS) <= {str(name).strip().lower() for name in cells.row(0)}:
        associations, column = _parse_wide_table(cells, language)
    elif cells.width == 3:
        associated = cells.filter(pl.nth(2).str.strip_chars() == "1")
        associations = _build_associations(associated.to_series(0), associated.to_series(1))
    if associations.is_empty():
        raise _build_format_error(path, "it has no word-emotion associations")
    return Lexicon(associations, Path(path).name, column)


def _get_cache_path(checksum: str) -> Path:
    return get_cache_directory("lexicons") / f"{bytes.fromhex(checksum).hex()}.parquet"


def cache_lexicon(lexicon: Lexicon) -> None:
    """Copy a user's `lexicon` to the cache directory, where `find_lexicon` looks for it."""
    path = _get_cache_path(lexicon.checksum)
    with (
        write_file_atomically(path) as temporary_path,
        convert_write_errors(path, pl.exceptions.PolarsError),
    ):
        lexicon.associations.write_parquet(temporary_path)


def find_lexicon(reference: Mapping[str, Any]) -> Lexicon:
    """Load the lexicon that a model was fitted with, and verify its checksum.

    Args:
        reference: The result of `Lexicon.get_reference`.

    Returns:
        NRCLex's lexicon, or the user's from `DISSENSUS_LEXICON` or the cache.
    """
    file, language, checksum = (reference[key] for key in ("file", "language", "checksum"))
    hint = f"Set {LEXICON_VARIABLE} to the path of {file!r}, or fit the model again."
    if file is None:
        lexicon, hint = (
            load_packaged_lexicon(),
            "Install the same NRCLex, or fit the model again.",
        )
    elif path := os.environ.get(LEXICON_VARIABLE):
        try:
            lexicon = read_lexicon(path, language or "")
        except InputError as error:
            raise ModelError(f"{LEXICON_VARIABLE}: {error}") from error
    elif _get_cache_path(checksum).is_file():
        lexicon = Lexicon(pl.read_parquet(_get_cache_path(checksum).read_bytes()), file, language)
    else:
        raise ModelError(f"The model's emotion lexicon was not found.\n{hint}")
    if lexicon.checksum != checksum:
        raise ModelError(f"The emotion lexicon's checksum differs from the model's.\n{hint}")
    return lexicon
