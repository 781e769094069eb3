import numpy as np
from scipy import special
from targets import simulate_binary_targets

from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.panel.stack import Stack, prune_members


def test_stack_calibrates_overconfident_member_and_prunes_random_one():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=3000) * 1.5
    targets = simulate_binary_targets(truth, rng)
    scores = np.stack([rng.normal(size=3000), 3 * truth], axis=1)[..., None, None]
    shares = convert_logits_to_shares(
        Stack.fit(scores, targets).predict_logits(scores, targets.basis)
    )
    assert np.abs(shares[:, 0, 1] - special.expit(truth)).mean() < 0.015
    members = [CrossValidatedMember(None, scores[:, index], 0.0) for index in range(2)]
    assert prune_members(members, targets) == members[1:]
