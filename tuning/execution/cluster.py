"""Starts a private Ray on this machine, or joins a cluster."""

import logging
import math
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil
import ray
import yaml

from ...data import InputError
from ...data.limits import machine_memory
from ...models.classes import unimportable
from ...store.process import environment, log_level, signals_deferred
from .. import internals
from .resources import Machines, this_machine

USERS_HOME = "GNNBOOST_USERS_HOME"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_init = partial(ray.init, configure_logging=False, log_to_driver=False)
_LONGEST_TEMP_PATH = 35  # Ray adds 68 bytes to it, for sockets whose paths may have 103
_BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"


@contextmanager
def connected(
    address: str, learners: Sequence[str], concurrency: int | None = None, cpus_each: float = 1
) -> Iterator[None]:
    """Ray for the length of the block. One that the caller has started is used and left running.

    A private one gets only the cores that trials can use, and its workers start importing at once.
    """
    with environment(_QUIET), ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(internals.ray_as_a_guest())
            stack.enter_context(log_level("ray", logging.ERROR))
            stack.callback(ray.shutdown)
            with signals_deferred():  # a Ray that is half started cannot be stopped
                if address == "local":
                    _start_private(stack, concurrency, cpus_each)
                else:
                    _join(address, learners)
        yield


def _start_private(stack: ExitStack, concurrency: int | None, cpus_each: float) -> None:
    """A Ray that listens on loopback alone, contacts nothing, and writes nothing into the home."""
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gnnboost-home-")))
    # Without this file in its home, a starting head asks three cloud metadata services who it is.
    (home / _BOOTSTRAP_FILE).write_text("{}")
    internals.keep_ray_private(stack)
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    stack.enter_context(environment(private))
    stack.callback(ray.shutdown)  # before its home and token go
    inherited = {
        "HOME": str(home),
        USERS_HOME: str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_preload_python_modules": f"{__package__}.preload",
        "RAY_kill_idle_workers_interval_ms": "0",  # or they would go just as trials need them
        "OMP_NUM_THREADS": os.getenv("OMP_NUM_THREADS") or str(max(int(cpus_each), 1)),
        "PYTHONPATH": os.pathsep.join(path or str(Path.cwd()) for path in sys.path),
    }
    if len(os.fsencode(os.getenv("RAY_TMPDIR") or os.getenv("TMPDIR") or "")) > _LONGEST_TEMP_PATH:
        inherited["RAY_TMPDIR"] = "/tmp"
    # Ray's own share of memory, which it would take of the whole machine under a batch job's limit.
    limited = machine_memory() < psutil.virtual_memory().total
    memory = min(int(0.3 * machine_memory()), 10**10) if limited else None
    start = partial(_init, "local", include_dashboard=False, object_store_memory=memory)
    machine = this_machine()
    cpus = min(machine.cpus, (concurrency or math.inf) * cpus_each)
    with environment(inherited):
        start(num_cpus=math.ceil(cpus), num_gpus=int(machine.gpus))


def _join(address: str, learners: Sequence[str]) -> None:
    importable = sorted(set(learners) - unimportable(learners).keys())
    modules = [path for learner in importable if (path := _local_source(learner))]
    try:
        _init(address, runtime_env={"py_modules": modules} if modules else None)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"No Ray cluster could be joined at '{address}': {cause}") from None


def _local_source(learner: str) -> str | None:
    """The file or package of a user's learner, unless it is installed and so on every node."""
    module = sys.modules[learner.partition(":")[0].partition(".")[0]]
    path = Path(next(iter(getattr(module, "__path__", [])), None) or str(module.__file__))
    return None if {"site-packages", "dist-packages"} & set(path.parts) else str(path)


def running_machines() -> list[Machines]:
    return [Machines.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def possible_machines(address: str) -> list[Machines]:
    """The most that the autoscaler may run, from the file that `ray up` leaves on the head."""
    file = Path.home() / _BOOTSTRAP_FILE
    if address == "local" or not file.exists():
        return []
    config = yaml.safe_load(file.read_bytes())
    most = config.get("max_workers", 0)
    return [
        Machines.of(kind.get("resources", {}), count)
        for name, kind in config.get("available_node_types", {}).items()
        if (count := min(kind.get("max_workers", most), most) + (name == config["head_node_type"]))
    ]
