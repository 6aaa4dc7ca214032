"""Weak learners, and the sparse operators under them."""

from .architectures import ARCHITECTURES, build_learner
from .blueprint import Blueprint
from .graph import Graph
from .learner import Learner

__all__ = ["ARCHITECTURES", "Blueprint", "Graph", "Learner", "build_learner"]
