"""Softmax attention over each row's entries, with few passes over the edges."""

from typing import Any

import torch
from torch import Tensor

from .maximum import row_maximum
from .sparse import Pattern

_SLOPE = 0.2


def attend(pattern: Pattern, source: Tensor, target: Tensor, z: Tensor) -> Tensor:
    """`out[i] = sum_j softmax_j(LeakyReLU(source[j] + target[i])) z[j]`. No row may be empty.

    Each head is a copy of the graph: `source` and `z` are (heads, columns[, channels]), `target`
    is (heads, rows), and the result is (heads, rows, channels).
    """
    heads = len(source)
    # LeakyReLU is monotonic, so a row's largest score belongs to its largest source.
    largest = row_maximum(pattern, source.detach().t().contiguous()).t() + target.detach()
    largest = torch.nn.functional.leaky_relu(largest, _SLOPE).flatten()
    mixed: Tensor = _Attention.apply(  # type: ignore[no-untyped-call]
        source.flatten(), target.flatten(), z.flatten(0, 1), largest, pattern.repeated(heads)
    )
    return mixed.view(heads, pattern.height, -1)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, source: Tensor, target: Tensor, z: Tensor, largest: Tensor, pattern: Pattern
    ) -> Tensor:
        scores = source.index_select(0, pattern.columns).add_(target.index_select(0, pattern.rows))
        torch.nn.functional.leaky_relu_(scores, _SLOPE)
        weights = largest.neg().index_select(0, pattern.rows).add_(scores).exp_()
        shares = pattern.row_sums(weights).reciprocal_()[:, None]
        mixed = pattern.multiply(weights, z).mul_(shares)
        context.pattern = pattern
        context.save_for_backward(scores, weights, shares, z, mixed)
        return mixed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        scores, weights, shares, z, mixed = context.saved_tensors
        pattern: Pattern = context.pattern
        flipped, positions = pattern.transposed
        gradient = (gradient * shares).contiguous()
        # Through a softmax, an entry gains by how far its z lies beyond the row's mixture.
        baseline = pattern.csr((gradient * mixed).sum(1).index_select(0, pattern.rows))
        beyond = torch.sparse.sampled_addmm(baseline, gradient, z.t(), beta=-1).values()
        for_scores = torch.ops.aten.leaky_relu_backward(beyond.mul_(weights), scores, _SLOPE, True)
        return (
            flipped.row_sums(for_scores.index_select(0, positions)),
            pattern.row_sums(for_scores),
            flipped.multiply(weights.index_select(0, positions), gradient),
            None,
            None,
        )
