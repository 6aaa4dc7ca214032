"""Serves a dataset to a module: a whole graph, sampled parts of one, or batches of many."""

from .base import Loader, evaluate
from .graph_set import GraphSetLoader
from .sampled import SampledLoader
from .single_graph import SingleGraphLoader

__all__ = ["GraphSetLoader", "Loader", "SampledLoader", "SingleGraphLoader", "evaluate"]
