"""Tests of an install without extras. `.ci/install-check` runs them; `make test` does not."""

import importlib
import importlib.util
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest

import dissensus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")

POLITE_TEXTS = ["شكرا جزيلا على مساعدتك", "عمل رائع وجميل", "أحسنت يا صديقي", "سعيد جدا بلقائك"]
RUDE_TEXTS = ["أنت غبي جدا", "اخرس ولا تتكلم", "عملك سيئ ومقرف", "أكرهك وأكره كلامك"]
TEXTS = [f"{text} {number}" for text in POLITE_TEXTS + RUDE_TEXTS for number in range(10)]
VOTES = pl.DataFrame({"text": TEXTS, "label": ["polite"] * 40 + ["rude"] * 40})
MISSING_EXTRA_MESSAGE = "needs the 'torch' extra"


def test_environment_has_tokenizers_1_and_no_pytorch():
    assert int(version("tokenizers").partition(".")[0]) >= 1
    assert not any(map(importlib.util.find_spec, ["torch", "transformers"]))


def test_arabic_model_is_fitted_saved_and_loaded(tmp_path):
    dissensus.fit(VOTES).save(tmp_path / "model")
    model = dissensus.load(tmp_path / "model")
    assert "multilingual" in str(model.training.details["encoders"])
    shares = model.predict_proba([POLITE_TEXTS[0], RUDE_TEXTS[0], RUDE_TEXTS[1] * 200])
    assert np.argmax(shares[:2], axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    "options",
    [{"preset": "best"}, {"method": "mind-m1"}, {"method": "lonea-sigmoid"}, {"device": "cuda"}],
    ids=str,
)
def test_fit_names_missing_extra(options):
    with pytest.raises(dissensus.DissensusError, match=MISSING_EXTRA_MESSAGE):
        dissensus.fit(VOTES, **options)


def test_activations_name_missing_extra():
    with pytest.raises(ImportError, match=MISSING_EXTRA_MESSAGE):
        importlib.import_module("dissensus.activations")
