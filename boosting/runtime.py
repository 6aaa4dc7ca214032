"""Where training runs, and the state of torch while it does."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from ..data import Dataset, InputError
from ..data.limits import require_memory
from .settings import Settings

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_BYTES_A_STATE = 30  # one number of one node, with its gradient and the copies made on the way


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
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
    # Weight decay drives unused weights to denormal numbers, on which a CPU is very slow.
    torch.set_flush_denormal(True)
    _keep_freed_memory(True)
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _keep_freed_memory(False)
        torch.set_flush_denormal(False)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def _keep_freed_memory(keep: bool) -> None:
    """By default glibc hands each large tensor back, and the next one faults its pages in again."""
    if _GLIBC is not None:
        # These calls stop glibc adapting its thresholds, so leave them where it would end up.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**25)
        _GLIBC.mallopt(_M_MMAP_MAX, 0 if keep else 65_536)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1 if keep else 2**26)


def require_room(settings: Settings, dataset: Dataset) -> None:
    """Refuse settings whose weights, activations and outputs exceed this machine's memory."""
    assert isinstance(settings.width, int)
    assert settings.layers
    width, layers, inputs = settings.width, settings.layers, dataset.features.width
    terms = settings.cheb_order if settings.architecture == "cheb" else 1
    weights = terms * (inputs + (layers - 1) * width) * width
    if settings.architecture == "sage-pool" and not settings.embed:
        weights += inputs**2
    if settings.readout == "flatten" and dataset.level == "graph":
        hidden = settings.head if isinstance(settings.head, int) else 1
        weights += int(dataset.edges.sizes[0]) * (settings.last_width or width) * hidden
    nodes = dataset.edges.nodes * min(settings.batch_size / dataset.edges.graphs, 1)
    outputs = len(dataset.output_names)
    states = nodes * width * layers + max(nodes, dataset.items) * outputs
    require_memory(
        4 * (4 + settings.rounds) * (weights + width * outputs) + _BYTES_A_STATE * states,
        f"{settings.architecture} with width {width:,}, {layers} layers, {settings.rounds} rounds "
        f"and {outputs:,} outputs on {dataset.edges.nodes:,} nodes",
    )
