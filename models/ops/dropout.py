"""Dropout. On CPU, drawing a mask costs several times as much as applying it.

So a mask there is a window, at a random place, on one long row of independent draws. Its elements
are independent of each other, and each one's value is independent from one place to the next.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

_PLACES, _ALIGNMENT = 2**14, 16
_rows: dict[tuple[float, torch.dtype], Tensor] = {}


def dropout(h: Tensor, rate: float, *, in_place: bool = False) -> Tensor:
    """On CPU the rate moves by under 0.004, to one whose scale is exact in bfloat16."""
    if not rate or not h.is_cpu:
        return nn.functional.dropout(h, rate, inplace=in_place) if rate else h
    start = _ALIGNMENT * int(torch.randint(_PLACES, ()))
    mask = _row(_scale(rate), h.dtype, h.numel())[start : start + h.numel()].view(h.shape)
    return h.mul_(mask) if in_place else h * mask


def release_masks() -> None:
    _rows.clear()


@lru_cache(8)
def _scale(rate: float) -> float:
    return float(torch.tensor(1 / (1 - rate)).bfloat16())


def _row(scale: float, dtype: torch.dtype, window: int) -> Tensor:
    """A longer row begins with the shorter one, so no mask depends on what was drawn before."""
    row, needed = _rows.get((scale, dtype)), window + _PLACES * _ALIGNMENT
    if row is None or row.shape[0] < needed:
        words = np.random.SFC64(0).random_raw(needed * 9 // 32)  # with an eighth to spare
        kept = words.view(np.uint16) <= round(2**16 / scale) - 1
        row = _rows[scale, dtype] = torch.from_numpy(kept.view(np.uint8)).to(dtype).mul_(scale)
    return row
