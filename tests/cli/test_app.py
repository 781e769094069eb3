import io
import sys

import polars as pl
import pytest
import typer
from support import build_vote_table, simulate_corpus

from dissensus.cli import app, main


@pytest.mark.parametrize("command", app.COMMANDS)
def test_every_single_value_option_is_rejected_when_repeated(cli, command):
    parameters = typer.main.get_command(app._build_app([command])).commands[command].params
    for option in parameters:
        if option.param_type_name == "option" and not (option.is_flag or option.multiple):
            name, values = option.opts[0], ["1"] * option.nargs
            result = cli(command, name, *values, name, *values)
            assert (result.code, f"{name} takes one value" in result.err) == (2, True)


def test_repeated_flags_and_list_options_are_accepted(cli, saved_model, tmp_path):
    (tmp_path / "new.csv").write_text("text,a,b\nthanks,1,2\n")
    options = "--keep=a", "--keep", "b", "--text-only", "--text-only"
    result = cli("predict", saved_model, tmp_path / "new.csv", *options)
    assert pl.read_csv(result.out.encode())["a", "b"].row(0) == (1, 2)


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [("evaluate", [], "↓"), ("predict", ["--keep", "text"], "🙂"), ("triage", [], "🙂")],
)
def test_redirected_output_is_utf8_under_cp1252(
    saved_model, tmp_path, monkeypatch, command, options, expected
):
    votes = build_vote_table(simulate_corpus(20, seed=3))
    votes.with_columns(text=pl.col("text") + " 🙂").write_csv(tmp_path / "votes.csv")
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stdout)
    with pytest.raises(SystemExit, match=r"^0$"):
        main([command, str(saved_model), str(tmp_path / "votes.csv"), *options])
    assert expected in stdout.buffer.getvalue().decode("utf-8")
