"""Serves the MLflow UI and the Optuna dashboard for a study, on this machine alone."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import psutil

from ..data import InputError
from ..store import tracking
from ..store.folder import StudyFolder, remote_address
from ..store.secrets import redacted
from ..store.tracking import HOST, MLFLOW_PORT, OPTUNA_PORT, StoreError, sqlite_uri

_START_SECONDS, _RELINK_SECONDS, _PORTS_TRIED = 120, 20, 100
# The address comes through the environment, where other users cannot read its password.
_DASHBOARD = (
    "import os, sys, optuna_dashboard; "
    "optuna_dashboard.run_server(os.environ['STORAGE'], sys.argv[1], int(sys.argv[2]))"
)


@dataclass(frozen=True)
class Servers:
    addresses: dict[str, str]
    processes: dict[str, "subprocess.Popen[bytes]"]
    log: IO[bytes]
    relink: Callable[[], None]

    def wait(self) -> None:
        """Block until a server ends, which is an error. A running search's new trials get links."""
        due = 0.0
        while self.processes:
            self.require_running("stopped")
            if time.time() > due:
                with contextlib.suppress(StoreError):  # a busy store is tried again
                    self.relink()
                due = time.time() + _RELINK_SECONDS
            time.sleep(0.5)

    def require_running(self, failure: str, *, late: bool = False) -> None:
        for name, process in self.processes.items():
            if late or process.poll() is not None:
                self.log.seek(0)
                last = redacted(self.log.read().decode(errors="replace"))[-600:]
                code = "" if late else f" with exit code {process.returncode}"
                raise StoreError(f"The {name} UI {failure}{code}. The servers last said: {last}")


@contextlib.contextmanager
def serve(
    out: str | os.PathLike[str],
    *,
    mlflow_port: int | None = None,
    optuna_port: int | None = None,
    storage: str | None = None,
    tracking_uri: str | None = None,
) -> Iterator[Servers]:
    """Neither UI has a login, so both listen on loopback only. Reach them through a tunnel."""
    folder = StudyFolder(out)
    manifest = folder.read_manifest()
    addresses, commands, ports = {}, {}, {}
    if manifest.tracking_uri and manifest.tracking_uri.startswith("http"):
        addresses["MLflow"], tracking_uri = (
            manifest.tracking_uri,
            tracking_uri or manifest.tracking_uri,
        )
    else:
        tracking_uri = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
        if tracking_uri is None:
            with tracking.session(None):
                tracking.open_client(folder, None)  # points a moved folder at its artifacts
        variables = tracking.quiet_variables() | {
            "MLFLOW_BACKEND_STORE_URI": tracking_uri or sqlite_uri(folder.mlflow_db),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        ports["MLflow"] = _port("mlflow", mlflow_port, MLFLOW_PORT, optuna_port)
        commands["MLflow"] = (
            ["-m", "mlflow", "server", "--host", HOST, "--workers", "1", "--port"],
            variables,
        )
    if manifest.kind == "search":
        storage = remote_address(manifest.storage, storage, "--storage")
        ports["Optuna"] = _port("optuna", optuna_port, OPTUNA_PORT, ports.get("MLflow"))
        commands["Optuna"] = (
            ["-c", _DASHBOARD, HOST],
            {"STORAGE": storage or sqlite_uri(folder.optuna_db)},
        )
    addresses |= {name: f"http://{HOST}:{port}" for name, port in ports.items()}

    def relink() -> None:
        from ..store import links

        if "Optuna" in addresses:
            links.relink(folder, tracking_uri, storage, addresses["MLflow"], addresses["Optuna"])

    with contextlib.ExitStack() as stack:
        servers = Servers(addresses, {}, stack.enter_context(tempfile.TemporaryFile()), relink)
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        for name, (arguments, variables) in commands.items():
            servers.processes[name] = subprocess.Popen(
                [sys.executable, *arguments, str(ports[name])],
                env=os.environ | variables,
                cwd=scratch,
                stdout=servers.log,
                stderr=servers.log,
            )
            stack.callback(_end_with_children, servers.processes[name].pid)
        deadline = time.time() + _START_SECONDS
        with contextlib.suppress(StoreError):  # `wait` tries again
            relink()
        while not all(map(_answers, ports.values())):
            servers.require_running("did not start", late=time.time() > deadline)
            time.sleep(0.2)
        yield servers


def _port(name: str, asked: int | None, usual: int, taken: int | None) -> int:
    """The port that was asked for, or else the first free one from the usual one up."""
    for port in range(usual, usual + _PORTS_TRIED) if asked is None else [asked]:
        if 0 < port < 2**16 and port != taken and not _answers(port):
            return port
    raise InputError(f"Port {port} is not free. Choose another --{name}-port.")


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
