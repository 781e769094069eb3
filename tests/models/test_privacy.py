from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import build_vote_table, simulate_corpus

import dissensus
from dissensus import InputError
from dissensus.corpus.reading import Reading
from dissensus.models.migration import migrate_format_1

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
IDS = [f"person{index}@example.org" for index in range(6)]
TEXTS = ["thanks", "the plan is wrong"]


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def votes():
    table = build_vote_table(simulate_corpus(150, biases=(-2, -2, -2, 2, 2, 2)))
    return table.with_columns(pl.col("annotator").replace([f"a{n}" for n in range(6)], IDS))


@pytest.fixture(scope="module")
def model_directory(votes, tiny_encoder, tmp_path_factory):
    attributes = {
        "annotator": IDS,
        "email": [f"home{index}@example.com" for index in range(6)],
        "religion": ["Zoroastrian", *["none"] * 5],
        "team": ["day"] * 3 + ["night"] * 3,
    }
    corpus = replace(dissensus.read(votes), annotators=pl.DataFrame(attributes))
    directory = tmp_path_factory.mktemp("privacy") / "model"
    dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True).save(directory)
    return directory


def test_saved_model_and_errors_have_no_id_or_identifying_value(model_directory):
    model = dissensus.load(model_directory)
    with pytest.raises(InputError, match=r"Known groups: team=day, team=night\.$"):
        model.annotators({"religion": "Zoroastrian"})
    assert model.annotator_groups == {"team": ["day", "night"]}
    content = read_all_bytes(model_directory)
    for value in b"@example", b"person0", b"Zoroastrian", b"religion":
        assert value not in content


def test_wide_file_does_not_store_annotator_columns(votes, tiny_encoder, tmp_path):
    wide = votes.pivot("annotator", index="text", values="label")
    wide.with_columns(adjudicated=pl.col(IDS[0])).write_csv(tmp_path / "wide.csv")
    corpus = dissensus.read(tmp_path / "wide.csv", label=IDS, map={"no": "yes", "yes": "no"})
    assert corpus.annotator_count == 6
    dissensus.fit(corpus, encoders=tiny_encoder).save(tmp_path / "model")
    assert b"@example" not in read_all_bytes(tmp_path / "model")
    # The pseudonyms still select the same columns, and the map still applies to them.
    reading = dissensus.load(tmp_path / "model").reading
    assert dissensus.read(tmp_path / "wide.csv", remembered=reading).votes.equals(corpus.votes)
    assert Reading.from_json(reading.to_json()) == reading


def test_pseudonymous_label_paths_select_keys_of_nested_object(votes, tmp_path):
    wide = votes.pivot("annotator", index="text", values="label")
    wide.select("text", votes=pl.struct(IDS)).write_ndjson(tmp_path / "votes.jsonl")
    corpus = dissensus.read(tmp_path / "votes.jsonl", label=[f"votes.{name}" for name in IDS[:3]])
    saved = corpus.reading.to_json()
    assert "@example" not in str(saved)
    actual = dissensus.read(tmp_path / "votes.jsonl", remembered=Reading.from_json(saved))
    assert actual.votes.equals(corpus.votes)


def test_format_1_vote_columns_are_saved_as_pseudonyms():
    document = {"method": "lonea-step", "settings": {}, "reading": {"label": IDS}}
    saved = Reading.from_json(migrate_format_1(document)["reading"]).to_json()
    assert "@example" not in str(saved)
    assert Reading.from_json(saved).hints.resolve_label(["text", *IDS]) == tuple(IDS)


@pytest.mark.filterwarnings("error::dissensus.DissensusWarning")
def test_id_pseudonym_and_file_panel_give_same_shares(model_directory, votes):
    model = dissensus.load(model_directory)
    corpus = dissensus.read(votes.filter(pl.col("annotator") == IDS[5]))
    expected = model.predict_proba(corpus.items.judged, panel=IDS[5])
    assert (expected - model.predict_proba(corpus.items.judged))[:, 1].mean() > 0.15
    assert np.array_equal(model.predict_proba(corpus), expected)
    pseudonym = model.find_pseudonym(IDS[5])
    assert np.array_equal(model.predict_proba(corpus.items.judged, panel=pseudonym), expected)
    assert model.find_pseudonym("other@example.org") is None


def test_format_1_model_is_saved_without_addresses(tmp_path):
    assert b"@example" in read_all_bytes(FIXTURES / "annotator-emails" / "model")
    model = dissensus.load(FIXTURES / "annotator-emails" / "model")
    model.save(tmp_path / "model")
    assert b"@example" not in read_all_bytes(tmp_path / "model")
    assert model.annotator_groups == {"team": ["day", "night"]}


def test_format_1_model_keeps_tertiles_for_new_annotators():
    """The expected shares were computed with release 0.1.0."""
    model = dissensus.load(FIXTURES / "annotator-attributes" / "model")
    table = pl.DataFrame({"annotator": ["new"], "team": ["Night"], "age": ["36"]})
    items = replace(model.parse_items(TEXTS), panels=pl.Series([["new"]] * 2), annotators=table)
    assert model.predict_proba(items)[:, 1] == pytest.approx([0.410046, 0.684079], abs=1e-5)
