"""Knowledge distillation (Hinton et al., 2015): a small model that learns a large one's shares."""

from dissensus.distillation.pipeline import distill
from dissensus.distillation.result import Distillation

__all__ = ["Distillation", "distill"]
