"""Each export takes seconds, so these tests also check the GPU runtime's rebuild."""

import sys

import numpy as np
import pytest
import torch
from support import simulate_corpus, simulate_texts
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import dissensus
from dissensus.core.errors import EncoderError
from dissensus.encoders.loading import load_encoder
from dissensus.encoders.torch.backbone import load_backbone
from dissensus.encoders.torch.export import export_network, export_to_onnx
from dissensus.encoders.torch.gpu_runtime import TorchEncoder
from dissensus.encoders.torch.networks import Scorer
from dissensus.models.members.inputs import MemberInputs

TEXTS = ["", "thanks", " ".join(simulate_texts(7)[0])]
TOKEN_IDS = {f"{kind}_token_id": 0 for kind in ("pad", "bos", "eos", "cls", "sep")}


def assert_both_runtimes_match(encoder, texts, expected, device):
    for runtime in encoder, TorchEncoder.from_encoder(encoder, device):
        actual = runtime.encode(texts).features[:, : expected.shape[1]]
        assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def test_exported_architecture_keeps_sliding_window_and_holds_no_path(save_tiny_model, device):
    options = {"local_attention": 8, "vocab_size": 5000, **TOKEN_IDS}
    name, model = save_tiny_model("modernbert", **options)
    tokenizer, encoder = AutoTokenizer.from_pretrained(name), load_encoder(name)
    states = [model(tokenizer(text, return_tensors="pt").input_ids)[0] for text in TEXTS]
    assert_both_runtimes_match(
        encoder, TEXTS, np.vstack([text.mean(dim=1) for text in states]), device
    )
    repeated = encoder.encode([TEXTS[2], " ".join([TEXTS[2]] * 3)])
    assert (np.allclose(*repeated.features), repeated.truncated.any()) == (True, False)
    for path in name, sys.prefix, torch.__path__[0], dissensus.__path__[0]:
        assert path.encode() not in encoder.graph


@pytest.mark.parametrize(
    ("model_type", "options"),
    [("qwen3", {}), ("gemma3_text", {"use_bidirectional_attention": True, "sliding_window": 8})],
)
def test_decoder_is_exported_with_last_token_if_causal(
    save_tiny_model, device, model_type, options
):
    sizes = {"num_hidden_layers": 1, "num_key_value_heads": 1, "head_dim": 16, "vocab_size": 5000}
    name, model = save_tiny_model(model_type, **sizes, **options)
    tokenizer, encoder = AutoTokenizer.from_pretrained(name), load_encoder(name)
    rows = []
    for text in TEXTS:
        ids = tokenizer(text, return_tensors="pt").input_ids
        first, last = torch.cat(model(ids, output_hidden_states=True).hidden_states)
        last_token = [last[-1]] if model_type == "qwen3" else []
        rows.append(np.hstack([last.mean(0), first.mean(0), first.mean(0), *last_token]))
    assert encoder.width == len(rows[0])
    inputs = MemberInputs(simulate_corpus(5).items, {"1": encoder})
    assert inputs.get_pooled_layers("1", "judged").shape == (5, 3 + len(last_token), len(last[0]))
    assert_both_runtimes_match(encoder, TEXTS, np.array(rows), device)


def test_pair_classifier_keeps_its_logits(save_tiny_model, device):
    name, model = save_tiny_model("bert", AutoModelForSequenceClassification, num_labels=3)
    encoder, pair = load_encoder(name, classifier=True), (TEXTS[1], TEXTS[2])
    expected = model(**AutoTokenizer.from_pretrained(name)(*pair, return_tensors="pt")).logits
    assert_both_runtimes_match(encoder, [pair], expected.numpy(), device)
    assert (encoder.width, encoder.layer_count) == (3 + 32, 0)


def test_scorer_keeps_its_head(tiny_encoder, device):
    torch.manual_seed(0)
    network = Scorer(load_backbone(tiny_encoder, 64), 3).eval().requires_grad_(False)
    for parameter in network.head.parameters():
        torch.nn.init.normal_(parameter)
    ids = [
        torch.tensor(tokens.ids[None])
        for tokens in network.backbone.tokenizer.tokenize_texts(TEXTS)
    ]
    expected = np.vstack([network(row, row * 0) for row in ids])
    assert_both_runtimes_match(export_network(network), TEXTS, expected, device)


def test_int8_export_is_accurate_with_activation_outlier(tiny_encoder):
    class OutlierNetwork(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding, self.linear = torch.nn.Embedding(200, 64), torch.nn.Linear(64, 16)
            self.embedding.weight.data[2] *= 1000  # The id of [CLS].

        def forward(self, ids, segments):
            return self.linear(self.embedding(ids))[:, 1:].mean(dim=1)

    torch.manual_seed(0)
    network, tokenizer = OutlierNetwork(), load_backbone(tiny_encoder, 64).tokenizer
    expected = (
        network(torch.tensor(tokenizer.tokenize_texts(TEXTS)[2].ids[None]), None).detach().numpy()
    )
    actual = export_to_onnx(network, tokenizer, "int8").encode(TEXTS[2:]).features
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def test_export_that_differs_from_network_is_refused(tiny_encoder):
    class InconsistentNetwork(torch.nn.Module):
        def forward(self, ids, segments):
            return ids.float().mean(dim=1, keepdim=True) + torch.compiler.is_exporting()

    with pytest.raises(EncoderError, match="other features than the network"):
        export_to_onnx(InconsistentNetwork(), load_backbone(tiny_encoder, 64).tokenizer, "float32")


def test_export_failure_is_two_short_lines_and_prints_nothing(tiny_encoder, capfd):
    class DataDependentNetwork(torch.nn.Module):
        def forward(self, ids, segments):
            return ids.float()[:, :1] * (2 if ids.sum() > 100 else 1)

    tokenizer = load_backbone(tiny_encoder, 64).tokenizer
    capfd.readouterr()
    with pytest.raises(EncoderError, match="data-dependent") as error:
        export_to_onnx(DataDependentNetwork(), tokenizer, "float32")
    assert [len(line) < 210 for line in str(error.value).splitlines()] == [True, True]
    assert tuple(capfd.readouterr()) == ("", "")


def test_network_over_graph_size_limit_is_refused(tiny_encoder, monkeypatch):
    monkeypatch.setattr("dissensus.encoders.torch.export.MAX_GRAPH_BYTES", 1000)
    with pytest.raises(EncoderError, match="the limit is 2 GiB"):
        export_network(Scorer(load_backbone(tiny_encoder, 64), 3))
