import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import build_vote_table, simulate_corpus

import dissensus
from dissensus import InputError, formats
from dissensus.core.outputs import lock_output

# Each command's arguments, and a file that it writes.
COMMANDS = {
    "predict": ("predict model votes.csv --out out.csv", "out.csv"),
    "submission": ("predict model votes.csv --submission --out out.tsv", "out.tsv"),
    "triage": ("triage model votes.csv --out out.csv", "out.csv"),
    "tasks": ("triage model votes.csv --out out.json", "out.json"),
    "decided": ("triage model votes.csv --budget 3 --decided out.csv", "out.csv"),
    "aggregate": ("aggregate votes.csv --out out.csv", "out.csv"),
    "inspect": ("inspect votes.csv --out out.csv", "out.csv"),
    "report": ("report votes.csv --out out.html", "out.html"),
    "split": ("split votes.csv --out .", "test.csv"),
}


@pytest.fixture(autouse=True)
def _create_workspace(saved_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved_model, "model")
    build_vote_table(simulate_corpus(30, seed=3)).write_csv("votes.csv")


def snapshot_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_rejected(cli, command_line, message):
    expected = snapshot_files()
    result = cli(*command_line.split())
    assert (result.code, message in result.err) == (2, True), result.err
    assert snapshot_files() == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_only_unmodified_output_is_replaced(cli, name):
    command_line, path = COMMANDS[name]
    assert cli(*command_line.split()).code == 0
    assert cli(*command_line.split()).code == 0
    content = Path(path).read_bytes()
    Path(path).write_bytes(content + b"an answer that the user typed\n")
    assert_rejected(cli, command_line, "--overwrite")
    assert cli(*command_line.split(), "--overwrite").code == 0
    assert Path(path).read_bytes() == content
    assert list(Path().glob(".*")) == []


def test_output_of_another_command_or_lookalike_is_kept(cli):
    Path("out.csv").write_text("id,label,p_no,p_yes,disagreement\n1,no,0.6,0.4,0.97\n")
    assert_rejected(cli, COMMANDS["predict"][0], "--overwrite")
    assert cli(*COMMANDS["triage"][0].split(), "--overwrite").code == 0
    assert_rejected(cli, COMMANDS["predict"][0], "--overwrite")


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("predict model votes.csv --out link.csv", "also an input"),
        ("predict model - --out votes.csv", "also an input"),
        ("triage model - --out votes.csv", "also an input"),
        ("inspect - --out votes.csv", "also an input"),
        ("inspect other.csv --annotators votes.csv --out votes.csv", "also an input"),
        ("triage model other.csv --calibrate votes.csv --out votes.csv", "also an input"),
        ("fit votes.csv --out votes.csv", "also an input"),
        ("distill model votes.csv --out votes.csv", "also an input"),
        ("triage model votes.csv --out model/model.json", "inside the model"),
        ("predict model votes.csv --out model/encoders/new.csv", "inside the model"),
        ("split votes.csv --out model", "inside the model"),
        ("fit votes.csv --out model/nested", "inside the model"),
        ("benchmark lewidi2023 --show --out model", "inside the model"),
        ("fit votes.csv --out .", "not a Dissensus model"),
        ("predict model absent.csv --out new/directory/out.csv", "absent.csv"),
    ],
)
def test_overwrite_never_replaces_input_or_model_file(cli, monkeypatch, command_line, message):
    Path("link.csv").symlink_to("votes.csv")
    with Path("votes.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert_rejected(cli, f"{command_line} --overwrite", message)


def test_fit_replaces_file_only_with_overwrite(cli, tiny_encoder):
    Path("notes").write_text("notes")
    command_line = f"fit votes.csv --encoder {tiny_encoder} --out notes"
    assert_rejected(cli, command_line, "not a Dissensus model")
    assert cli(*command_line.split(), "--overwrite").code == 0
    assert dissensus.load("notes").classes_ == ["no", "yes"]


@pytest.mark.parametrize(
    ("command_line", "path"), [*COMMANDS.values(), ("fit votes.csv --out new", "new")]
)
def test_second_run_on_one_output_is_rejected(cli, command_line, path):
    with lock_output(path), ThreadPoolExecutor() as pool:
        pool.submit(assert_rejected, cli, command_line, "Another run is writing").result()


def test_python_writers_keep_other_files_and_inputs():
    queue = dissensus.triage(dissensus.load("model"), "votes.csv")
    writers = {
        "queue.csv": queue.save,
        "table.parquet": lambda path, **options: formats.write_table(queue.table, path, **options),
        "report.html": lambda path, **options: dissensus.report("votes.csv", path, **options),
    }
    for name, write in writers.items():
        Path(name).write_text("mine")
        with pytest.raises(InputError, match="overwrite=True"):
            write(name)
        assert Path(name).read_text() == "mine"
        write(name, overwrite=True)
        write(name)
    with pytest.raises(InputError, match="also an input"):
        queue.save("votes.csv", overwrite=True)
