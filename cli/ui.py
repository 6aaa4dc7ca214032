"""Serves the MLflow UI and the Optuna dashboard for a study, on this machine alone."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from ..data import InputError
from ..store import tracking
from ..store.folder import StudyFolder, remote_address
from ..store.secrets import redacted
from ..store.tracking import HOST, MLFLOW_PORT, OPTUNA_PORT, StoreError, sqlite_uri

_START_SECONDS = 120
# The address comes through the environment, where other users cannot read its password.
_DASHBOARD = (
    "import os, sys, optuna_dashboard; "
    "optuna_dashboard.run_server(os.environ['STORAGE'], sys.argv[1], int(sys.argv[2]))"
)


@dataclass(frozen=True)
class Servers:
    addresses: dict[str, str]
    processes: list["subprocess.Popen[bytes]"]

    def wait(self) -> None:
        """Block until a server ends."""
        while self.processes and all(process.poll() is None for process in self.processes):
            time.sleep(0.5)


@contextlib.contextmanager
def serve(
    out: str | os.PathLike[str],
    *,
    mlflow_port: int = MLFLOW_PORT,
    optuna_port: int = OPTUNA_PORT,
    storage: str | None = None,
    tracking_uri: str | None = None,
) -> Iterator[Servers]:
    """Neither UI has a login, so both listen on loopback only. Reach them through a tunnel."""
    folder = StudyFolder(out)
    manifest = folder.read_manifest()
    addresses, commands = {}, {}
    if manifest.tracking_uri and manifest.tracking_uri.startswith("http"):
        addresses["MLflow"] = manifest.tracking_uri
    else:
        store = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
        if store is None:
            with tracking.session(None):
                tracking.open_client(folder, None)  # points a moved folder at its artifacts
        variables = tracking.quiet_variables() | {
            "MLFLOW_BACKEND_STORE_URI": store or sqlite_uri(folder.mlflow_db),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        arguments = ["-m", "mlflow", "server", "--host", HOST, "--workers", "1", "--port"]
        commands["MLflow"] = mlflow_port, [*arguments, str(mlflow_port)], variables
    if manifest.kind == "search":
        store = remote_address(manifest.storage, storage, "--storage")
        variables = {"STORAGE": store or sqlite_uri(folder.optuna_db)}
        commands["Optuna"] = optuna_port, ["-c", _DASHBOARD, HOST, str(optuna_port)], variables

    with contextlib.ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        processes = []
        for name, (port, arguments, variables) in commands.items():
            if not 0 < port < 2**16 or _answers(port):
                raise InputError(f"Port {port} is not free. Choose another --{name.lower()}-port.")
            command = [sys.executable, *arguments]
            processes.append(
                subprocess.Popen(
                    command, env=os.environ | variables, cwd=scratch, stdout=log, stderr=log
                )
            )
            stack.callback(_end_with_children, processes[-1].pid)
            addresses[name] = f"http://{HOST}:{port}"
        deadline = time.time() + _START_SECONDS
        while not all(_answers(port) for port, _, _ in commands.values()):
            if time.time() > deadline or any(process.poll() is not None for process in processes):
                log.seek(0)
                raise StoreError(f"A UI did not start: {redacted(log.read().decode())[-600:]}")
            time.sleep(0.2)
        yield Servers(addresses, processes)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _end_with_children(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        family = [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=5)[1]:
            process.kill()
