import json

import numpy as np
import pytest
from scipy import stats
from support import build_vote_table, simulate_corpus, simulate_texts

import dissensus
from dissensus import DissensusWarning, InputError, metrics


def test_command_reports_losses_that_match_evaluate(cli, saved_model, tiny_encoder, tmp_path):
    test = simulate_corpus(200, seed=7)
    build_vote_table(simulate_corpus(600)).write_csv(tmp_path / "train.csv")
    build_vote_table(test).write_csv(tmp_path / "test.csv")
    unlabelled = [*simulate_texts(300, seed=5)[0], "", *test.items.judged]
    (tmp_path / "more.txt").write_text("\n".join(unlabelled))
    output = cli(
        *("distill", saved_model, tmp_path / "train.csv", tmp_path / "more.txt", "--json"),
        *("--out", tmp_path / "small", "--encoder", tiny_encoder, "--test", tmp_path / "test.csv"),
    )
    assert "900 distinct texts, of which 600" in output.err
    summary, student = json.loads(output.out), dissensus.load(tmp_path / "small")
    for role, model in ("teacher", dissensus.load(saved_model)), ("student", student):
        loss = dissensus.evaluate(model, test).metrics["cross_entropy"]
        assert summary["cross_entropy"][role] == pytest.approx(loss)
    assert summary["cross_entropy"]["difference"] < 0.03
    assert summary["held_out"] + student.training.details["texts"] == 900
    with pytest.warns(DissensusWarning, match="not held out"):
        assert dissensus.evaluate(student, tmp_path / "train.csv").held_out_part is None


def test_divergence_matches_kl_divergence_on_new_texts(saved_model, tiny_encoder):
    teacher, new = dissensus.load(saved_model), simulate_texts(500, seed=4)[0]
    texts = simulate_texts(1500, seed=5)[0]
    result = dissensus.distill(teacher, simulate_corpus(600), texts, encoder=tiny_encoder, epochs=1)
    divergence = stats.entropy(*(m.predict_proba(new) for m in (teacher, result.model)), axis=1)
    assert result.cross_entropy is None
    assert result.divergence == pytest.approx(divergence.mean(), rel=0.5)


@pytest.mark.parametrize("kind", ["ordinal", "multilabel"])
def test_every_scale_is_distilled_from_unlabelled_texts(tiny_encoder, kind):
    teacher = dissensus.fit(simulate_corpus(200, ("1", "2", "3"), kind), encoders=tiny_encoder)
    with pytest.warns(DissensusWarning, match="Add its training file"):
        result = dissensus.distill(
            teacher, simulate_texts(400, seed=3)[0], encoder=tiny_encoder, epochs=1
        )
    new = simulate_texts(100, seed=4)[0]
    expected, actual = (model.predict_blocks(new).shares for model in (teacher, result.model))
    constant = metrics.manhattan(expected, expected.mean(axis=0, keepdims=True)).mean()
    assert metrics.manhattan(expected, actual).mean() < constant / 3
    assert result.cross_entropy is None
    unanimity = [m.predict(new, panel_size=6)["chance_unanimous"] for m in (teacher, result.model)]
    assert unanimity[1].mean() == pytest.approx(unanimity[0].mean(), abs=0.05)


def test_student_of_lonea_teacher_learns_training_votes(tiny_encoder):
    corpus = simulate_corpus(400)
    teacher = dissensus.fit(corpus, method="lonea-step", encoders=tiny_encoder, epochs=1)
    result = dissensus.distill(teacher, corpus, encoder=tiny_encoder, epochs=1)
    texts, harshness = simulate_texts(100, seed=4)
    assert np.corrcoef(result.model.predict_proba(texts)[:, 1], harshness)[0, 1] > 0.8
    assert result.model.training.details["distilled_from"]["method"] == "lonea-step"


def test_overwriting_teacher_and_too_few_texts_are_rejected(cli, saved_model):
    assert "would be lost" in cli("distill", saved_model, "x.csv", "--out", saved_model).err
    with pytest.raises(InputError, match="Found 2 distinct texts"):
        dissensus.distill(dissensus.load(saved_model), ["a", "b", "A", ""])
