"""Any input gives a corpus or an `InputError`. DISSENSUS_TEST_SEEDS runs more seeds."""

import contextlib
import copy
import csv
import io
import json
import os
import random
from pathlib import Path

import pytest
from formats.error_suggestions import read_with_arguments
from formats.random_layouts import LAYOUTS, generate_sample

from dissensus import InputError
from dissensus.formats import read_items

SEEDS = range(int(os.environ.get("DISSENSUS_TEST_SEEDS", "2")))
INPUTS_PER_SEED = 12
CASE_FILES = sorted(
    path
    for path in (Path(__file__).parent / "cases").rglob("*.*")
    if path.name not in ("cases.jsonl", "README.md", ".gitattributes")
)
FRAGMENTS = (
    *(
        "",
        " ",
        '"',
        "'",
        ",",
        ";",
        "\t",
        "|",
        "\n",
        "\r",
        "\0",
        "\\",
        "[",
        "]",
        "{",
        "}",
        "[]",
        "{}",
    ),
    *("null", "NaN", "-", "-1", "0.5", "1e999", "9" * 30, "true", "^.*$", "*", "é", "\ufeff", "."),
    *(
        "[[]]",
        '[{"a": [1]}]',
        '{"a": {"b": null}}',
        "['a' 'b']",
        "[1, None]",
        "label",
        "id",
        "text",
    ),
)
JSON_VALUES = (None, True, -1, 0.5, 10**30, "", "x", "\ud83d", [], {}, [[]], [None], {"": [{}]})

pytestmark = [
    pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning"),
    pytest.mark.parametrize("seed", SEEDS),
]


def mutate_bytes(content, generator):
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(content) + 1)
        end = start + generator.choice((0, 0, 1, 8, 200, len(content)))
        insertions = (generator.choice(FRAGMENTS).encode(), generator.randbytes(2), content[:60])
        content = content[:start] + generator.choice(insertions) + content[end:]
    return content


def mutate_json_value(value, generator):
    """Replace or delete one node, at a random depth."""
    if not (isinstance(value, list | dict) and value) or generator.random() < 0.15:
        return copy.deepcopy(generator.choice(JSON_VALUES))
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if generator.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json_value(value[key], generator)
    return value


def mutate_structure(path, generator):
    """Return the content of `path` with other values in a valid container."""
    content = path.read_bytes()
    if path.suffix == ".json":
        return json.dumps(mutate_json_value(json.loads(content), generator)).encode()
    if path.suffix == ".jsonl":
        records = [json.loads(line) for line in content.splitlines()]
        index = generator.randrange(len(records))
        records[index] = mutate_json_value(records[index], generator)
        return "\n".join(map(json.dumps, records)).encode()
    if path.suffix not in (".csv", ".tsv"):
        return mutate_bytes(content, generator)
    delimiter = "\t" if path.suffix == ".tsv" else ","
    stream = io.StringIO(content.decode(errors="replace"), newline="")
    rows = list(csv.reader(stream, delimiter=delimiter))
    rows = rows[: generator.choice((1, 2, 3, len(rows), len(rows), len(rows)))]
    index, cell = generator.randrange(len(rows[0])), generator.choice(FRAGMENTS)
    for row in generator.choice((rows[:1], rows[1:], [generator.choice(rows)])):
        row[index : index + 1] = [cell]
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(rows)
    return output.getvalue().encode()


def assert_corpus_or_input_error(path, arguments=()):
    with contextlib.suppress(InputError):
        corpus = read_with_arguments(path, arguments)
        assert len(corpus) == corpus.votes["item"].n_unique() > 0
        assert corpus.items.ids.n_unique() == len(corpus)
        assert corpus.count_votes().sum() >= len(corpus.votes)
    with contextlib.suppress(InputError):
        assert all(batch.fields == ("text",) for batch in read_items(path, fields=["text"]))


def iter_sources(generator, directory):
    """Yield valid files, each with arguments that read it."""
    for index in range(INPUTS_PER_SEED):
        if index % 2:
            yield generator.choice(CASE_FILES), []
            continue
        writer, kinds, _ = generator.choice(list(LAYOUTS.values()))
        source, arguments = writer(generate_sample(generator.random(), directory, kinds))
        yield source[0] if isinstance(source, list) else source, arguments


def test_damaged_bytes(seed, tmp_path):
    generator = random.Random(f"bytes-{seed}")
    for source, arguments in iter_sources(generator, tmp_path):
        path = tmp_path / f"damaged{''.join(source.suffixes)}"
        path.write_bytes(mutate_bytes(source.read_bytes(), generator))
        assert_corpus_or_input_error(path, arguments)


def test_unexpected_values(seed, tmp_path):
    generator = random.Random(f"values-{seed}")
    for source, arguments in iter_sources(generator, tmp_path):
        path = tmp_path / f"changed{''.join(source.suffixes)}"
        path.write_bytes(mutate_structure(source, generator))
        assert_corpus_or_input_error(path, arguments)


def test_random_cells(seed, tmp_path):
    generator = random.Random(f"cells-{seed}")
    path = tmp_path / "cells.csv"
    for _ in range(INPUTS_PER_SEED):
        cells = ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 4))) for _ in range(3)]
        rows = [(f"Text number {index}", f"[{cell}]") for index, cell in enumerate(cells)]
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([("text", "labels"), *rows, ("Last text", cells[0])])
        flag = generator.choice(("--label", "--counts"))
        assert_corpus_or_input_error(path, generator.choice(([], [flag, "labels"])))


def test_random_options(seed, tmp_path):
    generator = random.Random(f"options-{seed}")
    flags = ("--item", "--annotator", "--text", "--label", "--counts", "--question", "--where")
    flags += ("--map", "--classes", "--sheet", "--encoding", "--exclude-annotator")
    columns = ("id", "text", "label", "annotator", "annotations", "labels")
    suffixes = ("", "", "", "[]", "[].label", ".", "[0]", "[", "=good", "=", "..1=x")
    for source, _ in iter_sources(generator, tmp_path):
        arguments = generator.choice(([], [], [], ["--transpose"], ["--no-header"]))
        for flag in generator.sample(flags, generator.randint(1, 2)):
            name = generator.choice(generator.choice((columns, columns, FRAGMENTS)))
            arguments += [flag, name + generator.choice(suffixes)]
        assert_corpus_or_input_error(source, arguments)
