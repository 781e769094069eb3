"""The JSON bodies of the routes."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from dissensus.models import Model
from dissensus.models.vote_distribution import MAX_PANEL_SIZE, Metric
from dissensus.serve.side_inputs import JudgeValues, Value

type Text = str | list[str] | dict[str, str]

# An explanation predicts up to about 100 variants of its text.
MAX_EXPLAIN_TEXTS = 10
MAX_EXPLAIN_CHARACTERS = 5000


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: list[Text] = Field(
        description="Strings, or for a model with several fields, lists or objects of them.",
        fail_fast=True,
    )
    panel: Annotated[list[str], Field(min_length=1, max_length=MAX_PANEL_SIZE)] | None = Field(
        None, description="Predict the votes of these annotators."
    )
    group: Annotated[dict[str, str], Field(min_length=1)] | None = Field(
        None, description="Instead of `panel`: the annotators who have these attribute values."
    )
    panel_size: int | None = Field(None, description="Add the chance that so many all agree.")
    metric: Metric | None = Field(None, description="Give the best shares under this distance.")
    explain: bool = Field(
        False,
        description=f"Add `explanation`, for at most {MAX_EXPLAIN_TEXTS} texts with "
        f"{MAX_EXPLAIN_CHARACTERS:,} characters in total.",
    )
    judges: dict[str, JudgeValues] = Field(
        {}, description="For each of the model's judges: a label, shares or null for each text."
    )
    features: dict[str, list[Value]] = Field(
        {}, description="For each of the model's features: a value or null for each text."
    )


class WordEffect(BaseModel):
    word: str
    class_name: str = Field(alias="class", description="The class whose share it moves most.")
    effect: float = Field(description="That share, minus the share without the word.")


class Prediction(BaseModel):
    """A row of `dissensus predict`, with `p_<class>` for each class."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str | list[str]
    disagreement: float
    expected_rating: float | None = Field(None, description="The mean rating, if ordinal.")
    out_of_distribution: bool | None = Field(
        description="Whether the text is empty or unlike the training texts. Null if unknown."
    )
    action: str | None = Field(None, description="flag, review or pass, if there are thresholds.")
    explanation: list[WordEffect] | None = Field(None, description="Given with `explain`.")


class Predictions(BaseModel):
    predictions: list[Prediction]
    texts_cut: int = Field(description="How many were longer than the encoder reads.")


def list_required_fields(model: Model) -> list[str]:
    """Return the fields that every text must have: the judged one, and both of a pair."""
    required = {model.fields[-1], *model.reading.task.pair_fields}
    return [name for name in model.fields if name in required]


class ModelDescription(BaseModel):
    """The model's task, its annotators' pseudonyms, and its groups without their members."""

    method: str
    scale: str
    classes: list[str]
    ratings: list[float] | None = Field(description="Each class as a number, if ordinal.")
    action_classes: list[str] = Field(description="The classes that `action` is about, if any.")
    fields: list[str]
    required_fields: list[str] = Field(description="The others are context, and may be omitted.")
    judges: list[str]
    features: list[str]
    numeric_features: list[str]
    annotators: list[str]
    groups: dict[str, list[str]]
    max_explain_characters: int = MAX_EXPLAIN_CHARACTERS
    example_request: dict[str, Any] = Field(description="A valid body for `POST /predict`.")

    @classmethod
    def from_model(cls, model: Model) -> Self:
        scale, inputs = model.scale, model.side_inputs
        text = dict.fromkeys(model.fields, "Hello") if len(model.fields) > 1 else "Hello"
        example_request: dict[str, Any] = {"texts": [text]}
        for key, names in ("judges", inputs.judges), ("features", inputs.features):
            if names:
                example_request[key] = {name: [None] for name in names}
        return cls(
            method=model.method,
            scale=scale.kind,
            classes=model.classes_,
            ratings=scale.ratings.tolist() if scale.kind == "ordinal" else None,
            action_classes=list(model.thresholds.classes) if model.thresholds else [],
            fields=list(model.fields),
            required_fields=list_required_fields(model),
            judges=list(inputs.judges),
            features=list(inputs.features),
            numeric_features=list(inputs.numeric_features),
            annotators=model.annotators() if model.uses_panels else [],
            groups=model.annotator_groups,
            example_request=example_request,
        )
