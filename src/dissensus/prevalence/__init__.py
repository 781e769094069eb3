"""How common each class is in a pool of texts."""

from dissensus.prevalence.estimation import Prevalence, estimate_prevalence

__all__ = ["Prevalence", "estimate_prevalence"]
