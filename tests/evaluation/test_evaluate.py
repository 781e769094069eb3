import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from support import HARSH, KIND, build_corpus, simulate_corpus

import dissensus
from dissensus.cli.tables import print_evaluation
from dissensus.corpus import Scale, concat
from dissensus.evaluation import evaluate, evaluate_out_of_fold
from dissensus.models.base import Model
from dissensus.models.metadata import ModelMetadata
from dissensus.models.prediction import BatchPrediction


@dataclass(eq=False, repr=False)
class WordCounter(Model):
    """Knows how the simulated panel votes. With `slope` below 0, it has it backwards."""

    slope: float = 1.0
    named_bias: float = 0.0

    @property
    def uses_panels(self):
        return bool(self.named_bias)

    def compute_prediction(self, items):
        words = [text.split() for text in items.judged]
        level = np.array([np.isin(row, HARSH).sum() - np.isin(row, KIND).sum() for row in words])
        bias = 0 if items.panels is None else self.named_bias
        yes = 1 / (1 + np.exp(-self.slope * level - bias))
        shares = np.stack([1 - yes, yes], axis=-1)[:, None]
        return BatchPrediction(shares, shares.argmax(axis=-1), np.zeros(len(items), bool))

    to_state = from_state = None


TRAIN, TEST = simulate_corpus(100, seed=0), simulate_corpus(80, seed=1)
UNIFORM = np.full((100, 1, 2), 0.5)


def build_model(folds=None, **options):
    return WordCounter(ModelMetadata.from_corpus("panel", TRAIN, {}, folds), **options)


def compute_cross_entropy(shares, corpus):
    return -(corpus.compute_shares()[:, 0] * np.log(shares)).sum(axis=1).mean()


def test_held_out_metrics_include_constant_and_true_share_references():
    model = build_model()
    result = evaluate(model, TEST).to_dict()
    assert (result["held_out"], result["seen_items"], result["training_items"]) == (True, 0, 100)
    own, constant = model.predict_proba(TEST), TRAIN.compute_shares()[:, 0].mean(axis=0)
    assert result["metrics"]["cross_entropy"] == pytest.approx(compute_cross_entropy(own, TEST))
    assert result["constant"]["metrics"]["cross_entropy"] == pytest.approx(
        compute_cross_entropy(constant, TEST)
    )
    assert result["true_shares"]["metrics"]["manhattan"] == 0
    assert result["constant"]["metrics"]["entropy_correlation"] is None
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize(
    ("slope", "items", "verdict"),
    [(1, 80, "Beats"), (-1, 80, "Worse than"), (0, 80, "No clear"), (1, 5, "Too few items")],
)
def test_the_verdict(slope, items, verdict):
    result = evaluate(build_model(slope=slope), TEST.select_rows(np.arange(items)))
    assert result.verdict.startswith(verdict)
    assert result.verdict in repr(result)


def test_seen_items_are_flagged_and_the_rest_scored_apart(capsys):
    seen = TRAIN.select_rows(np.arange(30))
    uppercased = seen.items.texts.select(pl.col("text").str.to_uppercase())
    mixed = concat([replace(seen, items=replace(seen.items, texts=uppercased)), TEST])
    model = build_model(named_bias=0.3)
    with pytest.warns(dissensus.DissensusWarning, match="trained on 30 of these 110"):
        result = evaluate(model, mixed)
    assert (result.held_out, result.seen_items) == (False, 30)
    assert result.unseen.metrics == evaluate(model, TEST).metrics
    assert result.verdict.startswith("On the 80 unseen items: Beats")
    print_evaluation(result)
    assert capsys.readouterr().out.startswith("NOT HELD OUT: 30 of these 110")


@pytest.mark.filterwarnings("ignore:The model was trained on")
def test_on_training_items_the_verdict_is_from_out_of_fold_or_there_is_none():
    assert evaluate(build_model(), TRAIN).verdict.startswith("No verdict")
    assert evaluate(build_model(UNIFORM), TRAIN).verdict.startswith("Out of fold: No clear")
    shuffled = TRAIN.select_rows(np.random.default_rng(0).permutation(100)[:60])
    result = evaluate(build_model(TRAIN.compute_shares()), shuffled)
    assert result.out_of_fold.metrics["manhattan"] == 0 < result.metrics["manhattan"]


def test_out_of_fold_figures_come_from_the_training_record():
    assert evaluate_out_of_fold(build_model()) is None
    result = evaluate_out_of_fold(build_model(UNIFORM))
    assert (result.items, result.basis) == (100, "out of fold")
    assert result.metrics["cross_entropy"] == pytest.approx(np.log(2))


def test_a_named_panel_gives_the_main_figures_and_the_text_alone_is_beside_them():
    lenient, model = simulate_corpus(80, biases=(2,) * 5, seed=1), build_model(named_bias=2)
    result = evaluate(model, lenient).to_dict()
    assert result["text_only"]["metrics"] == evaluate(build_model(), lenient).metrics
    assert result["text_only"]["differences"]["cross_entropy"]["outcome"] == "better"
    predicted_labels = model.predict_blocks(lenient).labels[:, 0].repeat(5)
    wrong = predicted_labels != lenient.votes["label"].to_numpy()
    assert result["metrics"]["annotator_error"] == pytest.approx(wrong.mean())


def test_classes_are_matched_by_name():
    swapped = TEST.convert_to_scale(Scale("nominal", ("Yes", "no")))
    assert evaluate(build_model(), swapped).metrics == evaluate(build_model(), TEST).metrics


def test_a_label_that_training_never_saw_is_an_error_naming_it():
    corpus = build_corpus(["a", "b"], [(0, "x", 0), (1, "x", 1)], Scale("nominal", ("no", "maybe")))
    with pytest.raises(dissensus.InputError, match="'maybe'"):
        evaluate(build_model(), corpus)


def test_the_command_reads_the_file_as_the_training_file_was_read(cli, tmp_path, tiny_encoder):
    for name, corpus in {"train": TRAIN, "test": TEST}.items():
        texts = corpus.items.judged.gather(corpus.votes["item"])
        corpus.votes.select("item", "annotator", said=texts, call="label").write_csv(
            tmp_path / f"{name}.csv"
        )
    train = dissensus.read(tmp_path / "train.csv", text=["said"], label=["call"])
    model = dissensus.fit(train, encoders=[tiny_encoder])
    model.save(tmp_path / "model")
    printed = json.loads(cli("evaluate", tmp_path / "model", tmp_path / "test.csv", "--json").out)
    assert printed["metrics"] == pytest.approx(evaluate(model, tmp_path / "test.csv").metrics)
    assert printed["verdict"].startswith("Beats a constant")
    again = cli("evaluate", tmp_path / "model", tmp_path / "train.csv")
    assert again.code == 0
    assert "NOT HELD OUT" in again.out
    assert "Out of fold: " in again.out


def test_out_of_fold_constant_excludes_each_item_from_its_own_mean():
    shares = TRAIN.compute_shares()[:, 0]
    expected = compute_cross_entropy((shares.sum(axis=0) - shares) / 99, TRAIN)
    result = evaluate_out_of_fold(build_model(UNIFORM)).to_dict()
    assert result["constant"]["metrics"]["cross_entropy"] == pytest.approx(expected)


def test_out_of_fold_intervals_resample_near_duplicates_together():
    retweets = TRAIN.items.texts.select(text="RT @user: " + pl.col("text"))
    doubled = concat([TRAIN, replace(TRAIN, items=replace(TRAIN.items, texts=retweets))])
    metadata = ModelMetadata.from_corpus("panel", doubled, {}, np.full((200, 1, 2), 0.5))
    result = evaluate_out_of_fold(WordCounter(metadata))
    assert result.items == 200
    assert result.effective_items <= 100
