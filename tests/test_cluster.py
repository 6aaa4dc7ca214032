"""Several Ray nodes on loopback, and the files that `ray up` takes."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest
import torch
import yaml
from samples import GNNBOOST, QUICK_FLAGS, ROOT, assert_whole, free_port, runs_of, wait_until

from gnnboost.boosting.runtime import cuda_works
from gnnboost.data import InputError
from gnnboost.tuning.execution.resources import (
    Machines,
    Share,
    choose_share,
    memory_fraction,
    usable_gpus,
)
from gnnboost.tuning.options import SearchOptions


@pytest.mark.parametrize(
    ("machines", "options", "gpus", "slots"),
    [
        ([Machines(8, 0)], {}, 0, 8),
        ([Machines(0, 0), Machines(4, 1, count=3)], {}, 0.25, 12),
        ([Machines(4, 2)], {}, 0.5, 4),
        ([Machines(64, 2)], {"gpus_per_trial": 0.4}, 0.4, 4),
        ([Machines(8, 1)], {"gpus_per_trial": 0, "cpus_per_trial": 2}, 0, 4),
    ],
)
def test_the_share_and_how_many_fit(machines, options, gpus, slots):
    share = choose_share(SearchOptions(**options), machines)
    assert (share.gpus, share.slots(machines)) == (gpus, slots)


def test_only_networks_take_a_share_and_it_leaves_room_for_their_context():
    turns = {"architecture": "gcn", "booster": "alternating", "sequence": "trees+architecture"}
    cases = {"architecture": "gcn"}, turns, {"architecture": "trees"}, {"architecture": "kernel"}
    assert [Share(1, 0.25).of(settings).gpus for settings in cases] == [0.25, 0.25, 0, 0]
    card = 16 * 2**30
    assert 4 * (memory_fraction(0.25, card) * card + 600 * 2**20) == pytest.approx(card)


def test_a_card_that_torch_cannot_use_is_not_counted(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this card works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (usable_gpus.__wrapped__(), cuda_works.__wrapped__()) == (0, False)


def test_a_request_that_no_one_machine_can_meet_is_refused():
    with pytest.raises(InputError, match="asks for 8 CPU"):
        choose_share(SearchOptions(address="auto", cpus_per_trial=8), [Machines(4, 1, count=9)])


@pytest.mark.parametrize("name", ["cluster.yaml", "examples/own-machines.yaml"])
def test_cluster_files_are_valid_and_leave_ray_no_command_to_fill_in(name):
    from ray.autoscaler._private.util import prepare_config, validate_config

    written = yaml.safe_load((ROOT / name).read_text())
    prepared = prepare_config(yaml.safe_load((ROOT / name).read_text()))
    validate_config(prepared)
    allowed = {c for key in written if key.endswith("_commands") for c in written[key]}
    assert {c for key in prepared if key.endswith("_commands") for c in prepared[key]} <= allowed
    assert not prepared["docker"]
    assert "0.0.0.0" not in str(prepared)


class Nodes:
    """Ray nodes as processes of ours, under a home that keeps Ray from asking the clouds."""

    def __init__(self, home):
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.address, self.processes = f"127.0.0.1:{free_port()}", []
        self.environment = os.environ | {
            "HOME": str(home),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled://",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_health_check_period_ms": "500",
            "PYTHONUNBUFFERED": "1",
        }
        self.home = home

    def start(self, *flags, hiding=None):
        port = self.address.partition(":")[2]
        role = ["--address", self.address] if self.processes else ["--head", "--port", port]
        role += [] if self.processes else ["--include-dashboard=false"]
        ports = [
            f"--{name}-port=0" for name in ("dashboard-agent-listen", "min-worker", "max-worker")
        ]
        command = [f"{sys.prefix}/bin/ray", "start", "--block", *role, *ports, *flags]
        command += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        if hiding:
            script = f"mount -t tmpfs none {shlex.quote(str(hiding))} && exec {shlex.join(command)}"
            command = ["unshare", "--mount", "sh", "-c", script]
        log = self.home / f"node-{len(self.processes)}.log"
        with log.open("w") as file:
            # Ray lets a second node join only with this switch on.
            joining = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(bool(self.processes)))}
            process = subprocess.Popen(
                command, env=self.environment | joining, cwd=self.home, stdout=file, stderr=file
            )
        self.processes.append(process)
        wait_until(lambda: "runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def kill(self, process):
        if process.poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
        process.wait()

    def search(self, folder, *flags):
        command = [*GNNBOOST, "search", "--address", self.address, "--out", "out", *QUICK_FLAGS]
        (folder / "tmp").mkdir()  # so that Tune's files, too, are where a worker cannot look
        variables = self.environment | {"TMPDIR": str(folder / "tmp")}
        with (folder / "errors").open("w") as errors:
            arguments = [*command, *map(str, flags), "--seeds", "0"]
            self.processes.append(
                subprocess.Popen(arguments, env=variables, cwd=folder, stderr=errors)
            )
        return self.processes[-1]


@pytest.fixture
def nodes(tmp_path_factory):
    started = Nodes(tmp_path_factory.mktemp("home"))
    yield started
    for process in reversed(started.processes):
        started.kill(process)


def can_hide_files():
    return (
        shutil.which("unshare") and subprocess.run(["unshare", "--mount", "true"]).returncode == 0
    )


@pytest.mark.skipif(not can_hide_files(), reason="hiding files needs a mount namespace")
@pytest.mark.slow
def test_two_nodes_without_a_shared_disk_and_the_loss_of_one(nodes, tmp_path):
    from test_faults import count

    shutil.copy(ROOT / "examples" / "pyg_learner.py", tmp_path)
    nodes.start("--num-cpus=1")
    worker = nodes.start("--num-cpus=1", hiding=tmp_path)
    driver = nodes.search(tmp_path, "architecture=pyg_learner:TagNet", "rounds=1", "--trials", 24)
    query = "(SELECT DISTINCT value FROM tags WHERE key = 'ray.node')"
    wait_until(lambda: count(tmp_path / "out/mlflow.db", query) == 2 or driver.poll() is not None)
    assert driver.poll() is None, (tmp_path / "errors").read_text()
    nodes.kill(worker)
    assert driver.wait(180) == 0, (tmp_path / "errors").read_text()
    assert_whole(tmp_path / "out", 24)
    assert (tmp_path / "out/model/weights.safetensors").exists()


@pytest.mark.slow
def test_a_gpu_that_is_still_to_start_is_waited_for_and_runs_four_trials_at_once(nodes, tmp_path):
    # Each trial waits until four workers are inside one, so fewer at once could not finish.
    (tmp_path / "arrived").mkdir()
    (tmp_path / "meeting.py").write_text(
        "import os, pathlib, time, torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs, outputs):\n"
        "        super().__init__(inputs, outputs)\n"
        f"        folder = pathlib.Path({str(tmp_path / 'arrived')!r})\n"
        "        (folder / str(os.getpid())).touch()\n"
        "        while len(list(folder.iterdir())) < 4:\n"
        "            time.sleep(0.1)\n"
        "    def forward(self, x, edge_index):\n"
        "        return super().forward(x)\n"
    )
    shutil.copy(ROOT / "cluster.yaml", nodes.home / "ray_bootstrap_config.yaml")
    nodes.start("--num-cpus=0")
    driver = nodes.search(tmp_path, "architecture=meeting:Net", "rounds=1", "--trials", 6)
    said = tmp_path / "errors"
    wait_until(lambda: "Waiting" in said.read_text() or driver.poll() is not None)
    assert "start a machine with 1 CPU and 0.25 GPU" in said.read_text()
    nodes.start("--num-cpus=6", "--num-gpus=1")
    assert driver.wait(180) == 0, said.read_text()
    assert len(list((tmp_path / "arrived").iterdir())) >= 4
    assert_whole(tmp_path / "out", 6)


@pytest.mark.slow
def test_trees_wait_for_no_gpu_and_a_worker_is_replaced_after_a_cuda_error(nodes, tmp_path):
    (tmp_path / "spoiling.py").write_text(
        "import pathlib, torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs, outputs):\n"
        "        super().__init__(inputs, outputs)\n"
        f"        first = pathlib.Path({str(tmp_path / 'first')!r})\n"
        "        if hasattr(torch, 'spoilt') or not first.exists():\n"
        "            torch.spoilt = first.touch()\n"
        "            raise RuntimeError('CUDA error: device-side assert triggered')\n"
        "    def forward(self, x, edge_index):\n"
        "        return super().forward(x)\n"
    )
    nodes.start("--num-cpus=1")
    nodes.start("--num-cpus=1", "--num-gpus=1")
    forests = [{"architecture": "trees", "tree_leaves": n} for n in (8, 16)]
    networks = [{"architecture": "spoiling:Net", "dropout": n} for n in (0.2, 0.3, 0.4)]
    starts = json.dumps(forests + networks)
    settings = "architecture=[trees,spoiling:Net]", "rounds=1", f"start={starts}"
    driver = nodes.search(tmp_path, *settings, "--trials", 5)
    assert driver.wait(180) == 0, (tmp_path / "errors").read_text()
    runs = runs_of(tmp_path / "out", "trial")[1]
    assert [run.info.status for run in runs].count("FAILED") == 1
    trees = [run for run in runs if run.data.params["architecture"] == "trees"]
    assert len({run.data.tags["ray.node"] for run in trees}) == 2
