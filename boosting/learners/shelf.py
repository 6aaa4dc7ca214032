"""Keeps prepared inputs and loaders from one ensemble to the next, within a budget of memory."""

from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from ...data import Dataset


class Shelf:
    """What was used longest ago goes first."""

    def __init__(self, most_bytes: int = 2**28) -> None:
        self.most_bytes = most_bytes
        self._kept: dict[Hashable, Any] = {}

    def get[Derived](self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        self._kept[key] = self._kept.pop(key) if key in self._kept else make()
        return cast(Derived, self._kept[key])

    def __enter__(self) -> None:
        """A loader grows as it serves, so the budget is enforced at the end of each use."""

    def __exit__(self, *_: object) -> None:
        room, seen = self.most_bytes, set[int]()
        for key in reversed(list(self._kept)):
            if (size := _bytes(self._kept[key], also := seen.copy())) > room:
                del self._kept[key]
            else:
                room, seen = room - size, also


def _bytes(held: Any, seen: set[int]) -> int:
    """Of the arrays and tensors that it refers to. Views count in full, so this errs high."""
    if id(held) in seen or isinstance(held, Dataset | BaseModel | type):
        return 0
    seen.add(id(held))
    if isinstance(held, Tensor | np.ndarray):
        return held.nbytes
    if not isinstance(held, list | tuple):
        held = (held if isinstance(held, dict) else getattr(held, "__dict__", {})).values()
    return sum(_bytes(each, seen) for each in held)
