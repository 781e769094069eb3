"""The pretrained encoders that the presets choose from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dissensus.corpus import Items
from dissensus.encoders import hub
from dissensus.encoders.checkpoints import is_standard_bert, read_json
from dissensus.encoders.loading import is_encoder_cached, load_encoder
from dissensus.encoders.protocol import Encoder
from dissensus.features.language import identify_language, is_english, is_social_media

_COMMERCIAL_LICENSES = frozenset({"Apache-2.0", "CC-BY-4.0", "CC-BY-SA-4.0", "MIT"})


@dataclass(frozen=True)
class EncoderCandidate:
    """An encoder, by hub name or directory.

    Attributes:
        megabytes: The approximate size of its weights, where that is known before a download.
        logit_count: The number of outputs of a pair classifier, or 0 for an embedding model.
        license: The SPDX identifier of its licence, or None if its model card states none.
    """

    name: str
    megabytes: int = 0
    logit_count: int = 0
    license: str | None = None

    @property
    def allows_commercial_use(self) -> bool:
        return self.license in _COMMERCIAL_LICENSES

    @property
    def display_name(self) -> str:
        return hub.get_display_name(self.name)

    @property
    def is_user_supplied(self) -> bool:
        return not self.megabytes

    def measure_megabytes(self) -> float:
        """Return the size of the weights, or 0 for a user's encoder that is not downloaded yet."""
        directory = hub.find_local_encoder(self.name) if self.is_user_supplied else None
        return hub.get_weights_size(directory) / 1e6 if directory else self.megabytes

    def needs_exporter(self) -> bool:
        """Whether it is known to need PyTorch's exporter, which is slow. Nothing is downloaded."""
        directory = hub.find_local_encoder(self.name)
        config = read_json(directory / "config.json") if directory else None
        return bool(self.logit_count or (config and not is_standard_bert(config)))

    def is_exported(self) -> bool:
        return is_encoder_cached(self.name, classifier=bool(self.logit_count))

    def load_encoder(self) -> Encoder:
        return load_encoder(self.name, classifier=bool(self.logit_count))


SMALL_ENGLISH = EncoderCandidate("sentence-transformers/all-MiniLM-L6-v2", 91, license="Apache-2.0")
SMALL_MULTILINGUAL = EncoderCandidate(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 471, license="Apache-2.0"
)

# Each tuple is in priority order, since the time limit may end the screening early.
# Every name has a commit in `encoders.revisions`, and a row in docs/encoders.md.
ENGLISH_PAIRS = (
    EncoderCandidate("cross-encoder/stsb-roberta-base", 499, logit_count=1, license="Apache-2.0"),
    EncoderCandidate("FacebookAI/roberta-large-mnli", 1426, logit_count=3, license="MIT"),
)
MORE_ENGLISH_PAIRS = (
    EncoderCandidate("cross-encoder/nli-deberta-v3-base", 738, logit_count=3, license="Apache-2.0"),
    EncoderCandidate("facebook/bart-large-mnli", 1630, logit_count=3, license="MIT"),
)
ENGLISH_SOCIAL_MEDIA = (
    EncoderCandidate("cardiffnlp/twitter-roberta-base-sentiment-latest", 501, license="CC-BY-4.0"),
)
ENGLISH = (
    EncoderCandidate("unitary/toxic-bert", 438, license="Apache-2.0"),
    EncoderCandidate("FacebookAI/roberta-base", 499, license="MIT"),
    EncoderCandidate("intfloat/e5-base-v2", 438, license="MIT"),
    EncoderCandidate("sentence-transformers/all-mpnet-base-v2", 438, license="Apache-2.0"),
)
MULTILINGUAL_PAIRS = (
    EncoderCandidate("MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", 558, logit_count=3, license="MIT"),
)
MULTILINGUAL_SOCIAL_MEDIA = (
    EncoderCandidate("cardiffnlp/twitter-xlm-roberta-base-sentiment", 1112, license=None),
)
MULTILINGUAL = (
    EncoderCandidate(
        "sentence-transformers/paraphrase-multilingual-mpnet-base-v2", 1112, license="Apache-2.0"
    ),
    EncoderCandidate("intfloat/multilingual-e5-base", 1112, license="MIT"),
    EncoderCandidate("FacebookAI/xlm-roberta-base", 1116, license="MIT"),
    EncoderCandidate("google-bert/bert-base-multilingual-cased", 714, license="Apache-2.0"),
)
_INDIC = (EncoderCandidate("google/muril-base-cased", 953, license="Apache-2.0"),)
# The keys are the codes of `identify_language`.
ENCODERS_BY_LANGUAGE: dict[str | None, tuple[EncoderCandidate, ...]] = {
    "ar": (
        EncoderCandidate("UBC-NLP/MARBERTv2", 654, license=None),
        EncoderCandidate("CAMeL-Lab/bert-base-arabic-camelbert-mix", 439, license="Apache-2.0"),
    ),
    "de": (EncoderCandidate("deepset/gbert-base", 440, license="MIT"),),
    "es": (EncoderCandidate("dccuchile/bert-base-spanish-wwm-cased", 440, license="CC-BY-4.0"),),
    "fa": (EncoderCandidate("PartAI/TookaBERT-Base", 492, license="Apache-2.0"),),
    "fr": (EncoderCandidate("almanach/camembert-base", 445, license="MIT"),),
    "id": (EncoderCandidate("indobenchmark/indobert-base-p1", 498, license="MIT"),),
    "ja": (EncoderCandidate("cl-nagoya/ruri-v3-130m", 529, license="Apache-2.0"),),
    "ko": (EncoderCandidate("klue/bert-base", 445, license="CC-BY-SA-4.0"),),
    "pl": (EncoderCandidate("sdadas/mmlw-roberta-base", 498, license="Apache-2.0"),),
    "pt": (EncoderCandidate("neuralmind/bert-base-portuguese-cased", 438, license="MIT"),),
    "ru": (EncoderCandidate("sergeyzh/BERTA", 513, license="MIT"),),
    "tr": (EncoderCandidate("dbmdz/bert-base-turkish-cased", 445, license="MIT"),),
    "zh": (EncoderCandidate("hfl/chinese-roberta-wwm-ext", 412, license="Apache-2.0"),),
    **dict.fromkeys(
        ("as", "bn", "gu", "hi", "kn", "ml", "mr", "ne", "or", "pa", "ta", "te", "ur"), _INDIC
    ),
}


def select_default_encoder(items: Items) -> EncoderCandidate:
    """Select the small encoder for the language of `items`."""
    return SMALL_ENGLISH if is_english(items.join_texts().to_list()) else SMALL_MULTILINGUAL


def select_encoder_pool(
    items: Items, allow_noncommercial: bool = False
) -> Sequence[EncoderCandidate]:
    """Select the larger encoders that the `best` preset screens, in priority order.

    Args:
        items: Their language, their genre and their number of fields select the encoders.
        allow_noncommercial: Include those whose licence forbids commercial use or is not stated.
    """
    texts = items.join_texts().to_list()
    has_pairs, is_social = len(items.fields) == 2, is_social_media(texts)
    english = (
        ENGLISH_PAIRS * has_pairs
        + ENGLISH_SOCIAL_MEDIA * is_social
        + ENGLISH
        + MORE_ENGLISH_PAIRS * has_pairs
        # Without its classification head, a RoBERTa gets token heads and is fine-tuned.
        + tuple(replace(entry, logit_count=0) for entry in ENGLISH_PAIRS) * has_pairs
    )
    if is_english(texts):
        pool = english
    elif (language := identify_language(texts)) == "en":  # Terse English, or a minority language.
        pool = english + MULTILINGUAL
    else:
        pool = (
            ENCODERS_BY_LANGUAGE.get(language, ())
            + MULTILINGUAL_PAIRS * has_pairs
            + MULTILINGUAL_SOCIAL_MEDIA * is_social
            + MULTILINGUAL
        )
    return tuple(entry for entry in pool if allow_noncommercial or entry.allows_commercial_use)
