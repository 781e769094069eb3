import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from dissensus.core.errors import EncoderError
from dissensus.encoders.checkpoints import is_standard_bert, read_config
from dissensus.encoders.hub import fetch_encoder
from dissensus.encoders.loading import load_encoder, load_word_embeddings

TEXTS = [
    "Thanks",
    "",
    "this plan is WRONG and you never stop, #awful 😀",
    "هذا التقرير غير مفيد أبداً",
    ("the report is today", "it is useless and wrong"),
]


def compute_reference_states(model, tokenizer, text):
    inputs = tokenizer(*[text] if isinstance(text, str) else text, return_tensors="pt")
    if getattr(model.config, "type_vocab_size", 1) == 1:
        inputs.pop("token_type_ids", None)
    with torch.no_grad():
        return torch.cat(
            model.base_model(**inputs, output_hidden_states=True).hidden_states
        ).numpy()


def assert_matches_transformers(name, model, max_error, tokenizer_name=None):
    encoder, tokenizer = load_encoder(name), AutoTokenizer.from_pretrained(tokenizer_name or name)
    layer_count = model.config.num_hidden_layers
    result = encoder.encode_tokens(TEXTS, range(layer_count + 1))
    states = [compute_reference_states(model, tokenizer, text) for text in TEXTS]
    assert np.diff(result.offsets).tolist() == [text.shape[1] for text in states]
    actual_layers = np.hsplit(result.states, layer_count + 1)
    for actual, expected in zip(actual_layers, np.hstack(states), strict=True):
        assert np.linalg.norm(actual - expected) < max_error * np.linalg.norm(expected)
    pooled_layers = [layer_count, layer_count * 2 // 3, 0]
    expected = np.array([text[pooled_layers].mean(axis=1).ravel() for text in states])
    assert np.linalg.norm(result.features - expected) < max_error * np.linalg.norm(expected)


@pytest.mark.parametrize("model_class", [AutoModel, AutoModelForMaskedLM])
@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("bert", {}),
        ("roberta", {"type_vocab_size": 1, "pad_token_id": 0}),
        ("xlm-roberta", {"pad_token_id": 6}),
        ("camembert", {"pad_token_id": 6}),
        ("distilbert", {"hidden_dim": 48}),
        ("electra", {"embedding_size": 32}),
    ],
)
def test_every_layer_matches_transformers(save_tiny_model, model_type, options, model_class):
    assert_matches_transformers(*save_tiny_model(model_type, model_class, **options), 0.04)


def test_electra_with_embedding_projection_is_not_standard_bert(save_tiny_model):
    assert not is_standard_bert(read_config(Path(save_tiny_model("electra", embedding_size=8)[0])))


@pytest.mark.parametrize(
    ("model_type", "has_model_type"), [("bert", True), ("bert", False), ("distilbert", True)]
)
def test_pytorch_file_and_vocabulary_give_token_states(
    save_tiny_model, tmp_path, model_type, has_model_type
):
    name, model = save_tiny_model(model_type, AutoModelForMaskedLM, hidden_dim=48)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    vocabulary = AutoTokenizer.from_pretrained(name).get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    config = json.loads(Path(name, "config.json").read_text())
    if not has_model_type:
        del config["model_type"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_matches_transformers(str(tmp_path), model, 0.04, tokenizer_name=name)


@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_default_encoder_matches_transformers(name):
    directory = str(fetch_encoder(f"sentence-transformers/{name}"))
    assert_matches_transformers(directory, AutoModel.from_pretrained(directory), 0.2)


@pytest.fixture
def directory(tiny_encoder, tmp_path):
    return Path(shutil.copytree(tiny_encoder, tmp_path / "encoder"))


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize("variant", ["tensorflow names", "pytorch file"])
def test_older_checkpoint_layout_gives_same_features(tiny_encoder, directory, variant):
    path = directory / "model.safetensors"
    weights = safetensors.numpy.load(path.read_bytes())
    path.unlink()
    if variant == "pytorch file":
        torch.save(
            {k: torch.tensor(v) for k, v in weights.items()}, directory / "pytorch_model.bin"
        )
    else:
        renamed = {k.replace("Norm.weight", "Norm.gamma"): v for k, v in weights.items()}
        safetensors.numpy.save_file(renamed, path)
    actual, expected = (load_encoder(str(d)).encode(TEXTS) for d in (directory, tiny_encoder))
    assert np.array_equal(actual.features, expected.features)
    tables = [load_word_embeddings(str(d))[0] for d in (directory, tiny_encoder)]
    assert all(np.array_equal(t, weights["embeddings.word_embeddings.weight"]) for t in tables)


def test_tokenizer_config_overrides_lowercasing_as_in_transformers(directory):
    update_json(directory / "tokenizer_config.json", do_lower_case=False)
    assert_matches_transformers(str(directory), AutoModel.from_pretrained(directory), 0.04)


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("model.safetensors", None, "holds no Transformers model"),
        ("model.safetensors", b"partial", "model.safetensors is damaged"),
        ("tokenizer.json", None, "has no tokenizer files"),
        ("config.json", b"{", "config.json is not valid JSON"),
    ],
)
def test_missing_or_damaged_file_is_named(directory, file_name, content, message):
    (directory / file_name).unlink()
    if content:
        (directory / file_name).write_bytes(content)
    with pytest.raises(EncoderError, match=message):
        load_encoder(str(directory))


@pytest.mark.parametrize(
    ("activation", "message"),
    [("gelu", "lacks the weight encoder.layer.2"), ("relu", r"lack \d+ weights")],
    ids=["built", "exported"],
)
def test_missing_weights_are_never_initialized_at_random(directory, activation, message):
    update_json(directory / "config.json", num_hidden_layers=3, hidden_act=activation)
    with pytest.raises(EncoderError, match=message):
        load_encoder(str(directory))
