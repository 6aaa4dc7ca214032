"""Array types and index arithmetic shared across the package."""

import hashlib
from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]
type Matrix = Any  # a two-dimensional array, or a scipy CSR array


def offsets_of(counts: npt.ArrayLike) -> Array:
    """Where each of several consecutive runs starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: Array, counts: Array) -> Array:
    """`arange(start, start + count)` for each pair, joined."""
    offsets = offsets_of(counts)
    joined: Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
    return joined


def digest(*parts: Array | str) -> str:
    """A short hash of arrays and texts. Studies store it, so it must stay as it is."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            state.update(part.encode() + b"\0")
        else:
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return state.hexdigest()[:16]
