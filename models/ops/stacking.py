"""Joins blocks of rows into a table for all the nodes of a large graph."""

from collections.abc import Iterator
from itertools import chain

from torch import Tensor


def stacked(blocks: Iterator[Tensor], rows: int, spare: Tensor | None = None) -> Tensor:
    """As `torch.cat`, but without holding everything twice. It may overwrite and return `spare`."""
    first = next(blocks)
    whole, start = first.new_empty(rows, *first.shape[1:]) if spare is None else spare, 0
    for block in chain([first], blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole
