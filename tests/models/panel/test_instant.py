import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import build_corpus, simulate_corpus, simulate_texts

import dissensus
from dissensus import InputError, Scale


@pytest.fixture(scope="module")
def model(tiny_encoder):
    return dissensus.fit(simulate_corpus(400), encoders=tiny_encoder, preset="instant")


def test_predictions_approach_true_probabilities(model):
    texts, harshness = simulate_texts(300, seed=9)
    errors = model.predict_proba(texts)[:, 1] - 1 / (1 + np.exp(-harshness))
    assert np.abs(errors).mean() < 0.05


def test_prediction_is_independent_of_batch_and_of_saving(model, tmp_path):
    texts = ["x", "stop " * 30, *simulate_texts(3000, seed=3)[0]]
    expected = model.predict_proba(texts)
    individually = np.concatenate([model.predict_proba([text]) for text in texts[:20]])
    assert np.abs(expected[:20] - individually).max() < 1e-9
    model.save(tmp_path / "model")
    for copy in dissensus.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict_proba(texts), expected)


def test_fit_and_distill_import_no_network_runtime(tiny_encoder):
    script = f"""
import sys, dissensus
corpus = dissensus.read("examples/comments.csv")
model = dissensus.fit(corpus, encoders={tiny_encoder!r}, preset="instant")
dissensus.distill(model, corpus, encoder={tiny_encoder!r}, preset="instant").model.predict(["a"])
print(sorted({{"onnxruntime", "torch", "transformers"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_pair_model_learns_relation_between_texts(tiny_encoder):
    firsts, others = simulate_texts(160)[0], simulate_texts(160, seed=1)[0]
    seconds = [firsts[row] if row % 2 else others[row] for row in range(160)]
    votes = [(row, None, row % 2) for row in range(160)]
    corpus = build_corpus({"a": firsts, "b": seconds}, votes, Scale("nominal", ("no", "yes")))
    model = dissensus.fit(corpus, encoders=tiny_encoder, preset="instant")
    first, second = simulate_texts(2, seed=7)[0]
    assert model.predict([(first, first), (first, second)])["label"].to_list() == ["yes", "no"]


def test_student_follows_teacher(saved_model, tiny_encoder):
    teacher, new = dissensus.load(saved_model), simulate_texts(200, seed=4)[0]
    sources = simulate_corpus(600), simulate_texts(600, seed=5)[0]
    student = dissensus.distill(teacher, *sources, encoder=tiny_encoder, preset="instant").model
    assert np.abs(student.predict_proba(new) - teacher.predict_proba(new)).mean() < 0.04
    with pytest.raises(InputError, match="the instant preset has none"):
        dissensus.distill(teacher, new, preset="instant", epochs=2)
    with pytest.raises(InputError, match="fast or instant, got 'best'"):
        dissensus.distill(teacher, new, preset="best")
