"""Which columns hold the votes, if no option names them."""

import re

from dissensus.formats import column_names as names
from dissensus.formats.inference import groups as grouping
from dissensus.formats.inference.groups import ColumnGroup
from dissensus.formats.inference.layout_builder import LayoutBuilder
from dissensus.formats.messages import format_names, suggest_options
from dissensus.formats.parsing.counts import extract_class_names
from dissensus.formats.plan import Layout

_MAX_INFERRED_CLASSES = 20
_PANEL_WORDS = (*names.PERSON, "all", "raw", "human", "crowd", "individual")


class LayoutDetector(LayoutBuilder):
    """Selects the vote columns among the candidates."""

    def infer_layout_from_names(self) -> Layout | None:
        """Prefer a panel's votes to a single `label`, which beside them is their majority."""
        if not self.context.is_plain:
            return None
        table, free = self.table, self.free_columns
        label_names = names.LABEL + (names.WEAK_LABEL if self.context.scope else ())
        filled = [column for column in free if table[column].count()] or free
        labels = names.find_columns(filled, label_names)
        label = next((name for name in labels if not table.get_profile(name).is_free_text), None)
        if label and self.has_row_per_vote:
            return self.build_label_layout((label,))
        if not self.has_row_per_vote and (
            summed := grouping.find_summed_columns(table, self.candidates)
        ):
            return Layout("counts", summed)
        panels = [g for g in self.groups if g.has_person_word or g.words[0] in names.VOTE_PREFIX]
        if label and label not in (column for group in panels for column in group.columns):
            panels = [group for group in panels if group.has_person_word or group.is_numbered]
        if len(panels) > 1:
            raise self.build_error("could hold several questions.")
        if panels:
            return self.build_group_layout(panels[0])
        lists = names.find_columns(free, names.LABEL_LIST) + list(filter(_is_panel_list_name, free))
        for column in (name for name in lists if not table.get_profile(name).is_free_text):
            # Beside an answer, `choices` are what it was chosen from.
            if not label or (
                self.has_panel_cells(column) and not names.has_name(column, ["choices"])
            ):
                return self.build_label_layout((column,))
        affixes = names.COUNT_AFFIX + (names.SHARE_AFFIX if self.find_total(()) else ())
        counts = [g for g in self.all_groups if len(g.words) == 1 and g.words[0] in affixes]
        if len(counts) == 1 and self._are_vote_counts(counts[0].columns, label):
            return self.build_group_layout(counts[0])
        return self.build_label_layout((label,)) if label else None

    def _are_vote_counts(self, columns: tuple[str, ...], label: str | None) -> bool:
        """Return whether columns such as `n_x` count votes, as opposed to anything else."""
        table, context = self.table, self.context
        if self.has_row_per_vote or not all(table.get_profile(c).is_numeric for c in columns):
            return False
        if grouping.has_constant_total(grouping.sample_numbers(table, columns)):
            return True
        measure_count = sum(map(names.is_measure, columns))
        if measure_count * 2 > len(columns) or (
            label and context.find_varying_columns(context.get_subject(), [label])
        ):
            return False
        classes = table.get_profile(label).classes if label else set()
        counted = {name.casefold() for name in extract_class_names(columns)}
        if not measure_count and (not classes or classes & counted):
            return True
        raise table.build_error(
            f"has counts in {format_names(columns)}, which may not all be of votes.",
            suggest_options(
                "If they count votes", counts=[c for c in columns if not names.is_measure(c)]
            ),
            *([suggest_options("If the votes are elsewhere", label=label)] if label else []),
        )

    def infer_layout_by_elimination(self) -> Layout:
        if len(self.questions) > 1:
            raise self.build_error("could hold several questions.")
        for question in self.questions.values():
            if isinstance(question, ColumnGroup):
                return self.build_group_layout(question)
            profile = self.table.get_profile(question)
            is_nested_flag = re.search(r"\]\.", question) and profile.classes <= {"true", "false"}
            has_few_values = len(profile.values) <= _MAX_INFERRED_CLASSES and not is_nested_flag
            is_named = not self.context.is_plain or names.has_name(question, names.WEAK_LABEL)
            if is_named or has_few_values or profile.nested_values:
                return self.build_label_layout((question,))
        raise self.build_error(
            "has no column that is clearly the votes.",
            "Name it with --label COLUMN. Repeat --label for one column per annotator, "
            "or --counts for one column per class.",
        )


def _is_panel_list_name(column: str) -> bool:
    *qualifiers, last = names.split_name(column)
    return last in (*names.LABEL_LIST, "scores") and bool(set(qualifiers) & set(_PANEL_WORDS))
