import numpy as np
import pytest
from support import simulate_corpus

from dissensus.encoders.loading import load_encoder, load_static_encoder
from dissensus.encoders.quantization import quantize_rows
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members import token_network
from dissensus.models.members.inputs import MemberInputs
from dissensus.models.members.token_head import fit_token_head
from dissensus.models.members.token_states import collect_token_states


def simulate_vectors(count, rng):
    lengths = rng.integers(1, 12, count)
    rows = quantize_rows(rng.normal(size=(50, 8)).astype(np.float32))
    indices = rng.integers(50, size=lengths.sum())
    return token_network.TokenVectors(rows, indices, np.cumsum(lengths) - lengths, lengths)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multilabel"])
def test_gradient_matches_pytorch_autograd(monkeypatch, kind):
    import torch

    monkeypatch.setattr(token_network, "_MAX_DROPOUT_RATE", 0)
    rng = np.random.default_rng(0)
    targets = TrainingTargets.from_corpus(simulate_corpus(30, tuple("1234"), kind), seed=0)
    vectors = simulate_vectors(30, rng)
    trainer = token_network._NetworkTrainer(vectors, targets, rng)
    trainer.parameters[:] = rng.normal(0, 0.3, len(trainer.parameters))
    actual_loss = trainer.accumulate_gradient(np.arange(30), 30)

    parameters = [torch.tensor(array, dtype=float, requires_grad=True) for array in trainer.network]
    table = torch.tensor(vectors.rows.values * vectors.rows.scales[:, None], dtype=float)
    texts = table[vectors.row_indices].split(vectors.lengths.tolist())
    hidden = torch.stack([(text @ parameters[0] + parameters[1]).relu().amax(0) for text in texts])
    scores = (hidden @ parameters[2] + parameters[3]).view(30, *targets.score_shape)
    logits = scores @ torch.tensor(targets.basis) + torch.tensor(targets.base_logits)
    weighted_shares = torch.tensor(targets.shares * targets.weights[:, None, None])
    loss = -(weighted_shares * logits.log_softmax(-1)).sum() / 30
    loss.backward()
    assert actual_loss == pytest.approx(loss.item(), rel=1e-5)
    expected = [parameters[0].grad.T, *(parameter.grad for parameter in parameters[1:])]
    assert np.allclose(trainer.gradient, torch.cat([g.ravel() for g in expected]), atol=1e-5)


def test_networks_do_not_depend_on_core_count(monkeypatch):
    targets = TrainingTargets.from_corpus(simulate_corpus(60), seed=0)
    vectors, scores = simulate_vectors(60, np.random.default_rng(0)), []
    for count in 1, 3:
        monkeypatch.setattr("dissensus.core.parallel.count_usable_cores", lambda count=count: count)
        scores.append(token_network.train_token_networks(vectors, targets, seed=0).out_of_fold)
    assert np.array_equal(*scores)


@pytest.mark.parametrize(("load", "layer"), [(load_encoder, 1), (load_static_encoder, 0)])
def test_projection_reproduces_out_of_fold_scores(tiny_encoder, load, layer):
    corpus, encoder = simulate_corpus(300), load(tiny_encoder)
    targets = TrainingTargets.from_corpus(corpus, seed=0)
    _, states = collect_token_states(encoder, corpus.items.judged.to_list(), [layer])
    result, projection = fit_token_head("1", states[layer], targets, seed=0)
    assert result.loss < targets.compute_loss(0 * targets.counts + targets.base_logits) - 0.03

    truncated_encoder = encoder.select_outputs([1, 0, 0] if layer else [0], projection)
    inputs = MemberInputs(corpus.items, {"1": truncated_encoder})
    by_fold = result.fold_member.predict(inputs)
    assert np.allclose(by_fold[range(300), targets.folds], result.out_of_fold.ravel(), atol=0.05)
    assert np.allclose(result.member.predict(inputs).ravel(), by_fold.mean(axis=1), atol=1e-5)
