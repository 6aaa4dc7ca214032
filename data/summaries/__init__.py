"""The graph around each item as one row of numbers, for learners that take a table."""

from .labels import NearbyLabels
from .recipe import Recipe
from .table import Summaries, summaries_of

__all__ = ["NearbyLabels", "Recipe", "Summaries", "summaries_of"]
