from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import simulate_texts, start_cli_process, wait_until

import dissensus
from dissensus.models.panel.model import PanelModel


def test_killed_run_leaves_no_text_and_resumes(cli, saved_model, parquet_directory, tmp_path):
    out, expected = tmp_path / "out.csv", tmp_path / "expected.csv"
    out.write_text("earlier")
    options = "--keep", "row", "--keep", "text", "--overwrite", "--out"
    arguments = "predict", saved_model, parquet_directory, *options
    with start_cli_process(*arguments, out) as process:
        wait_until(lambda: len(list(tmp_path.glob(".out.*.partial/*.safetensors"))) >= 2)
        second_run = cli(*arguments, out)
        process.kill()
    assert (second_run.code, "Another run is writing" in second_run.err) == (2, True)
    assert out.read_text() == "earlier"
    for path in filter(Path.is_file, tmp_path.rglob(".*/**")):
        assert path.suffix == ".safetensors"
        assert b"meeting" not in path.read_bytes()
    assert {path.suffix for path in tmp_path.glob(".*")} == {".partial", ".lock"}
    resumed = cli(*arguments, out)
    assert "Resuming after" in resumed.err
    assert "30 of 30,000 texts were empty" in resumed.err
    assert cli(*arguments, expected).code == 0
    table = pl.read_csv(out)
    assert out.read_bytes() == expected.read_bytes()
    assert table["row"].to_list() == (table["id"] - 1).to_list() == list(range(30_000))
    assert sorted(tmp_path.iterdir()) == [expected, out]


@pytest.mark.parametrize(("change", "restored_count"), [("", 4096), ("text", 2048), ("option", 0)])
def test_resume_reuses_only_unchanged_batches(
    cli, saved_model, tmp_path, monkeypatch, change, restored_count
):
    source, out, batch_sizes = tmp_path / "in.txt", tmp_path / "out.jsonl", []
    lines = simulate_texts(5)[0] * 1000
    source.write_text("\n".join(lines))
    predict = PanelModel.compute_prediction
    monkeypatch.setattr("dissensus.cli.predict.count_usable_cores", lambda: 1)

    def interrupt_third_batch(model, items):
        batch_sizes.append(len(items))
        if len(batch_sizes) == 3:
            raise KeyboardInterrupt
        return predict(model, items)

    monkeypatch.setattr(PanelModel, "compute_prediction", interrupt_third_batch)
    assert cli("predict", saved_model, source, "--out", out).code != 0
    lines[3000] = "awful awful" if change == "text" else lines[3000]
    source.write_text("\n".join(lines))
    metric = "manhattan" if change == "option" else None
    options = ("--metric", metric) if metric else ()
    monkeypatch.setattr(
        PanelModel, "compute_prediction", lambda m, i: batch_sizes.append(len(i)) or predict(m, i)
    )
    assert cli("predict", saved_model, source, "--out", out, *options).code == 0
    assert sum(batch_sizes[3:]) == 5000 - restored_count
    expected = dissensus.load(saved_model).predict_proba(lines, metric=metric)
    assert np.allclose(pl.read_ndjson(out)["p_no", "p_yes"], expected, atol=1e-9)


def test_input_directory_rejects_output_and_mismatched_files(cli, saved_model, tmp_path):
    pl.DataFrame({"text": ["thanks"]}).write_parquet(tmp_path / "a.parquet")
    inside = cli("predict", saved_model, tmp_path, "--out", tmp_path / "out.parquet")
    assert (inside.code, "would join the input" in inside.err) == (2, True)
    pl.DataFrame({"body": ["thanks"]}).write_parquet(tmp_path / "b.parquet")
    assert "b.parquet lacks the column 'text'" in cli("predict", saved_model, tmp_path).err


def test_huge_text_is_truncated_like_long_text(saved_model):
    model, long_text = dissensus.load(saved_model), "thanks for the plan " * 6000
    with pytest.warns(dissensus.DissensusWarning, match="2 of 2 texts were longer"):
        shares = model.predict_proba([long_text, long_text + "awful " * 2_000_000])
    assert np.array_equal(shares[0], shares[1])
