"""How many trials a cluster can run at once, and with what share of a GPU."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from ...boosting import Settings
from ...boosting.learners import kind_of
from ...data import InputError
from ...store.process import environment
from ..options import RayOptions

_LEAST_USUAL_GPU_SHARE = 0.25
_CONTEXT_BYTES = 600 * 2**20
_TRY_GPUS = """import torch
for card in range({count}):
    torch.ones(1, device=card).add(1).item()"""


@dataclass(frozen=True)
class Machines:
    """`count` machines of one kind, running or still to be started."""

    cpus: float
    gpus: float
    count: int = 1

    @classmethod
    def of(cls, resources: Mapping[str, float], count: int = 1) -> "Machines":
        return cls(resources.get("CPU", 0), resources.get("GPU", 0), count)


@dataclass(frozen=True)
class Share:
    cpus: float
    gpus: float

    def of(self, settings: Mapping[str, Any]) -> "Share":
        """What an ensemble takes. Only networks use a GPU."""
        if not self.gpus:
            return self
        kinds = {kind_of(name).name for name in Settings.of(settings).architectures}
        return self if "network" in kinds else Share(self.cpus, 0.0)

    def slots(self, machines: Sequence[Machines]) -> int:
        return sum(kind.count * self._slots_on(kind) for kind in machines)

    def _slots_on(self, kind: Machines) -> int:
        by_cpu = int(kind.cpus / self.cpus + 1e-9)
        # A share cannot straddle two GPUs.
        return min(by_cpu, int(kind.gpus) * int(1 / self.gpus + 1e-9)) if self.gpus else by_cpu

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU and {self.gpus:g} GPU"


def choose_share(options: RayOptions, machines: Sequence[Machines]) -> Share:
    """By default a quarter of a GPU, or more where cores allow fewer trials. Refuses a misfit."""
    cpus, gpus = options.cpus_per_trial, options.gpus_per_trial
    if gpus is None:
        trials_a_gpu = [int(m.cpus / cpus / m.gpus) for m in machines if m.gpus and m.cpus >= cpus]
        gpus = 0.0
        if trials_a_gpu:
            gpus = max(_LEAST_USUAL_GPU_SHARE, int(100 / max(*trials_a_gpu, 1)) / 100)
    share = Share(cpus, gpus)
    if share.slots(machines) == 0:
        place = "this machine has" if options.address == "local" else "the cluster's machines have"
        kinds = " or ".join(sorted({f"{m.cpus:g} CPU and {m.gpus:g} GPU" for m in machines}))
        flag = "gpus" if gpus and not any(m.gpus for m in machines) else "cpus"
        raise InputError(
            f"Each trial asks for {share}, but {place} {kinds}. Lower --{flag}-per-trial."
        )
    return share


def this_machine() -> Machines:
    """Of the cores, those that a container's limit and this process's affinity leave."""
    with environment({}):
        import joblib

    return Machines(joblib.cpu_count(), usable_gpus())


@cache
def usable_gpus() -> int:
    """Tried in another process, since a CUDA context here would take memory from the trials."""
    if not (count := torch.cuda.device_count()):
        return 0
    tried = subprocess.run(
        [sys.executable, "-P", "-c", _TRY_GPUS.format(count=count)],
        capture_output=True,
        check=False,
    )
    return 0 if tried.returncode else count


def memory_fraction(share: float, card_bytes: int) -> float:
    """The cap on a trial's tensors. Its process's context lies outside the cap."""
    return max(share - _CONTEXT_BYTES / card_bytes, share / 2)


@contextmanager
def usable_threads() -> Iterator[None]:
    """torch starts a thread for each of the host's cores, whatever a container may use."""
    earlier = torch.get_num_threads()
    torch.set_num_threads(min(earlier, int(this_machine().cpus)))
    try:
        yield
    finally:
        torch.set_num_threads(earlier)


def check_local_request(options: RayOptions) -> None:
    """Refuse, before Ray starts, what this machine could never give."""
    if options.address == "local":
        choose_share(options, [this_machine()])
