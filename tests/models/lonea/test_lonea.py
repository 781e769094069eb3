from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from support import simulate_corpus, simulate_texts

import dissensus
from dissensus.activations import SinusoidalStep, WideSigmoid
from dissensus.core.errors import InputError
from dissensus.encoders.protocol import EncodedTexts
from dissensus.encoders.torch import lonea_network
from dissensus.encoders.torch.backbone import load_backbone
from dissensus.encoders.torch.batching import pad_batch
from dissensus.encoders.torch.export import export_to_onnx
from dissensus.encoders.torch.finetune import Schedule, seed_torch
from dissensus.encoders.torch.lonea_network import LoneaNetwork
from dissensus.metrics import cross_entropy
from dissensus.models import UnsuitableDataError

TRAIN, DEV = simulate_corpus(48), simulate_corpus(16, seed=1)
VARIABLE_PANEL_CORPUS = dissensus.concat([TRAIN, simulate_corpus(8, biases=(0, 0, 0), seed=2)])
NEW_TEXTS = [*simulate_texts(10, seed=9)[0], "", "stop"]


@pytest.fixture(scope="module")
def fit(tiny_encoder):
    def fit_model(method, corpus=TRAIN, **options):
        defaults = {"dev": DEV, "encoders": [tiny_encoder], "epochs": 2, "device": "cpu"}
        return dissensus.fit(corpus, method=method, **defaults | options)

    return fit_model


@pytest.fixture(scope="module")
def models(fit):
    return {name: fit(f"lonea-{name}") for name in ("sigmoid", "ssf", "step")}


class EchoNetwork:
    """A stub network that parses each text as its output value."""

    def encode(self, texts):
        return EncodedTexts(np.array([[float(text)] for text in texts]), np.zeros(len(texts), bool))


def test_head_architecture_matches_paper(tiny_encoder):
    head = LoneaNetwork(load_backbone(tiny_encoder, 128), WideSigmoid()).head
    assert [type(layer).__name__ for layer in head] == [
        *("Dropout", "Linear", "ReLU", "Dropout", "Linear")
    ]
    assert (head[0].p, head[1].out_features, head[3].p, head[4].out_features) == (0.2, 20, 0.15, 1)


@pytest.mark.parametrize("activation", [WideSigmoid(), SinusoidalStep(5, width=5)])
def test_onnx_export_matches_padded_pytorch_network(tiny_encoder, activation):
    with seed_torch(0):
        network = LoneaNetwork(load_backbone(tiny_encoder, 128), activation).eval()
    tokenizer = network.backbone.tokenizer
    inputs = pad_batch(tokenizer.tokenize_texts(NEW_TEXTS), 64)
    with torch.no_grad():
        # Rescale the outputs to cover every step and exceed [0, 1] at both ends.
        logits = network.head(network.backbone(*inputs).pooler_output)
        network.head[4].weight *= 4 / logits.std()
        network.head[4].bias += 2.5 - 4 * logits.mean() / logits.std()
        expected = network(*inputs).numpy()
    assert np.ptp(expected) > 0.3
    actual = export_to_onnx(network, tokenizer, "float32").encode(NEW_TEXTS).features
    assert actual == pytest.approx(expected, abs=2e-3)


def test_the_saved_network_has_the_lowest_dev_loss(models):
    model = models["sigmoid"]
    loss = cross_entropy(model.predict_blocks(DEV).shares, DEV.compute_shares()).mean()
    assert loss == pytest.approx(min(model.training.details["dev_losses"]), abs=1e-3)
    assert model.training.details["epochs"] == 2


def test_training_options_reach_the_training_loop(fit, monkeypatch):
    def raise_with_arguments(network, loss_function, train, dev, schedule, device):
        raise InterruptedError((train, dev, schedule))

    monkeypatch.setattr(lonea_network, "finetune_network", raise_with_arguments)
    with pytest.raises(InterruptedError) as interruption:
        fit("lonea-ssf", oversample=True, learning_rate=1e-5, warmup=1, batch_size=32)
    train, dev, schedule = interruption.value.args[0]
    assert schedule == Schedule(2, 2, batch_size=32, learning_rate=1e-5, warmup_fraction=1)
    before = np.unique(TRAIN.compute_shares()[:, 0, 1], return_counts=True)[1]
    after = np.unique(train.targets, return_counts=True)[1]
    assert before.max() > 2 * before.min()
    assert after == pytest.approx([before.max()] * len(before), rel=1 / 3)
    assert (len(train.tokens), len(dev.tokens)) == (after.sum(), len(DEV))


def test_step_model_rounds_sigmoid_model(models):
    sigmoid, step = models["sigmoid"], models["step"]
    assert step.network.graph == sigmoid.network.graph
    assert sigmoid.stepped().predict(NEW_TEXTS).equals(step.predict(NEW_TEXTS))
    with pytest.raises(UnsuitableDataError, match="requires a sigmoid model"):
        models["ssf"].stepped()


def test_the_step_emits_only_shares_that_the_panel_can_produce(models):
    actual = replace(models["step"], network=EchoNetwork()).predict(
        ["0.09", "0.11", "0.49", "0.51", "1"]
    )
    assert actual["p_yes"].to_list() == [0, 0.2, 0.4, 0.6, 1]


def test_predictions_are_clipped_and_the_label_is_one_only_above_a_half(models):
    actual = replace(models["ssf"], network=EchoNetwork()).predict(["-0.1", "0.5", "0.501", "1.1"])
    assert actual["p_yes"].to_list() == [0, 0.5, 0.501, 1]
    assert actual["label"].to_list() == ["no", "no", "yes", "yes"]


@pytest.mark.parametrize("name", ["sigmoid", "ssf", "step"])
def test_save_and_load_preserves_predictions(models, tmp_path, name):
    models[name].save(tmp_path / "model")
    loaded = dissensus.load(tmp_path / "model")
    assert loaded.method == f"lonea-{name}"
    assert loaded.predict(NEW_TEXTS).equals(models[name].predict(NEW_TEXTS))


@pytest.mark.parametrize(
    ("turns", "text_fields", "reads_context"), [(2, None, True), (3, None, False), (3, "all", True)]
)
def test_text_fields_option_selects_inputs(fit, turns, text_fields, reads_context):
    context = {f"turn{number}": pl.lit("welcome") for number in range(1, turns)}
    texts = VARIABLE_PANEL_CORPUS.items.texts.select(**context, text="text")
    corpus = replace(VARIABLE_PANEL_CORPUS, items=replace(VARIABLE_PANEL_CORPUS.items, texts=texts))
    model = fit("lonea-sigmoid", corpus, dev=None, epochs=1, text_fields=text_fields)
    inputs = [(word,) * (turns - 1) + ("the plan",) for word in ("awful", "lovely")]
    first, second = model.predict_proba(inputs)[:, 1]
    assert (first != second) == reads_context


@pytest.mark.parametrize("method", ["lonea-ssf", "lonea-step"])
def test_variable_panel_size_raises_error(fit, method):
    with pytest.raises(UnsuitableDataError, match=r"one panel size\. Found items with 3 to 5"):
        fit(method, VARIABLE_PANEL_CORPUS)


@pytest.mark.parametrize("method", ["lonea-sigmoid", "lonea-ssf", "lonea-step"])
def test_multiclass_scale_raises_error(fit, method):
    with pytest.raises(UnsuitableDataError, match="takes two classes"):
        fit(method, simulate_corpus(20, ("a", "b", "c")), dev=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "got epochs=0 and patience=2"),
        ({"patience": -1}, "got epochs=2 and patience=-1"),
        ({"warmup": 1.5}, "warmup must be between 0 and 1, got 1.5"),
        ({"learning_rate": 0}, "learning_rate must be above 0"),
        ({"batch_size": 0}, "batch_size must be >= 1"),
        ({"slope": 2}, "slope must be between 0 and 1, got 2"),
        ({"text_fields": "x"}, "text_fields is 'x'"),
        ({"encoders": ["a", "b"]}, "fine-tunes one encoder, and 2 were given"),
    ],
)
def test_invalid_options_raise_input_error(fit, options, message):
    with pytest.raises(InputError, match=message):
        fit("lonea-sigmoid", **options)
