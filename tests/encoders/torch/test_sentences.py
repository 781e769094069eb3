import json
import shutil

import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from support import simulate_corpus

from dissensus import fit
from dissensus.core.errors import EncoderError
from dissensus.encoders.loading import load_sentence_encoder

TEXTS = ["The report is awful", "thanks " * 30, ""]


def save_sentence_model(tiny_encoder, directory, pooling, modules=("Dense",), prompt_name=None):
    """Save the tiny encoder in the layout of sentence-transformers, with 512 dense units."""
    shutil.copytree(tiny_encoder, directory)
    paths = {"Transformer": ""} | {module: f"1_{module}" for module in ("Pooling", *modules)}
    files = {
        "modules.json": [
            {"name": module, "path": path, "type": f"sentence_transformers.models.{module}"}
            for module, path in paths.items()
        ],
        "config_sentence_transformers.json": {
            "prompts": {"query": "the plan: "},
            "default_prompt_name": prompt_name,
        },
        "sentence_bert_config.json": {"max_seq_length": 16, "do_lower_case": True},
        "1_Pooling/config.json": {"word_embedding_dimension": 32, **pooling},
        "1_Dense/config.json": {
            "in_features": 32,
            "out_features": 512,
            "bias": True,
            "activation_function": "torch.nn.modules.activation.Tanh",
        },
    }
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(json.dumps(content))
    weights = torch.nn.Linear(32, 512).state_dict(prefix="linear.")
    save_file(weights, directory / "1_Dense/model.safetensors")
    return str(directory)


def encode_and_compare(name):
    actual = load_sentence_encoder(name).encode(TEXTS)
    expected = SentenceTransformer(name, device="cpu").encode(TEXTS)
    assert actual.features == pytest.approx(expected, abs=1e-5)
    return actual


def test_plain_transformers_directory_is_mean_pooled(tiny_encoder):
    assert encode_and_compare(tiny_encoder).features.shape == (3, 32)


@pytest.fixture(scope="module")
def sentence_models(tiny_encoder, tmp_path_factory):
    """Directories by pooling mode. Tests share them, since each export takes seconds."""
    mean = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}
    poolings = {"mean": mean | {"include_prompt": False}, "cls": {"pooling_mode": "cls"}}
    directory, modules = tmp_path_factory.mktemp("sentences"), ("Dense", "Normalize")
    return {
        mode: save_sentence_model(tiny_encoder, directory / mode, pooling, modules, "query")
        for mode, pooling in poolings.items()
    }


@pytest.mark.parametrize("mode", ["mean", "cls"])
def test_prompt_pooling_and_head_match_sentence_transformers(sentence_models, mode):
    name = sentence_models[mode]
    assert encode_and_compare(name).truncated.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("pooling", "options", "reason"),
    [
        ({"pooling_mode_max_tokens": True}, {}, "its pooling is pooling_mode_max_tokens"),
        ({"pooling_mode": "mean"}, {"modules": ["LSTM"]}, "has a LSTM module"),
        ({"pooling_mode": "mean"}, {"prompt_name": "absent"}, "default_prompt_name 'absent'"),
    ],
)
def test_unsupported_configuration_is_refused(tiny_encoder, tmp_path, pooling, options, reason):
    with pytest.raises(EncoderError, match=reason):
        load_sentence_encoder(save_sentence_model(tiny_encoder, tmp_path / "s", pooling, **options))


def test_mind_input_widths_match_paper(sentence_models, lexicon_file):
    options = {"encoders": [sentence_models["mean"]], "lexicon": lexicon_file}
    models = [fit(simulate_corpus(20), method=f"mind-m{n}", **options) for n in range(1, 5)]
    assert [model.classifier.hidden_weights.shape[1] for model in models] == [512, 521, 528, 512]
