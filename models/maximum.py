"""The elementwise maximum over each row's neighbours."""

import torch
from torch import Tensor
from torch.nn import functional

from .sparse import Pattern

_SPARE_BITS = 2**29 - 1  # what a float64's mantissa has beyond a float32's


def row_maximum(pattern: Pattern, h: Tensor) -> Tensor:
    """`out[i, c] = max(h[j, c] for j in row i)`, and 0 for an empty row."""
    if h.device.type != "cpu" or h.dtype != torch.float32:
        return functional.embedding_bag(
            pattern.columns, h, pattern.offsets, mode="max", include_last_offset=True
        )
    if not (torch.is_grad_enabled() and h.requires_grad):
        return _vectorised_maximum(pattern, h.detach())
    # The CPU kernel is vectorised only when it need not say which neighbour won. So each value
    # carries its row number in the spare bits of a float64, and the winner brings its own.
    tagged = h.detach().double()
    tagged.view(torch.int64).bitwise_or_(torch.arange(len(h))[:, None])
    winners = _vectorised_maximum(pattern, tagged).view(torch.int64).bitwise_and_(_SPARE_BITS)
    filled = (pattern.offsets.diff() > 0).to(h.dtype)
    return h.gather(0, winners) * filled[:, None]


def _vectorised_maximum(pattern: Pattern, h: Tensor) -> Tensor:
    maximum: Tensor = torch.sparse.mm(pattern.csr(h.new_ones(pattern.entries)), h, "amax")
    return maximum
