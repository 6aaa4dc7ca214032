"""The one network that every built-in architecture is an instance of."""

import torch
from torch import Tensor, nn

from .blueprint import Blueprint
from .graph import Graph, GraphModule
from .layers import BothWays, Layer
from .ops.dense import Embedded, Linear, States, input_dropout, top, top_inputs
from .ops.dropout import dropout
from .ops.precision import as_states, unrounded
from .propagation import PageRank


class _BatchNorm(nn.Module):
    """Batch norm whose running statistics start from the first batch, not from 0 and 1.

    With one step an epoch, the usual start would mislead early stopping for dozens of epochs.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self._batches = 0

    def forward(self, h: Tensor) -> Tensor:
        learning = self.training and len(h) > 1  # one node has no spread of its own
        self._batches += learning
        momentum = max(0.1, 2 / (self._batches + 1))
        return nn.functional.batch_norm(
            h, self.mean, self.variance, self.weight, self.bias, learning, momentum
        )


_NORMS = {"batch": _BatchNorm, "layer": nn.LayerNorm}


class Network(GraphModule):
    """An optional embedding; layers of (message passing, norm, ReLU, residual, dropout); a head.

    Without a head, the last layer gives the outputs itself and only PageRank may follow it.
    """

    def __init__(self, layer: type[Layer], blueprint: Blueprint, pagerank_steps: int) -> None:
        super().__init__()
        self.blueprint = plan = blueprint
        self.embedding = Linear(plan.inputs, plan.width, plan.embed_bias) if plan.embed else None
        self.hidden = hidden = plan.layers - (plan.head == "none")
        sizes = [plan.width if plan.embed else plan.inputs, *[plan.width] * hidden, plan.outputs]
        if hidden and plan.last_width:
            sizes[hidden] = plan.last_width
        self.stack = [
            _layer(layer, sizes[index], sizes[index + 1], plan, final=index == hidden)
            for index in range(plan.layers)
        ]
        self.layers = nn.ModuleList(self.stack)
        self.normalisers = [_NORMS[plan.norm](size) for size in sizes[1:-1] if plan.norm != "none"]
        self.norms = nn.ModuleList(self.normalisers)
        if plan.norm == "batch":  # it removes any bias before it, which would learn only noise
            for each in self.layers[:hidden].modules():
                if isinstance(each, Layer) and not isinstance(each, BothWays):
                    each.bias.requires_grad_(False)
        self.head = _head(plan, sizes[hidden])
        self.pagerank = PageRank(pagerank_steps, sizes[plan.layers], plan)
        self.hops = sum(each.hops for each in self.stack) + pagerank_steps
        self.loops = self.stack[0].loops or pagerank_steps > 0
        self.needs_lambda_max = self.stack[0].needs_lambda_max
        self.takes_edge_features = self.stack[0].takes_edge_features
        self.batch_statistics = plan.norm == "batch" and hidden > 0

    def train(self, mode: bool = True) -> "Network":
        """Only this module and its norms have a mode, and it is switched twice an epoch."""
        for module in (self, *self.normalisers):
            vars(module)["training"] = mode
        return self

    def opening(self, graph: Graph) -> tuple[Tensor, States]:
        """The first map of the inputs, and the cheapest form of it to multiply on.

        That map is the embedding if there is one, and else the first layer.
        """
        hops, first = self.hops or 0, self.stack[0]
        inputs = top_inputs(graph.inputs, graph.rows(hops))
        if self.training:
            inputs = input_dropout(inputs, self.blueprint.input_dropout)
        elif isinstance(inputs, Tensor):
            inputs = as_states(inputs)
        if self.embedding is None:
            h = first.forward(graph, inputs, hops - first.hops)
            return h, h
        h = self.embedding(inputs)
        folded = Embedded(inputs, self.embedding.weight, self.embedding.bias)
        return h, folded if folded.pays else h

    def forward(self, graph: Graph, opening: Tensor | None = None) -> Tensor:
        """`opening` may be given, as computed on the graph that this one is a view of."""
        h = self.pagerank.forward(graph, self._states(graph, self.stack, opening))
        return unrounded(self.head.forward(graph.collect(h, self.blueprint)))

    def embeddings(self, graph: Graph) -> Tensor:
        """What the head is given or, without a head, the last hidden layer's states."""
        plan = self.blueprint
        if plan.head != "none" or not (self.hidden or plan.embed):
            return graph.collect(
                self.pagerank.forward(graph, self._states(graph, self.stack)), plan
            )
        h = self._states(graph, self.stack[:-1])
        return graph.collect(self.pagerank.each_way(graph, h), plan)

    def _states(self, graph: Graph, stack: list[Layer], opening: Tensor | None = None) -> Tensor:
        plan, hops = self.blueprint, self.hops or 0
        rate = plan.dropout if self.training else 0.0
        if opening is None:
            h, states = self.opening(graph)
        else:
            assert graph.origins is not None
            rows = graph.rows(hops if self.embedding else hops - self.stack[0].hops)
            h = states = opening.index_select(0, graph.origins[:rows])
        initial = h.relu() if self.stack[0].restarts else None
        if initial is not None:
            h = states = dropout(initial, rate)
        for index, layer in enumerate(stack):
            hops -= layer.hops
            opened = index == 0 and not self.embedding
            out = h if opened else layer.forward(graph, states, hops, initial)
            if index < self.hidden:
                out = self.normalisers[index](out) if self.normalisers else out
                if plan.residual and not opened and out.shape[1] == h.shape[1]:
                    out = dropout(out.relu_() + top(h, out.shape[0]), rate, in_place=True)
                else:  # the two commute, and in this order neither needs a copy
                    out = dropout(out, rate, in_place=True).relu_()
            h = states = out
        return h


class Embedder(GraphModule):
    """A network whose outputs are its embeddings."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, graph: Graph) -> Tensor:
        return self.network.embeddings(graph)


def _layer(kind: type[Layer], inputs: int, outputs: int, plan: Blueprint, *, final: bool) -> Layer:
    first = kind(inputs, outputs, plan, final=final)
    if plan.edge_direction and first.hops:
        return BothWays(first, kind(inputs, outputs, plan, final=final))
    return first


def _head(plan: Blueprint, inputs: int) -> nn.Module:
    if plan.head == "none":
        return nn.Identity()
    inputs *= plan.graph_size if plan.pooled and plan.readout == "flatten" else 1
    if plan.head == "linear":
        return Linear(inputs, plan.outputs)
    if isinstance(plan.head, int):
        return nn.Sequential(Linear(inputs, plan.head), nn.ReLU(), Linear(plan.head, plan.outputs))
    half, quarter = max(plan.width // 2, 1), max(plan.width // 4, 1)
    hidden = Linear(inputs, half), nn.ReLU(), Linear(half, quarter), nn.ReLU()
    return nn.Sequential(*hidden, Linear(quarter, plan.outputs))
