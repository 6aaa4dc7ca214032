"""Networks, and the sparse operators under them."""

from .architectures import ARCHITECTURES, build_module
from .blueprint import Blueprint
from .graph import Graph, GraphModule

__all__ = ["ARCHITECTURES", "Blueprint", "Graph", "GraphModule", "build_module"]
