"""A member on the states of single tokens, so that one word can decide the score of a long text.

The hidden layer of its networks (see `token_network`) becomes the encoder's `TokenProjection`, and
the member keeps the output layer.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.encoders.protocol import TokenProjection
from dissensus.models.linear.head import LinearHead
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, TextSelector
from dissensus.models.members.learned_features import LearnedFeatureMember
from dissensus.models.members.protocol import CrossValidatedMember
from dissensus.models.members.token_network import train_token_networks
from dissensus.models.members.token_states import LayerStates


class TokenHeadMember(LearnedFeatureMember):
    """Reads the projection's maxima. `fit_token_head` creates it, together with the projection."""

    tag = "token_head"

    def extract_features(self, inputs: MemberInputs) -> Floats:
        assert self.head is not None
        features = inputs.get_learned_features(self.encoder_key, self.selector)
        return np.maximum(features[:, -len(self.head.weights) :], 0)


def fit_token_head(
    encoder_key: str,
    states: LayerStates,
    targets: TrainingTargets,
    seed: int,
    selector: TextSelector = "judged",
) -> tuple[CrossValidatedMember, TokenProjection]:
    """Train networks on the `states` of the `selector` texts, and average their scores.

    Returns:
        The member, and the projection that the encoder `encoder_key` must compute for it.
    """
    networks, out_of_fold = train_token_networks(states.vectors, targets, seed)
    weights = np.hstack([network.hidden_weights for network in networks]) / states.std[:, None]
    bias = np.hstack([network.hidden_bias for network in networks]) - states.mean @ weights

    # A head for each network, with weights of 0 on the other networks' units.
    output_weights = np.stack([network.output_weights for network in networks])
    masked = np.eye(len(networks))[:, :, None, None] * output_weights
    heads = [
        LinearHead(masked[index].reshape(len(bias), -1), network.output_bias)
        for index, network in enumerate(networks)
    ]
    fold_heads = [heads[fold % len(heads)] for fold in range(targets.fold_count)]
    member, fold_member = (
        TokenHeadMember(encoder_key, selector, head)
        for head in (LinearHead.average_heads(heads), LinearHead.concatenate_heads(fold_heads))
    )
    result = CrossValidatedMember(
        member, out_of_fold, targets.compute_score_loss(out_of_fold), fold_member
    )
    return result, TokenProjection(states.layer, weights, bias)


def average_token_heads(
    results: Sequence[CrossValidatedMember], targets: TrainingTargets
) -> CrossValidatedMember:
    """Merge the token heads of one encoder, which must compute their projections in this order."""
    members = [cast("TokenHeadMember", result.member) for result in results]
    heads = [member.head for member in members if member.head]
    weights = np.vstack([head.weights for head in heads]) / len(heads)
    head = LinearHead(weights, np.mean([head.bias for head in heads], axis=0))
    out_of_fold = np.mean([result.out_of_fold for result in results], axis=0)
    loss = targets.compute_score_loss(out_of_fold)
    return CrossValidatedMember(replace(members[0], head=head), out_of_fold, loss)
