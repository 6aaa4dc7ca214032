"""Softmax attention over each row's entries, with few passes over the edges."""

from typing import Any

import torch
from torch import Tensor

from .maximum import row_maximum
from .sparse import Pattern

_SLOPE = 0.2


def attend(
    pattern: Pattern,
    source: Tensor,
    target: Tensor,
    z: Tensor,
    priors: Tensor | None = None,
    first: int = 0,
) -> Tensor:
    """`out[i] = sum_j softmax_j(LeakyReLU(source[j] + target[i])) z[j]`. No row may be empty.

    `source` is (columns, heads), `target` is (rows, heads), and `z` is (columns, heads * channels).
    `priors`, one for each entry, multiply the attention before each row's is scaled to sum to 1.
    With them, row `i` must have a loop, in column `first + i`.
    """
    # LeakyReLU is monotonic, so a row's largest score belongs to its largest source.
    heard = pattern
    if priors is not None:  # an entry without weight gives way to its row's loop
        columns = torch.where(priors > 0, pattern.columns, pattern.rows + first)
        heard = Pattern(pattern.offsets, columns, pattern.width)
    largest = row_maximum(heard, source.detach()).add_(target.detach())
    torch.nn.functional.leaky_relu_(largest, _SLOPE)
    # Each head is a copy of the graph, so that one product serves them all.
    copies = pattern
    if (heads := source.shape[1]) > 1:
        copies, positions = pattern.interleaved(heads)
        priors = None if priors is None else priors.index_select(0, positions)
    mixed: Tensor = _Attention.apply(  # type: ignore[no-untyped-call]
        source.flatten(),
        target.flatten(),
        z.view(copies.width, -1),
        largest.flatten(),
        priors,
        copies,
    )
    return mixed.view(pattern.height, -1)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        source: Tensor,
        target: Tensor,
        z: Tensor,
        largest: Tensor,
        priors: Tensor | None,
        pattern: Pattern,
    ) -> Tensor:
        scores = source.index_select(0, pattern.columns).add_(target.index_select(0, pattern.rows))
        torch.nn.functional.leaky_relu_(scores, _SLOPE)
        weights = largest.neg().index_select(0, pattern.rows).add_(scores)
        weights = weights.exp_() if priors is None else weights.clamp_(max=0).exp_().mul_(priors)
        weights.div_(pattern.row_sums(weights).index_select(0, pattern.rows))
        mixed = pattern.multiply(weights, z)
        context.pattern = pattern
        context.save_for_backward(scores, weights, z)
        return mixed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        scores, weights, z = context.saved_tensors
        pattern: Pattern = context.pattern
        flipped, positions = pattern.transposed
        gradient = gradient.contiguous()
        pulls = torch.sparse.sampled_addmm(pattern.csr(weights), gradient, z.t(), beta=0).values()
        # Through a softmax, an entry gains by how far its pull exceeds the row's mean pull.
        beyond = pulls.sub_(pattern.row_sums(pulls * weights).index_select(0, pattern.rows))
        for_scores = torch.ops.aten.leaky_relu_backward(beyond.mul_(weights), scores, _SLOPE, True)
        for_source = flipped.row_sums(for_scores.index_select(0, positions))
        for_z = flipped.multiply(weights.index_select(0, positions), gradient)
        return for_source, pattern.row_sums(for_scores), for_z, None, None, None
