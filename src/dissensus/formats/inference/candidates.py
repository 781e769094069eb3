"""The columns and groups of columns that could hold votes, and the errors that list them."""

from collections.abc import Sequence
from functools import cached_property

from dissensus.formats import column_names as names
from dissensus.formats.inference import groups as grouping
from dissensus.formats.inference.context import Context
from dissensus.formats.inference.groups import ColumnGroup
from dissensus.formats.messages import ReadError, Suggestion, format_names, suggest_options
from dissensus.formats.plan import Unnest

_MAX_SUGGESTED_QUESTIONS = 40
_MAX_SUGGESTED_COLUMNS = 200


class VoteCandidates:
    """The possible questions among the columns that have no other role."""

    def __init__(self, context: Context) -> None:
        self.context, self.table, self.options = context, context.table, context.options
        self.has_row_per_vote = context.has_row_per_vote

    @cached_property
    def free_columns(self) -> list[str]:
        free, answers = self.context.list_free_columns(), self.table.schema.answers
        if answers is not None:
            return [column for column in answers if column in free]
        return [column for column in free if column.startswith(self.context.scope)]

    @cached_property
    def candidates(self) -> list[str]:
        """The free columns that could hold votes, judging by their names and values."""

        def is_candidate(column: str) -> bool:
            profile = self.table.get_profile(column)
            if not self.context.is_plain:
                return not (profile.is_prose and len(profile.values) > 12)
            is_remark = profile.is_free_text or (
                profile.is_prose
                and (len(profile.values) > 12 or max(map(len, profile.values)) > 60)
            )
            is_excluded = names.is_metadata(column) or names.is_measure(column)
            return bool(profile.values) and not (is_excluded or is_remark or profile.is_dialogue)

        columns = list(filter(is_candidate, self.free_columns))
        described = self.context.find_annotator_columns(columns) if self.context.is_plain else []
        return [column for column in columns if column not in described]

    @cached_property
    def all_groups(self) -> list[ColumnGroup]:
        table = self.table
        # Each column of lists is a whole panel's votes, unless a list is one multi-label vote.
        columns = [
            column
            for column in self.free_columns
            if not table.get_profile(column).nested_values
            or (
                table.get_profile(column).elements
                and names.split_name(column)[0] in (*names.PERSON, *names.VOTE_PREFIX)
            )
        ]
        return grouping.find_groups(table, columns)

    @cached_property
    def groups(self) -> list[ColumnGroup]:
        """The groups that could hold votes: with a row per vote, only indicator columns can."""
        table, candidates = self.table, set(self.candidates)
        return [
            group
            for group in self.all_groups
            if candidates.intersection(group.columns)
            and not (
                group.words[0] != group.words[-1] and names.is_vote_metadata("_".join(group.words))
            )
            and not (self.has_row_per_vote and not grouping.are_indicators(table, group.columns))
            and not any(grouping.is_annotator_id_group(table, group, g) for g in self.all_groups)
        ]

    @cached_property
    def questions(self) -> dict[str, ColumnGroup | str]:
        """Each group or single column that could be a question, by its name for `--question`."""
        grouped = {column for group in self.groups for column in group.columns}
        if not self.has_row_per_vote:
            grouped |= {column for group in self.all_groups for column in group.columns}
        singles = [column for column in self.candidates if column not in grouped]
        if self.context.is_plain:
            singles = [c for c in singles if not names.is_vote_summary(c)]
        by_name: dict[str, ColumnGroup | str] = {group.name: group for group in self.groups}
        return by_name | {names.strip_tool_prefix(column): column for column in singles}

    def suggest_question(self, name: str, condition: str = "") -> Suggestion:
        if not (self.options.question or self.context.question):
            return suggest_options(condition, question=name)
        question = self.questions.get(name, name)
        columns = question if isinstance(question, str) else question.columns
        return suggest_options(condition, label=columns)

    def suggest_joint_layouts(self, columns: Sequence[str]) -> list[Suggestion]:
        """Suggest each way to read several columns together."""
        table, context, suggestions = self.table, self.context, []
        if not context.texts and context.is_plain and not self.options.transpose:
            suggestions.append(suggest_options("If each row is an annotator", transpose=True))
        pattern = table.abbreviate_columns(columns) if columns else ()
        is_joinable = not self.has_row_per_vote or grouping.are_indicators(table, columns)
        if not (is_joinable and len(columns) > 1 and len(pattern) <= _MAX_SUGGESTED_COLUMNS):
            return suggestions
        if not self.has_row_per_vote:
            suggestions.append(suggest_options("If each column is an annotator", label=pattern))
        if all(
            p.is_numeric or p.is_indicator or p.is_percentage
            for p in map(table.get_profile, columns)
        ):
            suggestions.append(suggest_options("If each column is a class", counts=pattern))
        return suggestions

    def build_column_error(self, columns: Sequence[str], evidence: str) -> ReadError:
        # In `{"warm": ["ann", "bob"], "cold": ["eve"]}`, each class lists its annotators.
        parents = [
            step.column
            for step in self.context.steps
            if isinstance(step, Unnest) and columns[0].startswith(f"{step.column}.")
            if self.table.get_profile(columns[0]).elements
        ]
        return self.table.build_error(
            f"has columns with {evidence}: {format_names(columns)}.",
            *(
                suggest_options("If each key is a class", label=f"{c}[#]", annotator=f"{c}[][]")
                for c in parents[-1:]
            ),
            *self.suggest_joint_layouts(columns),
            *(self.suggest_question(column, "If each is a question") for column in columns[:8]),
        )

    def build_error(self, problem: str, *advice: str, can_ask: bool = True) -> ReadError:
        """Build an error that suggests each question, and each set of similar columns."""
        names_shown = list(self.questions)[:_MAX_SUGGESTED_QUESTIONS]
        if not can_ask:
            known = f"Its questions are {format_names(names_shown)}." if names_shown else ""
            return self.table.build_error(problem, known or self.table.describe_columns())
        context = self.context
        singles = [column for column in self.questions.values() if isinstance(column, str)]
        # A column that is constant within items is unlikely to hold votes.
        varying = context.find_varying_columns(context.get_subject(), singles)
        if varying and len(names_shown) > 3:
            names_shown.sort(key=lambda name: self.questions[name] not in varying)
        clusters = [*_cluster_columns(context, singles)]
        flags = [c for c in singles if self.table.get_profile(c).classes == {"0", "1"}]
        clusters += [tuple(flags)] * (len(flags) > 1)  # One-hot columns beside other numbers.
        clusters += [group.columns for group in self.groups if len(self.groups) < 4]
        if 1 < len(self.groups) <= 20 and len({len(g.columns) for g in self.groups}) == 1:
            # In `ann_round1, bob_round1, ann_round2, bob_round2`, the groups are the annotators.
            clusters += [*zip(*(group.columns for group in self.groups), strict=True)][:3]
        if not context.panel:  # Numbered columns of lists can be multi-label votes.
            clusters += [group.columns for group in grouping.find_groups(self.table, singles)]
        joint = [s for columns in clusters or [()] for s in self.suggest_joint_layouts(columns)]
        joint += [
            suggest_options("If its keys are annotators", label=step.column)
            for step in context.steps
            if isinstance(step, Unnest) and names.has_name(step.column, names.LABEL_LIST)
        ]
        questions = list(map(self.suggest_question, names_shown))
        return self.table.build_error(
            problem,
            *([self.table.describe_columns()] if advice else ["Pick one:"]),
            *advice,
            *dict.fromkeys((*questions[:8], *joint, *questions[8:])),
        )


def _cluster_columns(context: Context, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Group the columns that hold numbers, and those that share a class."""
    clusters: list[tuple[set[str], list[str]]] = []
    for column in columns:
        profile = context.table.get_profile(column)
        classes = {""} if profile.is_numeric or profile.is_percentage else profile.classes
        if cluster := next((cluster for cluster in clusters if cluster[0] & classes), None):
            cluster[0].update(classes)
            cluster[1].append(column)
        elif not profile.nested_values and len(clusters) < _MAX_SUGGESTED_QUESTIONS:
            clusters.append((set(classes), [column]))
    return [tuple(members) for _, members in clusters if len(members) > 1]
