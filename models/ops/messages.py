"""Messages that depend on their edge, with one stored number for each entry and channel."""

from typing import Any

import torch
from torch import Tensor

from .sparse import Pattern


def summed_messages(
    pattern: Pattern, weights: Tensor | None, h: Tensor, features: Tensor, edge_map: Tensor
) -> Tensor:
    """`out[i] = sum_j weights[ij] relu(h[j] + features[ij] @ edge_map)`, over row `i`'s entries."""
    out: Tensor = _Messages.apply(h, edge_map, features, weights, pattern)  # type: ignore[no-untyped-call]
    return out


class _Messages(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        h: Tensor,
        edge_map: Tensor,
        features: Tensor,
        weights: Tensor | None,
        pattern: Pattern,
    ) -> Tensor:
        messages = h.index_select(0, pattern.columns).addmm_(features, edge_map).relu_()
        context.kept = messages, features, weights, pattern
        return pattern.of_entries.multiply(weights, messages)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        messages, features, weights, pattern = context.kept
        pulls = gradient.index_select(0, pattern.rows)
        torch.ops.aten.threshold_backward.grad_input(pulls, messages, 0, grad_input=pulls)
        pulls = pulls if weights is None else pulls.mul_(weights[:, None])
        flipped, positions = pattern.transposed
        by_source = Pattern(flipped.offsets, positions, pattern.entries)
        return by_source.multiply(None, pulls), features.t() @ pulls, None, None, None
