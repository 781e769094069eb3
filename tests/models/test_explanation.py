import json

import numpy as np
import polars as pl
import pytest
from support import HARSH, KIND, simulate_corpus, simulate_texts

import dissensus
from dissensus.corpus import Items, Scale
from dissensus.models import BatchPrediction
from dissensus.models.explanation import explain_predictions


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_deleting_a_word_moves_the_share_by_its_effect(kind, tiny_encoder):
    corpus = simulate_corpus(150, ("1", "2", "3"), kind)
    model = dissensus.fit(corpus, preset="instant", encoders=tiny_encoder)
    texts = simulate_texts(10, seed=5)[0]
    explanations = model.predict(texts, explain=True)["explanation"].to_list()
    for text, (top, *_) in zip(texts, explanations, strict=True):
        words = list(set(text.split()))
        variants = [" ".join(w for w in text.split() if w != word) for word in words]
        effects = model.predict_proba([text]) - model.predict_proba(variants)
        effect = effects[words.index(top["word"]), model.classes_.index(top["class"])]
        assert top["effect"] == pytest.approx(effect, abs=1e-4)
        assert abs(effect) == pytest.approx(np.abs(effects).max(), abs=1e-5)
    assert sum(top["word"] in HARSH + KIND for top, *_ in explanations) >= 8


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("Awful, simply AWFUL.", "Awful"),
        ("यह किताब बुरी है", "किताब"),
        ("你真笨啊", "笨"),
        ("well don't🤡", "don't"),
        ("well done🤡", "🤡"),
        (" ".join(f"w{index}x" for index in range(1000)), "w777x"),
    ],
    ids=lambda value: value[:10],
)
def test_keyword_search_takes_bounded_number_of_predictions(text, keyword):
    sizes = []

    def predict_keyword(items):
        sizes.append(len(items))
        shares = np.array([keyword.lower() in text.lower() for text in items.judged]) * 0.5 + 0.25
        return BatchPrediction(np.stack([1 - shares, shares], axis=1)[:, None], None, None)

    texts = pl.Series("text", [text, ""])
    scale = Scale("nominal", ("no", "yes"))
    column = explain_predictions(predict_keyword, Items(texts, texts.to_frame()), scale)
    assert column.to_list() == [[{"word": keyword, "class": "yes", "effect": 0.5}], []]
    assert sum(sizes) < 130


def test_command_writes_json_in_a_csv_cell(tiny_encoder, cli, tmp_path):
    dissensus.fit(simulate_corpus(100), preset="instant", encoders=tiny_encoder).save(
        tmp_path / "m"
    )
    (tmp_path / "new.txt").write_text("the plan is awful\n")
    result = cli("predict", tmp_path / "m", tmp_path / "new.txt", "--explain")
    top = json.loads(pl.read_csv(result.out.encode())["explanation"][0])[0]
    assert (top["word"], top["class"]) == ("awful", "yes")
