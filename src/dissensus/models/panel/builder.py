"""The builder that assembles every panel model, for `fit` and for `distill`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.progress import log_info
from dissensus.corpus import Items
from dissensus.encoders.placement import move_encoder
from dissensus.encoders.protocol import Encoder
from dissensus.models.linear.link import convert_logits_to_shares
from dissensus.models.linear.targets import TrainingTargets
from dissensus.models.members.inputs import MemberInputs, count_characters
from dissensus.models.members.protocol import CrossValidatedMember, Member, fit_members
from dissensus.models.metadata import ModelMetadata
from dissensus.models.panel.annotator_effects import AnnotatorModel
from dissensus.models.panel.dispersion import DispersionModel, fit_disagreement_head
from dissensus.models.panel.ensemble import FineTunedEnsemble, StackedEnsemble
from dissensus.models.panel.model import PanelModel
from dissensus.models.panel.segments import Segmenter
from dissensus.models.panel.stack import Stack, cross_validate_stack, gather_scores, prune_members


@dataclass(frozen=True, eq=False)
class PanelModelBuilder:
    """An immutable, partly assembled model. Each step returns a new builder.

    To try a step, compare the new builder's `loss` with the old one's, and keep either.

    Attributes:
        inputs: The training items and the encoders.
        targets: The shares to learn, and the folds.
        logits: The out-of-fold logits of everything added so far.
        device: The device that added encoders run on.
        encoder_names: The display name of every encoder that was ever added, by key.
        members: The fitted members of the stack.
        fine_tuned: The fine-tuned networks, if any.
        decisions: What was kept or rejected and why, for the model card.
        ablation: The out-of-fold losses of variants of the stack, for the model card.
    """

    inputs: MemberInputs
    targets: TrainingTargets
    logits: Floats
    device: str = "auto"
    encoder_names: Mapping[str, str] = field(default_factory=dict)
    members: tuple[CrossValidatedMember, ...] = ()
    fine_tuned: FineTunedEnsemble | None = None
    decisions: tuple[str, ...] = ()
    ablation: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_targets(cls, items: Items, targets: TrainingTargets, device: str = "auto") -> Self:
        """Create a builder with no members, which predicts the mean shares."""
        logits = np.broadcast_to(targets.base_logits, targets.counts.shape)
        return cls(MemberInputs(items, use_disk_cache=True), targets, logits, device)

    @property
    def items(self) -> Items:
        return self.inputs.items

    @property
    def loss(self) -> float:
        """The out-of-fold cross-entropy."""
        return self.targets.compute_loss(self.logits)

    @property
    def used_encoder_keys(self) -> list[str]:
        """The keys of the encoders that prediction needs, in the order in which they were added."""
        keys = {result.member.encoder_key for result in self.members}
        keys.update(self.fine_tuned.encoder_keys if self.fine_tuned else ())
        return [key for key in self.encoder_names if key in keys]

    def log_decision(self, decision: str) -> Self:
        """Log `decision`, and record it for the model card."""
        log_info(decision)
        return replace(self, decisions=(*self.decisions, decision))

    def add_encoder(self, encoder: Encoder, name: str) -> tuple[Self, str]:
        """Return the new builder and the encoder's key, which is safe as a directory name."""
        key = str(len(self.encoder_names) + 1)
        builder = replace(self, encoder_names={**self.encoder_names, key: name})
        return builder.replace_encoder(key, encoder), key

    def move_to_device(self, encoder: Encoder) -> Encoder:
        """Return `encoder` on `device`, which for `auto` depends on the size of the items."""
        return move_encoder(encoder, self.device, int(count_characters(self.items).sum()))

    def replace_encoder(self, key: str, encoder: Encoder) -> Self:
        """Set the encoder for `key`, discarding the cached features of any earlier one."""
        encoders = {**self.inputs.encoders, key: self.move_to_device(encoder)}
        return replace(self, inputs=self.inputs.replace_encoders(encoders))

    def remove_encoder(self, key: str) -> Self:
        """Release an encoder that no member uses, and its cached features."""
        encoders = {other: value for other, value in self.inputs.encoders.items() if other != key}
        return replace(self, inputs=self.inputs.replace_encoders(encoders))

    def add_members(self, members: Sequence[Member], *, prune: bool = True) -> Self:
        """Fit `members` and stack them with the others. `prune` removes those with no weight."""
        results = [*self.members, *fit_members(members, self.inputs, self.targets)]
        return self.replace_members(prune_members(results, self.targets) if prune else results)

    def replace_members(self, members: Sequence[CrossValidatedMember]) -> Self:
        """Stack these fitted `members`. Fine-tuned networks are removed: they are added last."""
        logits = cross_validate_stack(members, self.targets)
        return replace(self, members=tuple(members), logits=logits, fine_tuned=None)

    def add_fine_tuned(self, ensemble: FineTunedEnsemble) -> Self:
        """Mix in a student's network, which has no out-of-fold scores."""
        return replace(self, fine_tuned=ensemble)

    def describe_training(self) -> dict[str, Any]:
        """Return the JSON values for `TrainingRecord.details`."""
        parts = [(r.member.encoder_key, r.member.tag, r.member.selector) for r in self.members]
        if networks := self.fine_tuned:
            parts += [(key, "network", networks.selector) for key in networks.encoder_keys]
        names = self.encoder_names
        return {
            "folds": self.targets.fold_count,
            "encoders": list(dict.fromkeys(names[key] for key in self.used_encoder_keys)),
            "members": [
                " ".join(filter(None, [key and names[key], tag, selector and f"({selector})"]))
                for key, tag, selector in parts
            ],
            "decisions": list(self.decisions),
            **({"ablation": dict(self.ablation)} if self.ablation else {}),
            "texts_cut": int(self.inputs.truncated.sum()),
        }

    def build_ensemble(self) -> StackedEnsemble:
        """Fit the stack on all the items' out-of-fold scores."""
        stack = Stack.fit(gather_scores(self.members), self.targets)
        members = tuple(result.member for result in self.members)
        return StackedEnsemble(members, stack, self.targets.basis, self.fine_tuned)

    def build_model(
        self,
        metadata: ModelMetadata,
        annotator_model: AnnotatorModel | None = None,
        *,
        simulated_counts: Floats | None = None,
    ) -> PanelModel:
        """Fit the stack and the dispersion model, and assemble the model on the CPU.

        Args:
            metadata: The task and the training record. The out-of-fold predictions are added.
            annotator_model: The annotator effects, if any.
            simulated_counts: For a student, whose targets are not votes: the vote counts to fit
                the dispersion on. A student's record gets no out-of-fold predictions.

        Returns:
            The model, with only the encoders that it uses.
        """
        # The dispersion describes the votes, even if the members were trained on hard labels.
        counts = metadata.training.counts if simulated_counts is None else simulated_counts
        votes = replace(self.targets, counts=counts)
        shares = convert_logits_to_shares(self.logits)
        head = fit_disagreement_head(self.members, self.inputs, votes)
        dispersion = DispersionModel.fit(shares, head.out_of_fold, votes)
        if simulated_counts is None:
            concentrations = dispersion.predict_concentrations(shares, head.out_of_fold)
            metadata = metadata.update_training(out_of_fold=shares, concentrations=concentrations)
        encoders = {
            key: move_encoder(self.inputs.encoders[key], "cpu") for key in self.used_encoder_keys
        }
        ensemble, segmenter = self.build_ensemble(), Segmenter.from_items(self.items)
        return PanelModel(
            metadata, ensemble, head.member, dispersion, annotator_model, encoders, segmenter
        )
