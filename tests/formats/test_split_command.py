import pytest

from dissensus.formats import read

VOTES = "id,who,text,stars\n" + "".join(
    f"{item},p{who},{'TEXT' if item % 2 else 'text'} {item // 2},{(item + who) % 5 + 1}\n"
    for item in range(60)
    for who in range(3)
)
OPTIONS = ("--annotator", "who", "--label", "stars", "--map", "1..2=low", "--map", "3..=high")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_split_separates_texts_and_keeps_all_votes(cli, write_file, tmp_path, suffix):
    result = cli(
        "split", write_file(VOTES), "--out", tmp_path / "parts", "--format", suffix, *OPTIONS
    )
    assert result.code == 0
    assert "Read votes.csv: 60 items, 180 votes, 3 annotators" in result.err
    train, test = (read(tmp_path / "parts" / f"{name}.{suffix}") for name in ("train", "test"))
    assert (len(train.votes), len(test.votes)) == (144, 36)
    assert train.scale.classes == test.scale.classes == ("low", "high")
    texts = [set(part.items.judged.str.to_lowercase()) for part in (train, test)]
    assert not texts[0] & texts[1]


def test_items_of_two_files_with_equal_ids_stay_apart(cli, write_file, tmp_path):
    other = write_file(VOTES.replace("text ", "other ").replace("TEXT", "more"), "other.csv")
    cli("split", write_file(VOTES), other, "--out", tmp_path / "parts", *OPTIONS)
    assert sum(len(read(path)) for path in (tmp_path / "parts").iterdir()) == 120


def test_split_replaces_only_its_own_output(cli, write_file, tmp_path):
    own = write_file(VOTES, "train.csv")
    assert "also an input" in cli("split", own, "--out", tmp_path, "--force", *OPTIONS).err
    arguments = ("split", write_file(VOTES), "--out", tmp_path, *OPTIONS)
    assert (cli(*arguments).code, own.read_text()) == (2, VOTES)
    assert cli(*arguments, "--force").code == 0
    assert cli(*arguments, "--seed", 1).code == 0
