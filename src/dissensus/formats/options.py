"""The options of `read`, normalized."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from dissensus.core.errors import InputError
from dissensus.corpus import Scale, ScaleKind
from dissensus.formats.messages import format_names
from dissensus.formats.plan import FileRole

_REPEATABLE = ("item", "text", "label", "counts", "pair", "exclude_annotator", "attributes")
_VOTE_OPTIONS = (
    *("label", "counts", "question", "scale", "classes", "map", "transpose", "texts"),
    *("annotator", "annotators", "exclude_annotator", "file_role"),
)
_FLAGS = ("transpose", "no_header")


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """What the user states about the sources. `read` documents each field."""

    item: tuple[str, ...] = ()
    annotator: str | None = None
    text: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    question: str | None = None
    where: tuple[tuple[str, str], ...] = ()
    pair: tuple[str, ...] = ()
    transpose: bool = False
    no_header: bool = False
    sheet: str | None = None
    encoding: str | None = None
    file_role: FileRole | None = None
    exclude_annotator: tuple[str, ...] = ()
    split_group: str | None = None
    attributes: tuple[str, ...] = ()
    scale: ScaleKind | None = None
    classes: tuple[str, ...] = ()
    map: Mapping[str, str] = field(default_factory=dict)
    texts: Any = None
    annotators: Any = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> ReadOptions:
        """Validate and normalize the keywords of `read`. None means that one was not given."""
        names = [option.name for option in fields(cls)]
        if unknown := sorted(set(keywords) - set(names)):
            raise InputError(
                f"Unknown option {unknown[0]!r}.\nThe options are {format_names(names)}."
            )
        values = {name: value for name, value in keywords.items() if value is not None}
        if isinstance(values.get("scale"), Scale):
            values |= {"scale": values["scale"].kind, "classes": values["scale"].classes}
        for name in _REPEATABLE:
            values[name] = tuple(dict.fromkeys(_to_strings(values.get(name, ()))))
        values["classes"] = _parse_classes(values.get("classes", ()))
        values["map"] = _parse_map(values.get("map", ()))
        values["where"] = _parse_where(values.get("where", ()))
        if "scale" in values:
            values["scale"] = _parse_scale_kind(values["scale"])
        if values.get("file_role", "annotator") not in get_args(FileRole.__value__):
            raise InputError(
                f"--file-role must be annotator, batch or snapshot, got {values['file_role']!r}."
            )
        if len(values["pair"]) not in (0, 2):
            raise InputError(f"--pair takes two columns, got {format_names(values['pair'])}.")
        if values["label"] and values["counts"] and len(values["label"] + values["counts"]) > 2:
            raise InputError("Got both --label and --counts.\nGive the one that holds the votes.")
        return cls(**values)

    @property
    def selects_votes(self) -> bool:
        return bool(self.label or self.counts or self.question)

    @property
    def loading_key(self) -> tuple[Any, ...]:
        """The options that change how bytes become tables."""
        return self.no_header, self.sheet, self.encoding

    def list_column_paths(self) -> list[str]:
        """List every value that names a column of the main source."""
        filtered = (column.removesuffix("!") for column, _ in self.where)
        texts = self.text if self.texts is None else ()
        single = filter(None, (self.annotator, self.split_group))
        return [
            *self.item,
            *texts,
            *self.label,
            *self.counts,
            *self.pair,
            *self.attributes,
            *filtered,
            *single,
        ]

    def append_arguments(self, arguments: Sequence[str]) -> ReadOptions:
        """Return the options of a command line with `arguments`, such as a suggestion, appended."""
        keywords: dict[str, Any] = {o.name: getattr(self, o.name) for o in fields(self)}
        keywords["map"] = [f"{old}={new}" for old, new in self.map.items()]
        remaining = iter(arguments)
        for flag in remaining:
            name = flag.removeprefix("--").replace("-", "_")
            if name in _FLAGS:
                keywords[name] = True
            elif name in (*_REPEATABLE, "map", "where", "classes"):
                values = [next(remaining) for _ in range(2 if name == "pair" else 1)]
                keywords[name] = [*keywords[name], *values]
            elif keywords.get(name) is None:
                keywords[name] = next(remaining)
            else:
                raise InputError(f"{flag} takes one value, but was given twice.")
        return self.from_keywords(keywords)


def drop_vote_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read` that also apply to a second file, of texts without votes."""
    return {name: value for name, value in keywords.items() if name not in _VOTE_OPTIONS}


def request_attribute(keywords: Mapping[str, Any], column: str | None) -> dict[str, Any]:
    """Return the keywords of `read` with `column`, if there is one, added to `attributes`."""
    if not column:
        return dict(keywords)
    return {**keywords, "attributes": [*_to_strings(keywords.get("attributes") or ()), column]}


def _to_strings(value: Any) -> tuple[str, ...]:
    is_scalar = isinstance(value, str) or not isinstance(value, Iterable)
    return (str(value),) if is_scalar else tuple(map(str, value))


def _parse_scale_kind(name: Any) -> str:
    kind = str(name).lower().replace("-", "").replace("_", "")
    if kind not in get_args(ScaleKind):
        raise InputError(f"Unknown scale {name!r}.\nUse nominal, ordinal or multilabel.")
    return kind


def _parse_classes(value: Any) -> tuple[str, ...]:
    names = _to_strings(value)
    parts = names[0].split(",") if len(names) == 1 else names
    return tuple(part.strip() for part in parts if part.strip())


def _parse_map(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(old): "" if new is None else str(new) for old, new in value.items()}
    rules = {}
    for argument in _to_strings(value):
        parts = argument.split(",")
        for rule in parts if all("=" in part for part in parts) else [argument]:
            old, separator, new = rule.partition("=")
            if not (separator and old.strip()):
                raise InputError(
                    f"Can't parse --map {rule!r}.\nWrite OLD=NEW, such as "
                    "--map hateful=toxic, or a range such as --map 1..3=low."
                )
            rules[old.strip()] = new.strip()
    return rules


def _parse_where(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        return tuple((str(c), v) for c, values in value.items() for v in _to_strings(values))
    arguments = [value] if isinstance(value, str) else value
    strings = ("=".join(part) if isinstance(part, tuple) else str(part) for part in arguments)
    conditions = [argument.partition("=") for argument in strings]
    for column, separator, _ in conditions:
        if not (separator and column.strip()):
            raise InputError(f"Can't parse --where {column!r}.\nWrite COLUMN=VALUE.")
    return tuple((column.strip(), expected.strip()) for column, _, expected in conditions)
