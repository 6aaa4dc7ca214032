"""Text among a learner's saved tensors."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...data.arrays import Array


def packed_text(text: str) -> Array:
    return np.frombuffer(zlib.compress(text.encode(), 1), np.uint8)


def unpacked_text(packed: Array) -> str:
    return zlib.decompress(packed.tobytes()).decode()


@contextmanager
def damaged(kind: str) -> Iterator[None]:
    """Raise whatever goes wrong in reading a state as the error that `Learner.restore` promises."""
    try:
        yield
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise RuntimeError(f"The saved {kind} learner is damaged: {error}") from None
