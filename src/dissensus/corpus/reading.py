"""What a corpus, and a model fitted on it, remembers of how its file was read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dissensus.corpus.annotator_groups import compute_pseudonym, compute_salt
from dissensus.corpus.scale import Scale, normalize_class_name


@dataclass(frozen=True)
class Task:
    """What the votes mean. It binds every later file.

    Attributes:
        text_fields: The names of the texts, with the judged one last.
        map: The rules of `--map`.
        unmapped_classes: The classes before `map` was applied, if they were few.
        is_premapped: Whether the file itself was written from mapped votes.
        pair_fields: In a model of `--pair`, the two of `text_fields` that are the candidates.
    """

    text_fields: tuple[str, ...] = ()
    scale: Scale | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    unmapped_classes: tuple[str, ...] = ()
    is_premapped: bool = False
    pair_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnHints:
    """The columns that were read. They apply only to a later file that has them.

    Attributes:
        features: The columns that a model takes as inputs, to carry as `Items.attributes`.
        is_inferred: Whether `label` or `counts` was inferred, as opposed to given by the user.
        is_anonymous: Whether the columns in `label` are positions, as opposed to annotators.
        has_annotator_ids: Whether the names in `label` are annotators' ids, which are never saved.
        label_salt: If it is set, `label` holds pseudonyms with this salt, not names.
    """

    item: tuple[str, ...] = ()
    annotator: str | None = None
    text: tuple[str, ...] = ()
    question: str | None = None
    label: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    pair: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    is_inferred: bool = False
    is_anonymous: bool = False
    has_annotator_ids: bool = False
    label_salt: str | None = None

    def pseudonymize_label(self) -> ColumnHints:
        """Return a copy whose `label` holds pseudonyms, if it held annotators' ids."""
        if not self.has_annotator_ids:
            return self
        salt = compute_salt(self.label)
        label = tuple(compute_pseudonym(normalize_class_name(name), salt) for name in self.label)
        return replace(self, label=label, has_annotator_ids=False, label_salt=salt)

    def resolve_label(self, columns: Iterable[str]) -> tuple[str, ...]:
        """Return `label`, with each pseudonym replaced by its match in `columns`, if it has one."""
        if (salt := self.label_salt) is None:
            return self.label
        matches = {compute_pseudonym(normalize_class_name(name), salt): name for name in columns}
        return tuple(matches.get(pseudonym, pseudonym) for pseudonym in self.label)


@dataclass(frozen=True)
class Reading:
    """The value of `read(..., remembered=model.reading)`. It holds no text and no path."""

    task: Task = field(default_factory=Task)
    hints: ColumnHints = field(default_factory=ColumnHints)

    def to_json(self) -> dict[str, Any]:
        """Return JSON values under the keys that saved models use, omitting empty ones."""
        task, hints = self.task, self.hints.pseudonymize_label()
        values = {
            "fields": list(task.text_fields),
            "scale": task.scale and task.scale.kind,
            "classes": task.scale and list(task.scale.classes),
            "map": dict(task.map),
            "unmapped_classes": list(task.unmapped_classes),
            "mapped": task.is_premapped,
            "item": list(hints.item),
            "annotator": hints.annotator,
            "text": list(hints.text),
            "question": hints.question,
            "label": list(hints.label),
            "label_salt": hints.label_salt,
            "counts": list(hints.counts),
            "pair": list(hints.pair),
            "pair_fields": list(task.pair_fields),
            "features": list(hints.features),
            "guessed": hints.is_inferred,
            "anonymous": hints.is_anonymous,
        }
        return {key: value for key, value in values.items() if value}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Reading:
        """Invert `to_json`. Format 1 models use a subset of its keys."""
        task = Task(
            text_fields=tuple(values.get("fields", values.get("text", ()))),
            scale=Scale(values["scale"], values["classes"]) if "classes" in values else None,
            map=dict(values.get("map", {})),
            unmapped_classes=tuple(values.get("unmapped_classes", ())),
            is_premapped=bool(values.get("mapped")),
            pair_fields=tuple(values.get("pair_fields", ())),
        )
        hints = ColumnHints(
            item=tuple(values.get("item", ())),
            annotator=values.get("annotator"),
            text=tuple(values.get("text", ())),
            question=values.get("question"),
            label=tuple(values.get("label", ())),
            counts=tuple(values.get("counts", ())),
            pair=tuple(values.get("pair", ())),
            features=tuple(values.get("features", ())),
            is_inferred=bool(values.get("guessed")),
            is_anonymous=bool(values.get("anonymous")),
            has_annotator_ids=bool(values.get("has_annotator_ids")),
            label_salt=values.get("label_salt"),
        )
        return cls(task, hints)
