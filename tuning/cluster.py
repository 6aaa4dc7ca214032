"""Starts a private Ray on this machine, or joins a cluster."""

import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import yaml

from ..data import InputError
from ..data.limits import machine_memory
from .resources import Machines, this_machine

USERS_HOME = "GNNBOOST_USERS_HOME"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_LONGEST_TEMP_PATH = 35  # Ray adds 68 bytes to it, for sockets whose paths may have 103
_BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    with mock.patch.dict(os.environ, values):
        yield


@contextmanager
def connected(address: str, learners: Sequence[str]) -> Iterator[None]:
    """Ray for the length of the block. One that the caller has started is used and left running."""
    with environment(_QUIET), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            common: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            # Ray read these when it was imported. Its handler prints a stack trace on SIGTERM.
            switches: dict[str, Any] = {
                "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,
                "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
            }
            stack.enter_context(mock.patch.multiple("ray._private.ray_constants", **switches))
            # Ray would record our command line, which may hold a database's password.
            stack.enter_context(
                mock.patch("ray._private.utils.get_entrypoint_name", return_value="gnnboost")
            )
            if address == "local":
                _start_private(stack, common)
            else:
                _join(address, learners, common)
        yield


def _start_private(stack: ExitStack, arguments: dict[str, Any]) -> None:
    """A Ray that listens on loopback alone, contacts nothing, and writes nothing into the home."""
    import ray
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gnnboost-home-")))
    # Without this file in its home, a starting head asks three cloud metadata services who it is.
    (home / _BOOTSTRAP_FILE).write_text("{}")
    tokens = AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    stack.callback(tokens.reset_cache)
    stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    stack.enter_context(environment(private))
    stack.callback(ray.shutdown)  # before its home and token go
    inherited = {
        "HOME": str(home),
        USERS_HOME: str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(path or str(Path.cwd()) for path in sys.path),
    }
    if len(os.fsencode(os.getenv("RAY_TMPDIR") or os.getenv("TMPDIR") or "")) > _LONGEST_TEMP_PATH:
        inherited["RAY_TMPDIR"] = "/tmp"
    if (memory := machine_memory()) < psutil.virtual_memory().total:
        # Ray's own share, which it would take of the whole machine under a batch job's limit.
        arguments = arguments | {"object_store_memory": min(int(0.3 * memory), 10**10)}
    if sys.platform == "linux":  # where Ray's processes die with ours, whatever their group
        # A SIGTERM to our whole group would end them first, and we would wait for them in vain.
        apart = partial(subprocess.Popen, process_group=0)
        stack.enter_context(mock.patch("ray._private.services.ConsolePopen", apart))
    machine = this_machine()
    with environment(inherited):
        ray.init(
            "local",
            num_cpus=int(machine.cpus),
            num_gpus=int(machine.gpus),
            include_dashboard=False,
            **arguments,
        )


def _join(address: str, learners: Sequence[str], arguments: dict[str, Any]) -> None:
    import ray

    modules = [path for learner in learners if (path := _local_source(learner))]
    try:
        ray.init(address, runtime_env={"py_modules": modules} if modules else None, **arguments)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"No Ray cluster could be joined at '{address}': {cause}") from None


def _local_source(learner: str) -> str | None:
    """The file or package of a user's learner, unless it is installed and so on every node."""
    module = sys.modules[learner.partition(":")[0].partition(".")[0]]
    path = Path(next(iter(getattr(module, "__path__", [])), None) or str(module.__file__))
    return None if {"site-packages", "dist-packages"} & set(path.parts) else str(path)


def running_machines() -> list[Machines]:
    import ray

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
