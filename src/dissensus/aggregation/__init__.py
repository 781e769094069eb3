"""One final label for each item, from its votes."""

from dissensus.aggregation.pipeline import METHODS, aggregate_votes
from dissensus.aggregation.result import Aggregation

__all__ = ["METHODS", "Aggregation", "aggregate_votes"]
