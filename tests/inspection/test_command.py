import json
from pathlib import Path

import polars as pl
import pytest

COMMENTS = Path(__file__).parents[2] / "examples" / "comments.csv"


@pytest.fixture
def votes(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text(
        "id,text,annotator,label\n"
        "1,first,ann,yes\n1,first,bob,no\n2,second,ann,no\n2,second,bob,yes\n2,second,cat,\n"
    )
    return path


def test_json_has_the_counts_and_only_json_goes_to_stdout(cli, votes):
    outcome = cli("inspect", votes, "--json")
    result = json.loads(outcome.out)
    assert (result["items"], result["votes"], result["annotators"]) == (2, 4, 2)
    assert (result["classes"], result["scale"]) == (["no", "yes"], "nominal")
    assert result["alpha"] == pytest.approx(-0.5)
    assert sum(result["dropped"].values()) == 1
    assert "2 items, 4 votes" in outcome.err


def test_undefined_alpha_is_null_in_json_and_explained_in_text(cli, votes):
    merged = ("inspect", votes, "--map", "yes=no")
    assert json.loads(cli(*merged, "--json").out)["alpha"] is None
    assert "undefined: every vote is the same" in cli(*merged).out


def test_a_tie_goes_the_same_way_in_any_order_of_rows(cli, votes, tmp_path):
    backwards, out = tmp_path / "backwards.csv", tmp_path / "items.csv"
    pl.read_csv(votes).reverse().write_csv(backwards)
    for path in (votes, backwards):
        assert cli("inspect", path, "--out", out).code == 0
        assert (
            pl.read_csv(out).select("label", "tied", "dawid_skene").rows()
            == [("no", True, "no")] * 2
        )


def test_out_has_a_row_an_item(cli, tmp_path):
    assert "8 annotators" in cli("inspect", COMMENTS, "--out", tmp_path / "items.parquet").out
    items = pl.read_parquet(tmp_path / "items.parquet")
    expected = pl.read_csv(COMMENTS).group_by("text", maintain_order=True)
    expected = expected.agg((pl.col("label") == "curt").mean())
    assert items["text"].to_list() == expected["text"].to_list()
    assert items["p_curt"].to_list() == pytest.approx(expected["label"].to_list())
    assert (items["dawid_skene"] == items["label"]).mean() > 0.9


def test_item_table_on_stdout_suppresses_the_summary(cli, votes):
    assert pl.read_csv(cli("inspect", votes, "--out", "-").out.encode())["id"].to_list() == [1, 2]
    assert cli("inspect", votes, "--out", "-", "--json").code == 2


def test_out_never_replaces_an_input(cli, votes, tmp_path):
    annotators = tmp_path / "people.csv"
    annotators.write_text("annotator,site\nann,north\nbob,south\n")
    for path in (votes, annotators):
        before = path.read_text()
        assert cli("inspect", votes, "--annotators", annotators, "--out", path).code == 2
        assert path.read_text() == before


@pytest.mark.parametrize(
    ("file", "options", "alpha"),
    [
        ("lewidi2023/HS-Brexit_dataset/HS-Brexit_train.json", "", 0.3457),
        ("lewidi2023/ArMIS_dataset/ArMIS_train.json", "", 0.5304),
        ("lewidi2023/ConvAbuse_dataset/ConvAbuse_train.json", "", 0.6462),
        ("lewidi2023/MD-Agreement_dataset/MD-Agreement_train.json", "", 0.3460),
        (
            "exports/davidson_counts.csv",
            "--counts hate_speech --counts offensive_language --counts neither",
            0.5428,
        ),
        ("exports/toldbr_wide.csv", "--label insult_1 --label insult_2 --label insult_3", 0.3600),
        ("exports/emobank_ratings.csv", "--label V --scale ordinal", 0.3432),
        ("exports/toloka_rudetox.tsv", "", 0.2695),
        ("exports/prodigy_presto.jsonl", "", 0.6826),
        ("exports/mturk_esnli.csv", "--label Answer.acceptable", 0.1473),
    ],
)
def test_alpha_on_public_corpora(cli, data, file, options, alpha):
    outcome = cli("inspect", data / file, *options.split(), "--json")
    assert outcome.code == 0, outcome.err
    result = json.loads(outcome.out)
    assert result["alpha"] == pytest.approx(alpha, abs=5e-5)
    assert result["alpha_interval"][0] < alpha < result["alpha_interval"][1]
