"""The layout of vote columns that an option, the format or inference has selected."""

from collections.abc import Sequence

from dissensus.formats import column_names as names
from dissensus.formats.inference import groups as grouping
from dissensus.formats.inference.candidates import VoteCandidates
from dissensus.formats.inference.groups import ColumnGroup
from dissensus.formats.messages import format_names
from dissensus.formats.parsing.counts import extract_class_names, parse_count_column
from dissensus.formats.parsing.lists import NUMBER_LIST_PATTERN, PRINTED_SEQUENCE_PATTERN
from dissensus.formats.plan import Layout

_QUESTION_STEMS = ("q", "question", "item", "task", "aspect", "criterion", "column")


class LayoutBuilder(VoteCandidates):
    """Builds the layout of a given question, group or column."""

    def get_explicit_layout(self) -> Layout | None:
        """Return the layout that the options or the format state."""
        table, options, answers = self.table, self.options, self.table.schema.answers
        if options.counts:
            return self.build_count_layout(table.require_columns("counts", options.counts, answers))
        is_stem = len(options.label) == 1 and not table.find_column(options.label[0])
        if is_stem and (layout := self.find_question(options.label[0])):
            return layout
        if options.label:
            return self.build_label_layout(table.require_columns("label", options.label, answers))
        if options.question:
            if layout := self.find_question(options.question):
                return layout
            raise self.build_error(f"has no question {options.question!r}.", can_ask=False)
        default = table.schema.default_answer
        return self.build_label_layout((default,)) if default else None

    def has_question(self, question: str) -> bool:
        words = names.split_name(question)
        is_group = any(words in (group.words, group.question_words) for group in self.groups)
        return is_group or self.table.find_column(question) is not None

    def find_question(self, question: str) -> Layout | None:
        words = names.split_name(question)
        for group in self.groups:
            if words in (group.words, group.question_words):
                return self.build_group_layout(group, is_selected=True)
        column = self.table.find_column(question, self.table.schema.answers)
        if column and (column in self.context.list_leaf_columns() or not self._match_paths(words)):
            return self.build_label_layout((column,))
        matches = self._match_paths(words)
        return self._build_question_layout(matches[0]) if len(matches) == 1 else None

    def _match_paths(self, words: tuple[str, ...]) -> list[str]:
        """List the questions with a segment of these words, as `tone` is in `votes.tone.all`."""
        paths = (name for name in self.questions if "." in name)
        return [path for path in paths if words in map(names.split_name, path.split("."))]

    def _build_question_layout(self, name: str) -> Layout:
        question = self.questions[name]
        if isinstance(question, str):
            return self.build_label_layout((question,))
        return self.build_group_layout(question, is_selected=True)

    def build_label_layout(self, columns: tuple[str, ...]) -> Layout:
        if len(columns) > 1:
            is_multilabel = self.options.scale == "multilabel"
            if is_multilabel and grouping.are_indicators(self.table, columns):
                return Layout("indicators", columns)
            if self.context.annotator and self.context.is_plain and self.has_row_per_vote:
                raise self.table.build_error(
                    f"names each row's annotator in {self.context.annotator!r}, so "
                    f"{format_names(columns)} can't be an annotator each.",
                    "Give --label one column, or give one column per class with --counts.",
                )
            groups = (g for g in self.all_groups if g.columns == columns)
            ids = next(map(self._find_id_columns, groups), ())
            ids = ids or names.find_parallel_annotators(self.table.columns, columns)
            return Layout("wide", columns, ids)
        if self.has_row_per_vote or not self.has_panel_cells(columns[0]):
            return Layout("long", columns)
        return Layout("lists", columns, (self.context.panel,) if self.context.panel else ())

    def has_panel_cells(self, column: str) -> bool:
        """Return whether each cell holds all the votes on an item."""
        cells = self.table[column]
        if self.context.panel:
            return True
        text_depth = max(map(names.get_depth, self.context.texts), default=0)
        if names.get_depth(column) > text_depth and not names.has_name(column, names.LABEL_LIST):
            return False  # Each element of the enclosing list is one vote.
        if self.options.scale == "multilabel":  # A flat list is then one vote.
            return bool(cells.str.contains(r"^\s*(\{|\[\s*([\[{]|array\(|list\(|.*\|))").any())
        patterns = [r"(?s)^\s*[\[{].*[\]}]\s*$", NUMBER_LIST_PATTERN, PRINTED_SEQUENCE_PATTERN]
        patterns += ["[,;|\n]"] * (names.split_name(column)[-1] in names.LABEL_LIST)
        if whole := [*self.options.classes, *self.options.map]:
            cells = cells.filter(~cells.is_in(whole))
        return bool(cells.unique().str.contains("|".join(f"({p})" for p in patterns)).any())

    def build_count_layout(self, columns: tuple[str, ...]) -> Layout:
        table = self.table
        if grouping.are_indicators(table, columns):
            # Every row is checked, because one count above 1 makes the columns counts.
            marks = table.frame.select(map(parse_count_column, columns))
            is_one_vote = self.has_row_per_vote or self.options.scale == "multilabel"
            largest = marks.max_horizontal() if is_one_vote else marks.sum_horizontal()
            if (largest <= 1).all() and (is_one_vote or not self.find_total(columns)):
                return Layout("indicators", columns)
        return Layout("counts", columns, total=self.find_total(columns))

    def find_total(self, columns: Sequence[str]) -> str | None:
        totals = names.find_total_columns(set(self.table.columns) - set(columns), *columns[:1])
        if not totals and len(columns) == 1:  # A file's only total applies to each question.
            totals = [c for c in self.table.columns if c not in columns and names.is_total(c)]
            totals = totals if len(totals) == 1 else []
        return next((total for total in totals if self.table.get_profile(total).is_count), None)

    def _find_id_columns(self, votes: ColumnGroup) -> tuple[str, ...]:
        ids = (g for g in self.all_groups if grouping.is_annotator_id_group(self.table, g, votes))
        return next((group.columns for group in ids), ())

    def build_group_layout(self, group: ColumnGroup, is_selected: bool = False) -> Layout:
        table, columns, stem = self.table, group.columns, group.words[0]
        if self.has_row_per_vote:
            return self.build_count_layout(columns)
        ids = self._find_id_columns(group)
        is_anonymous = group.is_sequence and not (ids or group.has_person_word)
        wide = Layout("wide", columns, ids, is_anonymous)
        are_counts = grouping.are_counts(table, columns)
        is_count_name = len(group.words) == 1 and stem in (*names.COUNT_AFFIX, *names.SHARE_AFFIX)
        is_count_name &= not (stem == "votes" and group.is_numbered)
        if is_count_name and (are_counts or self.find_total(columns)):
            return self.build_count_layout(columns)
        if ids or group.has_person_word:
            return wide
        if are_counts:
            numbers = grouping.sample_numbers(table, columns)
            is_plausible = grouping.has_count_distribution(numbers)
            # Annotators are numbered from 1, whereas `label_0` may count the votes for class 0.
            if stem in names.VOTE_PREFIX and "0" not in extract_class_names(columns):
                is_plausible &= grouping.has_constant_total(numbers)
            elif not is_selected:
                is_plausible = True
            if is_plausible or not group.is_numbered:
                raise self.build_column_error(columns, "whole numbers, as ratings and counts are")
        if is_selected:
            return wide
        if f"{columns[0]}.1" in columns:
            raise self.build_column_error(columns, "the same header")
        is_evident = stem in names.VOTE_PREFIX or (
            self.context.texts and stem not in _QUESTION_STEMS
        )
        if not (group.is_numbered and is_evident):
            raise self.build_column_error(columns, "similar names")
        return wide
