"""Models saved in released formats, with the predictions made then. Never regenerate them.

The texts, annotators and lexicon are invented, and the encoders have random weights.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dissensus
from dissensus.encoders.runtime import OnnxEncoder

FIXTURES = Path(__file__).parent / "fixtures"
FIXTURE_NAMES = sorted(
    path.parent.relative_to(FIXTURES).as_posix() for path in FIXTURES.glob("*/*/expected.json")
)
# MIND and Lon-eå predict on the CPU only.
GPU_ENCODER_PATHS = [
    path.parent.relative_to(FIXTURES).as_posix()
    for path in sorted(FIXTURES.glob("*/*/model/encoders/*/model.onnx"))
    if path.parent.name not in ("sentences", "network")
]

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")


@pytest.fixture(autouse=True)
def _set_lexicon_path(monkeypatch):
    monkeypatch.setenv("DISSENSUS_LEXICON", str(FIXTURES / "format-1/mind-m3/lexicon.txt"))


def read_expected(name):
    return json.loads((FIXTURES / name / "expected.json").read_bytes())


def assert_matches_recording(model, name):
    expected = read_expected(name)
    assert (model.method, model.classes_) == (expected["method"], expected["classes"])
    assert list(model.fields) == expected["fields"]
    if isinstance(texts := expected["texts"], dict):
        texts = pl.DataFrame(texts)
    else:
        texts = [text if isinstance(text, str) else tuple(text) for text in texts]
    for call in expected["predictions"]:
        actual, recorded = model.predict(texts, **call["options"]), pl.DataFrame(call["rows"])
        if model.scale.kind == "multilabel":
            # Release 0.1.0 averaged this over the labels. It is now the joint probability.
            recorded = recorded.drop("chance_unanimous", strict=False)
        assert_frame_equal(actual[recorded.columns], recorded, rel_tol=0, abs_tol=1e-5)
    for group in expected.get("groups", []):
        actual, recorded = model.annotators(group["attributes"]), group["annotators"]
        assert np.allclose(*(model.predict_proba(texts, panel=p) for p in (actual, recorded)))
    if "cross_entropy" in expected:  # The saved column names and label map apply to this file.
        metrics = dissensus.evaluate(model, FIXTURES / name / "votes.csv").metrics
        assert metrics["cross_entropy"] == pytest.approx(expected["cross_entropy"], abs=1e-5)
    if "annotator_votes" in expected:
        corpus = dissensus.read(FIXTURES / name / "votes.csv", remembered=model.reading)
        assert model.predict_annotator_votes(corpus).ravel().tolist() == expected["annotator_votes"]


def test_no_fixture_is_missing():
    assert (len(FIXTURE_NAMES), len(GPU_ENCODER_PATHS)) == (20, 21)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_predictions_match_recording_before_and_after_saving(name, tmp_path, monkeypatch):
    monkeypatch.chdir(FIXTURES / name)  # The recorded `judges` option is a relative path.
    model = dissensus.load(FIXTURES / name / "model")
    assert_matches_recording(model, name)
    model.save(tmp_path / "model")
    assert_matches_recording(dissensus.load(tmp_path / "model"), name)


def test_format_1_model_reports_that_it_cannot_detect_unfamiliar_texts():
    model = dissensus.load(FIXTURES / "format-1/ordinal/model")
    with pytest.warns(UserWarning, match="can't tell whether a text is unlike"):
        table = model.predict(["Guten Morgen"])
    assert table.select("out_of_distribution", "in_training_set").rows() == [(None, False)]


@pytest.mark.parametrize("path", GPU_ENCODER_PATHS)
def test_encoder_rebuilds_as_pytorch_module(path):
    """`Model.on("cuda")` does this, which reads the names stored in the ONNX metadata."""
    from dissensus.encoders.torch.gpu_runtime import TorchEncoder

    encoder, texts = OnnxEncoder.read(FIXTURES / path), read_expected("format-1/ordinal")["texts"]
    expected = encoder.encode(texts).features
    actual = TorchEncoder.from_encoder(encoder, "cpu").encode(texts).features
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
