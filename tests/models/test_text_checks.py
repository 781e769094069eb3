"""Training items and out-of-distribution texts, through the commands that act on them."""

import io
import json
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus.core.errors import DissensusWarning
from dissensus.corpus import Items
from dissensus.corpus.shingles import compute_item_shingles
from dissensus.features.foreign_words import ForeignWordDetector
from dissensus.features.out_of_distribution import OutOfDistributionDetector
from dissensus.models.text_checks import check_items

TRAIN = simulate_corpus(600)
NEW_TEXTS = simulate_texts(300, seed=7)[0]
FOREIGN_TEXTS = [
    "Das kommt überhaupt nicht in Frage",
    "هذا غير مقبول أبدا",
    "完全不能接受这样的安排",
]
pytestmark = pytest.mark.filterwarnings("ignore::dissensus.core.errors.DissensusWarning")


@pytest.fixture(scope="module")
def model(saved_model):
    return dissensus.load(saved_model)


def build_items(texts):
    return Items(pl.Series(map(str, range(len(texts)))), pl.DataFrame({"text": texts}))


def replace_texts(corpus, expression):
    return replace(corpus, items=replace(corpus.items, texts=corpus.items.texts.select(expression)))


def compute_flag_rate(detector, items):
    return (detector.score_items(compute_item_shingles(items)) < detector.threshold).mean()


def test_empty_and_foreign_texts_are_flagged(model):
    texts = [*FOREIGN_TEXTS, "", " \n", "?!", *NEW_TEXTS]
    flags = model.predict(texts)["out_of_distribution"]
    assert flags[:6].all(ignore_nulls=False)
    assert flags[6:].mean() <= 0.04
    assert [model.predict([text])["out_of_distribution"][0] for text in texts[:20]] == [*flags[:20]]


@pytest.mark.parametrize("size", [30, 100, 1000])
def test_false_positive_rate_is_bounded_at_any_corpus_size(size):
    held_out = build_items(simulate_texts(2000, seed=99)[0])
    detectors = [
        OutOfDistributionDetector.fit(build_items(simulate_texts(size, seed)[0]))
        for seed in range(10)
    ]
    assert 0 < np.mean([compute_flag_rate(detector, held_out) for detector in detectors]) <= 0.04


def test_foreign_text_is_flagged_in_either_field():
    def build_pairs(contexts, replies):
        return replace(build_items(replies), texts=pl.DataFrame({"a": contexts, "b": replies}))

    detector = OutOfDistributionDetector.fit(build_pairs(NEW_TEXTS[:100], NEW_TEXTS[100:200]))
    assert compute_flag_rate(detector, build_pairs(FOREIGN_TEXTS, NEW_TEXTS[-3:])) == 1
    assert compute_flag_rate(detector, build_pairs(NEW_TEXTS[-3:], FOREIGN_TEXTS)) == 1
    assert compute_flag_rate(detector, build_pairs([""] * 100, NEW_TEXTS[200:])) <= 0.04


def test_other_languages_are_flagged_on_real_texts(data):
    def read_items(name):
        return dissensus.read(next(data.rglob(f"{name}.json"))).items

    detector = OutOfDistributionDetector.fit(read_items("HS-Brexit_train"))
    assert compute_flag_rate(detector, read_items("HS-Brexit_dev")) <= 0.04
    records = json.loads(next(data.rglob("MP_dev.json")).read_bytes()).values()
    for language in "ar", "de", "es", "fr", "it", "nl", "pt":
        texts = [record["text"]["reply"] for record in records if record["lang"] == language]
        assert compute_flag_rate(detector, build_items(texts)) >= 0.9, language


def test_model_of_too_few_texts_gives_null(tiny_encoder, tmp_path):
    dissensus.fit(simulate_corpus(20), encoders=tiny_encoder).save(tmp_path / "model")
    with pytest.warns(DissensusWarning, match="can't tell whether a text is unlike"):
        table = dissensus.load(tmp_path / "model").predict([FOREIGN_TEXTS[0], ""])
    assert table["out_of_distribution"].to_list() == [None, True]


def test_drift_is_reported_only_for_a_drifted_input(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error", DissensusWarning)
        model.predict([*NEW_TEXTS, *FOREIGN_TEXTS])
    with pytest.warns(DissensusWarning, match=r"has drifted .*: \d+ of 160 texts"):
        model.predict(NEW_TEXTS[:100] + FOREIGN_TEXTS * 20)


def test_predict_marks_training_items_and_near_duplicates(cli, saved_model, tmp_path):
    text = TRAIN.items.judged[0]
    texts = [text, f"RT @ann: {text.upper()} https://example.org/1", f"{text} lol", *NEW_TEXTS[:5]]
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "texts.csv")
    result = cli("predict", saved_model, tmp_path / "texts.csv")
    marks = pl.read_csv(io.StringIO(result.out))["in_training_set"]
    assert marks.to_list() == [True] * 3 + [False] * 5
    assert "3 of 8 texts are training items" in result.err


def test_predict_reports_use_of_named_annotators(cli, tiny_encoder, tmp_path):
    corpus = simulate_corpus(100, biases=(-3, 3))
    dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True).save(tmp_path / "model")
    texts = pl.DataFrame({"text": NEW_TEXTS[:3], "annotator": "a1"})
    texts.write_csv(tmp_path / "texts.csv")
    named, text_only = (
        cli("predict", tmp_path / "model", tmp_path / "texts.csv", *options)
        for options in ([], ["--text-only"])
    )
    assert named.out != text_only.out
    assert "annotators that the input names" in named.err
    assert "annotators that the input names" not in text_only.err


def test_evaluate_separates_near_duplicates(model):
    retweets = replace_texts(
        TRAIN.select_rows(np.arange(40)), ("RT @ann: " + pl.col("text")).alias("text")
    )
    new = simulate_corpus(30, seed=7)
    result = dissensus.evaluate(model, dissensus.concat([retweets, new]))
    assert (result.held_out, result.seen_items) == (False, 40)
    assert result.unseen.metrics == pytest.approx(dissensus.evaluate(model, new).metrics)
    assert dissensus.evaluate(model, retweets).verdict.startswith("No verdict")


def test_score_compares_systems_on_items_that_neither_was_trained_on(cli, tmp_path):
    corpus, is_seen = simulate_corpus(100, seed=3), np.arange(100) < 60
    build_vote_table(corpus).write_csv(tmp_path / "votes.csv")
    baseline = pl.DataFrame({"id": range(100), "p_yes": 0.5})
    memorized = np.where(is_seen, corpus.compute_shares()[:, 0, 1].clip(0.01, 0.99), 0.5)
    baseline.with_columns(p_yes=memorized, in_training_set=is_seen).reverse().write_csv(
        tmp_path / "a.csv"
    )
    baseline.write_csv(tmp_path / "b.csv")
    for first, second in ("a.csv", "b.csv"), ("b.csv", "a.csv"):
        arguments = tmp_path / first, tmp_path / "votes.csv", "--against", tmp_path / second
        result = json.loads(cli("score", *arguments, "--json").out)
        assert (result["held_out"], result["seen_items"]) == (False, 60)
        assert result["unseen"]["against"]["differences"]["cross_entropy"]["difference"] == 0
        assert "No clear difference from the other system" in result["verdict"]
    assert "NOT HELD OUT: 60 of these 100" in cli("score", *arguments).out
    all_seen = baseline.with_columns(in_training_set=True)
    assert dissensus.score(all_seen, tmp_path / "votes.csv").verdict.startswith("No verdict")


def test_triage_queues_flagged_texts_first_and_never_accepts_them(model):
    texts = [*NEW_TEXTS, *FOREIGN_TEXTS, ""]
    flagged_count = model.predict(texts)["out_of_distribution"].sum()
    queue = dissensus.triage(model, texts, budget=flagged_count + 5)
    assert queue.table["out_of_distribution"].to_list() == [True] * flagged_count + [False] * 5
    assert queue.to_dict()["out_of_distribution"] == flagged_count
    # This target accepts every risk, so only the flag can queue a text.
    queue = dissensus.triage(model, texts, target_error=0.9)
    assert {*FOREIGN_TEXTS, ""} <= set(queue.table["text"])
    assert len(queue.table) < flagged_count + 5


def test_checks_do_not_depend_on_task_size(saved_model, monkeypatch):
    model = dissensus.load(saved_model)
    items = model.parse_items([*simulate_texts(10)[0], "", "Guten Morgen", "thanks"])
    expected = check_items(model.training, items)
    monkeypatch.setattr("dissensus.models.text_checks._ITEMS_PER_TASK", 4)
    assert all(map(np.array_equal, check_items(model.training, items), expected, strict=True))


def test_other_languages_are_flagged_on_small_informal_corpora(data):
    records = json.loads(next(data.rglob("MP_dev.json")).read_bytes()).values()
    replies = pl.DataFrame([{"text": r["text"]["reply"], "lang": r["lang"]} for r in records])
    english = replies.filter(lang="en")["text"]
    foreign = build_items(replies.filter(pl.col("lang").is_in(["de", "es", "fr", "it"]))["text"])
    rates = []
    for seed in range(3):
        texts = english.shuffle(seed)
        detector = OutOfDistributionDetector.fit(build_items(texts[:100]))
        rates.append([compute_flag_rate(detector, x) for x in (build_items(texts[100:]), foreign)])
    false_positive_rate, detection_rate = np.mean(rates, axis=0)
    assert false_positive_rate <= 0.04
    assert detection_rate >= 0.88


def test_foreign_words_depend_on_the_training_languages():
    english, german = ["what do you think", "that is not it"], ["das ist nicht gut", "ich bin müde"]
    new_texts = ["why would they", "warum denn für uns", "café", "привет", "🙂"]
    queries = compute_item_shingles(build_items(new_texts))
    for texts, expected in [
        (english, [False, True, True]),
        (german, [True, False, False]),
        (english + german, [False, False, False]),
    ]:
        fitted = ForeignWordDetector.fit(compute_item_shingles(build_items(texts)))
        restored = ForeignWordDetector.from_arrays(fitted.to_arrays())
        assert restored.detect_foreign_items(queries).tolist() == [*expected, True, False]
