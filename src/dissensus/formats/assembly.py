"""Parsed sources as one `Corpus`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning
from dissensus.corpus import Corpus, Question, Scale, Targets, normalize_class_name
from dissensus.corpus.reading import ColumnHints, Reading, Task
from dissensus.formats import column_names as names
from dissensus.formats.annotator_table import read_annotators
from dissensus.formats.column_values import parse_label_key
from dissensus.formats.inference.file_role import check_conflicts, infer_file_role
from dissensus.formats.inference.hints import get_saved_map
from dissensus.formats.inference.scale import ScaleEvidence, find_pair_classes, infer_scale
from dissensus.formats.messages import format_names
from dissensus.formats.options import ReadOptions
from dissensus.formats.parsing import merging
from dissensus.formats.parsing.labels import (
    LabelMapping,
    build_label_mapping,
    encode_labels,
    flatten_labels,
)
from dissensus.formats.parsing.votes import ParsedSource, mark_dropped
from dissensus.formats.plan import FileRole, ReadPlan


def assemble_corpus(
    sources: Sequence[ParsedSource], options: ReadOptions, reading: Reading, needs_texts: bool
) -> tuple[Corpus, ReadPlan]:
    source_names = [source.plan.name for source in sources]
    title = names.format_source_names(source_names)
    merged = merging.merge_items(sources, bool(options.item), options.attributes)
    votes = _concat_votes(sources, [source.votes.frame for source in sources], merged.item_indices)
    votes = _exclude_annotators(votes, options.exclude_annotator, title, reading)
    if needs_texts:
        is_blank = merged.items.texts.select(pl.all_horizontal(~pl.all().str.contains(r"\S")))[:, 0]
        if is_blank.any():
            votes = mark_dropped(votes, is_blank[votes["item"]], "on items without a text")
    scale, mapping, rules = _infer_scale(sources, votes, options, reading, title)
    votes = encode_labels(votes, scale, mapping)
    if sources[0].plan.pair:
        votes = _align_pair_votes(votes, scale)
    if sources[1:] and not options.file_role:
        check_conflicts(votes, [source.plan for source in sources])
    role = options.file_role or infer_file_role(votes, source_names)
    keeps_duplicates = all(source.schema.keep_duplicate_votes for source in sources)
    votes = merging.mark_duplicates(votes, keeps_duplicates, role)
    reasons = votes["drop_reason"].drop_nulls().cast(pl.String)
    dropped = dict(sorted(Counter(dict(reasons.value_counts().iter_rows())).items()))
    question = _build_question(votes, scale)
    if question.votes.is_empty():
        details = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise InputError(
            f"{title} has no votes to read in {format_names(sources[0].layout.columns)} "
            f"({details or 'none given'}).\n"
            "Check the columns, and name the right ones with --label and --text."
        )
    annotator_ids = question.votes["annotator"].unique().drop_nulls().sort()
    _warn_similar_annotator_ids(annotator_ids, title)
    is_premapped = any(s.schema.is_native and s.schema.unmapped_columns is None for s in sources)
    unmapped_classes = mapping.unmapped_classes if rules else ()
    task = Task(merged.items.fields, scale, dict(rules), unmapped_classes, is_premapped)
    corpus = Corpus(
        items=merging.make_ids_unique(merged.items),
        question=question,
        annotators=_merge_annotators(sources, annotator_ids, options),
        side_questions=_merge_side_questions(sources, merged, options, keeps_duplicates, role),
        published=None
        if rules or options.exclude_annotator
        else _merge_published(sources, merged, question),
        reading=Reading(task, _build_hints(sources[0])),
    )
    if len(voted_rows := np.flatnonzero(corpus.count_votes_per_item())) < len(corpus):
        corpus = corpus.select_rows(voted_rows)
    corpus = replace(corpus, dropped=dropped)
    return corpus, ReadPlan(tuple(source.plan for source in sources), role, scale, rules)


def _concat_votes(
    sources: Sequence[ParsedSource], parts: Sequence[pl.DataFrame], indices: Sequence[pl.Series]
) -> pl.DataFrame:
    votes = merging.concat_votes(parts, indices)
    aliases = {alias: name for source in sources for alias, name in source.aliases.items()}
    if aliases and sources[1:]:
        votes = votes.with_columns(pl.col("annotator").replace(aliases))
    return votes


def _exclude_annotators(
    votes: pl.DataFrame, excluded: Sequence[str], title: str, reading: Reading
) -> pl.DataFrame:
    if not excluded:
        return votes
    present = votes["annotator"].drop_nulls().unique().sort()
    # A later file, such as that of `--dev`, need not have every annotator of the first.
    if (unknown := sorted(set(excluded) - set(present))) and reading.task.scale is None:
        raise InputError(
            f"{title} has no votes by {format_names(unknown)} for --exclude-annotator.\n"
            f"Its annotators are {format_names(present, 10) or 'not named'}."
        )
    return mark_dropped(votes, pl.col("annotator").is_in(excluded), "by excluded annotators")


def _infer_scale(
    sources: Sequence[ParsedSource],
    votes: pl.DataFrame,
    options: ReadOptions,
    reading: Reading,
    title: str,
) -> tuple[Scale, LabelMapping, Mapping[str, str]]:
    """Return the scale, the meaning of each raw label, and the given or remembered map."""
    scales = [source.votes.declared_scale for source in sources if source.votes.declared_scale]
    classes = {normalize_class_name(name): name for scale in scales for name in scale.classes}
    declared = Scale(scales[0].kind, tuple(classes.values())) if scales else None
    is_native, columns = all(s.schema.is_native for s in sources), sources[0].layout.columns
    rules = options.map
    if not rules and not is_native:
        rules = get_saved_map(flatten_labels(votes), columns, reading)
    elif not rules and all(source.schema.unmapped_columns is not None for source in sources):
        # Dissensus wrote these files from votes that no map had changed.
        labels = pl.Series(list(classes.values()), dtype=pl.String)
        rules = get_saved_map(labels, sources[0].schema.unmapped_columns or (), reading)
        rules = rules or get_saved_map(labels, columns, reading)
    is_exact = is_native and (bool(options.map) or not rules)
    words = {word for column in columns for word in names.split_name(column)}
    evidence = ScaleEvidence(
        source_name=title,
        declared=declared,
        expected=None if options.map or options.classes or is_exact else reading.task.scale,
        is_rating=any(
            word.removesuffix("s") in names.RATING or word in names.RATING for word in words
        ),
        is_exact=is_exact,
    )
    settled = replace(options, map=rules)
    scale, mapping = infer_scale(votes, settled, evidence)
    if (pair := sources[0].plan.pair) and not (options.classes or evidence.expected):
        scale = Scale("nominal", find_pair_classes(scale.classes, pair, title))
    present = {
        *mapping.unmapped_classes,
        *classes,
        *map(parse_label_key, mapping.frame["raw_label"].head(1000)),
    }
    unused = [old for old in options.map if ".." not in old and parse_label_key(old) not in present]
    if unused and mapping.unmapped_classes:
        message = f"--map names {format_names(unused)}, for which {title} has no votes."
        if len(unused) == len(options.map) and reading.task.scale is None:
            raise InputError(f"{message}\nIts classes are {format_names(mapping.classes)}.")
        emit_warning(message)
    return scale, mapping, rules


def _align_pair_votes(votes: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Exchange the first two classes in each vote whose pair was shown in the opposite order."""
    if scale.kind != "nominal" or len(scale.classes) < 2:
        raise InputError(
            f"--pair needs a nominal scale of two or more classes, got {scale.kind} "
            f"{format_names(scale.classes)}.\nGive --scale nominal, and list the classes with "
            "--classes: first wins, second wins, then any tie."
        )
    label = pl.col("label")
    return votes.with_columns(
        label=pl.when("is_swapped", label < 2).then(label ^ 1).otherwise(label)
    )


def _build_question(votes: pl.DataFrame, scale: Scale) -> Question:
    """Return the `votes` that have no `drop_reason`, as one question on `scale`."""
    if votes["drop_reason"].count():
        votes = votes.filter(pl.col("drop_reason").is_null())
    columns = pl.selectors.by_name("item", "annotator", "label", "is_swapped", require_all=False)
    return Question(scale, votes.select(columns).cast({"item": pl.UInt32}).rechunk())


def _build_hints(source: ParsedSource) -> ColumnHints:
    plan, layout = source.plan, source.layout
    is_counted = layout.kind in ("counts", "indicators")
    stated = {role for role, reason in plan.reasons.items() if reason in ("option", "model")}
    return ColumnHints(
        item=tuple(c for c in plan.item.columns if c not in plan.pair) if "item" in stated else (),
        annotator=plan.annotator or plan.panel if "annotator" in stated else None,
        text=plan.texts,
        question=plan.question,
        label=() if is_counted else layout.columns,
        counts=layout.columns if is_counted else (),
        pair=plan.pair,
        is_inferred="votes" not in stated and not layout.splits_cells,
        is_anonymous=layout.is_anonymous,
        has_annotator_ids=layout.kind == "wide"
        and not (layout.is_anonymous or layout.annotator_columns)
        and all(names.strip_tool_prefix(column) == column for column in layout.columns),
    )


def _warn_similar_annotator_ids(ids: pl.Series, title: str) -> None:
    """Ids stay as typed, because letter case can be all that distinguishes two of them."""
    keys = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(similar := ids.filter(keys.is_duplicated())):
        emit_warning(
            f"{title} has the annotators {format_names(similar, 6)}, each counted apart. "
            "If some are one person, spell their id one way."
        )


def _merge_annotators(
    sources: Sequence[ParsedSource], ids: pl.Series, options: ReadOptions
) -> pl.DataFrame | None:
    parts = [source.annotators for source in sources if source.annotators is not None]
    if options.annotators is not None:
        parts = [read_annotators(options.annotators, sources[0].plan.annotator)]
    if not parts:
        return None
    described = pl.concat(parts, how="diagonal").unique(
        "annotator", keep="first", maintain_order=True
    )
    present = described.filter(pl.col("annotator").is_in(ids.implode()))
    if present.is_empty() and options.annotators is not None:
        raise InputError(
            f"The annotators that are described, {format_names(described['annotator'], 3)}, cast "
            f"none of the votes, which are by {format_names(ids, 3) or 'unnamed annotators'}.\n"
            "Use the same ids in both."
        )
    return present if len(present) else None


def _merge_side_questions(
    sources: Sequence[ParsedSource],
    merged: merging.MergedItems,
    options: ReadOptions,
    keeps_duplicates: bool,
    role: FileRole,
) -> dict[str, Question]:
    questions = {}
    for name in dict.fromkeys(name for source in sources for name in source.side_votes):
        indices = [index for index, source in enumerate(sources) if name in source.side_votes]
        parts = [sources[index].side_votes[name] for index in indices]
        votes = _concat_votes(
            sources, [part.frame for part in parts], [merged.item_indices[i] for i in indices]
        )
        votes = votes.filter(~pl.col("annotator").is_in(options.exclude_annotator).fill_null(False))
        if scale := parts[0].declared_scale:
            mapping = build_label_mapping(flatten_labels(votes), {}, scale.classes, name)
            votes = encode_labels(votes, scale, mapping)
            questions[name] = _build_question(
                merging.mark_duplicates(votes, keeps_duplicates, role), scale
            )
    return questions


def _merge_published(
    sources: Sequence[ParsedSource], merged: merging.MergedItems, question: Question
) -> Targets | None:
    """Return the sources' own targets in the order of the scale, if it has the same classes."""
    parts = [source.published for source in sources if source.published]
    scales = {source.votes.declared_scale for source in sources}
    if len(parts) < len(sources) or len(scales) > 1 or (declared := scales.pop()) is None:
        return None
    if (declared.kind == "multilabel") != (question.scale.kind == "multilabel"):
        return None
    rows = merged.kept_rows.to_numpy()
    shares = np.concatenate([part.shares for part in parts])[rows]
    targets = Targets(shares, np.concatenate([part.labels for part in parts])[rows])
    corpus = Corpus(merged.items, Question(declared, question.votes.clear()), published=targets)
    return corpus.convert_to_scale(question.scale).published
