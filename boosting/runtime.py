"""Where training runs, and the state of torch while it does."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from ..data import InputError
from ..data.process import keep_freed_memory
from ..models.ops.dropout import release_masks


@cache
def cuda_works() -> bool:
    """torch also counts cards that its build or the driver cannot use. Only a kernel tells."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError):
        return False


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if cuda_works() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise InputError(f"device cannot be {name!r}: it should be auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"{name} was asked for, but torch sees no such GPU on this machine.")
    return torch.device(name)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Give torch a random stream of its own, and leave the caller's as it was."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def fast_cpu() -> Iterator[None]:
    """Set up this process for training or predicting, and put it back afterwards."""
    flushing = sys.float_info.min / 2 == 0
    # Weight decay drives unused weights to denormal numbers, on which a CPU is very slow.
    torch.set_flush_denormal(True)
    keep_freed_memory(True)
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        release_masks()
        keep_freed_memory(False)
        torch.set_flush_denormal(flushing)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
