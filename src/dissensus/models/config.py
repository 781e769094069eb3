"""The options of each method, as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from dissensus.core.errors import InputError

type Scaling = Literal["none", "range", "standard", "standard-all"]
type TextFields = Literal["judged", "speaker", "all"]
type EmotionValues = Literal["shares", "counts"]


@dataclass(frozen=True, kw_only=True)
class MethodConfig:
    """The options that every method has.

    Attributes:
        seed: The seed of the folds, initialization, shuffling and dropout.
        encoders: Hub names or directories, which replace the method's default encoder.
    """

    seed: int = 0
    encoders: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be from 0 to {2**32 - 1}, got {self.seed}.")

    @classmethod
    def get_option_names(cls) -> list[str]:
        return [option.name for option in fields(cls)]


@dataclass(frozen=True, kw_only=True)
class PanelConfig(MethodConfig):
    """The options of `panel`.

    Attributes:
        preset: `fast` stacks n-grams and frozen `encoders`, and `instant` uses only their word
            embeddings. `best` starts from the default encoder, then screens `encoders` and the
            built-in pool, and fine-tunes one.
        target: Train on the vote shares (`soft`), or on one label for each item.
        time_limit: The seconds that `best` may take.
        device: The device to encode and fine-tune on.
        annotator_effects: Learn how each annotator votes. By default, only `best` does.
        pool: Let `best` screen the built-in pool. If False, it downloads only `encoders`.
        allow_noncommercial: Let `best` use pool encoders whose licence forbids commercial use or
            is not stated.
    """

    preset: Literal["instant", "fast", "best"] = "fast"
    target: Literal["soft", "majority", "dawid-skene"] = "soft"
    time_limit: float | None = None
    device: str = "auto"
    annotator_effects: bool | None = None
    pool: bool = True
    allow_noncommercial: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"time_limit must be above 0 seconds, got {self.time_limit}.")


@dataclass(frozen=True, kw_only=True)
class MindConfig(MethodConfig):
    """The options of `mind-m1` to `mind-m4`.

    Attributes:
        mapping: Predict the training share whose mean probability is nearest.
        refinement: Round the prediction to a share that the item's panel size allows.
        lexicon: For M2 and M3, an EmoLex file that replaces NRCLex's English lexicon.
        scaling: For the lexical features: `none`, min-max (`range`) or z-scores (`standard`).
            `standard-all` also standardizes the embedding.
        emotions: Each emotion's share of a text's associations (`shares`), or their `counts`.
        text_fields: Read `all` fields, only the `judged` text, or the turns of its `speaker`:
            every second field, counted from the judged one.
        train_on_dev: Add the dev votes to the training votes. If False, they are ignored.
    """

    mapping: bool = True
    refinement: bool = True
    lexicon: str | Path | None = None
    scaling: Scaling = "range"
    emotions: EmotionValues = "shares"
    text_fields: TextFields = "all"
    train_on_dev: bool = False


@dataclass(frozen=True, kw_only=True)
class LoneaConfig(MethodConfig):
    """The options of `lonea-sigmoid`, `lonea-ssf` and `lonea-step`.

    Attributes:
        device: The device to train on.
        epochs: The length of the schedule. The paper uses 100.
        patience: Stop after this many epochs without a lower dev loss. 0 disables early stopping.
        slope: The SSF's slope outside [0, 1].
        text_fields: Read only the `judged` text, or pair it with `all` other fields or with the
            earlier turns of its `speaker`. The default is both texts of a pair, and the last turn
            of a dialogue.
        oversample: Repeat training items until all vote shares are about equally frequent.
        learning_rate: The peak learning rate.
        warmup: The fraction of the schedule before the peak. With 1, the rate never decays.
        batch_size: The number of texts per optimizer step.
    """

    device: str = "auto"
    epochs: int = 10
    patience: int = 2
    slope: float = 0.05
    text_fields: TextFields | None = None
    oversample: bool = False
    learning_rate: float = 3e-5
    warmup: float = 0.1
    batch_size: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        epochs, patience, slope = self.epochs, self.patience, self.slope
        if epochs < 1 or patience < 0:
            raise InputError(
                f"epochs must be >= 1 and patience >= 0, got {epochs=} and {patience=}."
            )
        if not 0 <= slope <= 1:
            raise InputError(f"slope must be between 0 and 1, got {slope}.\nThe default is 0.05.")
        if not 0 < self.learning_rate < 1:
            raise InputError(
                f"learning_rate must be above 0 and below 1, got {self.learning_rate}."
            )
        if not 0 <= self.warmup <= 1:
            raise InputError(f"warmup must be between 0 and 1, got {self.warmup}.")
        if self.batch_size < 1:
            raise InputError(f"batch_size must be >= 1, got {self.batch_size}.")


_CONFIG_TYPES: dict[str, type[MethodConfig]] = {
    "panel": PanelConfig,
    "mind-m1": MindConfig,
    "mind-m2": MindConfig,
    "mind-m3": MindConfig,
    "mind-m4": MindConfig,
    "lonea-sigmoid": LoneaConfig,
    "lonea-ssf": LoneaConfig,
    "lonea-step": LoneaConfig,
}
METHODS = tuple(_CONFIG_TYPES)


def get_config_type(method: str) -> type[MethodConfig]:
    """Return the config class of `method`, which must be one of `METHODS`."""
    if method not in _CONFIG_TYPES:
        raise InputError(f"There is no method {method!r}.\nChoose from {', '.join(METHODS)}.")
    return _CONFIG_TYPES[method]


def get_method_options(method: str) -> list[str]:
    """Return the names of the options that `fit` takes for `method`."""
    return get_config_type(method).get_option_names()


def parse_config(method: str, options: Mapping[str, Any]) -> MethodConfig:
    """Validate `options`, converting strings such as "False" to the declared types.

    Args:
        method: One of `METHODS`.
        options: Values by option name.

    Returns:
        The method's config, with defaults for the other options.

    Example:
        >>> parse_config("lonea-ssf", {"epochs": "3"}).epochs
        3
    """
    names = get_method_options(method)
    if unknown := [name for name in options if name not in names]:
        raise InputError(f"{method} has no option {unknown[0]}.\nIt takes {', '.join(names)}.")

    from pydantic import TypeAdapter, ValidationError  # Slow to import, and only `fit` needs it.

    try:
        return TypeAdapter(get_config_type(method)).validate_python(options)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = str(first["loc"][0])
        raise InputError(f"The option {name} is {options[name]!r}.\n{first['msg']}.") from error
