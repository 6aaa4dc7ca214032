"""The elementwise maximum over each row's neighbours."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .sparse import Pattern

_SPARE_BITS = 2**28 - 1  # what a float64's mantissa has below half a float32's last place
_BLOCK = 128  # columns at a time, to stay in the cache


def row_maximum(pattern: Pattern, h: Tensor) -> Tensor:
    """`out[i, c] = max(h[j, c] for j in row i)`, and 0 for an empty row."""
    if h.device.type != "cpu" or h.dtype != torch.float32 or len(h) > _SPARE_BITS:
        return functional.embedding_bag(
            pattern.columns, h, pattern.offsets, mode="max", include_last_offset=True
        )
    if not (torch.is_grad_enabled() and h.requires_grad):
        return _vectorised_maximum(pattern, h.detach())
    maximum: Tensor = _TaggedMaximum.apply(h, pattern)  # type: ignore[no-untyped-call]
    return maximum


class _TaggedMaximum(torch.autograd.Function):
    """The CPU kernel is vectorised only when it need not say which neighbour won.

    So each value carries its row number in the spare bits of a float64, and the winner brings its
    own. Rows count from 1, which leaves 0 for an empty row's maximum.
    """

    @staticmethod
    def forward(context: Any, h: Tensor, pattern: Pattern) -> Tensor:
        numbers = torch.arange(1, len(h) + 1)[:, None]
        maximum, context.winners = h.new_empty(pattern.height, h.shape[1]), []
        for columns, out in zip(h.split(_BLOCK, 1), maximum.split(_BLOCK, 1), strict=True):
            tagged = columns.to(torch.float64, memory_format=torch.contiguous_format)
            tagged.view(torch.int64).bitwise_or_(numbers)
            best = _vectorised_maximum(pattern, tagged)
            out.copy_(best)  # rounding drops the tag
            context.winners.append(best.view(torch.int64).bitwise_and_(_SPARE_BITS))
        context.nodes = len(h)
        return maximum

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.new_zeros(context.nodes + 1, gradient.shape[1])
        blocks = total.split(_BLOCK, 1), context.winners, gradient.split(_BLOCK, 1)
        for out, winners, part in zip(*blocks, strict=True):
            out.scatter_add_(0, winners, part)
        return total[1:], None


def _vectorised_maximum(pattern: Pattern, h: Tensor) -> Tensor:
    maximum: Tensor = torch.sparse.mm(pattern.csr(h.new_ones(pattern.entries)), h, "amax")
    return maximum
