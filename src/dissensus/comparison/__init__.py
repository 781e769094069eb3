"""Training targets, presets and published methods, compared by cross-validation on one corpus."""

from dissensus.comparison.cross_validation import compare_methods
from dissensus.comparison.result import MethodComparison

__all__ = ["MethodComparison", "compare_methods"]
