import numpy as np
import pytest
from support import simulate_corpus

from dissensus.encoders.bert_graph import Branch, add_branches, read_block_tensors
from dissensus.encoders.loading import load_checkpoint, load_encoder
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.torch.block_tuning import BlockTuner, CachedStates
from dissensus.encoders.torch.finetune import Schedule
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.token_states import collect_token_states


@pytest.mark.parametrize("input_layer", [0, 1])
def test_onnx_runtime_reproduces_held_out_scores(tiny_encoder, input_layer):
    """Some texts have several windows, which training must split as the runtime does."""
    corpus, encoder = simulate_corpus(200), load_encoder(tiny_encoder)
    texts = [f"{text} " * (1 + row % 7 * 4) for row, text in enumerate(corpus.items.judged)]
    _, states = collect_token_states(encoder, texts, [input_layer])
    _, (rows, _, starts, lengths), mean, std = states[input_layer]
    assert lengths.max() > 3 * encoder.max_tokens
    read_weight = load_checkpoint(tiny_encoder).read_weight
    tensors = {}
    for block in range(input_layer, 2):
        tensors |= read_block_tensors(read_weight, block)
    tuner = BlockTuner(
        tensors,
        encoder.settings,
        CachedStates(rows, starts, lengths, mean, std),
        TrainingTargets.from_corpus(corpus, 0),
        "auto",
    )
    schedule = Schedule(8, learning_rate=1e-2)
    blocks, expected = tuner.tune_blocks(np.arange(160), np.arange(160, 200), schedule)

    def compute_error(block_tensors):
        graph = add_branches(encoder.graph, encoder.settings, [Branch(input_layer, block_tensors)])
        pooled = OnnxEncoder(graph, encoder.tokenizer_json).encode(texts[160:]).features[:, -32:]
        actual = pooled @ blocks.head_weights + blocks.head_bias
        return np.abs(actual - expected).max() / expected.std()

    assert compute_error(blocks.tensors) < 0.1
    assert compute_error(tensors) > 0.3
