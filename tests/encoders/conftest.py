import pytest
import torch
import transformers


@pytest.fixture(scope="session")
def save_tiny_model(tiny_encoder, tmp_path_factory):
    """Return a function that saves a random model of an architecture, with the tiny tokenizer."""

    def save_model(model_type, model_class=transformers.AutoModel, **options):
        sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
        sizes |= {"vocab_size": 200, "intermediate_size": 48, "max_position_embeddings": 66}
        config = transformers.AutoConfig.for_model(model_type, **sizes | options)
        torch.manual_seed(0)
        model = model_class.from_config(config).eval()
        with torch.no_grad():  # The default biases and norms are constant, and would hide a mix-up.
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        directory = tmp_path_factory.mktemp(model_type)
        model.save_pretrained(directory)
        transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(directory)
        return str(directory), model.requires_grad_(False)

    return save_model
