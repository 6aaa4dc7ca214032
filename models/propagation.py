"""Propagation that keeps returning to where it began, so that many hops do not blur the nodes."""

import torch
from torch import Tensor

from .graph import Graph, normalised
from .ops.dense import top


def step_with_restart(
    graph: Graph, h: Tensor, initial: Tensor, teleport: float, hops: int
) -> Tensor:
    """`(1 - teleport) Â h + teleport initial`, with a GCN's `Â`, and `hops` still to come."""
    spread = graph.operator(normalised, hops) @ h
    return torch.lerp(spread, top(initial, len(spread)), teleport)


def personalised_pagerank(graph: Graph, initial: Tensor, steps: int, teleport: float) -> Tensor:
    """APPNP's propagation (Gasteiger et al.), as a network's last `steps` hops."""
    h = initial
    for hops in reversed(range(steps)):
        h = step_with_restart(graph, h, initial, teleport, hops)
    return h
