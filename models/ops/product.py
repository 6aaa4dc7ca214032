"""The dense matrix product, by the fastest kernel that the processor offers for its shape.

The choice rests on the shapes, the thread count and the instruction set, never on a timing, so
one seed gives one result.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .precision import WIDE, as_states, has_avx512, is_mixed, shapes_recur, unrounded
from .sparse import SparseMatrix
from .stacking import stacked

_FEW_ROWS = 256  # on which any detour costs more than it saves
_WORTH_A_KERNEL = 2e7  # multiply-adds: oneDNN compiles a kernel for each shape that it meets
_BLOCK_ROWS = 2**13


def product(h: Tensor | SparseMatrix, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """`h @ weight + plus`, where `plus` is a bias or a matrix."""
    if isinstance(h, SparseMatrix):
        return added(as_states(h @ weight), plus)
    if not is_mixed() or h.shape[0] <= _FEW_ROWS:
        return added(as_states(_exact_product(unrounded(h), weight)), plus)
    # A narrow result keeps the digits of what is added to it, and a matrix has no padding.
    fused = plus is not None and weight.shape[1] >= WIDE and (plus.ndim == 1 or shapes_recur())
    result: Tensor = _RoundedProduct.apply(h, weight, plus if fused else None)  # type: ignore[no-untyped-call]
    return result if fused else added(result, plus)


def added(h: Tensor, plus: Tensor | None) -> Tensor:
    """`h + plus`, in place. Torch would convert all of `h` to add a bias of another type."""
    return h if plus is None else h.add_(plus if plus.dtype == h.dtype else plus.to(h.dtype))


def _exact_product(h: Tensor, weight: Tensor) -> Tensor:
    rows = h.shape[0]
    if rows <= _FEW_ROWS or not h.is_cpu:
        return h @ weight
    trained = torch.is_grad_enabled() and (weight.requires_grad or h.requires_grad)
    work = rows * weight.numel()
    result: Tensor
    if not trained and work > _WORTH_A_KERNEL and h.dtype == torch.float32 and has_avx512():
        blocks = (_by_onednn(block, weight) for block in h.split(_BLOCK_ROWS))
        result = stacked(blocks, rows) if rows > _BLOCK_ROWS else next(blocks)
    elif torch.get_num_threads() > 1:  # NumPy's BLAS has a thread pool of its own
        result = h @ weight
    elif trained:
        result = _NumpyProduct.apply(h, weight)  # type: ignore[no-untyped-call]
    else:
        result = _by_numpy(h, weight)
    return result


class _RoundedProduct(torch.autograd.Function):
    """Factors and results are rounded to bfloat16. Sums are taken in float32."""

    @staticmethod
    def forward(context: Any, h: Tensor, weight: Tensor, plus: Tensor | None) -> Tensor:
        context.round = Tensor.to if shapes_recur() else _padded
        rounded = context.round(h, torch.bfloat16), weight.bfloat16()
        context.save_for_backward(*rounded)
        result = torch.mm(*rounded) if plus is None else torch.addmm(plus.bfloat16(), *rounded)
        return as_states(result.resize_(h.shape[0], weight.shape[1]))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (h, weight), rounded = context.saved_tensors, context.round(gradient, torch.bfloat16)
        for_h = None
        if context.needs_input_grad[0]:
            for_h = (rounded @ weight.t()).resize_(gradient.shape[0], h.shape[1])
        # The kernel is faster with the narrower factor on the left.
        narrows = weight.shape[0] > weight.shape[1]
        for_weight = (rounded.t() @ h).t() if narrows else h.t() @ rounded
        # Autograd converts each gradient to its input's type, and sums a bias's over the rows.
        return for_h, for_weight, gradient if context.needs_input_grad[2] else None


def _by_onednn(h: Tensor, weight: Tensor) -> Tensor:
    linear = torch.ops.mkldnn._linear_pointwise
    result: Tensor = linear(_padded(h, h.dtype), weight.t(), None, "none", [], "")
    return result[: h.shape[0]]


def _padded(h: Tensor, dtype: torch.dtype) -> Tensor:
    """With up to a sixteenth more rows, of zeros, so that batches of like size share a kernel."""
    rows, columns = h.shape
    step = 1 << max(rows.bit_length() - 5, 7)
    if rows % step == 0:
        return h.to(dtype).contiguous()
    padded = torch.empty(-(-rows // step) * step, columns, dtype=dtype)
    padded[:rows] = h
    padded[rows:].zero_()
    return padded


class _NumpyProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, h: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(h, weight)
        return _by_numpy(h, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        h, weight = context.saved_tensors
        for_h = _by_numpy(gradient, weight.t()) if context.needs_input_grad[0] else None
        return for_h, _by_numpy(h.t(), gradient)


@np.errstate(all="ignore")  # divergence is reported by the training loop
def _by_numpy(left: Tensor, right: Tensor) -> Tensor:
    """NumPy's BLAS matches torch's, and is up to five times as fast where a side is narrow."""
    result = left.new_empty(left.shape[0], right.shape[1])
    np.matmul(left.numpy(force=True), right.numpy(force=True), out=result.numpy())
    return result
