"""Linear maps and dropout, for node states that are dense or, at the input, sparse."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from .indexing import random_words
from .sparse import SparseMatrix

SPARSE_COST = 4  # of one multiply-add in a sparse product, against one in a dense product

_FEW_ROWS = 256


@dataclass(frozen=True, eq=False)
class RowBlocks:
    """Inputs too large to hold, which are made a block of rows at a time. For prediction only."""

    shape: tuple[int, int]
    blocks: Callable[[], Iterator[Tensor | SparseMatrix]]


NodeInputs: TypeAlias = Tensor | SparseMatrix | RowBlocks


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


States: TypeAlias = NodeInputs | Embedded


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


def stacked(blocks: Iterator[Tensor], rows: int) -> Tensor:
    """As `torch.cat`, but without holding everything twice."""
    first = next(blocks)
    whole, start = first.new_empty(rows, *first.shape[1:]), 0
    for block in chain([first], blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def glorot(inputs: int, outputs: int, *, terms: int = 1) -> nn.Parameter:
    """A weight of shape (inputs, outputs), scaled as one of `terms` that are summed."""
    bound = math.sqrt(6 / (terms * inputs + outputs))
    return nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))


def project(h: States, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """`h @ weight + plus`."""
    product: Tensor
    if isinstance(h, Embedded):
        product = project(h.inputs, h.weight @ weight, None if h.bias is None else h.bias @ weight)
    elif isinstance(h, RowBlocks):
        product = stacked((project(block, weight) for block in h.blocks()), h.shape[0])
    elif isinstance(h, SparseMatrix) or not _numpy_pays(h):
        product = h @ weight
    elif torch.is_grad_enabled():
        product = _NumpyProduct.apply(h, weight)  # type: ignore[no-untyped-call]
    else:
        product = _matmul(h, weight)
    return product if plus is None else product.add_(plus)


def _numpy_pays(h: Tensor) -> bool:
    """NumPy's BLAS matches torch's, and is up to five times as fast where a side is narrow.

    But it has a thread pool of its own, and on a few rows the detour costs more than it saves.
    oneDNN's product is no faster on AVX2 processors.
    """
    return h.shape[0] > _FEW_ROWS and h.is_cpu and torch.get_num_threads() == 1


class _NumpyProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, h: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(h, weight)
        return _matmul(h, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        h, weight = context.saved_tensors
        for_h = _matmul(gradient, weight.t()) if context.needs_input_grad[0] else None
        return for_h, _matmul(h.t(), gradient)


def _matmul(left: Tensor, right: Tensor) -> Tensor:
    product = left.new_empty(left.shape[0], right.shape[1])
    with np.errstate(all="ignore"):  # divergence is reported by the training loop
        np.matmul(left.numpy(force=True), right.numpy(force=True), out=product.numpy())
    return product


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, h: States) -> Tensor:
        return project(h, self.weight, self.bias)


def dropout(h: Tensor, rate: float) -> Tensor:
    """On CPU it takes one random byte an element, so there the rate is rounded to a 256th."""
    cut = min(round(rate * 256), 255)
    if cut == 0 or not h.is_cpu:
        return nn.functional.dropout(h, rate) if cut else h
    draws = random_words(-(-h.numel() // 8)).view(np.uint8)[: h.numel()]
    kept = torch.from_numpy((draws >= cut).view(np.uint8).reshape(h.shape))
    return h * kept.to(h.dtype).mul_(256 / (256 - cut))


def input_dropout(h: NodeInputs, rate: float) -> NodeInputs:
    assert not isinstance(h, RowBlocks)
    if isinstance(h, SparseMatrix):
        return SparseMatrix(h.pattern, dropout(h.values, rate)) if rate else h
    return dropout(h, rate)


def leading(values: Tensor | None, count: int) -> Tensor | None:
    return None if values is None else top(values, count)
