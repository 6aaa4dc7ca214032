"""Propagation that keeps returning to where it began, so that many hops do not blur the nodes."""

import torch
from torch import Tensor, nn

from .blueprint import Blueprint
from .graph import Graph
from .links import normalised
from .ops.dense import project, top


def step_with_restart(
    graph: Graph, h: Tensor, initial: Tensor, teleport: float, hops: int
) -> Tensor:
    """`(1 - teleport) Â h + teleport initial`, with a GCN's `Â`, and `hops` still to come."""
    spread = graph.spread(normalised, h, hops)
    return torch.lerp(spread, top(initial, len(spread)), teleport)


def personalised_pagerank(graph: Graph, initial: Tensor, steps: int, teleport: float) -> Tensor:
    """APPNP's propagation (Gasteiger et al.), as a network's last `steps` hops."""
    h = initial
    for hops in reversed(range(steps)):
        h = step_with_restart(graph, h, initial, teleport, hops)
    return h


class PageRank(nn.Module):
    """`personalised_pagerank`. With direction it runs each way, and a learned map joins the two."""

    def __init__(self, steps: int, width: int, plan: Blueprint) -> None:
        super().__init__()
        self.steps, self.teleport = steps, plan.teleport
        both_ways = steps and plan.edge_direction
        self.join = nn.Parameter(torch.eye(width).repeat(2, 1) / 2) if both_ways else None

    def forward(self, graph: Graph, h: Tensor) -> Tensor:
        if not self.steps:
            return h
        joined = self.each_way(graph, h)
        return joined if self.join is None else project(joined, self.join)

    def each_way(self, graph: Graph, h: Tensor) -> Tensor:
        """The ways' results side by side."""
        each = [personalised_pagerank(way, h, self.steps, self.teleport) for way in graph.ways]
        return torch.cat(each, 1) if len(each) > 1 and self.steps else each[0]
