"""A real PostgreSQL, a real MLflow server, and the two UIs."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import psutil
import pytest
from samples import GNNBOOST, QUICK_FLAGS, ROOT, assert_whole, free_port, gnnboost, wait_until

from gnnboost.cli.ui import serve
from gnnboost.store.secrets import redacted
from gnnboost.store.tracking import StoreError

PASSWORD = "s3cr3t-" + "pw"  # in two parts, so that a listing of this file does not hold it


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def end(process):
    if process.poll() is None:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
    process.wait()


@pytest.fixture
def postgres():
    initdb = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        how = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run([initdb, "db", "-U", "me", "-A", "md5", "--pwfile=password", "-N"], **how)
        control = [Path(initdb).with_name("pg_ctl"), "-D", "db", "-w"]
        subprocess.run([*control, "-o", f"-p {port} -k {folder} -h 127.0.0.1", "start"], **how)
        yield f"postgresql+psycopg://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], **how)


@pytest.fixture
def start_mlflow(tmp_path_factory):
    folder, port, servers = tmp_path_factory.mktemp("server"), free_port(), []

    def start():
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
        variables = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        store = ["--backend-store-uri", "sqlite:///server.db"]
        servers.append(subprocess.Popen([*command, *store], cwd=folder, env=variables, **quiet))
        wait_until(lambda: listening(port))
        return servers[-1], port

    yield start
    for server in servers:
        end(server)


@pytest.mark.slow
def test_remote_stores_an_outage_and_no_password_anywhere(postgres, start_mlflow, tmp_path):
    server, port = start_mlflow()
    out, tracking = tmp_path / "out", f"http://me:{PASSWORD}@127.0.0.1:{port}"
    stores = ["--storage", postgres, "--tracking-uri", tracking]
    command = ["search", "--out", str(out), *QUICK_FLAGS, "--trials", "8", "--seeds", "0"]
    with tempfile.TemporaryDirectory() as ray_logs:
        variables = os.environ | {"RAY_TMPDIR": ray_logs, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
        how = {"env": variables, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*GNNBOOST, *command, *stores], **how) as driver:
            said = next(line for line in driver.stderr if "best validation" in line)
            end(server)
            said += driver.stderr.read()
        assert driver.returncode == 1
        assert "could not be read or written" in said
        assert "Traceback" not in said

        start_mlflow()
        said += json.dumps(gnnboost(*command, *stores, env=variables))
        assert_whole(out, 8, postgres, tracking)
        assert not (out / "optuna.db").exists()
        assert not (out / "mlflow.db").exists()
        files = [
            f for root in (tmp_path.parent, Path(ray_logs)) for f in root.rglob("*") if f.is_file()
        ]
        assert [file for file in files if PASSWORD.encode() in file.read_bytes()] == []
    assert PASSWORD not in said
    again = subprocess.run([*GNNBOOST, *command], capture_output=True, text=True)
    assert (again.returncode, "with the password" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    "address", ["postgresql://me:p@ss:w/rd@host/db", "mysql://host/db?user=me&password=p@ss&x=1"]
)
def test_redaction(address):
    assert "ss" not in redacted(f"cannot reach {address} now").replace("password", "")
    assert "host/db" in redacted(address)


@pytest.mark.slow
def test_both_uis_serve_a_study_on_loopback_and_link_to_each_other(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/formats/1.tar.xz", tmp_path, filter="data")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    taken = socket.create_server(("127.0.0.1", 0))
    monkeypatch.setattr("gnnboost.cli.ui.MLFLOW_PORT", taken.getsockname()[1])
    with taken, serve(tmp_path / "study", optuna_port=free_port()) as servers:
        mlflow, optuna = servers.addresses["MLflow"], servers.addresses["Optuna"]
        ports = {name: int(each.rpartition(":")[2]) for name, each in servers.addresses.items()}
        assert ports["MLflow"] > taken.getsockname()[1]
        trial = json.load(direct.open(f"{optuna}/api/studies/1"))["trials"][0]
        run = next(each["value"] for each in trial["user_attrs"] if each["key"] == "mlflow_run_id")
        artifact = direct.open(f"{mlflow}/get-artifact?run_id={run}&path=predictions.parquet")
        assert artifact.read(4) == b"PAR1"
        listeners = [each for each in psutil.net_connections() if each.status == "LISTEN"]
        assert {c.laddr.ip for c in listeners if c.laddr.port in ports.values()} == {"127.0.0.1"}
        assert f"[MLflow run]({mlflow}/#/experiments/1/runs/{run})" in trial["note"]["body"]
        logged = direct.open(f"{mlflow}/api/2.0/mlflow/runs/get?run_id={run}").read().decode()
        assert f"({optuna}/dashboard/studies/1/trials?numbers=0)" in logged
        servers.processes["Optuna"].kill()
        with pytest.raises(StoreError, match="Optuna UI stopped with exit code -9"):
            servers.wait()
    assert not any(map(listening, ports.values()))
