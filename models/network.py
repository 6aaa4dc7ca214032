"""The one network that every built-in architecture is an instance of."""

import torch
from torch import Tensor, nn

from .blueprint import Blueprint
from .dense import Linear, States, dropout, input_dropout, top, top_rows
from .graph import Graph
from .layers import Layer
from .learner import Learner


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, h: Tensor) -> Tensor:
        if len(h) > 1:
            return super().forward(h)
        # One node has no spread of its own.
        return nn.functional.batch_norm(
            h, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


_NORMS = {"none": nn.Identity, "batch": _BatchNorm, "layer": nn.LayerNorm}


class Network(Learner):
    """An optional embedding; layers of (message passing, norm, ReLU, residual, dropout); a head.

    Without a head, the last layer gives the outputs itself and nothing follows it.
    """

    def __init__(self, layer: type[Layer], blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = plan = blueprint
        self.embedding = None
        if plan.embed:
            self.embedding = Linear(plan.inputs, plan.width, bias=plan.embed_bias)
        hidden = plan.layers - (plan.head == "none")
        sizes = [plan.width if plan.embed else plan.inputs, *[plan.width] * hidden, plan.outputs]
        self.stack = [
            layer(sizes[index], sizes[index + 1], plan, final=index == hidden)
            for index in range(plan.layers)
        ]
        self.layers = nn.ModuleList(self.stack)
        self.norms = nn.ModuleList(_NORMS[plan.norm](plan.width) for _ in range(hidden))
        self.head = _head(plan)
        self.hops = sum(each.hops for each in self.stack)
        self.loops, self.needs_lambda_max = self.stack[0].loops, self.stack[0].needs_lambda_max
        self.batch_statistics = plan.norm == "batch" and hidden > 0

    def forward(self, graph: Graph) -> Tensor:
        plan, hops = self.blueprint, self.hops or 0
        rate = plan.dropout if self.training else 0.0
        h: States = top_rows(graph.inputs, graph.rows(hops))
        if self.training:
            h = input_dropout(h, plan.input_dropout)
        if self.embedding is not None:
            h = self.embedding(h)
        for index, layer in enumerate(self.stack):
            hops -= layer.hops
            out: Tensor = layer(graph, h, hops)
            if index < len(self.norms):
                out = torch.relu_(self.norms[index](out))
                if plan.residual and (index or plan.embed) and isinstance(h, Tensor):
                    out = out + top(h, len(out))
                out = dropout(out, rate)
            h = out
        outputs: Tensor = self.head(graph.collect(out, plan.readout))
        return outputs


def _head(plan: Blueprint) -> nn.Module:
    if plan.head == "none":
        return nn.Identity()
    if plan.head == "linear":
        return Linear(plan.width, plan.outputs)
    half, quarter = max(plan.width // 2, 1), max(plan.width // 4, 1)
    return nn.Sequential(
        Linear(plan.width, half),
        nn.ReLU(),
        Linear(half, quarter),
        nn.ReLU(),
        Linear(quarter, plan.outputs),
    )
