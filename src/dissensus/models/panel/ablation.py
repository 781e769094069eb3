"""What each kind of member contributes to a stack."""

from collections.abc import Callable

from dissensus.models.members.protocol import Member
from dissensus.models.panel.builder import PanelModelBuilder
from dissensus.models.panel.stack import prune_members

MEMBER_GROUPS: dict[str, Callable[[Member], bool]] = {
    "n-grams": lambda member: member.tag == "ngrams",
    "pooled states": lambda member: member.tag in ("embedding", "comparison", "similarity"),
    "token heads": lambda member: member.tag == "token_head",
    "fine-tuning": lambda member: member.tag == "fine_tuned",
    "pair classifiers": lambda member: member.tag in ("pair_logits", "pair_states"),
    "context": lambda member: member.selector not in ("judged", None),
}


def compute_loss_without(builder: PanelModelBuilder, group: str) -> float:
    """Return the out-of-fold loss of the stack refitted without one of `MEMBER_GROUPS`."""
    members = [result for result in builder.members if not MEMBER_GROUPS[group](result.member)]
    if len(members) == len(builder.members):
        return builder.loss
    if not members:
        return builder.targets.mean_share_loss
    return builder.replace_members(prune_members(members, builder.targets)).loss


def compute_ablation(builder: PanelModelBuilder, initial_loss: float) -> dict[str, float]:
    """Return out-of-fold losses by description, with one for each group that the stack has."""
    losses = {
        "the mean shares": builder.targets.mean_share_loss,
        "before the search": initial_loss,
        "after the search": builder.loss,
    }
    for group, is_in_group in MEMBER_GROUPS.items():
        if any(is_in_group(result.member) for result in builder.members):
            losses[f"without {group}"] = compute_loss_without(builder, group)
    return {name: round(loss, 4) for name, loss in losses.items()}
