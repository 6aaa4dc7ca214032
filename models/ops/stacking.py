"""Joins blocks of rows into a table for all the nodes of a large graph."""

from collections.abc import Iterator
from itertools import chain

from torch import Tensor


def stacked(blocks: Iterator[Tensor], rows: int) -> Tensor:
    """As `torch.cat`, but without holding everything twice."""
    first = next(blocks)
    whole, start = first.new_empty(rows, *first.shape[1:]), 0
    for block in chain([first], blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole
