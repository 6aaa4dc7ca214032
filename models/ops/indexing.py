"""Index arithmetic on any device. Every size is given by the host, so nothing is read back.

On CPU some of it goes through NumPy, which is several times as fast there.
"""

import numpy as np
import torch
from torch import Tensor

from ...data.arrays import Array


def offsets_of(counts: Tensor) -> Tensor:
    """Where each of several consecutive runs starts, followed by where the last one ends."""
    return torch.constant_pad_nd(counts.cumsum(0, dtype=torch.int32), (1, 0))


def repeat(values: Tensor, counts: Tensor, total: int) -> Tensor:
    """Each value as often as its count says. The counts add up to `total`."""
    if values.is_cpu:
        return torch.from_numpy(values.numpy().repeat(counts.numpy()))
    return values.repeat_interleave(counts, output_size=total)


def numbers(count: int, device: torch.device) -> Tensor:
    return torch.arange(count, dtype=torch.int32, device=device)


def take_runs(offsets: Tensor, runs: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """These runs packed side by side: their offsets, and where their `total` elements came from."""
    starts = offsets.index_select(0, runs)
    counts = offsets[1:].index_select(0, runs).sub_(starts)
    packed = offsets_of(counts)
    shifts = repeat(starts.sub_(packed[:-1]), counts, total)
    return packed, shifts.add_(numbers(total, offsets.device))


def in_sorted_order(keys: Tensor, places: Tensor) -> Tensor:
    """The keys that sorting would put in these places."""
    if not keys.is_cpu:
        return keys.sort().values.index_select(0, places)
    array, wanted = keys.numpy(), places.numpy()
    ordered = np.partition(array, wanted) if len(wanted) == 1 else np.sort(array)
    return torch.from_numpy(ordered[wanted])


def random_words(count: int) -> Array:
    """64 random bits each. They are seeded from torch's stream, so one seed fixes everything."""
    words: Array = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(count)
    return words


def random_keys(count: int, bits: int, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.randint(2**bits, (count,), device=device)
    return torch.from_numpy(random_words(count).view(np.int64)).bitwise_and_(2**bits - 1)
