"""Random votes, and a writer for each layout that can hold them."""

import csv
import json
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xlsxwriter

SUBJECTS = ("The soup", "Our waiter", "This café", "The 2nd ferry", 'The "new" menu', "Her reply")
PREDICATES = ("was cold, again", "seems fine to me", "took an hour; sorry", "is\nworth the trip")
ENDINGS = (".", "!", " today.", " 🙂", ", isn't it?")
ANNOTATORS = (
    ("ann", "bob", "cy", "dee"),
    ("W17", "W23", "W31", "W48"),
    ("101", "102", "103", "104"),
)
CLASSES = {
    "nominal": (("good", "bad"), ("warm", "cold", "mixed"), ("not rude", "very rude"), ("0", "1")),
    "ordinal": (("1", "2", "3", "4", "5"), ("-2", "-1", "0", "1", "2")),
    "multilabel": (("food", "service", "price"),),
}
# For each role, conventional names, and then names that the reader has no reason to know.
COLUMN_NAMES = {
    "item": (("id", "item_id", "Item ID", "doc_id"), ("ref", "nummer")),
    "annotator": (("annotator", "worker_id", "Rater", "coder"), ("who", "persona")),
    "text": (("text", "sentence", "Tweet"), ("frase", "snippet")),
    "label": (("label", "vote", "Annotation"), ("tone", "urteil")),
}


@dataclass
class Sample:
    """Votes, and the random choices of how to write them.

    Attributes:
        votes: `(item id, text, annotator, label)`, shuffled. A multi-label vote is a tuple.
        names: The column name of each role.
        extras: For each item id, the cells of columns that hold no votes.
    """

    generator: random.Random
    directory: Path
    kind: str
    classes: tuple
    annotators: tuple
    votes: list
    names: dict
    extras: dict

    def list_items(self):
        """Return `(id, text, {annotator: label})` for each item."""
        panels = {}
        for item_id, text, annotator, label in self.votes:
            panels.setdefault((item_id, text), {})[annotator] = label
        return [(*item, panel) for item, panel in panels.items()]

    def build_row(self, item_id, text, **cells):
        """Return an item's columns and `cells`, with each role under its column name."""
        cells = {"item": item_id, "text": text, **cells}
        return {self.names.get(k, k): v for k, v in cells.items()} | self.extras[item_id]

    def build_arguments(self, *roles):
        return [part for role in roles for part in (f"--{role}", self.names[role])]

    def write_rows(
        self, rows, suffixes=(".csv", ".tsv", ".jsonl", ".json", ".parquet"), stem="votes"
    ):
        path = self.directory / (stem + self.generator.choice(suffixes))
        columns = list(dict.fromkeys(column for row in rows for column in row))
        if path.suffix == ".json":
            path.write_text(json.dumps(rows))
        elif path.suffix == ".jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        elif path.suffix == ".parquet":
            pl.read_json(json.dumps(rows).encode(), infer_schema_length=None).write_parquet(path)
        else:
            self.write_cells(path, [columns, *([row.get(c) for c in columns] for row in rows)])
        return path

    def write_cells(self, path, rows):
        delimiter = "\t" if path.suffix == ".tsv" else self.generator.choice(",,;")
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter=delimiter).writerows(map(encode_row, rows))
        return path


def encode_row(cells):
    return [json.dumps(c) if isinstance(c, list | tuple | dict) else c for c in cells]


def generate_sample(seed, directory, kinds):
    generator = random.Random(seed)
    kind = generator.choice(kinds)
    classes = generator.choice(CLASSES[kind])
    annotators = generator.choice(ANNOTATORS)[: generator.randint(3, 4)]
    texts = [f"{s} {p}{e}" for s in SUBJECTS for p in PREDICATES for e in ENDINGS]
    gap_rate, id_format = generator.choice((0, 0.25)), generator.choice(("{}", "d{:03}"))
    votes, extras = [], {}
    extra_names = generator.sample(["source", "url", "n_words", "posted"], generator.randint(0, 3))
    for index, text in enumerate(generator.sample(texts, generator.randint(12, 30))):
        item_id = id_format.format(index + 1)
        cells = {
            "source": generator.choice(("web", "app")),
            "url": f"https://example.com/{index}",
            "n_words": len(text.split()),
            "posted": f"2024-03-{generator.randint(10, 28)}",
        }
        extras[item_id] = {name: cells[name] for name in extra_names}
        for position, annotator in enumerate(annotators):
            # An item's first vote is fixed, so that every item and class has one.
            is_fixed = position == index % len(annotators)
            if is_fixed or generator.random() >= gap_rate:
                agrees = is_fixed or generator.random() < 0.6
                label = classes[index % len(classes)] if agrees else generator.choice(classes)
                if kind == "multilabel":
                    label = tuple(sorted({label, generator.choice(classes)}))
                votes.append((item_id, text, annotator, label))
    generator.shuffle(votes)
    names = {
        role: generator.choice(choices[generator.random() < 0.25])
        for role, choices in COLUMN_NAMES.items()
    }
    return Sample(generator, directory, kind, classes, annotators, votes, names, extras)


def repeat_option(flag, values):
    return [part for value in values for part in (flag, value)]


def to_list(label):
    return list(label) if isinstance(label, tuple) else [label]


LAYOUTS = {}


def register_layout(kinds=("nominal", "ordinal", "multilabel"), annotators="names"):
    """Register a writer, which returns a source and the arguments that state its layout.

    Args:
        kinds: The scales that the layout can hold.
        annotators: `names` if it keeps them, `renamed` if it keeps them apart, or None.
    """

    def add_writer(writer):
        LAYOUTS[writer.__name__.removeprefix("write_")] = (writer, kinds, annotators)
        return writer

    return add_writer


SINGLE_LABEL = ("nominal", "ordinal")


@register_layout()
def write_row_per_vote(sample):
    rows = [sample.build_row(i, t, annotator=a, label=v) for i, t, a, v in sample.votes]
    columns = sample.generator.sample(list(rows[0]), len(rows[0]))
    path = sample.write_rows([{column: row[column] for column in columns} for row in rows])
    return path, sample.build_arguments("item", "annotator", "text", "label")


@register_layout(annotators=None)
def write_row_per_anonymous_vote(sample):
    rows = [sample.build_row(i, t, label=v) for i, t, _, v in sample.votes]
    return sample.write_rows(rows), sample.build_arguments("item", "text", "label")


@register_layout()
def write_row_per_vote_without_ids(sample):
    rows = [sample.build_row(i, t, annotator=a, label=v) for i, t, a, v in sample.votes]
    rows = [{k: v for k, v in row.items() if k != sample.names["item"]} for row in rows]
    return sample.write_rows(rows), sample.build_arguments("annotator", "text", "label")


@register_layout(SINGLE_LABEL)
def write_row_per_question(sample):
    rows = [
        sample.build_row(i, t, annotator=a, question=question, label=label)
        for i, t, a, v in sample.votes
        for question, label in (("clarity", sample.generator.choice(sample.classes)), ("mood", v))
    ]
    arguments = sample.build_arguments("item", "annotator", "text", "label")
    return sample.write_rows(rows), [*arguments, "--where", "question=mood"]


@register_layout(("nominal",))
def write_one_hot(sample):
    columns = {name: f"mood.{name}" for name in sample.classes}
    rows = [
        sample.build_row(i, t, annotator=a, **{c: int(n == v) for n, c in columns.items()})
        for i, t, a, v in sample.votes
    ]
    arguments = sample.build_arguments("item", "annotator", "text")
    return sample.write_rows(rows), arguments + repeat_option("--counts", columns.values())


@register_layout(annotators=None)
def write_numbered_votes(sample):
    return write_column_per_annotator(sample, ("label_{0}", "mood{0}"))


@register_layout(annotators="renamed")
def write_column_per_annotator(sample, patterns=("rater_{0}", "Annotator {0}", "label_{1}", "{1}")):
    pattern = sample.generator.choice(patterns)
    columns = {a: pattern.format(index, a) for index, a in enumerate(sample.annotators, 1)}
    rows = [
        sample.build_row(i, t, **{column: panel.get(a) for a, column in columns.items()})
        for i, t, panel in sample.list_items()
    ]
    arguments = sample.build_arguments("item", "text")
    return sample.write_rows(rows), arguments + repeat_option("--label", columns.values())


@register_layout(SINGLE_LABEL, annotators=None)
def write_list_of_votes(sample):
    column = sample.generator.choice(("labels", "votes", "moods"))
    rows = [sample.build_row(i, t, **{column: [*p.values()]}) for i, t, p in sample.list_items()]
    return sample.write_rows(rows), [*sample.build_arguments("item", "text"), "--label", column]


@register_layout()
def write_parallel_lists(sample):
    rows = [
        sample.build_row(i, t, annotators=[*panel], labels=[*panel.values()])
        for i, t, panel in sample.list_items()
    ]
    arguments = ["--label", "labels", "--annotator", "annotators"]
    return sample.write_rows(rows), sample.build_arguments("item", "text") + arguments


@register_layout()
def write_list_of_objects(sample):
    annotator, label = sample.names["annotator"], sample.names["label"]
    rows = [
        sample.build_row(i, t, annotations=[{annotator: a, label: v} for a, v in panel.items()])
        for i, t, panel in sample.list_items()
    ]
    paths = ["--label", f"annotations[].{label}", "--annotator", f"annotations[].{annotator}"]
    return sample.write_rows(rows), sample.build_arguments("item", "text") + paths


@register_layout()
def write_object_by_annotator(sample):
    rows = [sample.build_row(i, t, annotations=panel) for i, t, panel in sample.list_items()]
    return sample.write_rows(rows), [
        *sample.build_arguments("item", "text"),
        "--label",
        "annotations",
    ]


@register_layout(SINGLE_LABEL, annotators=None)
def write_column_per_class(sample):
    pattern = sample.generator.choice(("n_{}", "{}_count", "{}"))
    columns = {name: pattern.format(name) for name in sample.classes}
    rows = [
        sample.build_row(i, t, **{c: [*panel.values()].count(n) for n, c in columns.items()})
        for i, t, panel in sample.list_items()
    ]
    arguments = sample.build_arguments("item", "text")
    return sample.write_rows(rows), arguments + repeat_option("--counts", columns.values())


@register_layout(SINGLE_LABEL, annotators=None)
def write_object_of_counts(sample):
    column = sample.generator.choice(("label_counts", "votes"))
    rows = [
        sample.build_row(i, t, **{column: Counter(p.values())}) for i, t, p in sample.list_items()
    ]
    return sample.write_rows(rows), [*sample.build_arguments("item", "text"), "--counts", column]


@register_layout(SINGLE_LABEL)
def write_row_per_annotator(sample):
    items = sample.list_items()
    rows = [[a, *(panel.get(a) for _, _, panel in items)] for a in sample.annotators]
    header = [sample.names["annotator"], *(text for _, text, _ in items)]
    return sample.write_cells(sample.directory / "votes.csv", [header, *rows]), ["--transpose"]


@register_layout(SINGLE_LABEL)
def write_headerless(sample):
    path = sample.write_cells(sample.directory / "votes.csv", sample.votes)
    roles = enumerate(("--item", "--text", "--annotator", "--label"), 1)
    return path, ["--no-header", *(part for n, flag in roles for part in (flag, f"column_{n}"))]


def build_rows_by_annotator(sample):
    return {
        name: [sample.build_row(i, t, label=v) for i, t, a, v in sample.votes if a == name]
        for name in sample.annotators
    }


@register_layout()
def write_file_per_annotator(sample):
    rows_by_annotator = build_rows_by_annotator(sample)
    paths = [sample.write_rows(rows, [".csv"], name) for name, rows in rows_by_annotator.items()]
    return paths, [*sample.build_arguments("item", "text", "label"), "--file-role", "annotator"]


@register_layout()
def write_sheet_per_annotator(sample):
    path = sample.directory / "votes.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in build_rows_by_annotator(sample).items():
            sheet = workbook.add_worksheet(name)
            for index, cells in enumerate([rows[0], *(row.values() for row in rows)]):
                sheet.write_row(index, 0, encode_row(cells))
    return path, [*sample.build_arguments("item", "text", "label"), "--file-role", "annotator"]


@register_layout()
def write_label_studio_json(sample):
    tasks = [
        {
            "id": item_id,
            "data": {sample.names["text"]: text} | sample.extras[item_id],
            "annotations": [
                {
                    "completed_by": a,
                    "result": [{"from_name": "q", "value": {"choices": to_list(v)}}],
                }
                for a, v in panel.items()
            ],
        }
        for item_id, text, panel in sample.list_items()
    ]
    return sample.write_rows(tasks, [".json"]), []


def build_export_rows(sample, columns, encode_label, input_prefix=""):
    """Return a row per vote. `columns` names the vote id, item, annotator and label."""
    return [
        dict(zip(columns, (index, i, a, encode_label(to_list(v))), strict=True))
        | {input_prefix + k: c for k, c in ({sample.names["text"]: t} | sample.extras[i]).items()}
        for index, (i, t, a, v) in enumerate(sample.votes, 1)
    ]


@register_layout()
def write_label_studio_csv(sample):
    columns = ("annotation_id", "id", "annotator", "mood")
    rows = build_export_rows(sample, columns, lambda v: {"choices": v} if v[1:] else v[0])
    return sample.write_rows(rows, [".csv", ".json"]), ["--question", "mood"]


@register_layout()
def write_mturk(sample):
    columns = ("AssignmentId", "HITId", "WorkerId", "Answer.mood")
    return sample.write_rows(build_export_rows(sample, columns, "|".join, "Input."), [".csv"]), []


@register_layout(SINGLE_LABEL)
def write_toloka(sample):
    columns = (*(f"ASSIGNMENT:{name}_id" for name in ("assignment", "task", "worker")), "OUTPUT:q")
    return sample.write_rows(build_export_rows(sample, columns, "".join, "INPUT:"), [".tsv"]), []


@register_layout()
def write_appen(sample):
    rows = build_export_rows(sample, ("_id", "_unit_id", "_worker_id", "mood"), "\n".join)
    return sample.write_rows(rows, [".csv"]), ["--question", "mood"]


@register_layout()
def write_prodigy(sample):
    rows = build_export_rows(sample, ("_task_hash", "_input_hash", "_annotator_id", "accept"), list)
    task = {"options": [{"id": name, "text": name} for name in sample.classes], "answer": "accept"}
    task["config"] = {"choice_style": "multiple" if sample.kind == "multilabel" else "single"}
    return sample.write_rows([row | task for row in rows], [".jsonl"]), []


@register_layout()
def write_argilla(sample):
    rows = [
        {"id": i, sample.names["text"]: t, **sample.extras[i]}
        | {"mood.responses": [*panel.values()], "mood.responses.users": [*panel]}
        for i, t, panel in sample.list_items()
    ]
    return sample.write_rows(rows), []


@register_layout()
def write_potato(sample):
    rows = [
        {"user": a, "instance_id": i, "displayed_text": t} | {f"q:::{n}": n for n in to_list(v)}
        for i, t, a, v in sample.votes
    ]
    return sample.write_rows(rows, [".tsv"]), []


@register_layout()
def write_doccano(sample):
    paths = []
    for name in sample.annotators:
        rows = [
            {"id": i, "text": t, **sample.extras[i]}
            | {"label": "#".join(to_list(panel.get(name, ""))), "Comments": ""}
            for i, t, panel in sample.list_items()
        ]
        paths.append(sample.write_rows(rows, [".csv"], name))
    return paths, ["--file-role", "annotator"]


@register_layout(SINGLE_LABEL)
def write_qualtrics(sample):
    items = sample.list_items()
    pattern = sample.generator.choice(("How is it? - {}", "{} - How is it?", "Rate this: {}", "{}"))
    numbers = range(1, len(items) + 1)
    rows = [
        ["ResponseId", *(f"Q{number}" for number in numbers)],
        ["Response ID", *(pattern.format(text) for _, text, _ in items)],
        [{"ImportId": "_recordId"}, *({"ImportId": f"QID{number}"} for number in numbers)],
        *([a, *(panel.get(a) for _, _, panel in items)] for a in sample.annotators),
    ]
    return sample.write_cells(sample.directory / "votes.csv", rows), ["--transpose"]


@register_layout(SINGLE_LABEL, annotators="renamed")
def write_google_forms(sample):
    pattern = sample.generator.choice(("How is it? [{}]", "Is this friendly?\n{}", "{}"))
    rows = [
        {"Timestamp": f"2024/03/01 10:00:0{index // 2}"}
        | {pattern.format(text): panel.get(annotator) for _, text, panel in sample.list_items()}
        for index, annotator in enumerate(sample.annotators)
    ]
    return sample.write_rows(rows, [".csv"]), ["--transpose"]
