"""Linear maps, for node states that are dense or, at the input, sparse."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from .dropout import dropout
from .precision import as_states
from .product import added, product
from .sparse import SparseMatrix
from .stacking import stacked

SPARSE_COST = 4  # of one multiply-add in a sparse product, against one in a dense product


@dataclass(frozen=True, eq=False)
class RowBlocks:
    """Inputs too large to hold, which are made a block of rows at a time. For prediction only."""

    shape: tuple[int, int]
    blocks: Callable[[], Iterator[Tensor | SparseMatrix]]


type NodeInputs = Tensor | SparseMatrix | RowBlocks


@dataclass(frozen=True, eq=False)
class Embedded:
    """`inputs @ weight + bias`, left unmultiplied: the next linear map can be folded into it."""

    inputs: NodeInputs
    weight: Tensor
    bias: Tensor | None

    @property
    def pays(self) -> bool:
        rows, cost = self.inputs.shape
        if isinstance(self.inputs, SparseMatrix):
            cost = SPARSE_COST * self.inputs.pattern.entries // rows
        return 2 * cost < self.weight.shape[1] and 2 * len(self.weight) < rows


type States = NodeInputs | Embedded


def top_rows(h: States, rows: int) -> States:
    if isinstance(h, Embedded):
        return replace(h, inputs=top_inputs(h.inputs, rows))
    return top_inputs(h, rows)


def top_inputs(h: NodeInputs, rows: int) -> NodeInputs:
    if isinstance(h, RowBlocks):  # its graph is never pruned
        return h
    return h.top(rows, h.shape[1]) if isinstance(h, SparseMatrix) else top(h, rows)


def top(h: Tensor, rows: int) -> Tensor:
    return h if h.shape[0] == rows else h[:rows]


def glorot(inputs: int, outputs: int, *, terms: int = 1) -> nn.Parameter:
    """A weight of shape (inputs, outputs), scaled as one of `terms` that are summed."""
    bound = math.sqrt(6 / (terms * inputs + outputs))
    return nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))


def project(h: States, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """`h @ weight + plus`."""
    if isinstance(h, Embedded):
        bias = None if h.bias is None else h.bias @ weight
        return added(project(h.inputs, h.weight @ weight, bias), plus)
    if isinstance(h, RowBlocks):
        return added(stacked((project(block, weight) for block in h.blocks()), h.shape[0]), plus)
    return product(h, weight, plus)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, h: States) -> Tensor:
        return project(h, self.weight, self.bias)


def input_dropout(h: NodeInputs, rate: float) -> NodeInputs:
    assert not isinstance(h, RowBlocks)
    if isinstance(h, SparseMatrix):
        return SparseMatrix(h.pattern, dropout(h.values, rate)) if rate else h
    states = as_states(h)
    return dropout(states, rate, in_place=states is not h)


def leading(values: Tensor | None, count: int) -> Tensor | None:
    return None if values is None else top(values, count)
