import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import build_corpus, simulate_corpus, simulate_texts

import dissensus
from dissensus.core.errors import DissensusWarning, InputError, ModelError
from dissensus.corpus import Scale
from dissensus.models import UnsuitableDataError

BINARY = Scale("nominal", ("no", "yes"))
NEW_TEXTS = [*simulate_texts(40, seed=9)[0], "", "AWFUL!!! #quarrelsome"]


@pytest.fixture(scope="module")
def train():
    """Items with a majority for "yes" carry one hashtag, and the others another."""
    corpus = simulate_corpus(200)
    tags = np.where(corpus.compute_shares()[:, 0, 1] > 0.5, " #quarrelsome", " #peaceable")
    texts = corpus.items.texts.with_columns(pl.col("text") + pl.Series(tags))
    return replace(corpus, items=replace(corpus.items, texts=texts))


@pytest.fixture(scope="module")
def fit(tiny_encoder, train):
    def fit_model(method="mind-m1", corpus=train, **options):
        return dissensus.fit(corpus, method=method, **{"encoders": [tiny_encoder], **options})

    return fit_model


@pytest.fixture(scope="module")
def model(fit, lexicon_file):
    return fit("mind-m3", lexicon=lexicon_file)


def predict_positive_share(model, texts):
    return model.predict_proba(texts)[:, 1]


def disable_postprocessing(model):
    return model.with_steps(mapping=False, refinement=False)


def test_hashtag_score_affects_prediction(model):
    peaceable, quarrelsome = predict_positive_share(
        disable_postprocessing(model), ["the plan #peaceable", "the plan #quarrelsome"]
    )
    assert peaceable < model.threshold < quarrelsome


def test_the_mapping_is_to_the_nearest_mean_of_the_training_predictions(model, train):
    trained, shares = (
        predict_positive_share(disable_postprocessing(model), train),
        train.compute_shares()[:, 0, 1],
    )
    means = {level: trained[shares == level].mean() for level in set(shares)}
    expected = [
        min(means, key=lambda level: abs(means[level] - probability))
        for probability in predict_positive_share(disable_postprocessing(model), NEW_TEXTS)
    ]
    assert len(set(expected)) > 1
    mapped = model.with_steps(mapping=True, refinement=False)
    assert predict_positive_share(mapped, NEW_TEXTS).tolist() == expected


def test_the_label_comes_from_the_threshold_and_not_from_the_share(model):
    probabilities = predict_positive_share(disable_postprocessing(model), NEW_TEXTS)
    for threshold in np.sort(probabilities)[[2, -2]]:
        labels = replace(model, threshold=threshold).predict(NEW_TEXTS)["label"]
        assert (labels == "yes").to_list() == (probabilities >= threshold).tolist()


@pytest.mark.parametrize("mapping", [True, False])
def test_refinement_rounds_to_item_panel_size(model, mapping):
    sizes = np.arange(len(NEW_TEXTS)) % 7 + 1
    votes = [(item, None, 0) for item, size in enumerate(sizes) for _ in range(size)]
    corpus = build_corpus(NEW_TEXTS, votes, BINARY)
    before = predict_positive_share(model.with_steps(mapping=mapping, refinement=False), corpus)
    after = predict_positive_share(model.with_steps(mapping=mapping, refinement=True), corpus)
    assert after * sizes == pytest.approx((after * sizes).round())
    assert (np.abs(after - before) <= 0.5 / sizes + 1e-12).all()
    assert (after != before).any()


def test_unknown_panel_size_defaults_to_training_mode(model, train):
    refined = model.with_steps(mapping=False, refinement=True)
    expected = (predict_positive_share(disable_postprocessing(model), NEW_TEXTS) * 5).round() / 5
    assert predict_positive_share(refined, NEW_TEXTS).tolist() == expected.tolist()
    items = build_corpus(NEW_TEXTS, [], BINARY).items
    unknown = replace(items, panel_sizes=np.zeros(len(items), int))
    assert next(refined.predict_batches([unknown]))["p_yes"].to_list() == expected.tolist()


def test_a_prediction_does_not_depend_on_its_batch(model):
    alone = [predict_positive_share(disable_postprocessing(model), [text])[0] for text in NEW_TEXTS]
    assert predict_positive_share(disable_postprocessing(model), NEW_TEXTS).tolist() == alone


def test_fit_is_deterministic_given_seed(fit):
    first, repeated, other = (
        predict_positive_share(fit(seed=seed, mapping=False, refinement=False), NEW_TEXTS)
        for seed in (1, 1, 2)
    )
    assert first.tolist() == repeated.tolist() != other.tolist()


def test_dev_votes_are_ignored(fit, train):
    with_dev = fit(dev=simulate_corpus(30, seed=5))
    assert len(with_dev.training.fingerprints) == len(train)
    assert (
        predict_positive_share(disable_postprocessing(with_dev), NEW_TEXTS).tolist()
        == predict_positive_share(disable_postprocessing(fit()), NEW_TEXTS).tolist()
    )


def test_train_on_dev_equals_training_on_both_corpora(fit, train):
    dev = simulate_corpus(30, seed=5)
    actual, expected = fit(dev=dev, train_on_dev=True), fit(corpus=[train, dev])
    assert len(actual.training.fingerprints) == len(train) + len(dev)
    assert actual.threshold == expected.threshold


def fit_dialogue_model(fit, train, **options):
    turns = train.items.texts.select(a=pl.lit("it"), b=pl.lit("it"), c=pl.lit("it"), d="text")
    corpus = replace(train, items=replace(train.items, texts=turns))
    return fit(corpus=corpus, mapping=False, refinement=False, **options)


@pytest.mark.parametrize(
    ("text_fields", "expected"),
    [("all", [True] * 4), ("speaker", [False, True] * 2), ("judged", [False] * 3 + [True])],
)
def test_text_fields_option_selects_turns(fit, train, tmp_path, text_fields, expected):
    fit_dialogue_model(fit, train, text_fields=text_fields).save(tmp_path / "model")
    dialogues = [
        tuple("awful" if i == changed else "the" for i in range(4)) for changed in range(5)
    ]
    *changed, unchanged = predict_positive_share(dissensus.load(tmp_path / "model"), dialogues)
    assert [share != unchanged for share in changed] == expected


@pytest.mark.filterwarnings("ignore::dissensus.core.errors.DissensusWarning")
def test_long_context_displaces_judged_turn_only_in_older_saved_models(fit, train):
    model = fit_dialogue_model(fit, train)
    dialogues = [("the plan " * 600, "it", "it", judged) for judged in ("awful", "lovely")]
    assert len(set(predict_positive_share(model, dialogues))) == 2
    state = model.to_state()
    del state.parameters["reader"]
    older_model = type(model).from_state(model.metadata, state)
    assert len(set(predict_positive_share(older_model, dialogues))) == 1


@pytest.mark.parametrize(("emotions", "expected_ratio"), [("shares", 1), ("counts", 3)])
def test_emotions_option_survives_saving(fit, lexicon_file, tmp_path, emotions, expected_ratio):
    fit("mind-m2", lexicon=lexicon_file, emotions=emotions).save(tmp_path / "model")
    features = dissensus.load(tmp_path / "model").lexical_features
    once, repeated = features.transform(pl.Series(["awful", "awful awful awful"]))
    assert once.any()
    assert repeated == pytest.approx(expected_ratio * once)


def test_m4_pools_corpora_with_other_panels_and_fields(fit):
    threes, fives = simulate_corpus(60, biases=(0,) * 3, seed=1), simulate_corpus(80, seed=2)
    turns = fives.items.texts.select(first=pl.lit("welcome"), second=pl.lit("it"), last="text")
    pooled = fit("mind-m4", [threes, replace(fives, items=replace(fives.items, texts=turns))])
    assert pooled.levels.shares == pytest.approx([0, 1 / 5, 1 / 3, 2 / 5, 3 / 5, 2 / 3, 4 / 5, 1])
    assert set(predict_positive_share(pooled, threes)) <= {0, 1 / 3, 2 / 3, 1}
    in_turns, as_one = predict_positive_share(
        disable_postprocessing(pooled), [("thanks", "", "stop"), ("", "", "thanks stop")]
    )
    assert in_turns == as_one


@pytest.mark.parametrize("refinement", [True, False])
@pytest.mark.parametrize("method", ["mind-m1", "mind-m2", "mind-m3"])
def test_save_and_load_preserves_predictions(fit, lexicon_file, tmp_path, method, refinement):
    model = fit(method, lexicon=lexicon_file, mapping=refinement, refinement=refinement)
    model.save(tmp_path / "model")
    for copy in dissensus.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.predict(NEW_TEXTS).equals(model.predict(NEW_TEXTS))


def test_the_command_fits_the_same_model(cli, fit, train, tiny_encoder, lexicon_file, tmp_path):
    table = pl.DataFrame({"text": train.items.judged})
    table = table.with_columns(no=train.count_votes()[:, 0, 0], yes=train.count_votes()[:, 0, 1])
    table.write_csv(tmp_path / "votes.csv")
    result = cli(
        *("fit", tmp_path / "votes.csv", "--counts", "no", "--counts", "yes"),
        *("--method", "mind-m2", "--encoder", tiny_encoder, "--lexicon", lexicon_file),
        *("--no-mapping", "--no-refinement", "--out", tmp_path / "model"),
    )
    assert result.code == 0, result.err
    expected = predict_positive_share(
        disable_postprocessing(fit("mind-m2", lexicon=lexicon_file)), NEW_TEXTS
    )
    assert predict_positive_share(dissensus.load(tmp_path / "model"), NEW_TEXTS) == pytest.approx(
        expected
    )


def test_a_saved_model_predicts_without_pytorch(fit, tmp_path):
    pytest.importorskip("nrclex")
    model = fit("mind-m3", mapping=False, refinement=False)
    model.save(tmp_path / "model")
    script = (
        "import sys, dissensus; print(dissensus.load(sys.argv[1]).predict_proba(['awful'])[0, 1]);"
        "assert not {'torch', 'transformers', 'sklearn', 'nltk'} & set(sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert float(output) == predict_positive_share(model, ["awful"])[0]


def test_a_saved_model_holds_no_hashtag_no_lexicon_and_no_path(model, lexicon_file, tmp_path):
    model.save(tmp_path / "model")
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for secret in ("quarrelsome", "peaceable", "zugzwang", str(lexicon_file.parent)):
        assert secret.encode() not in saved


def test_a_model_finds_its_lexicon_on_another_machine(
    model, lexicon_file, write_lexicon, tmp_path, monkeypatch
):
    model.save(tmp_path / "model")
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "another cache"))
    with pytest.raises(ModelError, match=r"DISSENSUS_LEXICON to the path of 'emolex\.txt'"):
        dissensus.load(tmp_path / "model")
    other = write_lexicon(tmp_path / "other.txt", {"awful": ["joy"]})
    for invalid_path, reason in (
        (other, "checksum differs"),
        (tmp_path / "absent", "can't be read"),
    ):
        monkeypatch.setenv("DISSENSUS_LEXICON", str(invalid_path))
        with pytest.raises(ModelError, match=reason):
            dissensus.load(tmp_path / "model")
    monkeypatch.setenv("DISSENSUS_LEXICON", str(lexicon_file))
    assert dissensus.load(tmp_path / "model").predict(NEW_TEXTS).equals(model.predict(NEW_TEXTS))


def test_low_lexicon_coverage_emits_warning(fit, write_lexicon, tmp_path):
    german_lexicon = write_lexicon(tmp_path / "foreign.txt", {"schrecklich": ["fear"]})
    with pytest.warns(DissensusWarning, match="Only 0 of 200 training texts"):
        fit("mind-m2", lexicon=german_lexicon)


@pytest.mark.parametrize(
    ("corpus", "reason"),
    [
        (simulate_corpus(20, ("a", "b", "c")), "takes two classes"),
        (simulate_corpus(20, kind="multilabel"), "takes two classes"),
        (
            build_corpus(["a"], [(0, "x", 0), (0, "y", 0), (0, "z", 1)], BINARY),
            "every item's is 'no'",
        ),
    ],
)
def test_unsuitable_data_raises_error(fit, corpus, reason):
    with pytest.raises(UnsuitableDataError, match=reason):
        fit(corpus=corpus)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"encoders": ["a", "b"]}, "one sentence encoder"),
        ({"train_on_dev": True}, "there are no dev votes"),
        ({"scaling": "log"}, "scaling is 'log'"),
        ({"mapping": "perhaps"}, "valid boolean"),
    ],
)
def test_invalid_options_raise_input_error(fit, options, reason):
    with pytest.raises(InputError, match=reason):
        fit(**options)
