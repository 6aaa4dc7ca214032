"""Searches that are killed. GNNBOOST_KILLS=20 runs the long form."""

import contextlib
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from collections import Counter

import psutil
import pytest
from samples import (
    GNNBOOST,
    QUICK,
    QUICK_FLAGS,
    assert_whole,
    gnnboost,
    runs_of,
    study_of,
    wait_until,
)

from gnnboost.data import InputError
from gnnboost.tuning import predict, search

KILLS = int(os.environ.get("GNNBOOST_KILLS", "1"))


def count(database, query):
    try:
        with contextlib.closing(
            sqlite3.connect(f"file:{database}?mode=ro", uri=True)
        ) as connection:
            return connection.execute(f"SELECT count(*) FROM {query}").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def finished_runs(out):
    return count(out / "mlflow.db", "runs WHERE status = 'FINISHED'")


@contextlib.contextmanager
def driver(*arguments, **how):
    process = subprocess.Popen(
        [*GNNBOOST, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **how
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        process.stderr.close()


def workers_of(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] if "ImplicitFunc" in " ".join(child.cmdline()) else []
    return found


def finished_trials(out):
    if not count(out / "optuna.db", "studies"):
        return []
    return [trial for trial in study_of(out).trials if trial.state.name in ("COMPLETE", "PRUNED")]


@pytest.mark.parametrize("attempt", range(max(KILLS // 5, 1)))
def test_a_killed_driver_and_killed_workers_lose_and_repeat_nothing(tmp_path, attempt):
    chance, trials, kept = random.Random(attempt), 20 if KILLS > 1 else 12, []
    command = ["search", "--out", tmp_path, *QUICK_FLAGS, "--trials", trials, "--seeds", 4]
    command += ["--control-trials", 2, "--no-report"]
    for kill in range(min(KILLS, 5)):
        with driver(*command) as process:
            if kill == 2:  # somewhere in the start-up
                time.sleep(chance.uniform(1, 8))
            else:  # somewhere in the trials or, by the last kills, in the final stage
                goal = finished_runs(tmp_path) + chance.randint(4, 11)
                wait_until(
                    lambda g=goal: finished_runs(tmp_path) >= g or process.poll() is not None
                )
                time.sleep(chance.uniform(0, 0.3))
            assert process.poll() is None, process.stderr.read()
        now = finished_trials(tmp_path)
        assert all(trial in now for trial in kept)
        kept = now

    with driver(*command) as process:
        wait_until(lambda: workers_of(process))[0].kill()
        assert process.wait() == 0, process.stderr.read()
    assert_whole(tmp_path, trials)
    assert all(trial in study_of(tmp_path).trials for trial in kept)
    finals = [run for run in runs_of(tmp_path, "final")[1] if run.info.status == "FINISHED"]
    roles = Counter(run.data.tags["gnnboost.role"] for run in finals)
    assert (roles.pop("blend"), roles.pop("constant"), set(roles.values())) == (1, 1, {4})
    assert roles.keys() >= {"winner", "single", "independent", "features", "edges", "trees"}


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_stops_cleanly_and_a_second_driver_is_refused(tmp_path, number):
    with driver(
        "search", "--out", tmp_path, *QUICK_FLAGS, "--trials", 500, start_new_session=True
    ) as process:
        wait_until(lambda: finished_runs(tmp_path))
        with pytest.raises(InputError, match="already driving"):
            search("demo", tmp_path, **QUICK)
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, number)  # as a terminal, a container or a batch system does
        assert process.wait(60) == 128 + number
        errors = process.stderr.read()
    assert "Run the same command again" in errors
    assert "Traceback" not in errors
    assert "received at" not in errors
    assert_whole(tmp_path, len(finished_trials(tmp_path)))
    assert len(predict(tmp_path, "demo")) == 4715
    alive = psutil.wait_procs(family, timeout=20)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_a_trial_that_kills_its_worker_is_retried_twice_and_then_fails_alone(tmp_path):
    (tmp_path / "fatal.py").write_text(
        "import os, torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs, outputs, fatal=False):\n"
        "        super().__init__(inputs, outputs)\n"
        "        print('built with', inputs, 'inputs')\n"
        "        if fatal:\n"
        f"            print('try', file=open({str(tmp_path / 'tries')!r}, 'a'), flush=True)\n"
        "            os._exit(1)\n"
        "    def forward(self, x, edge_index):\n"
        "        return super().forward(x)\n"
    )
    settings = [
        "architecture=fatal:Net",
        "fatal=[true,false]",
        "start=[{fatal: true},{fatal: false}]",
    ]
    command = ["search", "--out", "out", *QUICK_FLAGS, *settings, "--trials", 1, "--seeds", 0]
    assert gnnboost(*command, cwd=tmp_path)["trials"]["failed"] == 1
    assert (tmp_path / "tries").read_text().count("try") == 3
    assert "built with" in next(tmp_path.glob("out/artifacts/*/*/printed.txt")).read_text()
    assert_whole(tmp_path / "out", 1)


@pytest.mark.slow
def test_a_disk_that_takes_no_more_gives_a_clear_error_and_a_study_that_resumes(tmp_path):
    command = ["search", "--out", tmp_path, *QUICK_FLAGS, "--trials", 12, "--seeds", 0]
    with driver(*command) as process:
        wait_until(lambda: finished_runs(tmp_path))
        # From here on the driver's writes fail as they would on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
        assert process.wait(90) == 1
        errors = process.stderr.read()
    assert "could not be read or written" in errors
    assert "Traceback" not in errors
    gnnboost(*command)
    assert_whole(tmp_path, 12)
