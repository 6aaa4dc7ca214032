"""Mixed precision, for training on processors that multiply bfloat16 natively.

Weights, their updates, all sums and all predictions stay in float32.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor

WIDE = 48  # columns, from which halving the memory saves more than converting costs
_mixed = ContextVar("mixed", default=False)
_recurring = ContextVar("recurring", default=False)
is_mixed, shapes_recur = _mixed.get, _recurring.get


@cache
def has_avx512() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_supported()


def has_bfloat16() -> bool:
    return has_avx512() and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def mixed_precision(wanted: bool, *, same_shapes: bool = False) -> Iterator[None]:
    """Inside it, dense products round their factors to bfloat16, and wide states are held so.

    `same_shapes` says that every step has the same shapes, as on a graph that is trained whole.
    """
    tokens = _mixed.set(wanted), _recurring.set(same_shapes)
    try:
        yield
    finally:
        _mixed.reset(tokens[0])
        _recurring.reset(tokens[1])


def as_states(h: Tensor) -> Tensor:
    """`h` in the type in which states of its width are held."""
    if not is_mixed():
        return h
    return h.bfloat16() if h.shape[1] >= WIDE else h.float()


def unrounded(h: Tensor) -> Tensor:
    """For operators that have no fast bfloat16 kernel."""
    return h.float() if h.dtype == torch.bfloat16 else h
